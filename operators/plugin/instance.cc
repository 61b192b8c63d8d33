#include "operators/plugin/instance.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/data/value_codec.h"
#include "operators/plugin/library.h"

namespace weir::operators {
namespace {

constexpr int kMaxPluginStates = 64;
constexpr int kMaxPluginOutputs = 64;

proto::PluginQuestion QuestionOf(const proto::PluginUse& use) {
  proto::PluginQuestion question;
  question.set_function(use.function().name());
  *question.mutable_options() = use.options();
  return question;
}

absl::Status AddPluginField(std::string_view name, std::string_view type_name,
                            proto::Schema& schema) {
  if (name.empty() || Printable(name) != name) {
    return Invalid("'{}' is not a valid column name", Excerpt(name));
  }
  WEIR_ASSIGN_OR_RETURN(const Type type, PluginType(type_name));
  proto::Field& field = *schema.add_fields();
  field.set_name(std::string(name));
  *field.mutable_type() = ToProto(type);
  return absl::OkStatus();
}

template <typename Declarations>
bool HasOneNamed(const Declarations& declarations, std::string_view name) {
  return std::ranges::any_of(declarations, [&](const auto& each) { return each.name() == name; });
}

}  // namespace

proto::PluginAnswer PluginInstance::Answer(const std::string& sha256,
                                           const proto::PluginQuestion& question) {
  const PluginInstance instance(sha256, question);
  proto::PluginAnswer answer;
  *answer.add_functions() = instance.declared_;
  if (!instance.status().ok()) answer.set_refusal(MessageOf(instance.status()));
  answer.set_refused_option(instance.refused_option_);
  return answer;
}

PluginInstance::PluginInstance(const std::string& sha256, const proto::PluginQuestion& question)
    : PluginHost(fmt::format("the plug-in function '{}'", question.function())) {
  const PluginFunction* const function = FindPluginFunction(sha256, question.function());
  if (function == nullptr) {
    Blame(Invalid("its library does not register it here"));
    return;
  }
  entries_ = function->entries;
  declared_ = function->description;
  if (entries_.create == nullptr) return;
  if (entries_.kind >= WEIR_ASSIGNER) setup_ = &question;
  Enter([&] { self_ = entries_.create(call()); });
  setup_ = nullptr;
}

PluginInstance::PluginInstance(const proto::PluginUse& use)
    : PluginInstance(use.library(), QuestionOf(use)) {
  if (declared_.SerializeAsString() != use.function().SerializeAsString()) {
    Blame(Invalid("it declares something else here than when the job was planned"));
  }
  for (const proto::Expression& input : use.inputs()) {
    absl::StatusOr<std::unique_ptr<expr::Evaluator>> evaluator = expr::Evaluator::Compile(input);
    Fail(evaluator.status());
    if (evaluator.ok()) evaluators_.push_back(*std::move(evaluator));
  }
}

PluginInstance::~PluginInstance() {
  if (self_ == nullptr || entries_.destroy == nullptr) return;
  const InPlugin inside(place().c_str());
  entries_.destroy(self_);
}

void PluginInstance::Evaluate(const Batch& batch, Inputs& inputs) {
  inputs.columns = {batch.times};
  inputs.rows.Reset(batch.rows, evaluators_.size(),
                    batch.times ? batch.times->words().data() : nullptr);
  for (size_t i = 0; i < evaluators_.size() && batch.rows > 0; ++i) {
    absl::StatusOr<ColumnPtr> column = evaluators_[i]->Evaluate(batch);
    if (!column.ok()) return Fail(column.status());
    inputs.rows.Fill(i, *inputs.columns.emplace_back(*std::move(column)));
  }
}

const absl::Status& PluginInstance::LoadInputs(const Batch& batch) {
  Evaluate(batch, inputs_);
  return status();
}

const WeirValue* PluginInstance::InputsOfKey(std::string_view key, const Schema& input,
                                             std::span<const int> key_columns) {
  if (last_key_ != key) {
    last_key_ = key;
    std::vector<Column> columns = MakeColumns(input);
    ByteReader in(key);
    for (const int column : key_columns) DecodeValue(in, columns[column]);
    for (Column& column : columns) {
      if (column.size() == 0) column.AppendNull();
    }
    Evaluate(Batch::Of(std::move(columns), 1), key_inputs_);
  }
  return status().ok() ? key_inputs_.rows.all().values : nullptr;
}

void PluginInstance::Append(const WeirValue* values, std::span<Column> columns) {
  for (Column& column : columns) Blame(AppendPluginValue(*values++, column));
}

bool PluginInstance::MayDeclare() {
  if (setup_ == nullptr) Misuse(kSetUp);
  return setup_ != nullptr;
}

std::optional<WeirValue> PluginInstance::Option(std::string_view name, std::string_view type) {
  if (!MayDeclare()) return std::nullopt;
  declared_.add_options(Printable(name));
  const auto given = std::ranges::find(setup_->options(), name, &proto::PluginOption::name);
  if (given == setup_->options().end()) return std::nullopt;
  const absl::StatusOr<WeirValue> value = ParsePluginOption(given->value(), type);
  if (value.ok()) return *value;
  refused_option_ = name;
  Fail(Invalid("`{}`: {}", name, MessageOf(value.status())));
  return std::nullopt;
}

void PluginInstance::AddInput(std::string_view name, std::string_view type) {
  if (MayDeclare()) Blame(AddPluginField(name, type, *declared_.mutable_inputs()));
}

void PluginInstance::AddOutput(std::string_view name, std::span<const WeirField> fields) {
  if (!MayDeclare()) return;
  if (entries_.kind != WEIR_PROCESS_FUNCTION) {
    if (!name.empty()) return Blame(Invalid("only a process function has side outputs"));
    if (entries_.kind != WEIR_WINDOW_FUNCTION) return Misuse("added an output");
  }
  if (!name.empty()) Blame(CheckPluginName(name));
  if (HasOneNamed(declared_.outputs(), name)) {
    Blame(name.empty() ? Invalid("it adds two main outputs")
                       : Invalid("it adds the side output '{}' twice", Excerpt(name)));
  }
  if (declared_.outputs_size() == kMaxPluginOutputs) {
    Blame(Invalid("a function has at most {} outputs", kMaxPluginOutputs));
  }
  if (fields.empty()) Blame(Invalid("an output has at least one column"));
  proto::PluginFunction::Output& output = *declared_.add_outputs();
  output.set_name(Printable(name));
  for (const WeirField& field : fields) {
    Blame(AddPluginField(PluginText(field.name), PluginText(field.type), *output.mutable_schema()));
  }
}

void PluginInstance::AddState(std::string_view name, std::string_view type, int64_t ttl_ms) {
  if (!MayDeclare()) return;
  if (entries_.kind != WEIR_PROCESS_FUNCTION) Blame(Invalid("only a process function adds state"));
  Blame(CheckPluginName(name));
  if (HasOneNamed(declared_.states(), name)) Blame(Invalid("it adds the state '{}' twice", name));
  if (declared_.states_size() == kMaxPluginStates) {
    Blame(Invalid("a function has at most {} states", kMaxPluginStates));
  }
  if (ttl_ms < 0) Blame(Invalid("the state '{}' has a negative time to live", name));
  proto::PluginFunction::State& state = *declared_.add_states();
  state.set_name(Printable(name));
  state.set_type(Printable(type));
  state.set_ttl_ms(ttl_ms);
}

void PluginInstance::NeedEventTime() {
  if (MayDeclare()) declared_.set_needs_event_time(true);
}

}  // namespace weir::operators
