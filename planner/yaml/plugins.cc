#include "planner/yaml/plugins.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "planner/binder/plugin_calls.h"
#include "planner/yaml/connectors.h"

namespace weir::planner {
namespace {

using PluginKind = proto::PluginFunction::Kind;

void RefuseUnknownType(const Setting& type, PluginKind kind, Words built_in,
                       const PluginCatalog& catalog) {
  const std::string name = Lowercase(type.Text());
  if (std::ranges::count(built_in, name) > 0) return;
  if (const proto::PluginUse* other = catalog.Find(name)) {
    return type.Refuse("{} is {}, and this takes {}", Quoted(name),
                       SpellKind(other->function().kind()), SpellKind(kind));
  }
  std::vector<std::string> names = catalog.NamesOf(kind);
  names.insert(names.begin(), built_in.begin(), built_in.end());
  if (names.empty()) {
    type.Refuse("{} is {} in none of the libraries under `plugins`", Quoted(type.Text()),
                SpellKind(kind));
  }
  type.Refuse("unknown {} {}{}", type.key(), Quoted(type.Text()), Suggestion(type.Text(), names));
}

void SetUpWithOptions(const Setting& type, const std::vector<Setting>& options,
                      const PluginCatalog& catalog, proto::PluginUse& use) {
  for (const Setting& given : options) {
    proto::PluginOption& option = *use.add_options();
    option.set_name(given.key());
    option.set_value(given.TextOrEmpty());
  }
  if (!type.diagnostics().ok()) return;
  const absl::StatusOr<proto::PluginAnswer> answer = catalog.SetUp(use);
  if (!answer.ok()) return type.Refuse("{}", MessageOf(answer.status()));
  if (!answer->functions().empty()) *use.mutable_function() = answer->functions(0);

  const auto& asked = use.function().options();
  const std::vector<std::string> known(asked.begin(), asked.end());
  for (const Setting& given : options) {
    if (given.key() == answer->refused_option()) given.Refuse("{}", answer->refusal());
    if (std::ranges::count(known, given.key()) > 0) continue;
    // A function that failed has not asked for all its options. So only report a likely
    // misspelling.
    if (answer->has_refusal() && !Nearest(given.key(), known)) continue;
    given.RefuseKey("{} has no option {}{}", Quoted(type.Text()), Quoted(given.key()),
                    Suggestion(given.key(), known));
  }
  if (answer->has_refusal()) type.Refuse("{}", answer->refusal());
}

void BindPluginInputs(const Setting& type, const Scope& scope, proto::PluginUse& use) {
  const Schema input = scope.schema();
  std::vector<std::string> names;
  for (const Field& field : input) names.push_back(field.name);
  for (const Field& wanted : FromProto(use.function().inputs())) {
    const auto given = std::ranges::find(input, wanted.name, &Field::name);
    if (given == input.end()) {
      return type.Refuse("{} reads the column {}, which its input lacks{}", Quoted(type.Text()),
                         Quoted(wanted.name), Suggestion(wanted.name, names));
    }
    if (!PluginTakes(given->type, wanted.type)) {
      return type.Refuse("{} reads the column {} as {}, and it is {}", Quoted(type.Text()),
                         Quoted(wanted.name), wanted.type.ToString(), given->type.ToString());
    }
    *use.add_inputs() = CallBinder(scope, type.place())
                            .Cast(scope.entries[given - input.begin()].value, wanted.type);
  }
}

}  // namespace

void ReadPlugins(const Setting& plugins, PlanContext& context) {
  for (const Setting& path : plugins.ItemsOrNone()) {
    for (const proto::PluginUse& use : context.plugins().Open(path.Text(), path.place())) {
      RegisterPluginFunction(use.function().name(), path.place(), use, context);
    }
  }
}

std::optional<proto::PluginUse> ReadPluginUse(const Setting& setting, PluginKind kind,
                                              Words built_in, Words own_keys, const Scope& input) {
  const Setting type = setting.is_map() ? setting["type"] : setting;
  if (!type || !type.diagnostics().ok()) return std::nullopt;
  const PluginCatalog& catalog = input.context->plugins();
  const proto::PluginUse* const found = catalog.Find(Lowercase(type.Text()), kind);
  if (found == nullptr) {
    RefuseUnknownType(type, kind, built_in, catalog);
    return std::nullopt;
  }
  std::vector<Setting> options = setting.is_map() ? setting.Entries() : std::vector<Setting>();
  std::erase_if(options, [&](const Setting& each) {
    return each.key() == "type" || each.key().starts_with("x-") ||
           std::ranges::count(own_keys, each.key()) > 0;
  });
  std::ranges::sort(options, {}, &Setting::key);
  proto::PluginUse use = *found;
  SetUpWithOptions(type, options, catalog, use);
  BindPluginInputs(type, input, use);
  return use;
}

proto::PluginUse RequirePluginUse(const Setting& setting, PluginKind kind, const Scope& input) {
  if (setting.is_map()) setting.Require("type", fmt::format("`{}`", setting.key()), "NAME");
  return ReadPluginUse(setting, kind, {}, {}, input).value_or(proto::PluginUse());
}

void CheckPluginTime(const Setting& setting, const proto::PluginUse& use, const RowTime& time) {
  if (!use.function().needs_event_time() || time.present()) return;
  setting.RefuseKey("{} needs rows with event time, but {}", Quoted(use.function().name()),
                    time.why_absent);
}

Schema PluginOutputSchema(const Setting& setting, const proto::PluginUse& use,
                          const std::string& name, Schema leading) {
  const std::string function = Quoted(use.function().name());
  const auto& outputs = use.function().outputs();
  const auto output = std::ranges::find(outputs, name, &proto::PluginFunction::Output::name);
  if (output == outputs.end()) {
    setting.Refuse("{} has no output; its constructor is to call AddOutput", function);
    return leading;
  }
  for (Field& field : FromProto(output->schema())) {
    if (std::ranges::count(leading, field.name, &Field::name) > 0) {
      setting.Refuse(
          "{} would give two columns named {}; those of the key come first by themselves", function,
          Quoted(field.name));
    }
    leading.push_back(std::move(field));
  }
  if (leading.size() > kMaxColumns) setting.Refuse("a row has at most {} columns", kMaxColumns);
  return leading;
}

proto::Calc PickSideOutput(const Schema& sides, int side, const Session& session) {
  const proto::Expression row = ColumnExpression(side, sides[side].type);
  proto::Calc calc;
  const CallBinder calls(session, 0);
  *calc.mutable_where() = calls.Call("not", {calls.Call("is null", {row})});
  for (int field = 0; field < std::ssize(sides[side].type.fields()); ++field) {
    *calc.add_select() = BindField(row, field);
  }
  return calc;
}

}  // namespace weir::planner
