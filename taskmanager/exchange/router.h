#pragma once

#include <vector>

#include "common/base/ids.h"
#include "common/data/key.h"
#include "proto/graph.pb.h"
#include "taskmanager/exchange/output_channel.h"

namespace weir::taskmanager {

// Deals one subtask's rows out to the subtasks of one receiving node. Every channel that may get
// rows hears of every rise of the watermark, rows or not.
class Router {
 public:
  // `input` is one of `node`'s. `channels` is indexed by receiving subtask, with null where there
  // is no channel.
  Router(const proto::JobGraph& graph, int node, const proto::Input& input, int sender,
         const std::vector<OutputChannel*>& channels);

  void Send(const Batch& batch);
  void Broadcast(const Event& event);

  bool has_credit() const;
  bool exhausted() const;

  // The size of batch that the receivers' credit suits.
  size_t appetite_rows() const;

 private:
  void SendTo(size_t receiver, Batch batch);
  void SendByKey(const Batch& batch);
  void SendInTurn(const Batch& batch);

  const bool by_key_;
  const bool every_rise_counts_;
  const int key_groups_;
  std::vector<OutputChannel*> receivers_;
  std::vector<OutputChannel*> bystanders_;  // These never get rows, so to them it has ended.
  size_t turn_;
  BatchKeys keys_;
  std::vector<int> receiver_of_group_;
  std::vector<RowList> rows_of_receiver_;
};

}  // namespace weir::taskmanager
