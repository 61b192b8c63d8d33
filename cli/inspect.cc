// `weir inspect`. It reads storage directly, and needs no cluster.

#include "operators/inspect.h"

#include <algorithm>
#include <functional>

#include "cli/command.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/data/value_text.h"
#include "common/graph/plugins.h"
#include "common/graph/topology.h"
#include "common/time/clock.h"
#include "common/time/timestamp.h"
#include "connectors/connector.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/store/savepoint.h"
#include "jobmanager/validation/validation.h"

namespace weir::cli {
namespace {

// What a checkpoint holds for one node, over all of its subtasks.
struct NodeState {
  const proto::Node* node = nullptr;
  proto::RowCounts counts;
  std::vector<const proto::SourceState::Entry*> splits;
  connectors::PendingOutput pending;
  int64_t watermark = kMaxTime;
  int64_t state_bytes = 0;
  operators::WindowContents window;
};

absl::StatusOr<std::vector<NodeState>> ReadNodes(const jobmanager::RestorePoint& point, int limit) {
  const proto::JobGraph& graph = point.contents.graph();
  if (const absl::Status sound = jobmanager::ValidateGraph(graph); !sound.ok()) {
    return Damaged("{} is damaged: {}", point.url, MessageOf(sound));
  }
  std::vector<NodeState> nodes;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (!node.has_source() && !node.has_sink() && !IsKeyed(node)) continue;
    NodeState& sum = nodes.emplace_back();
    sum.node = &node;
    for (const proto::SubtaskState& state : point.contents.states()) {
      if (state.state_name() != node.state_name()) continue;
      AddCounts(state.counts(), sum.counts);
      for (const auto& entry : state.source().splits()) sum.splits.push_back(&entry);
      connectors::FactoryOf(node.sink()).AddPending(state.sink(), sum.pending);
      if (state.has_keyed()) sum.watermark = std::min(sum.watermark, state.keyed().watermark());
      sum.state_bytes += jobmanager::StateBytes(state);
    }
    std::ranges::sort(sum.splits, {}, [](const auto* entry) { return entry->split().ordinal(); });
    if (!node.has_window()) continue;
    WEIR_ASSIGN_OR_RETURN(sum.window,
                          operators::InspectWindow(point.contents, index, point.files, limit));
  }
  return nodes;
}

std::string CellText(const Column& column, size_t row) {
  if (column.IsNull(row)) return "null";
  switch (column.type().kind()) {
    case Type::kBoolean:
      return column.Int(row) != 0 ? "true" : "false";
    case Type::kDouble:
    case Type::kFloat:
      return JsonValue(column.Double(row)).text();
    case Type::kTimestampLtz:
      return FormatTimestamp(column.Int(row) / column.type().ticks_per_ms());
    case Type::kArray: {
      std::string text = "[";
      for (size_t at = column.ListBegin(row); at < column.ListEnd(row); ++at) {
        text += (at > column.ListBegin(row) ? ", " : "") + CellText(column.elements(), at);
      }
      return text + "]";
    }
    default: {
      ByteBuffer text;
      AppendAsString(column, row, absl::UTCTimeZone(), text);
      return std::string(text.view());
    }
  }
}

JsonValue CellJson(const Column& column, size_t row) {
  const Type& type = column.type();
  if (column.IsNull(row)) return std::nullopt;
  if (type == Type::kBoolean) return column.Int(row) != 0;
  if (type.is_floating()) return column.Double(row);
  if (type.is_numeric()) return JsonValue::Number(CellText(column, row));
  if (type.kind() != Type::kArray) return CellText(column, row);
  std::vector<JsonValue> elements;
  for (size_t at = column.ListBegin(row); at < column.ListEnd(row); ++at) {
    elements.push_back(CellJson(column.elements(), at));
  }
  return JsonValue::Array(elements);
}

std::string SourceText(const NodeState& source) {
  TextTable table({"PARTITION", "RESUMES AT", "WATERMARK"});
  for (const proto::SourceState::Entry* entry : source.splits) {
    table.Add({entry->split().name(), connectors::PositionOf(entry->split()).text,
               entry->has_watermark() ? jobmanager::FormatWatermark(entry->watermark()) : "-"});
  }
  return fmt::format("Source {}: {} read\n{}", Printable(source.node->name()),
                     Counted(source.counts.read(), "row"), table.ToString("  "));
}

std::string WindowText(const NodeState& state) {
  constexpr size_t kWidestCellBytes = 200;
  const operators::WindowContents& window = state.window;
  std::string text =
      fmt::format("Window {}: {} in {}; the watermark is at {}\n", Printable(state.node->name()),
                  Counted(window.total_rows, window.sliced ? "slice" : "window"),
                  FormatBytes(state.state_bytes), jobmanager::FormatWatermark(state.watermark));
  if (window.rows.rows == 0) return text;
  std::vector<std::string> cells;
  for (const Field& field : window.schema) cells.push_back(field.name);
  TextTable table(cells);
  for (size_t row = 0; row < window.rows.rows; ++row) {
    for (size_t at = 0; at < cells.size(); ++at) {
      cells[at] = Excerpt(CellText(*window.rows.columns[at], row), kWidestCellBytes);
    }
    table.Add(cells);
  }
  text += table.ToString("  ");
  const int64_t hidden = window.total_rows - static_cast<int64_t>(window.rows.rows);
  if (hidden > 0) text += fmt::format("  and {} more, which --limit shows\n", Grouped(hidden));
  return text;
}

bool IsOtherOperator(const proto::Node& node) { return IsKeyed(node) && !node.has_window(); }

std::string OperatorText(const NodeState& state) {
  const proto::Node& node = *state.node;
  std::string text = fmt::format("Operator {}: {} of {} state", Printable(node.name()),
                                 FormatBytes(state.state_bytes), KindOf(node));
  if (GoesByEventTime(node))
    text += "; the watermark is at " + jobmanager::FormatWatermark(state.watermark);
  return text + "\n";
}

std::string SinkText(const NodeState& sink) {
  std::string text =
      fmt::format("Sink {}: {} written; this checkpoint commits {}\n", Printable(sink.node->name()),
                  Counted(sink.counts.written(), "row"),
                  sink.pending.rows ? Counted(*sink.pending.rows, "row")
                                    : Counted(std::ssize(sink.pending.files), "file"));
  for (const auto& file : sink.pending.files) text += "  " + Printable(file.final_path) + "\n";
  return text;
}

std::string AsText(const jobmanager::RestorePoint& point, const std::vector<NodeState>& nodes) {
  const proto::Checkpoint& checkpoint = point.contents;
  std::string text =
      fmt::format("{} {} of job {} ({}), triggered at {}\n{}\n",
                  point.is_savepoint ? "Savepoint of checkpoint" : "Checkpoint", checkpoint.id(),
                  Printable(checkpoint.graph().name()), checkpoint.job_id(),
                  FormatTimestamp(checkpoint.triggered_at_ms()), Printable(point.url));
  for (const proto::Plugin& plugin : checkpoint.graph().plugins()) {
    text += Printable(fmt::format("Plug-in {}: {}", plugin.file(),
                                  point.files->UrlOf(PathOfLibrary(plugin)))) +
            "\n";
  }
  for (const NodeState& state : nodes) {
    text += "\n";
    if (state.node->has_source()) text += SourceText(state);
    if (state.node->has_window()) text += WindowText(state);
    if (IsOtherOperator(*state.node)) text += OperatorText(state);
    if (state.node->has_sink()) text += SinkText(state);
    const std::string set_aside = jobmanager::DescribeSkipped(state.counts);
    if (!set_aside.empty()) text += fmt::format("  Set aside: {}\n", set_aside);
  }
  return text;
}

using Members = JsonValue::Members;

JsonValue SplitJson(const proto::SourceState::Entry& entry) {
  const proto::Split& split = entry.split();
  Members members = {{"name", split.name()}};
  const connectors::SplitPosition position = connectors::PositionOf(split);
  for (const auto& field : position.fields) {
    std::visit([&](const auto& value) { members.emplace_back(field.first, value); }, field.second);
  }
  members.emplace_back("position", position.text);
  members.emplace_back("finished", split.finished());
  members.emplace_back("watermark", JsonValue::If(entry.has_watermark(), entry.watermark()));
  return JsonValue::Object(members);
}

JsonValue RowsJson(const operators::WindowContents& window) {
  std::vector<JsonValue> rows;
  for (size_t row = 0; row < window.rows.rows; ++row) {
    Members members;
    for (size_t at = 0; at < window.schema.size(); ++at) {
      members.emplace_back(window.schema[at].name, CellJson(*window.rows.columns[at], row));
    }
    rows.push_back(JsonValue::Object(members));
  }
  return JsonValue::Array(rows);
}

JsonValue NodeJson(const NodeState& state) {
  Members members = {{"name", state.node->name()}, {"counts", state.counts}};
  std::vector<JsonValue> items;
  if (state.node->has_source()) {
    for (const auto* entry : state.splits) items.push_back(SplitJson(*entry));
    members.emplace_back("splits", JsonValue::Array(items));
  } else if (state.node->has_sink()) {
    for (const auto& file : state.pending.files) {
      items.push_back(JsonValue::Object({{"pending_path", file.pending_path},
                                         {"final_path", file.final_path},
                                         {"commit_intent", file.commit_intent}}));
    }
    members.emplace_back("pending_files", JsonValue::Array(items));
    if (state.pending.rows) members.emplace_back("pending_rows", *state.pending.rows);
  } else {
    members.emplace_back("watermark", JsonValue::If(state.watermark != kMinTime, state.watermark));
    members.emplace_back("state_bytes", state.state_bytes);
    if (IsOtherOperator(*state.node)) {
      members.emplace_back("kind", KindOf(*state.node));
      return JsonValue::Object(members);
    }
    members.emplace_back("sliced", state.window.sliced);
    members.emplace_back("total_rows", state.window.total_rows);
    members.emplace_back("rows", RowsJson(state.window));
  }
  return JsonValue::Object(members);
}

JsonValue AsJson(const jobmanager::RestorePoint& point, const std::vector<NodeState>& nodes) {
  const auto of_kind = [&](const auto& is_of_kind) {
    std::vector<JsonValue> values;
    for (const NodeState& state : nodes) {
      if (std::invoke(is_of_kind, *state.node)) values.push_back(NodeJson(state));
    }
    return JsonValue::Array(values);
  };
  const proto::Checkpoint& checkpoint = point.contents;
  return JsonValue::Object({{"id", checkpoint.id()},
                            {"job_id", checkpoint.job_id()},
                            {"job_name", checkpoint.graph().name()},
                            {"triggered_at_ms", checkpoint.triggered_at_ms()},
                            {"path", point.url},
                            {"savepoint", point.is_savepoint},
                            {"plugins", JsonValue::Array(checkpoint.graph().plugins())},
                            {"sources", of_kind(&proto::Node::has_source)},
                            {"windows", of_kind(&proto::Node::has_window)},
                            {"operators", of_kind(IsOtherOperator)},
                            {"sinks", of_kind(&proto::Node::has_sink)}});
}

class InspectCommand final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Positional("PATH", path_,
                     "A savepoint or a checkpoint; or a job's folder, for its latest checkpoint");
    flags.Option("--limit", "N", limit_, ParseCount,
                 fmt::format("The most rows of state to show for each window; default {}", limit_));
    DeclareJson(flags, json_);
  }

  absl::Status Run() override {
    WEIR_ASSIGN_OR_RETURN(const jobmanager::RestorePoint point,
                          jobmanager::OpenRestorePoint(path_));
    WEIR_ASSIGN_OR_RETURN(const std::vector<NodeState> nodes, ReadNodes(point, limit_));
    return Print(json_ ? AsJson(point, nodes).text() + "\n" : AsText(point, nodes));
  }

 private:
  std::string path_;
  int limit_ = 100;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeInspectCommand() { return std::make_unique<InspectCommand>(); }

}  // namespace weir::cli
