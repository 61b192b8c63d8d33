#include "cli/status_text.h"

#include <cmath>

#include <absl/strings/ascii.h>

#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/time/duration.h"
#include "common/time/timestamp.h"
#include "jobmanager/base/summaries.h"

namespace weir::cli {
namespace {

std::string Rate(double per_second) {
  if (per_second > 0 && per_second < 10) return fmt::format("{:.1f}", per_second);
  return Grouped(std::llround(per_second));
}

std::string Percent(double share) { return fmt::format("{:.0f}%", share * 100); }

template <typename Report>
std::string WatermarkText(const Report& report) {
  return report.has_watermark() ? jobmanager::FormatWatermark(report.watermark()) : "-";
}

template <typename Report>
std::string LagText(const Report& report) {
  return report.has_lag_rows() ? Grouped(report.lag_rows()) : "-";
}

std::string RowsText(const proto::RowCounts& counts) {
  std::string text =
      fmt::format("{} read, {} written", Counted(counts.read(), "row"), Grouped(counts.written()));
  if (const std::string set_aside = jobmanager::DescribeSkipped(counts); !set_aside.empty())
    text += "; " + set_aside;
  if (counts.future() > 0) text += "; " + Counted(counts.future(), "row") + " from the future";
  if (counts.nulled() > 0) text += "; " + Counted(counts.nulled(), "bad field") + " read as NULL";
  return text;
}

std::string CheckpointsText(const proto::JobStatus::Checkpoints& checkpoints) {
  std::string text =
      fmt::format("{} completed, {} failed", checkpoints.completed(), checkpoints.failed());
  if (checkpoints.has_latest()) text += fmt::format("; latest {}", checkpoints.latest());
  if (checkpoints.has_restored()) text += fmt::format("; restored from {}", checkpoints.restored());
  return text;
}

std::string RestartText(const proto::Restart& restart) {
  std::string text = fmt::format("{}  {}", FormatTimestamp(restart.at_ms()), restart.cause());
  if (restart.has_restored_checkpoint()) {
    text += fmt::format("; restored checkpoint {}", restart.restored_checkpoint());
  }
  if (restart.has_recovery_ms()) {
    text += "; running again after " + FormatDuration(restart.recovery_ms());
  }
  return text;
}

TextTable Facts(const proto::JobStatus& status) {
  TextTable facts;
  facts.Add({"Job", fmt::format("{} ({})", status.name(), status.id())});
  facts.Add({"State", StateText(status)});
  if (status.has_why()) facts.Add({"Why", status.why()});
  facts.Add({"Submitted", FormatTimestamp(status.submitted_at_ms())});
  if (status.has_ended_at_ms()) facts.Add({"Ended", FormatTimestamp(status.ended_at_ms())});
  if (status.has_savepoint()) facts.Add({"Savepoint", status.savepoint()});
  facts.Add({"Parallelism", ParallelismText(status)});
  facts.Add({"Rows", RowsText(status.counts())});
  facts.Add({"Checkpoints", CheckpointsText(status.checkpoints())});
  facts.Add({"Restarts", std::to_string(status.restarts())});
  for (const proto::Restart& one : status.recent_restarts()) facts.Add({"", RestartText(one)});
  for (const std::string& warning : status.warnings()) facts.Add({"Warning", warning});
  return facts;
}

TextTable Operators(const proto::JobStatus& status) {
  TextTable table({"OPERATOR", "KIND", "ROWS IN", "ROWS OUT", "IN/S", "OUT/S", "BUSY", "STATE",
                   "WATERMARK", "LAG"});
  for (const proto::OperatorStatus& node : status.operators()) {
    table.Add({node.name(), node.kind(), Grouped(node.rows_in()), Grouped(node.rows_out()),
               Rate(node.rows_in_per_second()), Rate(node.rows_out_per_second()),
               Percent(node.busy()),
               node.state_memory_bytes() > 0 ? FormatBytes(node.state_memory_bytes()) : "-",
               WatermarkText(node), LagText(node)});
  }
  return table;
}

TextTable Partitions(const proto::JobStatus& status) {
  constexpr int kMostShown = 16;
  TextTable table({"SOURCE", "PARTITION", "ACTIVITY", "POSITION", "WATERMARK", "LAG"});
  for (const proto::OperatorStatus& node : status.operators()) {
    const int shown = std::min(node.splits_size(), kMostShown);
    for (int index = 0; index < shown; ++index) {
      const proto::SplitReport& split = node.splits(index);
      table.Add({node.name(), split.name(), proto::SplitReport::Activity_Name(split.activity()),
                 split.position(), WatermarkText(split), LagText(split)});
    }
    if (node.split_count() > shown) {
      table.Add({node.name(), fmt::format("and {} more", node.split_count() - shown)});
    }
  }
  return table;
}

TextTable Tasks(const proto::JobStatus& status) {
  TextTable table({"TASK", "OPERATORS", "STATE", "TASKMANAGER", "ROWS/S", "BUSY", "BACKPRESSURED"});
  for (const proto::TaskStatus& task : status.tasks()) {
    std::string operators;
    for (const std::string& name : task.operators()) {
      operators.append(operators.empty() ? "" : ", ").append(name);
    }
    table.Add({fmt::format("{}[{}]", task.name(), task.subtask()), operators,
               proto::TaskStatus::State_Name(task.state()),
               task.has_taskmanager() ? task.taskmanager() : "-", Rate(task.rows_per_second()),
               Percent(task.busy()), Percent(task.backpressured())});
  }
  return table;
}

}  // namespace

std::string StatusPage(const proto::JobStatus& status) {
  std::string page = Facts(status).ToString();
  for (const TextTable& table : {Operators(status), Partitions(status), Tasks(status)}) {
    if (table.rows() > 1) page += "\n" + table.ToString();
  }
  return page;
}

std::string ProgressText(const proto::JobStatus& status) {
  double rate = 0;
  for (const proto::OperatorStatus& node : status.operators()) {
    if (node.kind() == "source") rate += node.rows_out_per_second();
  }
  return fmt::format("{}: {}, {} a second. {}", StateText(status), RowsText(status.counts()),
                     Rate(rate), status.why());
}

std::string ClosingSummary(const proto::JobStatus& status, int64_t elapsed_ms) {
  const proto::JobStatus::Checkpoints& checkpoints = status.checkpoints();
  const bool suspended = status.state() == proto::SUSPENDED;
  const bool stopped = suspended || status.state() == proto::CANCELED;
  // A suspended job resumes from its checkpoint, so only the rows before that count.
  const proto::RowCounts& counts = suspended ? checkpoints.counts() : status.counts();
  std::string text =
      fmt::format("Job {} {}{} after {}: {}.\n", Printable(status.name()), stopped ? "was " : "",
                  absl::AsciiStrToLower(proto::JobState_Name(status.state())),
                  FormatDuration(elapsed_ms), RowsText(counts));
  if (checkpoints.has_restored()) {
    text += fmt::format("It resumed from checkpoint {}, and the counts include what came before.\n",
                        checkpoints.restored());
  }
  const int64_t committed = checkpoints.counts().written();
  if (status.state() != proto::FINISHED && committed < counts.written()) {
    text +=
        fmt::format("Its last checkpoint covers {} of the rows written; files show no others.\n",
                    Grouped(committed));
  }
  if (status.state() == proto::FINISHED && status.has_why()) text += Printable(status.why()) + "\n";
  for (const std::string& warning : status.warnings()) {
    text += fmt::format("warning: {}\n", Printable(warning));
  }
  return text;
}

absl::Status OutcomeOf(const proto::JobStatus& status) {
  if (status.state() == proto::FAILED) return Unmet("{}", status.failure());
  if (status.state() == proto::CANCELED) return Unmet("job {} was canceled", status.name());
  return absl::OkStatus();
}

std::string StateText(const proto::JobStatus& status) {
  const bool ailing = status.state() == proto::RUNNING && !status.healthy();
  return proto::JobState_Name(status.state()) + (ailing ? " (unhealthy)" : "");
}

std::string ParallelismText(const proto::JobStatus& status) {
  if (status.parallelism() == status.wanted_parallelism())
    return std::to_string(status.parallelism());
  return fmt::format("{} of {}", status.parallelism(), status.wanted_parallelism());
}

std::string StateMatchText(const proto::StateMatch& match) {
  const auto fate_of = [](const auto& entry) {
    return absl::AsciiStrToLower(proto::StateMatch::Fate_Name(entry.fate()));
  };
  TextTable table({"OPERATOR", "COLUMN", "STATE", "WHY"});
  for (const proto::StateMatch::Operator& node : match.operators()) {
    table.Add({node.name(), "", fate_of(node), node.why()});
    for (const proto::StateMatch::Column& column : node.columns()) {
      table.Add({node.name(), column.name(), fate_of(column), column.why()});
    }
  }
  return table.ToString();
}

}  // namespace weir::cli
