#include "planner/yaml/sql_operator.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/graph/topology.h"
#include "planner/binder/query_binder.h"
#include "planner/physical/graph_generator.h"

namespace weir::planner {
namespace {

constexpr int kNoColumn = -1;

// For each node, the column that holds the event time of the rows that it takes and gives. That is
// for as long as they keep the one that their source named.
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
  Relation rows{.operation = Relation::Given{input}};
  for (const Field& field : SchemaOf(graph, input))
    rows.columns.push_back({field.name, field.type});
  const int time = TimeColumns(graph)[input.node()];
  if (time != kNoColumn && input.port() == proto::Input::MAIN && !node.has_window()) {
    rows.columns[time].time = Attribute::Time::kEvent;
  }
  if (input.updating()) rows.updated_by = Quoted(node.name());
  return rows;
}

}  // namespace

void AddSqlOperator(const Setting& op, const FindOutput& find, proto::JobGraph& graph) {
  Diagnostics& diagnostics = op.diagnostics();
  const Algebra algebra =
      Algebra({}, Language::kJobFile, op["state_name"].Text(op.key()), diagnostics)
          .At(op["sql"].place());
  const auto read = [&](const TableSyntax& syntax, const Algebra& reader) {
    Identifier name = syntax.path[0];
    for (size_t i = 1; i < syntax.path.size(); ++i) name.text += "." + syntax.path[i].text;
    const std::optional<proto::Input> input = find(name);
    return reader.Make(input ? RowsOf(*input, graph) : Relation{.operation = Relation::Refusal()});
  };
  Destination destination{.rows = BindQuery(op["sql"].Select(), {read}, algebra)};

  std::set<std::string> names;
  for (int index = destination.rows->width() - 1; index >= 0; --index) {
    const Attribute& column = destination.rows->columns[index];
    if (!names.insert(column.name).second) {
      algebra.Refuse("two columns are named {}; rename one with AS", Quoted(column.name));
    }
    if (column.type == Type::kNull) algebra.Refuse("{} needs a type; CAST it", Quoted(column.name));
    proto::Calc& calc = *destination.node.mutable_calc();
    if (column.time == Attribute::Time::kEvent) calc.set_time_column(index);
  }
  destination.node.set_name(op.key());
  destination.node.set_scaling(proto::Node::OF_INPUTS);
  if (diagnostics.ok()) Lower({destination}, graph, diagnostics);
}

}  // namespace weir::planner
