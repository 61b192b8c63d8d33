#include "planner/yaml/relations.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/graph/topology.h"
#include "planner/binder/query_binder.h"
#include "planner/binder/table_definition.h"
#include "planner/optimizer/optimizer.h"
#include "planner/physical/graph_generator.h"

namespace weir::planner {
namespace {

constexpr int kNoColumn = -1;

// For each node, the index of the column that holds its rows' event time, or kNoColumn. For a
// window it is the input's column, which its late rows keep.
std::vector<int> TimeColumns(const proto::JobGraph& graph) {
  std::vector<int> columns;
  for (const proto::Node& node : graph.nodes()) {
    const proto::SourceTime& time = node.source().time();
    std::set<int> given;
    for (const proto::Input& input : node.inputs()) {
      const bool keeps =
          graph.nodes(input.node()).has_window() == (input.port() == proto::Input::SIDE);
      given.insert(keeps ? columns[input.node()] : kNoColumn);
    }
    int column =
        given.size() == 1 && (node.has_calc() || node.has_window()) ? *given.begin() : kNoColumn;
    if (const auto& select = node.calc().select(); !select.empty()) {
      const auto kept = std::ranges::find_if(select, [&](const proto::Expression& each) {
        return each.has_column() && each.column() == column;
      });
      column = kept == select.end() ? kNoColumn : static_cast<int>(kept - select.begin());
    }
    if (node.calc().has_time_column()) column = node.calc().time_column();
    columns.push_back(time.kind() == proto::SourceTime::EVENT ? time.column() : column);
  }
  return columns;
}

Relation RowsOf(const proto::Input& input, const proto::JobGraph& graph) {
  const proto::Node& node = graph.nodes(input.node());
  Relation rows{.operation = Relation::ExistingNode{input}};
  for (const Field& field : SchemaOf(graph, input))
    rows.columns.push_back({field.name, field.type});
  const int time = TimeColumns(graph)[input.node()];
  if (time != kNoColumn && input.port() == proto::Input::MAIN && !node.has_window()) {
    rows.columns[time].time = Attribute::Time::kEvent;
  }
  if (input.updating()) rows.updated_by = Quoted(node.name());
  return rows;
}

// The builder for the relations of one source, operator or sink, whose nodes are named after it.
PlanBuilder BuilderFor(const Setting& entry, size_t place, PlanContext& context) {
  return PlanBuilder({{&context}, entry["state_name"].Text(entry.key()), place});
}

void Generate(RelationPtr output, proto::JobGraph& graph, PlanContext& context) {
  if (context.diagnostics().ok()) GenerateNodes(RequiredColumns({output}), graph, context);
}

}  // namespace

void AddSqlOperator(const Setting& op, const FindOutput& find, proto::JobGraph& graph,
                    PlanContext& context) {
  const PlanBuilder builder = BuilderFor(op, op["sql"].place(), context);
  const auto read = [&](const TableSyntax& syntax, const PlanBuilder& reader) {
    Identifier name = syntax.path[0];
    for (size_t i = 1; i < syntax.path.size(); ++i) name.text += "." + syntax.path[i].text;
    const std::optional<proto::Input> input = find(name);
    return input ? reader.Add(RowsOf(*input, graph)) : reader.Placeholder();
  };
  const RelationPtr rows = Optimizer().Optimize(BindQuery(QueryOf(op["sql"]), {read}, builder));

  proto::Node node;
  std::set<std::string> names;
  for (int index = rows->width() - 1; index >= 0; --index) {
    const Attribute& column = rows->columns[index];
    if (!names.insert(column.name).second) {
      builder.Refuse("two columns are named {}; rename one with AS", Quoted(column.name));
    }
    if (column.type == Type::kNull) builder.Refuse("{} needs a type; CAST it", Quoted(column.name));
    proto::Calc& calc = *node.mutable_calc();
    if (column.time == Attribute::Time::kEvent) calc.set_time_column(index);
  }
  node.set_name(op.key());
  node.set_scaling(proto::Node::OF_INPUTS);
  Generate(builder.Output(rows, {std::move(node)}), graph, context);
}

void AddNormalizedRows(const Setting& source, const JobSource& read, proto::JobGraph& graph,
                       PlanContext& context) {
  const PlanBuilder builder = BuilderFor(source, source.key_place(), context);
  proto::Input input;
  input.set_node(graph.nodes_size() - 1);
  input.set_updating(true);
  Relation changes = RowsOf(input, graph);
  changes.paired_updates = true;
  if (!read.primary_key.empty()) changes.key = read.primary_key;
  if (read.plan.changes == Changes::kRetractions) {
    proto::Source& spec = *graph.mutable_nodes(input.node())->mutable_source();
    spec.mutable_key_columns()->Add(read.primary_key.begin(), read.primary_key.end());
  }
  const RelationPtr rows =
      NormalizeTable(builder.Add(std::move(changes)), read.plan, read.metadata, {}, builder);
  proto::Node node;
  node.set_name(source.key() + ".rows");
  node.set_internal(true);
  node.set_scaling(proto::Node::OF_INPUTS);
  node.mutable_calc();
  Generate(builder.Output(rows, {std::move(node)}), graph, context);
}

void AddSinkNodes(const Setting& sink, const JobSink& written, const Union& input,
                  proto::JobGraph& graph, PlanContext& context) {
  const PlanBuilder builder = BuilderFor(sink, sink["input"].place(), context);
  std::vector<RelationPtr> parts;
  parts.reserve(input.streams.size());
  for (const Stream& stream : input.streams) {
    parts.push_back(builder.Add(RowsOf(InputFrom(stream), graph)));
  }
  const RelationPtr output =
      WriteTable(builder.Union(parts), written.table, written.plan, {}, builder);
  Generate(Optimizer().Optimize(output), graph, context);
}

}  // namespace weir::planner
