#include "jobmanager/status/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/graph/topology.h"
#include "common/time/clock.h"
#include "common/time/duration.h"
#include "common/time/timestamp.h"
#include "connectors/connector.h"
#include "jobmanager/base/summaries.h"

namespace weir::jobmanager {
namespace {

// Shares of a task's time.
constexpr double kBackpressured = 0.5;
constexpr double kSaturated = 0.8;

// A setting of a source's event time. A table's option has a value, so that it can be pasted.
struct TimeSetting {
  std::string_view key;
  std::string_view option;
};

constexpr TimeSetting kIdleAfter = {"idle_after", "'scan.watermark.idle-timeout' = '10 s'"};
constexpr TimeSetting kAdvanceAfter = {"advance_after", "'weir.advance-after' = '10 s'"};
constexpr TimeSetting kMaxAhead = {"max_ahead", "'weir.max-ahead' = '1 d'"};

void Append(std::string& text, const std::string& sentence) {
  if (!text.empty() && !sentence.empty()) text += ' ';
  text += sentence;
}

std::string Roughly(int64_t span_ms) {
  return FormatDuration(span_ms < 1000 ? span_ms : span_ms / 1000 * 1000);
}

// Finds out why a job has no output. Each check returns a sentence or "", and adds to `reasons_`.
// Nodes are identified by their index in the graph.
class Diagnoser {
 public:
  Diagnoser(const proto::JobGraph& graph, const proto::JobStatus& status)
      : graph_(graph), status_(status), is_script_(IsScript(graph)) {}

  std::string TimeJump() {
    const std::optional<Partition> found = FindPartition(&proto::SplitReport::has_jump);
    if (!found) return "";
    reasons_.insert(Reason::kTimeJump);
    const proto::SplitReport::Jump& jump = found->split->jump();
    return fmt::format(
        "The row at {} of {} made event time jump to {}, so the rows after it are late; {} would "
        "set such rows aside.",
        jump.position(), found->split->name(), FormatWatermark(jump.to_ms()),
        Spell(kMaxAhead, found->source));
  }

  std::string FutureRow() const {
    const std::optional<Partition> found = FindPartition(&proto::SplitReport::has_future_row);
    if (!found) return "";
    const proto::FutureRow& row = found->split->future_row();
    return fmt::format(
        "The row at {} of {} is dated {}, over a day ahead of the clock, so it did not move the "
        "watermark; {} would set such rows aside.",
        row.position(), found->split->name(), FormatWatermark(row.time_ms()),
        Spell(kMaxAhead, found->source));
  }

  std::string SlowOperator() {
    const bool backpressured = std::ranges::any_of(status_.operators(), [](const auto& node) {
      return node.backpressured() >= kBackpressured;
    });
    const proto::OperatorStatus* slowest = nullptr;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      const proto::OperatorStatus& node = status_.operators(index);
      const double limit = graph_.nodes(index).sink().rows_per_second();
      if (limit > 0 && node.rows_in_per_second() >= limit * kSaturated) {
        reasons_.insert(Reason::kSlowOperator);
        return fmt::format("'{}' is the slow operator: its {} holds the job to {} a second.",
                           node.name(), is_script_ ? "'weir.rate'" : "`rate`",
                           Counted(std::llround(std::ceil(limit)), "row"));
      }
      if (graph_.nodes(index).has_source() || node.backpressured() >= kBackpressured) continue;
      if (slowest == nullptr || node.busy() >= slowest->busy()) slowest = &node;
    }
    if (slowest == nullptr || (!backpressured && slowest->busy() < kSaturated)) return "";
    reasons_.insert(Reason::kSlowOperator);
    return fmt::format(
        "'{}' is the slow operator: it is busy {:.0f}% of the time, takes {} a second, and holds "
        "back what comes before it.",
        slowest->name(), slowest->busy() * 100,
        Counted(std::llround(slowest->rows_in_per_second()), "row"));
  }

  // Reported only if no output is committed yet, or if the sinks get no more rows.
  std::string Uncommitted() const {
    int64_t waiting = status_.counts().written() - status_.checkpoints().counts().written();
    bool flowing = false;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      const proto::Node& node = graph_.nodes(index);
      const proto::OperatorStatus& sink = status_.operators(index);
      // Such a sink's rows are visible at once, and the totals mix them with other sinks' rows.
      const bool at_once = node.has_sink() && !connectors::SinkTraitsOf(node).two_phase;
      if (at_once && sink.counts().written() > 0) waiting = 0;
      flowing |= node.has_sink() && sink.rows_in_per_second() > 0;
    }
    if (waiting <= 0 || (flowing && status_.checkpoints().counts().written() > 0)) return "";
    const int64_t interval_ms = graph_.checkpoint().interval_ms();
    return fmt::format("The next checkpoint will commit {} already written; {}.",
                       Counted(waiting, "row"),
                       interval_ms > 0 ? "one is taken every " + FormatDuration(interval_ms)
                                       : "periodic ones are off, but `weir checkpoints --trigger` "
                                         "takes one");
  }

  std::string Outage() {
    std::string text;
    for (const proto::OperatorStatus& node : status_.operators()) {
      if (!node.disconnected()) continue;
      reasons_.insert(Reason::kDisconnected);
      Append(text, fmt::format("'{}' is waiting for its system to answer.", node.name()));
      for (const std::string& warning : node.warnings()) Append(text, warning);
    }
    return text;
  }

  // Runs every check. The text names only the main cause, but alerts need all of them.
  std::set<Reason> AllReasons() {
    TimeJump();
    SlowOperator();
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      const proto::Node& node = graph_.nodes(index);
      if (!node.internal()) WhyNoOutput(index);
      if (GoesByEventTime(node) && !node.has_window()) WatermarkHolder(index, kMaxTime);
    }
    return reasons_;
  }

  // Follows the first sink that gets no rows upstream, to where they stop.
  std::string StarvedSink() {
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      const proto::Node& node = graph_.nodes(index);
      if (!node.has_sink() || status_.operators(index).rows_in_per_second() > 0) continue;
      std::string reason = Upstream(index);
      if (!reason.empty()) return reason;
    }
    return "";
  }

 private:
  struct Partition {
    const proto::SplitReport* split;
    int source;
  };

  std::optional<Partition> FindPartition(bool (proto::SplitReport::*has)() const) const {
    for (int source = 0; source < status_.operators_size(); ++source) {
      const auto& splits = status_.operators(source).splits();
      const auto split = std::ranges::find_if(splits, has);
      if (split != splits.end()) return Partition{&*split, source};
    }
    return std::nullopt;
  }

  std::string Spell(const TimeSetting& setting, int source) const {
    const std::string& name = graph_.nodes(source).name();
    return is_script_ ? fmt::format("the option {} on table {}", setting.option, name)
                      : fmt::format("`{}` in the `time` of '{}'", setting.key, name);
  }

  // `keys` are the job-file settings that would help.
  std::string AllLate(const proto::OperatorStatus& node, std::string_view keys) {
    reasons_.insert(Reason::kAllLate);
    return fmt::format(
        "Every row that reached '{}' was late; {} would take them in.", node.name(),
        is_script_ ? "a longer delay in its table's WATERMARK" : fmt::format("a greater {}", keys));
  }

  // Searches upstream of a node for the cause. Side outputs are skipped, since they are often
  // empty.
  std::string Upstream(int index) {
    std::vector<bool> seen(graph_.nodes_size());
    for (std::vector<int> pending = {index}; !pending.empty();) {
      const int next = pending.back();
      pending.pop_back();
      if (std::string reason = WhyNoOutput(next); !reason.empty()) return reason;
      for (const proto::Input& input : graph_.nodes(next).inputs()) {
        if (input.port() != proto::Input::MAIN || seen[input.node()]) continue;
        seen[input.node()] = true;
        pending.push_back(input.node());
      }
    }
    return "";
  }

  std::string WhyNoOutput(int index) {
    const proto::Node& node = graph_.nodes(index);
    const proto::OperatorStatus& now = status_.operators(index);
    if (node.has_source()) return QuietSource(now);
    if (node.has_window()) return WaitingWindow(index);
    if (IsKeyed(node)) return SilentOperator(index);
    if (!node.has_sink() && now.rows_in() > 0 && now.rows_out() == 0) {
      reasons_.insert(Reason::kAllFiltered);
      return fmt::format("'{}' has filtered out every row: {} so far.", node.name(),
                         Counted(now.rows_in(), "row"));
    }
    return "";
  }

  std::string QuietSource(const proto::OperatorStatus& source) {
    if (source.rows_out_per_second() > 0) return "";
    const bool all_bad = source.counts().read() == 0 && source.counts().bad() > 0;
    reasons_.insert(all_bad ? Reason::kAllBad : Reason::kNoInput);
    std::string text;
    if (all_bad) {
      text = fmt::format("Every row that '{}' has read was bad.", source.name());
    } else if (source.counts().read() == 0) {
      text = fmt::format("'{}' has read no rows{}.", source.name(),
                         HasEnded(status_.state()) ? "" : " yet");
    } else if (!HasEnded(status_.state())) {
      text = fmt::format("'{}' is getting no new rows.", source.name());
    }
    for (const std::string& warning : source.warnings()) Append(text, warning);
    return text;
  }

  std::string WaitingWindow(int index) {
    const proto::OperatorStatus& now = status_.operators(index);
    const bool global = graph_.nodes(index).window().shape() == proto::Window::GLOBAL;
    if (now.has_next_window() && !HasEnded(status_.state())) {
      reasons_.insert(Reason::kOpenWindow);
      const proto::OpenWindow& window = now.next_window();
      const std::string which =
          global ? "The window"
                 : fmt::format("Window [{}, {})", FormatWatermark(window.start_ms()),
                               FormatWatermark(window.end_ms()));
      std::string text =
          fmt::format("{} of '{}' waits for the {} to reach {}.", which, now.name(),
                      window.by_clock() ? "clock" : "watermark", FormatWatermark(window.due_ms()));
      if (!window.by_clock()) Append(text, WatermarkHolder(index, window.due_ms()));
      return text;
    }
    if (now.rows_in() == 0 || now.rows_out() > 0) return "";
    if (now.counts().late() >= now.rows_in()) {
      return AllLate(now, "`out_of_order` or `allowed_lateness`");
    }
    reasons_.insert(Reason::kNoResult);
    return fmt::format("'{}' has taken {}, and its trigger has not fired.", now.name(),
                       Counted(now.rows_in(), "row"));
  }

  // For a process function or a SQL operator that has input but no output.
  std::string SilentOperator(int index) {
    const proto::Node& node = graph_.nodes(index);
    const proto::OperatorStatus& now = status_.operators(index);
    if (now.rows_in() == 0 || now.rows_out() > 0) return "";
    if (now.counts().late() >= now.rows_in()) return AllLate(now, "`out_of_order`");
    reasons_.insert(Reason::kNoResult);
    std::string text =
        fmt::format("'{}' has taken {}, ", now.name(), Counted(now.rows_in(), "row"));
    const bool waits = GoesByEventTime(node) && !node.has_process() && !HasEnded(status_.state()) &&
                       !(node.join().has_interval() && node.join().type() == proto::Join::INNER);
    if (waits) {
      text += "and waits for the watermark to pass them.";
      Append(text, WatermarkHolder(index, kMaxTime));
      return text;
    }
    if (!node.has_join()) return text + "and none has made a result.";
    for (const int side : {0, 1}) {
      const bool starved = std::ranges::all_of(node.inputs(), [&](const proto::Input& input) {
        return input.side() != side || status_.operators(input.node()).rows_out() == 0;
      });
      if (!starved) continue;
      text += fmt::format("but none on its {} side.", side == 0 ? "left" : "right");
      Append(text, Upstream(InputOf(node, side).node()));
      return text;
    }
    return text + "and no pair of them has met its condition.";
  }

  std::vector<Partition> UnfinishedPartitions(const std::vector<int>& sources) const {
    std::vector<Partition> partitions;
    for (const int node : std::views::reverse(sources)) {
      for (const proto::SplitReport& split : status_.operators(node).splits()) {
        if (split.activity() != proto::SplitReport::FINISHED) partitions.push_back({&split, node});
      }
    }
    return partitions;
  }

  std::string WatermarkHolder(int index, int64_t due_ms) {
    const std::vector<int> sources = SourcesOf(graph_, index);
    for (const int node : std::views::reverse(sources)) {
      const proto::Source& spec = graph_.nodes(node).source();
      const proto::SourceTime& time = spec.time();
      if (connectors::SourceTraitsOf(graph_.nodes(node)).awaits_splits &&
          status_.operators(node).splits().empty() && time.kind() == proto::SourceTime::EVENT &&
          !time.has_idle_after_ms() && !time.has_advance_after_ms()) {
        return fmt::format("The watermark is held back by '{}', which has found no file yet{}.",
                           graph_.nodes(node).name(), AdviseIdleTimeout(node));
      }
    }
    const std::vector<Partition> partitions = UnfinishedPartitions(sources);
    if (partitions.empty()) return "";
    const auto& [holder, source] = *std::ranges::min_element(partitions, {}, [](const auto& one) {
      return std::pair(one.split->activity() == proto::SplitReport::IDLE, WatermarkOf(*one.split));
    });
    if (holder->activity() == proto::SplitReport::IDLE) {
      return fmt::format("Every partition is idle{}.", AdviseAdvanceAfter(source));
    }
    std::string text = fmt::format(
        "The watermark is held {}by {}",
        holder->has_watermark() ? "at " + FormatWatermark(holder->watermark()) + " " : "back ",
        holder->name());
    const proto::OperatorStatus& now = status_.operators(source);
    if (holder->activity() != proto::SplitReport::CAUGHT_UP || holder->quiet_ms() < 1000) {
      text += fmt::format(", which is at {}.", holder->position());
    } else {
      const bool others_ahead = std::ranges::any_of(partitions, [&](const Partition& other) {
        // Without a due time, a partition counts as ahead if it has had a row more recently.
        const bool is_ahead = due_ms == kMaxTime ? other.split->quiet_ms() < holder->quiet_ms() / 2
                                                 : WatermarkOf(*other.split) >= due_ms;
        return is_ahead || other.split->activity() == proto::SplitReport::PAUSED;
      });
      text += fmt::format(", which has had no row for {}{}.", Roughly(holder->quiet_ms()),
                          others_ahead ? AdviseIdleTimeout(source) : AdviseAdvanceAfter(source));
    }
    if (now.rows_out_per_second() > 0) return text;
    for (const std::string& warning : now.warnings()) Append(text, warning);
    return text;
  }

  std::string AdviseIdleTimeout(int source) {
    const proto::SourceTime& time = graph_.nodes(source).source().time();
    if (time.has_idle_after_ms()) {
      return "; it will count as idle after " + FormatDuration(time.idle_after_ms());
    }
    reasons_.insert(Reason::kSilentPartition);
    return fmt::format("; {} would let time go on without it", Spell(kIdleAfter, source));
  }

  std::string AdviseAdvanceAfter(int source) {
    const proto::SourceTime& time = graph_.nodes(source).source().time();
    if (time.has_advance_after_ms()) {
      return fmt::format("; the clock moves time on after {} of quiet",
                         FormatDuration(time.advance_after_ms()));
    }
    reasons_.insert(Reason::kQuietSource);
    return fmt::format("; {} would let the clock close the window", Spell(kAdvanceAfter, source));
  }

  const proto::JobGraph& graph_;
  const proto::JobStatus& status_;
  const bool is_script_;
  std::set<Reason> reasons_;
};

std::string DiagnoseRunning(Diagnoser& diagnoser, const proto::JobStatus& status) {
  std::string text;
  const proto::JobStatus::Checkpoints& checkpoints = status.checkpoints();
  if (checkpoints.failed_in_a_row() > 0) {
    text = fmt::format("Output is not being committed: {} failed, the last because {}.",
                       Counted(checkpoints.failed_in_a_row(), "checkpoint"),
                       checkpoints.last_failure());
  } else if (std::ranges::none_of(status.operators(), &proto::OperatorStatus::disconnected)) {
    text = diagnoser.Uncommitted();
  }
  std::string cause = diagnoser.Outage();
  if (cause.empty()) cause = diagnoser.TimeJump();
  if (cause.empty()) cause = diagnoser.SlowOperator();
  if (cause.empty()) cause = diagnoser.StarvedSink();
  Append(text, cause);
  Append(text, diagnoser.FutureRow());
  const std::string set_aside = DescribeSkipped(status.counts());
  if (!text.empty() && !set_aside.empty()) Append(text, "Set aside so far: " + set_aside + ".");
  return text;
}

}  // namespace

Diagnosis Diagnose(const proto::JobGraph& graph, const proto::JobStatus& status,
                   const Obstacle& obstacle) {
  Diagnoser diagnoser(graph, status);
  if (status.state() == proto::FAILED) return {fmt::format("The job failed: {}", status.failure())};
  if (status.state() == proto::FINISHED) {
    const bool reported = !status.tasks().empty() && status.tasks(0).has_taskmanager();
    std::string text = diagnoser.TimeJump();
    if (text.empty() && reported && status.counts().written() == 0) text = diagnoser.StarvedSink();
    Append(text, diagnoser.FutureRow());
    return {text};
  }
  if (HasEnded(status.state())) return {};

  Diagnosis found;
  if (status.state() == proto::RUNNING)
    found = {DiagnoseRunning(diagnoser, status), diagnoser.AllReasons()};
  if (status.checkpoints().failed_in_a_row() > 0) found.reasons.insert(Reason::kCheckpointsFail);
  if (obstacle.reason) found.reasons.insert(*obstacle.reason);
  std::string text = obstacle.text;
  if (status.slots().waiting()) {
    found.reasons.insert(Reason::kNoSlots);
    Append(text, fmt::format("The job {}: start a TaskManager, or cancel another job.",
                             DescribeShortage(status.slots().needed(), status.slots().free())));
  }
  if (text.empty() && status.state() != proto::RUNNING) text = "The job's tasks are starting.";
  if (!text.empty()) found.why = text;
  return found;
}

}  // namespace weir::jobmanager
