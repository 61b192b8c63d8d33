// `weir inspect`. It reads storage directly, and needs no cluster.

#include "operators/inspect.h"

#include <algorithm>
#include <functional>
#include <utility>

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
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/validation.h"
#include "jobmanager/store/savepoint.h"

namespace weir::cli {
namespace {

// What a checkpoint holds for one node, over all of its subtasks.
struct NodeState {
  const proto::Node* node = nullptr;
  proto::RowCounts counts;
  std::vector<const proto::SourceState::Entry*> splits;
  std::vector<const proto::SinkState::PendingFile*> pending;
  int64_t pending_rows = 0;  // For Kafka.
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
      for (const auto& file : state.sink().files()) sum.pending.push_back(&file);
      for (const proto::KafkaLane& lane : state.sink().lanes()) {
        for (const proto::KafkaChunk& chunk : lane.pending()) sum.pending_rows += chunk.rows();
      }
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

enum class Notation { kText, kJson };

std::string Spell(const Column& column, size_t row, Notation notation) {
  const auto quoted = [&](std::string_view text) {
    return notation == Notation::kJson ? JsonString(text) : std::string(text);
  };
  if (column.IsNull(row)) return "null";
  switch (column.type().kind()) {
    case Type::kBoolean:
      return column.Int(row) != 0 ? "true" : "false";
    case Type::kDouble:
    case Type::kFloat:
      return JsonNumber(column.Double(row));
    case Type::kString:
      return quoted(column.String(row));
    case Type::kTimestampLtz:
      return quoted(FormatTimestamp(column.Int(row) / column.type().ticks_per_ms()));
    case Type::kArray: {
      std::vector<std::string> elements;
      for (size_t at = column.ListBegin(row); at < column.ListEnd(row); ++at) {
        elements.push_back(Spell(column.elements(), at, notation));
      }
      return JsonArray(elements);
    }
    default: {
      ByteBuffer text;
      AppendAsString(column, row, absl::UTCTimeZone(), text);
      return column.type().is_numeric() ? std::string(text.view()) : quoted(text.view());
    }
  }
}

std::string SourceText(const NodeState& source) {
  TextTable table({"PARTITION", "RESUMES AT", "WATERMARK"});
  for (const proto::SourceState::Entry* entry : source.splits) {
    table.Add({entry->split().name(), jobmanager::PositionOf(entry->split()),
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
      cells[at] = Excerpt(Spell(*window.rows.columns[at], row, Notation::kText), kWidestCellBytes);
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
                  sink.node->sink().has_kafka() ? Counted(sink.pending_rows, "row")
                                                : Counted(std::ssize(sink.pending), "file"));
  for (const auto* file : sink.pending) text += "  " + Printable(file->final_path()) + "\n";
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
    const std::string set_aside = jobmanager::SetAside(state.counts);
    if (!set_aside.empty()) text += fmt::format("  Set aside: {}\n", set_aside);
  }
  return text;
}

using Members = std::vector<std::pair<std::string, std::string>>;

std::string SplitJson(const proto::SourceState::Entry& entry) {
  const proto::Split& split = entry.split();
  Members members = {{"name", JsonString(split.name())}};
  if (split.has_kafka()) {
    members.emplace_back("topic", JsonString(split.kafka().topic()));
    members.emplace_back("partition", std::to_string(split.kafka().partition()));
    members.emplace_back("offset", std::to_string(split.kafka().next_offset()));
  } else if (split.has_file()) {
    members.emplace_back("path", JsonString(split.file().path()));
    members.emplace_back("byte", std::to_string(split.file().next_byte()));
  }
  members.emplace_back("position", JsonString(jobmanager::PositionOf(split)));
  members.emplace_back("finished", split.finished() ? "true" : "false");
  members.emplace_back("watermark",
                       entry.has_watermark() ? std::to_string(entry.watermark()) : "null");
  return JsonObject(members);
}

std::string RowsJson(const operators::WindowContents& window) {
  std::vector<std::string> rows;
  for (size_t row = 0; row < window.rows.rows; ++row) {
    Members members;
    for (size_t at = 0; at < window.schema.size(); ++at) {
      members.emplace_back(window.schema[at].name,
                           Spell(*window.rows.columns[at], row, Notation::kJson));
    }
    rows.push_back(JsonObject(members));
  }
  return JsonArray(rows);
}

std::string NodeJson(const NodeState& state) {
  Members members = {{"name", JsonString(state.node->name())}, {"counts", ToJson(state.counts)}};
  std::vector<std::string> items;
  if (state.node->has_source()) {
    for (const auto* entry : state.splits) items.push_back(SplitJson(*entry));
    members.emplace_back("splits", JsonArray(items));
  } else if (state.node->has_sink()) {
    for (const auto* file : state.pending) items.push_back(ToJson(*file));
    members.emplace_back("pending_files", JsonArray(items));
    if (state.node->sink().has_kafka()) {
      members.emplace_back("pending_rows", std::to_string(state.pending_rows));
    }
  } else {
    members.emplace_back("watermark",
                         state.watermark == kMinTime ? "null" : std::to_string(state.watermark));
    members.emplace_back("state_bytes", std::to_string(state.state_bytes));
    if (IsOtherOperator(*state.node)) {
      members.emplace_back("kind", JsonString(KindOf(*state.node)));
      return JsonObject(members);
    }
    members.emplace_back("sliced", state.window.sliced ? "true" : "false");
    members.emplace_back("total_rows", std::to_string(state.window.total_rows));
    members.emplace_back("rows", RowsJson(state.window));
  }
  return JsonObject(members);
}

std::string AsJson(const jobmanager::RestorePoint& point, const std::vector<NodeState>& nodes) {
  const auto of_kind = [&](const auto& is_of_kind) {
    std::vector<std::string> values;
    for (const NodeState& state : nodes) {
      if (std::invoke(is_of_kind, *state.node)) values.push_back(NodeJson(state));
    }
    return JsonArray(values);
  };
  const proto::Checkpoint& checkpoint = point.contents;
  return JsonObject({{"id", std::to_string(checkpoint.id())},
                     {"job_id", JsonString(checkpoint.job_id())},
                     {"job_name", JsonString(checkpoint.graph().name())},
                     {"triggered_at_ms", std::to_string(checkpoint.triggered_at_ms())},
                     {"path", JsonString(point.url)},
                     {"savepoint", point.is_savepoint ? "true" : "false"},
                     {"plugins", ToJsonArray(checkpoint.graph().plugins())},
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
    return Print(json_ ? AsJson(point, nodes) + "\n" : AsText(point, nodes));
  }

 private:
  std::string path_;
  int limit_ = 100;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeInspectCommand() { return std::make_unique<InspectCommand>(); }

}  // namespace weir::cli
