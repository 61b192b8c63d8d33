#include "planner/script/script.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/graph/parallelism.h"
#include "planner/binder/plugin_calls.h"
#include "planner/binder/table_definition.h"
#include "planner/binder/table_resolver.h"
#include "planner/explain/describe.h"
#include "planner/optimizer/optimizer.h"
#include "planner/physical/graph_generator.h"
#include "planner/physical/job_graph.h"

namespace weir::planner {
namespace {

// The queries that insert into one table, or one bare SELECT, which has no table.
struct Output {
  std::shared_ptr<const Table> table;
  std::vector<RelationPtr> parts;
  ScriptSettings settings;  // As they were at the first of them.
  PlanBuilder builder;
};

Identifier TargetOf(const Insert& insert) {
  return insert.path.empty() ? Identifier{"result", insert.query->place} : insert.path.back();
}

class ScriptReader {
 public:
  ScriptReader(const std::string& path, const PlanOptions& options, Variables& variables,
               PlanContext& context)
      : path_(path),
        options_(options),
        variables_(variables),
        context_(context),
        diagnostics_(context.diagnostics()),
        folder_(FolderOf(path, options)),
        catalog_(diagnostics_),
        resolver_(catalog_, {settings_, folder_}) {}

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
      resolver_.ForgetViews();
    }
  }

  void Apply(CreateTable& create) {
    for (Option& option : create.table.options) FillIn(option.value);
    const PlanBuilder builder = BuilderFor(create.table.name);
    if (!create.query) return AddTable(std::move(create), builder);
    if (create.if_not_exists && catalog_.Has(create.path)) return;

    // CREATE TABLE AS. The query's columns come last. Declaring one of them overrides its type.
    Insert insert{.path = create.path, .query = create.query};
    const RelationPtr rows = resolver_.Bind(*create.query, builder);
    std::vector<TableColumn>& columns = create.table.columns;
    for (const Attribute& column : rows->columns) {
      const Identifier& name =
          insert.columns.emplace_back(Identifier{column.name, create.query->place});
      TableColumn added{{.name = name, .type = column.type}};
      const auto declared = std::ranges::find_if(
          columns, [&](const TableColumn& each) { return each.name.text == name.text; });
      if (declared != columns.end()) {
        added = *declared;
        columns.erase(declared);
      }
      columns.push_back(std::move(added));
    }
    AddTable(std::move(create), builder);
    Apply(Execute{{std::move(insert)}});
  }

  void AddTable(CreateTable create, const PlanBuilder& builder) {
    if (!catalog_.CanCreate(create.path, create.if_not_exists)) return;
    const auto like = create.like ? catalog_.FindTable(create.like->path) : nullptr;
    catalog_.Add(DefineTable(std::move(create), like.get(), builder));
  }

  void Apply(const CreateView& create) {
    if (!catalog_.CanCreate(create.path, create.if_not_exists)) return;
    optimizer_.Check(resolver_.BindView(create.view, BuilderFor(create.view.name)));
    catalog_.Add(create.view);
  }

  void Apply(const DropStatement& drop) {
    resolver_.ForgetViews();
    catalog_.Drop(drop);
  }

  void Apply(CreateFunction& create) {
    PluginCatalog& plugins = context_.plugins();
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
      return RegisterPluginFunction(create.name.text, create.name.place, use, context_);
    }
    diagnostics_.Refuse(wanted.place, "{} registers no {}{}", Quoted(create.library.text),
                        Quoted(wanted.text), Suggestion(wanted.text, names));
  }

  void Apply(const DropFunction& drop) {
    resolver_.ForgetViews();
    if (context_.plugins().Forget(drop.name.text) || drop.if_exists) return;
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
    if (writers_[owner.text] > 1) owner.text = NameWithHash(owner.text, insert.words);
    const PlanBuilder builder = BuilderFor(owner);
    const auto table =
        insert.path.empty() ? nullptr : catalog_.FindTable(insert.path, insert.options);
    const RelationPtr rows = resolver_.Bind(*insert.query, builder);
    optimizer_.Check(rows);  // Now, so that errors come in the order of the statements.
    if (!diagnostics_.ok()) return;
    if (table == nullptr) return outputs.push_back({nullptr, {rows}, settings_, builder});
    auto output = std::ranges::find(outputs, table, &Output::table);
    if (output == outputs.end()) {
      output = outputs.insert(output, {table, {}, settings_, builder.Of(table->name.text)});
    }
    output->parts.push_back(FitToTable(rows, insert, *table, builder));
  }

  RelationPtr BindOutput(const Output& output) const {
    const PlanBuilder& builder = output.builder;
    const TableSetting setting{output.settings, folder_};
    const RelationPtr rows = builder.Union(output.parts);
    if (output.table) {
      const TableSink sink = PlanTableSink(*output.table, setting, diagnostics_);
      return WriteTable(rows, *output.table, sink, output.settings, builder);
    }
    Relation::Output printed;
    printed.node.set_name(builder.owner());
    printed.node.set_parallelism(1);
    *printed.node.mutable_sink() = connectors::ResultSink(setting.settings.timezone);
    return builder.Output(rows, std::move(printed));
  }

  proto::JobGraph GraphOf(const std::vector<Output>& outputs, const ScriptSettings& settings) {
    proto::JobGraph graph = NewJobGraph(path_, options_, diagnostics_);
    if (!diagnostics_.ok()) return graph;
    Configure(settings, graph);
    std::vector<RelationPtr> roots;
    roots.reserve(outputs.size());
    for (const Output& output : outputs) roots.push_back(optimizer_.Optimize(BindOutput(output)));
    if (diagnostics_.ok()) GenerateNodes(RequiredColumns(roots), graph, context_);
    for (const proto::Node& node : graph.nodes()) {
      const std::optional<int64_t> interval_ms =
          connectors::SinkTraitsOf(node).checkpoint_interval_ms;
      if (settings.checkpoint_interval_ms || !interval_ms) continue;
      graph.mutable_checkpoint()->set_interval_ms(
          std::min(*interval_ms, graph.checkpoint().interval_ms()));
    }
    if (!diagnostics_.ok()) return graph;
    for (size_t i = 0; i < outputs.size(); ++i)
      CheckNotRead(roots[i]->as<Relation::Output>()->node, outputs[i], graph);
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
  static void CheckNotRead(const proto::Node& sink, const Output& output,
                           const proto::JobGraph& graph) {
    const std::string folder = connectors::SinkTraitsOf(sink).destination;
    const auto reads = [&](const proto::Node& node) {
      const std::string path = connectors::SourceTraitsOf(node).listed_once;
      return !path.empty() && (path + "/").starts_with(folder);
    };
    if (folder.empty() || std::ranges::none_of(graph.nodes(), reads)) return;
    output.builder.Refuse(
        "a script is one job, whose statements run side by side, so reading the files that it "
        "writes to {} is not supported; read a view instead, or set 'source.monitor-interval'",
        Quoted(output.builder.owner()));
  }

  // Variables are replaced only in option values and paths, so their values cannot inject SQL.
  void FillIn(Identifier& value) {
    const std::vector<uint32_t> places(value.text.size() + 1, static_cast<uint32_t>(value.place));
    value.text = variables_.Substitute({value.text, places}, diagnostics_).text;
  }

  PlanBuilder BuilderFor(const Identifier& owner) const {
    return PlanBuilder({.session = {&context_, Language::kScript, settings_.timezone},
                        .owner = owner.text,
                        .place = owner.place,
                        .ttl_ms = settings_.state_ttl_ms,
                        .mini_batch = settings_.mini_batch});
  }

  const std::string& path_;
  const PlanOptions& options_;
  Variables& variables_;
  PlanContext& context_;
  Diagnostics& diagnostics_;
  const std::string folder_;
  std::vector<Option> set_;
  ScriptSettings settings_;
  Catalog catalog_;
  TableResolver resolver_;
  Optimizer optimizer_;
  ScriptSettings job_settings_;         // As they were at the last statement that runs.
  std::map<std::string, int> writers_;  // How many statements have each target.
  std::vector<Output> outputs_;
  Plan plan_;
};

}  // namespace

Plan ReadScript(const std::string& path, const PlanOptions& options, Variables& variables,
                PlanContext& context) {
  return ScriptReader(path, options, variables, context).Read();
}

}  // namespace weir::planner
