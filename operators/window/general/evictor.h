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

// Permanently removes rows from a window when it fires.
class Evictor {
 public:
  static absl::StatusOr<Evictor> Create(const proto::Evictor& spec, Schema input);

  // Whether it acts after the aggregates are computed, or before.
  bool acts_after() const { return spec_.after(); }

  absl::Status Evict(WindowState& window) const;

 private:
  absl::StatusOr<std::vector<bool>> RowsToKeep(const WindowState& window) const;

  proto::Evictor spec_;
  Schema input_;
  std::optional<Delta> delta_;
  std::shared_ptr<PluginEvictor> plugin_;
};

// For a row without event time.
inline constexpr int64_t kNoRowTime = kMinTime;

Batch DecodeRows(const Schema& input, const std::vector<BufferedRow>& rows);

}  // namespace weir::operators
