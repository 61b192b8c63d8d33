// Reads an operator's `window`: its shape, time, triggers and evictor.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "planner/binder/expression_binder.h"
#include "planner/yaml/setting.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// Where the times of a stream's rows come from.
struct RowTime {
  bool present() const { return why_absent.empty(); }

  std::set<int> sources;     // The upstream sources that assign the time, or could.
  std::string why_absent;    // If some rows have none: why, and what to do about it.
  bool from_column = false;  // Some rows have an event time of their own, not an ingestion time.
  bool lost = false;         // Some rows have no time, whatever their sources assign.
};

inline RowTime LostTime(std::string why) { return {.why_absent = std::move(why), .lost = true}; }

struct WindowSpec {
  proto::Window window;    // Without keys and aggregates.
  bool ingestion = false;  // Its sources must switch to ingestion time.
};

WindowSpec ReadWindow(const Setting& window, const Scope& input, const RowTime& time);

// Refuses a window that puts each row in too many windows. `window.sliced` must be set already.
void CheckOverlap(const Setting& setting, const proto::Window& window);

}  // namespace weir::planner
