// Reads an operator's `window`: its shape, time, triggers and evictor.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "planner/yaml/setting.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// Where the times of a stream's rows come from.
struct RowTime {
  bool present() const { return why_absent.empty(); }

  std::set<int> sources;     // The nodes that give the rows their time, or that could.
  std::string why_absent;    // If some rows have none: why, and what to do about it.
  bool from_column = false;  // Some rows have an event time of their own, not an ingestion time.
  bool lost = false;         // Some rows would have none, whatever their source did.
};

inline RowTime LostTime(std::string why) { return {.why_absent = std::move(why), .lost = true}; }

struct WindowSpec {
  proto::Window window;    // Without keys and aggregates.
  bool ingestion = false;  // Those of its sources that have no time are to stamp their rows.
};

WindowSpec ReadWindow(const Setting& window, const Schema& input, const RowTime& time);

// Refuses a finished window that would put each row in more windows than its operator can bear.
void CheckOverlap(const Setting& setting, const proto::Window& window);

}  // namespace weir::planner
