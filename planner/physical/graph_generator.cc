#include "planner/physical/graph_generator.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "common/graph/topology.h"
#include "planner/binder/expression_binder.h"
#include "planner/optimizer/column_pruning.h"
#include "planner/physical/failed_rows.h"
#include "planner/physical/pre_aggregation.h"

namespace weir::planner {
namespace {

using proto::Expression;
using proto::Input;
using proto::Node;

constexpr int kMaxNodes = 2048;
constexpr int kAbsent = -1;

// The union of some nodes' outputs, and where a relation's columns are in their rows.
struct Stream {
  std::vector<Input> inputs;
  std::vector<int> positions;
};

// The columns that a node is to be given, in expressions over a relation.
struct Diet {
  Diet(const Relation& relation, const ColumnSet& columns) : positions(relation.width(), kAbsent) {
    for (const int column : columns) {
      positions[column] = static_cast<int>(values.size());
      values.push_back(relation.column(column));
    }
  }

  Expressions values;
  std::vector<int> positions;
  proto::Calc time;  // Its `time_column` and `watermarks`.
};

// The rows that a node is to be given.
struct Wanted {
  Calculation calculation;
  Schema schema;
  proto::Calc time;   // As in Diet.
  std::string name;   // For the nodes that compute them.
  bool exact = true;  // False if no more of a retraction is read than its key.
};

class Lowering {
 public:
  Lowering(const Needs& needs, proto::JobGraph& graph, Diagnostics& diagnostics)
      : needs_(needs), graph_(graph), diagnostics_(diagnostics) {
    for (const Node& node : graph.nodes()) names_.insert(node.name());
  }

  // Each after its inputs, so that steps of one owner and kind are numbered as the rows flow.
  void OpenSourcesAndSteps() {
    for (const Relation* relation : needs_.order()) {
      if (relation->as<Relation::Scan>() != nullptr || relation->as<Relation::Step>() != nullptr) {
        Open(*relation);
      }
    }
  }

  void Add(const Destination& destination) {
    const Relation& rows = *destination.rows;
    Node node = destination.node;
    Diet diet(rows, needs_.of(rows));
    *node.mutable_schema() = ToProto(rows.schema());
    const bool exact = !node.sink().kafka().upserts() && !node.sink().has_blackhole();
    for (Input& input : Feed(rows, diet, node.name() + ".input", exact)) {
      if (destination.hash_by) HashBy(*destination.hash_by, input);
      input.set_updating(!rows.updated_by.empty());
      *node.add_inputs() = std::move(input);
    }
    // Nothing reads a sink, so it may share the name of a table that is read.
    const std::string state_name = node.has_sink() ? Unique(node.name() + ".sink") : node.name();
    node.set_state_name(state_name);
    if (names_.contains(node.name())) node.set_name(state_name);
    AddNode(std::move(node), rows.place);
    names_.insert(state_name);
  }

 private:
  // The needed columns of `relation`, computed once for all its readers.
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
    ColumnSet wanted = needs_.of(relation);
    wanted.insert(scan.always.begin(), scan.always.end());
    Node node = scan.plan({wanted.begin(), wanted.end()});
    node.set_name(relation.owner);
    return {{AddNode(std::move(node), relation.place)}, Diet(relation, wanted).positions};
  }

  static Stream Build(const Relation& relation, const Relation::Given& given) {
    return {{given.input}, InOrder(relation)};
  }

  Stream Build(const Relation& relation, const Relation::BadRows& /*bad*/) {
    Stream stream{Open(*relation.inputs[0]).inputs, InOrder(relation)};
    for (Input& input : stream.inputs) {
      input.set_port(Input::SIDE);
      SkipBadRows(*graph_.mutable_nodes(input.node())->mutable_source());
    }
    return stream;
  }

  Stream Build(const Relation& relation, const Relation::LateRows& late) {
    Stream stream{.positions = InOrder(relation)};
    for (const Relation* window : needs_.WindowsOver(late.table)) {
      Open(*window);
      if (!diagnostics_.ok()) break;
      const Stream& aside = late_rows_.at(window);
      Calculation columns;
      for (const Expression& column : relation.all_columns()) {
        columns.select.push_back(Shift(column, window->as<Relation::Step>()->table_columns));
      }
      Append(Calculate(aside, {columns, relation.schema(), {}, late.table + ".late"}),
             stream.inputs);
    }
    if (stream.inputs.empty()) {
      diagnostics_.Refuse(relation.place,
                          "{} has no late rows, since no window aggregation is straight over it",
                          Quoted(late.table));
    }
    return stream;
  }

  Stream Build(const Relation& relation, const Relation::Refusal& refusal) {
    diagnostics_.Refuse(relation.place, "{}", refusal.message);
    return {.positions = InOrder(relation)};
  }

  Stream Build(const Relation& relation, const Relation::Windows& /*windows*/) {
    return Open(*relation.inputs[0]);
  }
  Stream Build(const Relation& relation, const Relation::Numbered& /*numbered*/) {
    return Open(*relation.inputs[0]);
  }

  Stream Build(const Relation& relation, const Calculation& calculation) {
    const Diet diet(relation, needs_.of(relation));
    Calculation needed{.where = calculation.where};
    for (const int column : needs_.of(relation))
      needed.select.push_back(calculation.select[column]);
    return {Calculate(*relation.inputs[0], {needed,
                                            SchemaFor(relation, diet),
                                            {},
                                            relation.owner + ".select",
                                            !relation.gives_versions}),
            diet.positions};
  }

  Stream Build(const Relation& relation, const Relation::Union& /*all*/) {
    const Diet diet(relation, needs_.of(relation));
    return {Feed(relation, diet, relation.owner + ".union"), diet.positions};
  }

  Stream Build(const Relation& relation, const Relation::Step& step) {
    if (needs_.LeavesOut(relation)) return Open(*relation.inputs[0]);
    Node node = step.spec;
    node.set_name(Unique(relation.owner + "." + KindOf(node)));
    Schema schema;
    std::vector<int> positions;  // Of the columns of all inputs, in the rows of all inputs.
    for (int side = 0; side < std::ssize(relation.inputs); ++side) {
      const Diet diet = Connect(relation, side, node);
      for (const int position : diet.positions) {
        positions.push_back(position + static_cast<int>(schema.size()));
      }
      Append(SchemaFor(*relation.inputs[side], diet), schema);
    }
    if (!diagnostics_.ok()) return {.positions = InOrder(relation)};
    VisitExpressions(node, [&](Expression& each) { each = Renumber(each, positions); });

    Stream stream{.positions = step.aggregates() ? std::vector<int>() : positions};
    if (step.aggregates()) schema.clear();
    if (relation.width() < std::ssize(stream.positions)) {  // A semi or anti join.
      schema = SchemaOf(graph_, InputOf(node, 0));
    }
    for (auto column = std::ssize(stream.positions); column < relation.width(); ++column) {
      stream.positions.push_back(static_cast<int>(schema.size()));
      if (node.has_rank() && !needs_.of(relation).contains(static_cast<int>(column))) continue;
      if (node.has_rank()) node.mutable_rank()->set_numbered(true);
      schema.push_back({relation.columns[column].name, relation.columns[column].type});
    }
    *node.mutable_schema() = ToProto(schema);
    if (node.has_normalize()) DescribeColumns(relation, positions, *node.mutable_normalize());
    if (node.has_group_aggregate() && step.sides[0].keys.empty()) {
      node.mutable_group_aggregate()->set_always_one_row(needs_.FeedsSubquery(relation));
    }
    if (!needs_.ReadsLate(step.table)) Combine(relation, node);
    Scale(node);

    stream.inputs = {AddNode(node, relation.place)};
    Input aside = stream.inputs[0];
    aside.set_port(Input::SIDE);
    if (node.has_window()) late_rows_[&relation] = {{aside}, positions};
    if (!step.timezone.empty()) {
      proto::Calc back;
      back.set_from_local_time_in(step.timezone);
      stream.inputs = {AddCalc(stream.inputs[0], back, schema, node.name() + ".output")};
    }
    return stream;
  }

  void DescribeColumns(const Relation& relation, const std::vector<int>& positions,
                       proto::Normalize& spec) const {
    for (const int column : needs_.of(relation)) spec.add_used_columns(positions[column]);
    const std::optional<ColumnSet>& unrepeated = relation.as<Relation::Step>()->unrepeated;
    for (int column = 0; unrepeated && relation.key && column < relation.width(); ++column) {
      if (unrepeated->contains(column) || relation.key->contains(column)) continue;
      spec.add_image_columns(positions[column]);
    }
  }

  // Gives `node` the inputs of one side.
  Diet Connect(const Relation& relation, int side, Node& node) {
    const Relation::Step& step = *relation.as<Relation::Step>();
    const Relation& input = *relation.inputs[side];
    Diet diet(input, needs_.OfInput(relation, side));
    std::vector<int> keys;
    for (const Expression& key : step.sides[side].keys) keys.push_back(Intern(key, diet.values));
    for (int i = 0; i < std::ssize(step.order); ++i) {
      node.mutable_rank()->mutable_order(i)->set_column(Intern(step.order[i], diet.values));
    }
    if (const auto& time = step.sides[side].time) {
      diet.time.set_time_column(Intern(*time, diet.values));
    }
    if (!step.timezone.empty()) diet.time.set_to_local_time_in(step.timezone);
    if (node.has_window())
      node.mutable_window()->mutable_key_columns()->Add(keys.begin(), keys.end());

    const char* suffix = relation.inputs.size() == 1 ? ".input" : side == 0 ? ".left" : ".right";
    for (Input& each : Feed(input, diet, node.name() + suffix, !node.materialize().has_upserts())) {
      if (IsKeyed(node)) HashBy(keys, each);
      each.set_side(side);
      each.set_updating(!input.updated_by.empty());
      *node.add_inputs() = std::move(each);
    }
    return diet;
  }

  // Puts a PreAggregate on each input of `node`, if that pays.
  void Combine(const Relation& relation, Node& node) {
    const std::optional<Node> combiner = SplitAggregation(graph_, node);
    if (!combiner) return;
    for (Input& input : *node.mutable_inputs()) {
      Node each = *combiner;
      each.set_name(node.name() + ".combine");
      each.add_inputs()->set_node(input.node());
      each.mutable_inputs(0)->set_port(input.port());
      input.set_node(AddNode(std::move(each), relation.place).node());
      input.set_port(Input::MAIN);
    }
  }

  // Rows with just the columns of `diet`. What has no state is computed anew for each reader, in
  // one step, so that it never makes a column for rows that the reader does not want.
  std::vector<Input> Feed(const Relation& relation, const Diet& diet, const std::string& name,
                          bool exact = true) {
    return Feed(relation,
                {{.select = diet.values}, SchemaFor(relation, diet), diet.time, name, exact});
  }

  std::vector<Input> Feed(const Relation& relation, Wanted wanted) {
    if (!diagnostics_.ok()) return {};
    if (relation.as<Relation::Union>() != nullptr) {
      std::vector<Input> inputs;
      for (const RelationPtr& branch : relation.inputs) Append(Feed(*branch, wanted), inputs);
      diagnostics_.Spend(relation.place, inputs.size() * 64);
      return inputs;
    }
    if (const auto* first = relation.as<Calculation>(); first != nullptr && !first->draws()) {
      if (std::optional<Calculation> both = Compose(*first, wanted.calculation)) {
        wanted.calculation = *std::move(both);
        wanted.exact = wanted.exact && !relation.gives_versions;
        return Feed(*relation.inputs[0], std::move(wanted));
      }
    }
    return Calculate(relation, std::move(wanted));
  }

  // A value such as NOW() would differ when its row is retracted. So over rows that are updated it
  // is computed first, and a Normalize keeps it for the retraction.
  std::vector<Input> Calculate(const Relation& input, Wanted wanted) {
    const Stream& stream = Open(input);
    if (input.updated_by.empty() || !wanted.exact || wanted.calculation.deterministic()) {
      return Calculate(stream, wanted);
    }
    const bool has_key =
        input.paired && input.key && std::ranges::includes(needs_.of(input), *input.key);
    ColumnSet read = has_key ? *input.key : ColumnSet();
    for (const Expressions* list : {&wanted.calculation.where, &wanted.calculation.select}) {
      for (const Expression& each : *list) AddColumnsOf(each, read);
    }
    Diet diet(input, read);
    wanted.calculation = HoistNondeterministic(wanted.calculation, diet.positions, diet.values);
    if (std::ranges::any_of(diet.values | std::views::drop(read.size()),
                            [](const Expression& call) { return !ColumnsOf(call).empty(); })) {
      diagnostics_.Refuse(input.place,
                          "over rows that are updated, the arguments of RAND and RAND_INTEGER must "
                          "be constants; write FLOOR(RAND() * n)");
    }
    const Schema schema = SchemaFor(input, diet);
    std::vector<int> key;
    for (const int column : has_key ? *input.key : read) key.push_back(diet.positions[column]);

    Node node;
    node.set_name(Unique(wanted.name + ".normalize"));
    node.mutable_normalize()->set_input(has_key ? proto::Normalize::KEYED_CHANGES
                                                : proto::Normalize::CHANGES);
    node.mutable_normalize()->set_ttl_ms(input.ttl_ms);
    node.mutable_normalize()->set_partial(true);
    *node.mutable_schema() = ToProto(schema);
    for (Input& each :
         Calculate(stream, {{.select = diet.values}, schema, {}, node.name() + ".input"})) {
      HashBy(key, each);
      each.set_updating(true);
      *node.add_inputs() = std::move(each);
    }
    if (!diagnostics_.ok()) return {};
    Scale(node);
    return Calculate({{AddNode(std::move(node), input.place)}, InOrder(schema.size())}, wanted);
  }

  std::vector<Input> Calculate(const Stream& stream, const Wanted& wanted) {
    const Calculation& calculation = wanted.calculation;
    proto::Calc calc = wanted.time;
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
      const bool idle = !reshapes && !calc.has_where() && !calc.has_time_column() &&
                        SchemaOf(graph_, input) == wanted.schema;
      inputs.push_back(idle ? input : AddCalc(input, calc, wanted.schema, wanted.name));
    }
    return inputs;
  }

  Input AddCalc(const Input& input, const proto::Calc& calc, const Schema& schema,
                const std::string& name) {
    Node node;
    node.set_name(name);
    node.set_internal(true);
    node.set_scaling(Node::OF_INPUTS);
    *node.add_inputs() = input;
    *node.mutable_calc() = calc;
    *node.mutable_schema() = ToProto(schema);
    diagnostics_.Spend(place_, calc.ByteSizeLong());
    return AddNode(std::move(node), place_);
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

  // Rows have at least one column, since a Calc with none would keep its input's.
  static Schema SchemaFor(const Relation& relation, const Diet& diet) {
    Schema schema;
    for (const Expression& value : diet.values) {
      schema.push_back({relation.Describe(value).name, TypeOf(value)});
    }
    return schema.empty() ? Schema{{"true", Type::kBoolean}} : schema;
  }

  static void Scale(Node& node) {
    const bool keyless = node.inputs(0).key_columns().empty();
    // Changes that one subtask reads stay in their order.
    const bool follows = !IsKeyed(node) || node.normalize().input() != proto::Normalize::UPSERTS;
    node.set_scaling(IsKeyed(node) && keyless ? Node::OWN
                     : follows                ? Node::OF_INPUTS
                                              : Node::OF_JOB);
    node.set_parallelism(1);
  }

  static void HashBy(const std::vector<int>& keys, Input& input) {
    input.set_partitioning(Input::HASH);
    input.mutable_key_columns()->Add(keys.begin(), keys.end());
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

  const Needs& needs_;
  proto::JobGraph& graph_;
  Diagnostics& diagnostics_;
  std::map<const Relation*, Stream> streams_;
  std::map<const Relation*, Stream> late_rows_;  // By window; the positions are of its input.
  std::set<std::string> names_;
  size_t place_ = 0;  // Of the latest node.
};

}  // namespace

void Lower(const std::vector<Destination>& destinations, proto::JobGraph& graph,
           Diagnostics& diagnostics) {
  std::vector<RelationPtr> roots;
  roots.reserve(destinations.size());
  for (const Destination& destination : destinations) roots.push_back(destination.rows);
  const Needs needs(roots);
  Lowering lowering(needs, graph, diagnostics);
  lowering.OpenSourcesAndSteps();
  for (const Destination& destination : destinations) lowering.Add(destination);
}

}  // namespace weir::planner
