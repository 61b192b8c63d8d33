#include "planner/physical/graph_generator.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "common/base/check.h"
#include "common/graph/topology.h"
#include "connectors/table.h"
#include "planner/physical/pre_aggregation.h"
#include "planner/plan/nodes.h"

namespace weir::planner {
namespace {

using proto::Expression;
using proto::Input;
using proto::Node;

constexpr int kMaxNodes = 2048;
constexpr int kAbsent = -1;

// A relation in the job graph: the union of `inputs`, where its column i is at positions[i].
struct Stream {
  std::vector<Input> inputs;
  std::vector<int> positions;
};

// The input columns of a node, as expressions over a relation. The relation's column i is at
// positions[i].
struct Projection {
  Projection(const Relation& relation, const ColumnSet& columns)
      : positions(relation.width(), kAbsent) {
    for (const int column : columns) {
      positions[column] = static_cast<int>(values.size());
      values.push_back(relation.column(column));
    }
  }

  Expressions values;
  std::vector<int> positions;
  proto::Calc time;  // Only `time_column` and `watermarks` are set.
};

// What a node asks of its input.
struct Request {
  Calculation calculation;
  Schema schema;
  proto::Calc time;   // As in Projection.
  std::string name;   // For the Calc nodes that this takes.
  bool exact = true;  // False if the node reads only the key of a retraction.
};

class GraphGenerator {
 public:
  GraphGenerator(const RequiredColumns& required, proto::JobGraph& graph, PlanContext& context)
      : required_(required), graph_(graph), context_(context), diagnostics_(context.diagnostics()) {
    for (const Node& node : graph.nodes()) names_.insert(node.name());
  }

  // Inputs come first, so that operators with the same owner and kind are numbered along the flow.
  void Generate() {
    for (const RelationPtr relation : required_.order()) {
      if (relation->as<Relation::Scan>() != nullptr ||
          relation->as<Relation::Operator>() != nullptr) {
        Open(*relation);
      }
    }
    for (const RelationPtr relation : required_.order()) {
      if (const auto* output = relation->as<Relation::Output>())
        AddOutput(*output, *relation->inputs[0]);
    }
  }

 private:
  void AddOutput(const Relation::Output& output, const Relation& rows) {
    Node node = output.node;
    Projection projection(rows, required_.of(rows));
    *node.mutable_schema() = ToProto(rows.schema());
    const bool exact = !connectors::SinkTraitsOf(node).ignores_update_before;
    for (Input& input : InputsFor(rows, projection, node.name() + ".input", exact)) {
      if (output.hash_by) HashBy(*output.hash_by, input);
      input.set_updating(rows.is_updating());
      *node.add_inputs() = std::move(input);
    }
    // Nothing reads a sink, so it may share the name of a table that is read.
    const std::string state_name = node.has_sink() ? Unique(node.name() + ".sink") : node.name();
    node.set_state_name(state_name);
    if (names_.contains(node.name())) node.set_name(state_name);
    AddNode(std::move(node), rows.provenance.place);
    names_.insert(state_name);
  }

  // The required columns of `relation`, computed once for all its readers.
  const Stream& Open(const Relation& relation) {
    if (const auto found = streams_.find(&relation); found != streams_.end()) return found->second;
    Stream stream{.positions = std::vector(relation.width(), 0)};
    if (diagnostics_.ok()) {
      stream = std::visit([&](const auto& operation) { return Build(relation, operation); },
                          relation.operation);
    }
    return streams_[&relation] = std::move(stream);
  }

  Stream Build(const Relation& relation, const Relation::Scan& scan) {
    ColumnSet wanted = required_.of(relation);
    wanted.insert(scan.always.begin(), scan.always.end());
    Node node = scan.plan({wanted.begin(), wanted.end()});
    node.set_name(relation.provenance.owner);
    return {{AddNode(std::move(node), relation.provenance.place)},
            Projection(relation, wanted).positions};
  }

  static Stream Build(const Relation& relation, const Relation::ExistingNode& existing) {
    return {{existing.input}, InOrder(relation)};
  }

  Stream Build(const Relation& relation, const Relation::BadRows& /*bad*/) {
    Stream stream{Open(*relation.inputs[0]).inputs, InOrder(relation)};
    for (Input& input : stream.inputs) {
      input.set_port(Input::SIDE);
      connectors::SkipBadRows(*graph_.mutable_nodes(input.node())->mutable_source());
    }
    return stream;
  }

  Stream Build(const Relation& relation, const Relation::LateRows& late) {
    Stream stream{.positions = InOrder(relation)};
    for (const RelationPtr window : required_.WindowsOver(late.table)) {
      Open(*window);
      if (!diagnostics_.ok()) break;
      const Stream& side_output = late_rows_.at(window);
      Calculation columns;
      for (const Expression& column : relation.all_columns()) {
        columns.select.push_back(Shift(column, window->as<Relation::Operator>()->table_columns));
      }
      Append(Calculate(side_output, {columns, relation.schema(), {}, late.table + ".late"}),
             stream.inputs);
    }
    if (stream.inputs.empty()) {
      diagnostics_.Refuse(relation.provenance.place,
                          "{} has no late rows, since no window aggregation is straight over it",
                          Quoted(late.table));
    }
    return stream;
  }

  Stream Build(const Relation& relation, const Relation::Unsupported& unsupported) {
    diagnostics_.Refuse(relation.provenance.place, "{}", unsupported.message);
    return {.positions = InOrder(relation)};
  }

  Stream Build(const Relation& relation, const Relation::Shared& /*shared*/) {
    return Open(*relation.inputs[0]);
  }

  // No logical operation is left after the optimizer, and nothing reads an Output.
  static Stream Build(const Relation& /*relation*/, const auto& /*other*/) {
    WEIR_CHECK(false);
    return {};
  }

  Stream Build(const Relation& relation, const Calculation& calculation) {
    const Projection projection(relation, required_.of(relation));
    Calculation needed{.where = calculation.where};
    for (const int column : required_.of(relation))
      needed.select.push_back(calculation.select[column]);
    return {Calculate(*relation.inputs[0], {needed,
                                            SchemaFor(relation, projection),
                                            {},
                                            relation.provenance.owner + ".select",
                                            !relation.gives_versions}),
            projection.positions};
  }

  Stream Build(const Relation& relation, const Relation::Union& /*all*/) {
    const Projection projection(relation, required_.of(relation));
    return {InputsFor(relation, projection, relation.provenance.owner + ".union"),
            projection.positions};
  }

  Stream Build(const Relation& relation, const Relation::Operator& op) {
    if (required_.IsRedundant(relation)) return Open(*relation.inputs[0]);
    Node node = op.spec;
    node.set_name(Unique(relation.provenance.owner + "." + KindOf(node)));
    Schema schema;
    std::vector<int> positions;  // Of the columns of all inputs, in the rows of all inputs.
    for (int side = 0; side < std::ssize(relation.inputs); ++side) {
      const Projection projection = Connect(relation, side, node);
      for (const int position : projection.positions) {
        positions.push_back(position + static_cast<int>(schema.size()));
      }
      Append(SchemaFor(*relation.inputs[side], projection), schema);
    }
    if (!diagnostics_.ok()) return {.positions = InOrder(relation)};
    VisitExpressions(node, [&](Expression& each) { each = Renumber(each, positions); });

    Stream stream{.positions = op.aggregates() ? std::vector<int>() : positions};
    if (op.aggregates()) schema.clear();
    if (relation.width() < std::ssize(stream.positions)) {  // A semi or anti join.
      schema = SchemaOf(graph_, InputOf(node, 0));
    }
    for (auto column = std::ssize(stream.positions); column < relation.width(); ++column) {
      stream.positions.push_back(static_cast<int>(schema.size()));
      if (node.has_rank() && !required_.of(relation).contains(static_cast<int>(column))) continue;
      if (node.has_rank()) node.mutable_rank()->set_numbered(true);
      schema.push_back({relation.columns[column].name, relation.columns[column].type});
    }
    *node.mutable_schema() = ToProto(schema);
    if (node.has_normalize()) DescribeColumns(relation, positions, *node.mutable_normalize());
    if (node.has_group_aggregate() && op.sides[0].keys.empty()) {
      node.mutable_group_aggregate()->set_always_one_row(required_.FeedsSubquery(relation));
    }
    if (!required_.ReadsLate(op.table)) AddPreAggregates(relation, node);
    Scale(node);

    stream.inputs = {AddNode(node, relation.provenance.place)};
    Input side_output = stream.inputs[0];
    side_output.set_port(Input::SIDE);
    if (node.has_window()) late_rows_[&relation] = {{side_output}, positions};
    if (!op.timezone.empty()) {
      proto::Calc back;
      back.set_from_local_time_in(op.timezone);
      stream.inputs = {AddCalc(stream.inputs[0], back, schema, node.name() + ".output")};
    }
    return stream;
  }

  void DescribeColumns(const Relation& relation, const std::vector<int>& positions,
                       proto::Normalize& spec) const {
    for (const int column : required_.of(relation)) spec.add_used_columns(positions[column]);
    const std::optional<ColumnSet>& unrepeated = relation.as<Relation::Operator>()->unrepeated;
    for (int column = 0; unrepeated && relation.key && column < relation.width(); ++column) {
      if (unrepeated->contains(column) || relation.key->contains(column)) continue;
      spec.add_image_columns(positions[column]);
    }
  }

  // Connects one side of `node` to its input, and returns the columns that it gets.
  Projection Connect(const Relation& relation, int side, Node& node) {
    const Relation::Operator& op = *relation.as<Relation::Operator>();
    const Relation& input = *relation.inputs[side];
    Projection projection(input, required_.OfInput(relation, side));
    std::vector<int> keys;
    for (const Expression& key : op.sides[side].keys)
      keys.push_back(Intern(key, projection.values));
    for (int i = 0; i < std::ssize(op.order); ++i) {
      node.mutable_rank()->mutable_order(i)->set_column(Intern(op.order[i], projection.values));
    }
    if (const auto& time = op.sides[side].time) {
      projection.time.set_time_column(Intern(*time, projection.values));
    }
    if (!op.timezone.empty()) projection.time.set_to_local_time_in(op.timezone);
    if (node.has_window())
      node.mutable_window()->mutable_key_columns()->Add(keys.begin(), keys.end());

    const char* suffix = relation.inputs.size() == 1 ? ".input" : side == 0 ? ".left" : ".right";
    for (Input& each :
         InputsFor(input, projection, node.name() + suffix, !node.materialize().has_upserts())) {
      if (IsKeyed(node)) HashBy(keys, each);
      each.set_side(side);
      each.set_updating(input.is_updating());
      *node.add_inputs() = std::move(each);
    }
    return projection;
  }

  // Two-phase aggregation: puts a PreAggregate on each input of `node`, where that sends fewer
  // rows.
  void AddPreAggregates(const Relation& relation, Node& node) {
    const std::optional<Node> combiner = SplitAggregation(graph_, node);
    if (!combiner) return;
    for (Input& input : *node.mutable_inputs()) {
      Node each = *combiner;
      each.set_name(node.name() + ".combine");
      each.add_inputs()->set_node(input.node());
      each.mutable_inputs(0)->set_port(input.port());
      input.set_node(AddNode(std::move(each), relation.provenance.place).node());
      input.set_port(Input::MAIN);
    }
  }

  // Inputs with exactly the columns of `projection`. Projections and filters are merged into one
  // Calc for each reader, so that no column is computed for a row that this reader filters out.
  std::vector<Input> InputsFor(const Relation& relation, const Projection& projection,
                               const std::string& name, bool exact = true) {
    return InputsFor(relation, {{.select = projection.values},
                                SchemaFor(relation, projection),
                                projection.time,
                                name,
                                exact});
  }

  std::vector<Input> InputsFor(const Relation& relation, Request request) {
    if (!diagnostics_.ok()) return {};
    if (relation.as<Relation::Union>() != nullptr) {
      std::vector<Input> inputs;
      for (RelationPtr branch : relation.inputs) Append(InputsFor(*branch, request), inputs);
      context_.Spend(relation.provenance.place, inputs.size() * 64);
      return inputs;
    }
    if (const auto* first = relation.as<Calculation>(); first != nullptr) {
      if (std::optional<Calculation> both = MergeCalculations(*first, request.calculation)) {
        request.calculation = *std::move(both);
        request.exact = request.exact && !relation.gives_versions;
        return InputsFor(*relation.inputs[0], std::move(request));
      }
    }
    return Calculate(relation, std::move(request));
  }

  // NOW() or RAND() would give a retraction another value than its row had. So over an updating
  // input they are computed first, and a Normalize stores their values for the retraction.
  std::vector<Input> Calculate(const Relation& input, Request request) {
    const Stream& stream = Open(input);
    if (!input.is_updating() || !request.exact || request.calculation.deterministic()) {
      return Calculate(stream, request);
    }
    const bool has_key =
        input.paired_updates && input.key && std::ranges::includes(required_.of(input), *input.key);
    ColumnSet read = has_key ? *input.key : ColumnSet();
    for (const Expressions* list : {&request.calculation.where, &request.calculation.select}) {
      for (const Expression& each : *list) AddColumnsOf(each, read);
    }
    Projection projection(input, read);
    request.calculation =
        HoistNondeterministic(request.calculation, projection.positions, projection.values);
    if (std::ranges::any_of(projection.values | std::views::drop(read.size()),
                            [](const Expression& call) { return !ColumnsOf(call).empty(); })) {
      diagnostics_.Refuse(input.provenance.place,
                          "over rows that are updated, the arguments of RAND and RAND_INTEGER must "
                          "be constants; write FLOOR(RAND() * n)");
    }
    const Schema schema = SchemaFor(input, projection);
    std::vector<int> key;
    for (const int column : has_key ? *input.key : read)
      key.push_back(projection.positions[column]);

    Node node;
    node.set_name(Unique(request.name + ".normalize"));
    node.mutable_normalize()->set_input(has_key ? proto::Normalize::KEYED_CHANGES
                                                : proto::Normalize::CHANGES);
    node.mutable_normalize()->set_ttl_ms(input.provenance.ttl_ms);
    node.mutable_normalize()->set_partial(true);
    *node.mutable_schema() = ToProto(schema);
    for (Input& each :
         Calculate(stream, {{.select = projection.values}, schema, {}, node.name() + ".input"})) {
      HashBy(key, each);
      each.set_updating(true);
      *node.add_inputs() = std::move(each);
    }
    if (!diagnostics_.ok()) return {};
    Scale(node);
    return Calculate({{AddNode(std::move(node), input.provenance.place)}, InOrder(schema.size())},
                     request);
  }

  std::vector<Input> Calculate(const Stream& stream, const Request& request) {
    const Calculation& calculation = request.calculation;
    proto::Calc calc = request.time;
    if (!calculation.where.empty()) {
      *calc.mutable_where() = Renumber(Conjunction(calculation.where), stream.positions);
    }
    bool reshapes = false;
    for (const Expression& value : calculation.select) {
      const Expression& added = *calc.add_select() = Renumber(value, stream.positions);
      reshapes |= !added.has_column() || added.column() != calc.select_size() - 1;
    }
    if (calculation.select.empty()) *calc.add_select() = WordLiteral(Type::kBoolean, 1);
    std::vector<Input> inputs;
    for (const Input& input : stream.inputs) {
      const bool is_no_op = !reshapes && !calc.has_where() && !calc.has_time_column() &&
                            SchemaOf(graph_, input) == request.schema;
      inputs.push_back(is_no_op ? input : AddCalc(input, calc, request.schema, request.name));
    }
    return inputs;
  }

  Input AddCalc(const Input& input, const proto::Calc& calc, const Schema& schema,
                const std::string& name) {
    context_.Spend(place_, calc.ByteSizeLong());
    return AddNode(InternalCalc(name, input, calc, schema), place_);
  }

  Input AddNode(Node node, size_t place) {
    place_ = place;
    if (graph_.nodes_size() == kMaxNodes) {
      diagnostics_.Refuse(place, "a job has at most {} operators", kMaxNodes);
    }
    node.set_name(Unique(node.name()));
    names_.insert(node.name());
    if (node.state_name().empty()) node.set_state_name(node.name());
    Input output;
    output.set_node(graph_.nodes_size());
    *graph_.add_nodes() = std::move(node);
    return output;
  }

  std::string Unique(const std::string& name) const {
    std::string unique = name;
    for (int count = 2; names_.contains(unique); ++count) unique = name + std::to_string(count);
    return unique;
  }

  // Never empty, because a Calc with an empty `select` keeps all its input's columns.
  static Schema SchemaFor(const Relation& relation, const Projection& projection) {
    Schema schema;
    for (const Expression& value : projection.values) {
      schema.push_back({relation.Describe(value).name, TypeOf(value)});
    }
    return schema.empty() ? Schema{{"true", Type::kBoolean}} : schema;
  }

  static void Scale(Node& node) {
    const bool keyless = node.inputs(0).key_columns().empty();
    // A Normalize of a changelog keeps its input's parallelism, so that changes stay in order.
    const bool follows = !IsKeyed(node) || node.normalize().input() != proto::Normalize::UPSERTS;
    node.set_scaling(IsKeyed(node) && keyless ? Node::OWN
                     : follows                ? Node::OF_INPUTS
                                              : Node::OF_JOB);
    node.set_parallelism(1);
  }

  static std::vector<int> InOrder(const Relation& relation) { return InOrder(relation.width()); }

  static std::vector<int> InOrder(size_t columns) {
    std::vector<int> positions(columns);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }

  template <typename T>
  static void Append(const std::vector<T>& more, std::vector<T>& list) {
    list.insert(list.end(), more.begin(), more.end());
  }

  const RequiredColumns& required_;
  proto::JobGraph& graph_;
  PlanContext& context_;
  Diagnostics& diagnostics_;
  std::map<RelationPtr, Stream> streams_;
  std::map<RelationPtr, Stream> late_rows_;  // By window; the positions are of its input.
  std::set<std::string> names_;
  size_t place_ = 0;  // Of the latest node.
};

}  // namespace

void GenerateNodes(const RequiredColumns& plan, proto::JobGraph& graph, PlanContext& context) {
  GraphGenerator(plan, graph, context).Generate();
}

}  // namespace weir::planner
