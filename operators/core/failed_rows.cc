#include "operators/core/failed_rows.h"

#include <utility>

#include "common/base/text.h"
#include "common/graph/topology.h"
#include "connectors/connector.h"
#include "connectors/sink.h"
#include "formats/encoder.h"
#include "formats/format.h"

namespace weir::operators {
namespace {

std::string HowToSkipFailedRows(const OperatorContext& context) {
  if (context.node().has_sink()) {
    return fmt::format(" (to go on past such rows, {})",
                       connectors::HowToSkipBadRows(context.node().sink()));
  }
  const proto::JobGraph& graph = context.job->graph;
  for (const int index : SourcesOf(graph, context.node_index)) {
    const proto::Node& node = graph.nodes(index);
    const proto::Source& source = node.source();
    if (formats::LanguageOf(source.format()) == Language::kScript) {
      return fmt::format(" (to go on past such rows, set 'weir.on-bad-row' = 'skip' on table {})",
                         Printable(node.name()));
    }
    if (!connectors::SourceTraitsOf(node).synthetic) {
      return fmt::format(" (to go on past such rows, set `on_bad_row: skip` on source {})",
                         Printable(node.name()));
    }
  }
  return "";
}

}  // namespace

FailedRows::FailedRows(const OperatorContext& context, Schema schema, proto::RowCounts& counts)
    : context_(context), schema_(std::move(schema)), counts_(counts) {}

absl::Status FailedRows::Reject(const Batch& batch, uint32_t row, std::string_view error) {
  const proto::Node& node = context_.node();
  const std::string raw = SpellRow(schema_, batch, row);
  if (!node.skips_failed_rows()) {
    return Invalid("{}. The row is {}{}", error, Excerpt(raw, 200), HowToSkipFailedRows(context_));
  }
  counts_.set_bad(counts_.bad() + 1);
  if (first_skipped_.empty()) {
    first_skipped_ = fmt::format("A row was skipped at {}: {}.", Printable(node.name()), error);
  }
  std::vector<Column> columns = MakeColumns(BadRowSchema());
  columns[0].AppendString(node.name());
  columns[1].AppendString(error);
  columns[2].AppendString(raw);
  return context_.output->EmitFailed(Batch::Of(std::move(columns), 1));
}

absl::Status FailedRows::Reject(const Batch& batch, const expr::RowErrors& errors) {
  for (const auto& [row, error] : errors) {
    if (context_.node().skips_failed_rows() && Retracts(batch.kind(row))) continue;
    WEIR_RETURN_IF_ERROR(Reject(batch, row, error));
  }
  return absl::OkStatus();
}

void FailedRows::Report(proto::NodeReport& report) const {
  if (!first_skipped_.empty()) report.add_warnings(first_skipped_);
}

std::string SpellRow(const Schema& schema, const Batch& batch, uint32_t row) {
  ByteBuffer json;
  formats::Encoder::Create(proto::Format(), schema)->AppendMessage(batch, row, json);
  return std::string(json.view());
}

}  // namespace weir::operators
