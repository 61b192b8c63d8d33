#include "planner/binder/table_definition.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/base/text.h"
#include "expr/determinism.h"

namespace weir::planner {
namespace {

using proto::Expression;
using Kind = TableColumn::Kind;

constexpr size_t kMaxTableColumns = 1024;

// Zero after a mistake.
int IndexOfColumn(const Identifier& name, const Table& table, Diagnostics& diagnostics) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const TableColumn& column : table.columns) names.push_back(column.name.text);
  const auto found = std::ranges::find(names, name.text);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  diagnostics.Refuse(name.place, "table {} has no column {}{}", Quoted(table.name.text),
                     Quoted(name.text), Suggestion(name.text, names));
  return 0;
}

std::vector<int> KeyColumns(const std::vector<Identifier>& names, const Table& table,
                            Diagnostics& diagnostics) {
  std::vector<int> key;
  for (const Identifier& name : names) {
    const int index = IndexOfColumn(name, table, diagnostics);
    if (table.columns[index].kind != Kind::kPhysical || std::ranges::count(key, index) > 0) {
      diagnostics.Refuse(name.place, "a key has physical columns, each once");
    }
    key.push_back(index);
  }
  return key;
}

void Inherit(const Table& like, CreateTable& create) {
  const auto takes = [&](const char* part) {
    return std::ranges::count(create.like->excluded, part) == 0;
  };
  const auto inherit_key = [&](const std::vector<int>& key, std::vector<Identifier>& names) {
    if (!names.empty()) return;
    for (const int index : key) names.push_back(like.columns[index].name);
  };
  Table& table = create.table;
  std::vector<TableColumn> columns;
  for (const TableColumn& column : like.columns) {
    const auto own = std::ranges::find_if(table.columns, [&](const TableColumn& each) {
      return each.name.text == column.name.text && each.kind != Kind::kPhysical;
    });
    if (own != table.columns.end() && own->kind == column.kind) {
      columns.push_back(*own);
      table.columns.erase(own);
    } else if (column.kind == Kind::kPhysical ||
               takes(column.kind == Kind::kComputed ? "generated" : "metadata")) {
      columns.push_back(column);
    }
  }
  table.columns.insert(table.columns.begin(), columns.begin(), columns.end());
  if (takes("constraints")) inherit_key(like.primary_key, create.primary_key);
  if (takes("partitions")) inherit_key(like.partition_keys, create.partition_keys);
  if (takes("watermarks") && !table.watermark) table.watermark = like.watermark;
  if (takes("options")) Override(std::exchange(table.options, like.options), table.options);
}

// The columns that a source reads, and every column of the table in terms of those.
struct Layers {
  std::vector<int> stored;
  Expressions values;
};

Layers BindColumns(const Table& table, const Algebra& algebra) {
  Layers layers;
  Scope scope = algebra.NewScope();
  for (int index = 0; index < std::ssize(table.columns); ++index) {
    const TableColumn& column = table.columns[index];
    if (column.kind == Kind::kComputed) continue;
    layers.stored.push_back(index);
    scope.AddColumns({{column.name.text, column.type}});
  }
  auto stored = scope.entries.begin();
  for (const TableColumn& column : table.columns) {
    layers.values.push_back(column.kind == Kind::kComputed
                                ? BindColumn(column.expression, scope, algebra.diagnostics())
                                : (stored++)->value);
  }
  return layers;
}

// The column of the event time, and how far the watermark is behind it.
std::pair<int, int64_t> BindWatermark(const Table& table, const Algebra& algebra) {
  Diagnostics& diagnostics = algebra.diagnostics();
  const Table::Watermark& watermark = *table.watermark;
  const int index = IndexOfColumn(watermark.column, table, diagnostics);
  const Type& type = table.columns[index].type;
  if (!type.is_timestamp() || type.precision() > 3) {
    diagnostics.Refuse(watermark.column.place,
                       "an event time is a TIMESTAMP or TIMESTAMP_LTZ with a precision of up to 3, "
                       "and {} is {}",
                       Quoted(watermark.column.text), type.ToSql());
  }
  Scope scope = algebra.NewScope();
  for (const TableColumn& column : table.columns)
    scope.AddColumns({{column.name.text, column.type}});
  Expression value = Bind(watermark.expression, scope, diagnostics);
  int64_t delay_ms = 0;
  while (IsCall(value, "-", 2) && TypeOf(value.call().arguments(1)) == Type::kInterval &&
         value.call().arguments(1).has_literal()) {
    delay_ms += value.call().arguments(1).literal().integer();
    value = Expression(value.call().arguments(0));
  }
  if (IsCall(value, "cast", 1) && TypeOf(value).kind() == type.kind()) {
    value = Expression(value.call().arguments(0));
  }
  if (!value.has_column() || value.column() != index || delay_ms < 0) {
    diagnostics.Refuse(watermark.expression.place,
                       "this watermark is not supported; write {0} or {0} - INTERVAL '5' SECOND, "
                       "and compute anything else in a column",
                       watermark.column.text);
  }
  return {index, delay_ms};
}

// The columns of a scan that belong to a change and not to its row: metadata, and an event time
// that is computed from that or from the clock.
ColumnSet UnrepeatedColumns(const Table& table, const std::vector<int>& stored,
                            const std::optional<proto::SourceTime>& time) {
  ColumnSet columns;
  for (int i = 0; i < std::ssize(stored); ++i) {
    if (table.columns[stored[i]].kind == Kind::kMetadata) columns.insert(i);
  }
  if (time && time->has_expression() &&
      (!expr::IsDeterministic(time->expression()) ||
       std::ranges::any_of(ColumnsOf(time->expression()),
                           [&](int column) { return columns.contains(column); }))) {
    columns.insert(time->column());
  }
  return columns;
}

RelationPtr NormalizeTable(const RelationPtr& scan, const TableSource& plan, ColumnSet unrepeated,
                           const Algebra& algebra) {
  proto::Normalize spec;
  spec.set_has_placeholders(scan->key.has_value());
  if (plan.changes == Changes::kUpserts) {
    spec.set_ttl_ms(algebra.settings().state_ttl_ms);
    return algebra.Normalize(scan, scan->key.value_or(ColumnSet()), spec);
  }
  // The rows of a changelog do not expire, or an update of an old one would count as a new row.
  if (scan->key) {
    spec.set_input(proto::Normalize::KEYED_CHANGES);
    if (algebra.settings().duplicate_changes) return algebra.Normalize(scan, *scan->key, spec);
    return algebra.Normalize(scan, *scan->key, spec, std::move(unrepeated));
  }
  spec.set_input(proto::Normalize::CHANGES);
  spec.set_partial(plan.source.kafka().start().kind() != proto::KafkaSource::Position::EARLIEST);
  ColumnSet repeated;
  for (int column = 0; column < scan->width(); ++column) {
    if (!unrepeated.contains(column)) repeated.insert(column);
  }
  return algebra.Normalize(scan, repeated, spec, std::move(unrepeated));
}

// Whether a key of `rows` may be deleted and inserted again by one update, as a group is whose only
// row is updated.
bool SplitsUpdates(const Relation& rows) {
  if (rows.as<Calculation>() != nullptr) return SplitsUpdates(*rows.inputs[0]);
  const auto* step = rows.as<Relation::Step>();
  return step != nullptr && step->aggregates() && !rows.inputs[0]->updated_by.empty();
}

void SetScaling(std::optional<int> own, proto::Node::Scaling otherwise, proto::Node& node) {
  node.set_scaling(own ? proto::Node::OWN : otherwise);
  node.set_parallelism(own.value_or(1));
}

// The values that an INSERT gives, by the index of their column.
std::map<int, Expression> GivenValues(const Relation& rows, const Insert& insert,
                                      const Table& table, Diagnostics& diagnostics) {
  std::map<int, Expression> given;
  std::set<int> named;
  const auto target = [&](const Identifier& name) {
    const int index = IndexOfColumn(name, table, diagnostics);
    if (!table.columns[index].is_written() || !named.insert(index).second) {
      diagnostics.Refuse(name.place, "{} is computed, virtual or given twice", Quoted(name.text));
    }
    return index;
  };
  for (const SelectItem& item : insert.partition) {
    const int index = target(*item.alias);
    if (std::ranges::count(table.partition_keys, index) == 0) {
      diagnostics.Refuse(item.alias->place, "the table is not partitioned by {}",
                         Quoted(item.alias->text));
    }
    const Scope none{.language = Language::kScript};
    given[index] = BindCast(Bind(item.value, none, diagnostics), table.columns[index].type,
                            item.value.place, none, diagnostics);
  }
  std::vector<int> targets;
  targets.reserve(table.columns.size());
  for (const Identifier& name : insert.columns) targets.push_back(target(name));
  for (int index = 0; insert.columns.empty() && index < std::ssize(table.columns); ++index) {
    if (table.columns[index].is_written() && !given.contains(index)) targets.push_back(index);
  }
  if (std::ssize(targets) != rows.width()) {
    std::vector<std::string> names;
    names.reserve(targets.size());
    for (const int index : targets) names.push_back(table.columns[index].name.text);
    diagnostics.Refuse(insert.query->place, "the query gives {}, and table {} takes {}: {}",
                       Counted(rows.width(), "column"), Quoted(table.name.text), targets.size(),
                       Joined(names));
    return given;
  }
  for (int i = 0; i < rows.width(); ++i) given[targets[i]] = rows.column(i);
  return given;
}

}  // namespace

Table DefineTable(CreateTable create, const Table* like, const Algebra& algebra) {
  Diagnostics& diagnostics = algebra.diagnostics();
  if (like != nullptr) Inherit(*like, create);
  Table& table = create.table;
  if (table.columns.empty() || table.columns.size() > kMaxTableColumns) {
    diagnostics.Refuse(table.name.place, "a table has from 1 to {} columns", kMaxTableColumns);
    return table;
  }
  std::set<std::string> names;
  for (const TableColumn& column : table.columns) {
    if (names.insert(column.name.text).second) continue;
    diagnostics.Refuse(column.name.place, "the table has a column named {} already",
                       Quoted(column.name.text));
  }
  table.primary_key = KeyColumns(create.primary_key, table, diagnostics);
  table.partition_keys = KeyColumns(create.partition_keys, table, diagnostics);
  for (const int index : table.primary_key) table.columns[index].not_null = true;
  const Layers layers = BindColumns(table, algebra);
  for (size_t i = 0; i < table.columns.size(); ++i)
    table.columns[i].type = TypeOf(layers.values[i]);
  if (table.watermark) BindWatermark(table, algebra);
  return table;
}

RelationPtr ScanTable(const std::shared_ptr<const Table>& table,
                      const std::function<TableSetting(const ScriptSettings&)>& setting_of,
                      const Algebra& algebra) {
  Layers layers = BindColumns(*table, algebra);
  const TableSource whole =
      PlanTableSource(*table, layers.stored, setting_of(algebra.settings()), algebra.diagnostics());
  const Changes changes = whole.changes;
  Relation relation;
  ColumnSet always;
  for (const int index : layers.stored) {
    relation.columns.push_back({table->columns[index].name.text, table->columns[index].type});
  }
  ColumnSet key;
  for (const int index : table->primary_key) key.insert(layers.values[index].column());
  if (!key.empty()) relation.key = key;
  if (changes != Changes::kNone) {
    relation.updated_by = "the changes that table " + Quoted(table->name.text) + " holds";
    relation.paired = true;
    always = key;
  }

  std::optional<proto::SourceTime> time;
  if (table->watermark) {
    const auto [index, delay_ms] = BindWatermark(*table, algebra);
    Expression& value = layers.values[index];
    time.emplace();
    time->set_kind(proto::SourceTime::EVENT);
    time->set_out_of_order_ms(delay_ms);
    AddColumnsOf(value, always);
    if (!value.has_column()) {
      relation.columns.push_back({table->columns[index].name.text, TypeOf(value)});
      *time->mutable_expression() = std::exchange(value, relation.column(relation.width() - 1));
    }
    time->set_column(value.column());
    always.insert(value.column());
    relation.columns[value.column()].time = Attribute::Time::kEvent;
  }

  const auto plan = [=, stored = layers.stored,
                     all = relation.schema()](const std::vector<int>& wanted) {
    Schema schema;
    std::vector<int> read;
    std::vector<int> positions(all.size());
    for (const int column : wanted) {
      positions[column] = static_cast<int>(schema.size());
      schema.push_back(all[column]);
      if (column < std::ssize(stored)) read.push_back(stored[column]);
    }
    const TableSource source =
        PlanTableSource(*table, read, setting_of(algebra.settings()), algebra.diagnostics());
    proto::Node node;
    *node.mutable_source() = source.source;
    *node.mutable_schema() = ToProto(schema);
    SetScaling(source.parallelism, proto::Node::OF_JOB, node);
    if (changes == Changes::kRetractions) {
      for (const int column : key) node.mutable_source()->add_key_columns(positions[column]);
    }
    if (!time) return node;
    proto::SourceTime& own = *node.mutable_source()->mutable_time();
    own.MergeFrom(*time);
    own.set_column(positions[time->column()]);
    if (own.has_expression()) *own.mutable_expression() = Renumber(own.expression(), positions);
    return node;
  };
  relation.operation = Relation::Scan{plan, std::move(always)};

  RelationPtr rows = algebra.Make(std::move(relation));
  if (changes != Changes::kNone) {
    rows = NormalizeTable(rows, whole, UnrepeatedColumns(*table, layers.stored, time), algebra);
  }
  std::vector<std::string> names;
  for (const TableColumn& column : table->columns) names.push_back(column.name.text);
  return algebra.Project(rows, layers.values, names);
}

RelationPtr FitToTable(const RelationPtr& rows, const Insert& insert, const Table& table,
                       const Algebra& algebra) {
  Diagnostics& diagnostics = algebra.diagnostics();
  const std::map<int, Expression> given = GivenValues(*rows, insert, table, diagnostics);
  Expressions values;
  std::vector<std::string> names;
  for (int index = 0; index < std::ssize(table.columns); ++index) {
    const TableColumn& column = table.columns[index];
    if (!column.is_written()) continue;
    const Expression value = given.contains(index) ? given.at(index) : NullLiteral(column.type);
    if (!expr::IsAssignable(TypeOf(value), column.type)) {
      diagnostics.Refuse(
          insert.query->place,
          "column {} of table {} is {}, and the query's {} is {}; convert it with CAST",
          Quoted(column.name.text), Quoted(table.name.text), column.type.ToSql(),
          Quoted(rows->Describe(value).name), TypeOf(value).ToSql());
    }
    if (column.not_null && !given.contains(index)) {
      diagnostics.Refuse(insert.path.back().place, "column {} is NOT NULL, and is given no value",
                         Quoted(column.name.text));
    }
    values.push_back(algebra.Cast(value, column.type));
    names.push_back(column.name.text);
  }
  return algebra.Project(rows, values, names);
}

Destination WriteTable(RelationPtr rows, const Table& table, const TableSetting& setting,
                       const Algebra& algebra) {
  const TableSink sink = PlanTableSink(table, setting, algebra.diagnostics());
  const bool updating = !rows->updated_by.empty();
  if (updating && sink.accepts == Changes::kNone) {
    algebra.Refuse(
        "table {} takes only inserts, and these rows are updated by {}; give it the format "
        "'debezium-json', or the connector 'upsert-kafka'",
        Quoted(table.name.text), rows->updated_by);
  }

  ColumnSet key;
  Expressions present;
  int position = 0;
  for (int index = 0; index < std::ssize(table.columns); ++index) {
    const TableColumn& column = table.columns[index];
    if (!column.is_written()) continue;
    if (std::ranges::count(table.primary_key, index) > 0) key.insert(position);
    Expression test = algebra.Call("not", {algebra.Call("is null", {rows->column(position++)})});
    if (!column.not_null) continue;
    const std::string complaint =
        fmt::format("column {} of table {} is NOT NULL, and a row has a NULL there",
                    Quoted(column.name.text), Quoted(table.name.text));
    present.push_back(setting.settings.drop_nulls
                          ? test
                          : CallOf("is required", Type::kBoolean, {test, TextLiteral(complaint)}));
  }
  const bool upserts = rows->paired && rows->key == key && !setting.settings.drop_nulls;
  // Not by Filter, which would ask about rows that never get here.
  if (!present.empty())
    rows = algebra.Calculate(rows, {present, rows->all_columns()}, rows->columns);
  // The sink passes over each kUpdateBefore, so no setting can spare a stream that needs them.
  proto::Materialize spec;
  if (updating && sink.accepts == Changes::kUpserts) {
    spec.set_has_upserts(upserts && !setting.settings.materialize_upserts.value_or(false));
    if (!spec.has_upserts() || SplitsUpdates(*rows)) rows = algebra.Materialize(rows, key, spec);
  } else if (updating && !upserts && !key.empty() &&
             sink.sink.format().kind() == proto::Format::DEBEZIUM_JSON) {
    // Whoever reads these by their key must not find a row's deletion after its successor.
    spec.set_retracts(true);
    rows = algebra.Materialize(rows, key, spec);
  }

  Destination destination{.rows = rows};
  destination.node.set_name(table.name.text);
  *destination.node.mutable_sink() = sink.sink;
  SetScaling(sink.parallelism, proto::Node::OF_INPUTS, destination.node);
  // Dealt out in turn, the changes of one row would overtake each other.
  if (sink.parallelism && (updating || !key.empty())) {
    for (int column = 0; table.primary_key.empty() && column < rows->width(); ++column) {
      key.insert(column);
    }
    destination.hash_by.emplace(key.begin(), key.end());
  }
  return destination;
}

}  // namespace weir::planner
