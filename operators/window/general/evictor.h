#pragma once

#include <memory>
#include <optional>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "operators/window/general/delta.h"
#include "operators/window/general/window_state.h"
#include "proto/graph.pb.h"

namespace weir::operators {

class PluginEvictor;

// Removes rows from a window as it fires, for good.
class Evictor {
 public:
  static absl::StatusOr<Evictor> Create(const proto::Evictor& spec, Schema input);

  // Whether it acts after the aggregates are computed, or before.
  bool acts_after() const { return spec_.after(); }

  absl::Status Evict(WindowState& window) const;

 private:
  Evictor(proto::Evictor spec, Schema input);

  absl::StatusOr<std::vector<bool>> Judge(const WindowState& window) const;

  proto::Evictor spec_;
  Schema input_;
  std::optional<Delta> delta_;
  std::shared_ptr<PluginEvictor> plugin_;
};

// The time of a KeptRow that has none.
inline constexpr int64_t kNoRowTime = kMinTime;

Batch DecodeKeptRows(const Schema& input, const std::vector<KeptRow>& rows);

}  // namespace weir::operators
