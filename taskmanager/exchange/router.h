#pragma once

#include <vector>

#include "common/base/ids.h"
#include "common/data/key.h"
#include "proto/graph.pb.h"
#include "taskmanager/exchange/output_channel.h"

namespace weir::taskmanager {

// Partitions one subtask's output among the subtasks of one downstream node: by key group,
// round-robin or forward. Every channel that can get rows also gets every watermark.
class Router {
 public:
  // `input` is the input of the downstream `node` that this feeds. `channels` is indexed by
  // receiving subtask, with null where there is no channel.
  Router(const proto::JobGraph& graph, int node, const proto::Input& input, int sender,
         const std::vector<OutputChannel*>& channels);

  void Send(const Batch& batch);
  void Broadcast(const Event& event);

  bool has_credit() const;
  bool exhausted() const;

  // The largest batch that suits the receivers' credit.
  size_t max_batch_rows() const;

 private:
  void SendTo(size_t receiver, Batch batch);
  void SendByKey(const Batch& batch);
  void SendRoundRobin(const Batch& batch);

  const bool by_key_;
  const bool keeps_every_watermark_;
  const int key_groups_;
  std::vector<OutputChannel*> receivers_;
  // Channels that carry barriers but never rows. Their activity is always kEnded.
  std::vector<OutputChannel*> control_only_;
  size_t turn_;
  BatchKeys keys_;
  std::vector<int> receiver_of_group_;
  std::vector<RowList> rows_of_receiver_;
};

}  // namespace weir::taskmanager
