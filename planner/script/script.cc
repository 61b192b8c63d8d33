#include "planner/script/script.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/graph/parallelism.h"
#include "planner/binder/table_definition.h"
#include "planner/catalog/catalog.h"
#include "planner/catalog/plugin_catalog.h"
#include "planner/physical/job_graph.h"

namespace weir::planner {
namespace {

// Such a sink's rows wait for a checkpoint, where a script that names no interval expects them
// soon.
constexpr int64_t kKafkaCheckpointIntervalMs = 1000;

bool WritesKafkaExactlyOnce(const proto::Node& node) {
  return node.sink().has_kafka() &&
         node.sink().kafka().delivery() == proto::KafkaSink::EXACTLY_ONCE;
}

// All that is written to one table, or the rows of one bare SELECT.
struct Output {
  std::shared_ptr<const Table> table;
  std::vector<RelationPtr> parts;
  Algebra algebra;
};

Identifier TargetOf(const Insert& insert) {
  return insert.path.empty() ? Identifier{"result", insert.query->place} : insert.path.back();
}

class ScriptReader {
 public:
  ScriptReader(const std::string& path, const PlanOptions& options, Variables& variables,
               Diagnostics& diagnostics)
      : path_(path),
        options_(options),
        variables_(variables),
        diagnostics_(diagnostics),
        catalog_(FolderOf(path, options)) {}

  Plan Read() && {
    TokenStream tokens(
        diagnostics_.text(), [](size_t offset) { return offset; }, diagnostics_, Language::kScript);
    std::vector<Statement> statements;
    while (tokens.Peek().kind != Token::Kind::kEnd) {
      std::optional<Statement> statement = ParseStatement(tokens);
      if (!statement) continue;
      if (const auto* execute = std::get_if<Execute>(&*statement);
          execute != nullptr && !execute->explain) {
        for (const Insert& insert : execute->inserts) ++writers_[TargetOf(insert).text];
      }
      statements.push_back(*std::move(statement));
    }
    for (Statement& statement : statements) {
      if (diagnostics_.ok()) std::visit([this](auto& each) { Apply(each); }, statement);
    }
    if (!outputs_.empty()) plan_.graph = GraphOf(outputs_, job_settings_);
    if (outputs_.empty() && plan_.explanations.empty()) {
      diagnostics_.Refuse(tokens.Peek().place, "the script has no INSERT or SELECT to run");
    }
    return std::move(plan_);
  }

 private:
  void Apply(SetStatement& set) {
    FillIn(set.option.value);
    Override({set.option}, set_);
    ReadSettings();
  }

  void Apply(const ResetStatement& reset) {
    std::erase_if(
        set_, [&](const Option& each) { return !reset.key || each.key.text == reset.key->text; });
    ReadSettings();
  }

  void ReadSettings() {
    const ScriptSettings was = std::exchange(settings_, ReadScriptSettings(set_, diagnostics_));
    if (was.timezone != settings_.timezone || was.state_ttl_ms != settings_.state_ttl_ms ||
        was.mini_batch != settings_.mini_batch) {
      catalog_.ForgetViews();
    }
  }

  void Apply(CreateTable& create) {
    for (Option& option : create.table.options) FillIn(option.value);
    const Algebra algebra = AlgebraFor(create.table.name);
    if (!create.query) return catalog_.Create(std::move(create), algebra);
    if (create.if_not_exists && catalog_.Has(create.path)) return;

    // The query's columns follow any that are declared, which may also give them another type.
    Insert insert{.path = create.path, .query = create.query};
    const RelationPtr rows = catalog_.Bind(*create.query, algebra);
    std::vector<TableColumn>& columns = create.table.columns;
    for (const Attribute& column : rows->columns) {
      const Identifier& name =
          insert.columns.emplace_back(Identifier{column.name, create.query->place});
      TableColumn added{.name = name, .type = column.type};
      const auto declared = std::ranges::find_if(
          columns, [&](const TableColumn& each) { return each.name.text == name.text; });
      if (declared != columns.end()) {
        added = *declared;
        columns.erase(declared);
      }
      columns.push_back(std::move(added));
    }
    catalog_.Create(std::move(create), algebra);
    Apply(Execute{{std::move(insert)}});
  }

  void Apply(const CreateView& create) { catalog_.Create(create, AlgebraFor(create.view.name)); }
  void Apply(const DropStatement& drop) { catalog_.Drop(drop, diagnostics_); }

  void Apply(CreateFunction& create) {
    PluginCatalog& plugins = *diagnostics_.plugins();
    if (create.if_not_exists && plugins.Find(create.name.text) != nullptr) return;
    FillIn(create.library);
    const Identifier& wanted = create.registered;
    std::vector<std::string> names;
    for (const proto::PluginUse& use : plugins.Open(create.library.text, create.library.place)) {
      const proto::PluginFunction& function = use.function();
      if (names.emplace_back(function.name()) != Lowercase(wanted.text)) continue;
      if (function.kind() > proto::PluginFunction::AGGREGATE) {
        diagnostics_.Refuse(wanted.place, "{} is {}, which only a job file can use",
                            Quoted(wanted.text), SpellKind(function.kind()));
      }
      return plugins.Name(create.name.text, create.name.place, use);
    }
    diagnostics_.Refuse(wanted.place, "{} registers no {}{}", Quoted(create.library.text),
                        Quoted(wanted.text), Suggestion(wanted.text, names));
  }

  void Apply(const DropFunction& drop) {
    catalog_.ForgetViews();
    if (diagnostics_.plugins()->Forget(drop.name.text) || drop.if_exists) return;
    diagnostics_.Refuse(drop.name.place, "no function {} was created", Quoted(drop.name.text));
  }

  void Apply(const Execute& execute) {
    std::vector<Output> explained;
    for (const Insert& insert : execute.inserts) {
      if (diagnostics_.ok()) Add(insert, execute.explain ? explained : outputs_);
    }
    if (!execute.explain) {
      job_settings_ = settings_;
    } else if (const proto::JobGraph graph = GraphOf(explained, settings_); diagnostics_.ok()) {
      plan_.explanations += (plan_.explanations.empty() ? "" : "\n") + ExplainPlan(graph);
    }
  }

  void Add(const Insert& insert, std::vector<Output>& outputs) {
    Identifier owner = TargetOf(insert);
    if (writers_[owner.text] > 1) owner.text = Variant(owner.text, insert.words);
    const Algebra algebra = AlgebraFor(owner);
    if (insert.path.empty()) {
      outputs.push_back({nullptr, {catalog_.Bind(*insert.query, algebra)}, algebra});
      return;
    }
    const std::shared_ptr<const Table> table =
        catalog_.FindTable(insert.path, insert.options, diagnostics_);
    const RelationPtr rows = catalog_.Bind(*insert.query, algebra);
    if (!diagnostics_.ok()) return;
    auto output = std::ranges::find(outputs, table, &Output::table);
    if (output == outputs.end())
      output = outputs.insert(output, {table, {}, algebra.Of(table->name.text)});
    output->parts.push_back(FitToTable(rows, insert, *table, algebra));
  }

  Destination DestinationOf(const Output& output) const {
    const Algebra& algebra = output.algebra;
    const TableSetting setting = catalog_.SettingOf(algebra.settings());
    const RelationPtr rows = algebra.Unite(output.parts);
    if (output.table) return WriteTable(rows, *output.table, setting, algebra);
    Destination printed{.rows = rows};
    printed.node.set_name(algebra.owner());
    printed.node.set_parallelism(1);
    *printed.node.mutable_sink() = PlanResultSink(setting);
    return printed;
  }

  proto::JobGraph GraphOf(const std::vector<Output>& outputs, const ScriptSettings& settings) {
    proto::JobGraph graph = NewJobGraph(path_, options_, diagnostics_);
    if (!diagnostics_.ok()) return graph;
    Configure(settings, graph);
    std::vector<Destination> destinations;
    destinations.reserve(outputs.size());
    for (const Output& output : outputs) destinations.push_back(DestinationOf(output));
    if (diagnostics_.ok()) Lower(destinations, graph, diagnostics_);
    if (!settings.checkpoint_interval_ms &&
        std::ranges::any_of(graph.nodes(), WritesKafkaExactlyOnce)) {
      graph.mutable_checkpoint()->set_interval_ms(kKafkaCheckpointIntervalMs);
    }
    if (!diagnostics_.ok()) return graph;
    for (size_t i = 0; i < outputs.size(); ++i)
      CheckNotRead(destinations[i].node.sink(), outputs[i], graph);
    SetParallelism(graph.parallelism(), graph);
    return graph;
  }

  void Configure(const ScriptSettings& settings, proto::JobGraph& graph) const {
    if (settings.name && !options_.name) graph.set_name(*settings.name);
    graph.set_key_groups(settings.key_groups.value_or(graph.key_groups()));
    graph.set_parallelism(options_.parallelism.value_or(settings.parallelism.value_or(1)));
    if (graph.parallelism() < 1 || graph.parallelism() > graph.key_groups()) {
      diagnostics_.Refuse(
          0,
          "the parallelism is {}, and goes from 1 to the job's key groups, {}, which "
          "'pipeline.max-parallelism' sets",
          graph.parallelism(), graph.key_groups());
    }
    graph.set_min_parallelism(std::min(settings.min_parallelism.value_or(1), graph.parallelism()));
    proto::CheckpointSettings& checkpoint = *graph.mutable_checkpoint();
    checkpoint.set_interval_ms(settings.checkpoint_interval_ms.value_or(checkpoint.interval_ms()));
    checkpoint.set_timeout_ms(settings.checkpoint_timeout_ms.value_or(checkpoint.timeout_ms()));
    checkpoint.set_keep(settings.checkpoints_kept.value_or(checkpoint.keep()));
  }

  // A folder that is listed once would be read before its rows are in it.
  static void CheckNotRead(const proto::Sink& sink, const Output& output,
                           const proto::JobGraph& graph) {
    const auto reads = [&](const proto::Node& node) {
      const proto::FileSource& source = node.source().file();
      return (source.path() + "/").starts_with(sink.file().path() + "/") && !source.watch();
    };
    if (!sink.has_file() || std::ranges::none_of(graph.nodes(), reads)) return;
    output.algebra.Refuse(
        "a script is one job, whose statements run side by side, so reading the files that it "
        "writes "
        "to {} is not supported; read a view instead, or set 'source.monitor-interval'",
        Quoted(output.algebra.owner()));
  }

  // Variables stand only in the values of options and in paths, so they never add to a statement.
  void FillIn(Identifier& value) {
    const std::vector<uint32_t> places(value.text.size() + 1, static_cast<uint32_t>(value.place));
    value.text = variables_.Substitute({value.text, places}, diagnostics_).text;
  }

  Algebra AlgebraFor(const Identifier& owner) const {
    return Algebra(settings_, Language::kScript, owner.text, diagnostics_).At(owner.place);
  }

  const std::string& path_;
  const PlanOptions& options_;
  Variables& variables_;
  Diagnostics& diagnostics_;
  Catalog catalog_;
  std::vector<Option> set_;
  ScriptSettings settings_;
  ScriptSettings job_settings_;         // As they were at the last statement that runs.
  std::map<std::string, int> writers_;  // How many statements have each target.
  std::vector<Output> outputs_;
  Plan plan_;
};

}  // namespace

Plan ReadScript(const std::string& path, const PlanOptions& options, Variables& variables,
                Diagnostics& diagnostics) {
  return ScriptReader(path, options, variables, diagnostics).Read();
}

}  // namespace weir::planner
