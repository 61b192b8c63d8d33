#include "jobmanager/compatibility/signature_text.h"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "common/data/type.h"
#include "common/time/duration.h"

namespace weir::jobmanager {
namespace {

using Signature = proto::StateSignature;

std::string TextOf(const Signature::Term& term);
std::string TextOf(const Signature::Parameter& parameter);
std::string TextOf(const proto::Type& type) { return FromProto(type).ToString(); }
std::string TextOf(const proto::Field& field) { return field.name() + " " + TextOf(field.type()); }

template <typename Part>
std::string TextOf(const google::protobuf::RepeatedPtrField<Part>& parts,
                   const std::string& separator = ", ") {
  return absl::StrJoin(parts, separator,
                       [](std::string* out, const Part& part) { *out += TextOf(part); });
}

std::string TextOf(const Signature::Term& term) {
  if (term.has_column()) return term.column();
  if (term.has_literal() && !term.has_type()) return term.literal();
  if (term.has_literal()) {
    const bool plain = term.type().kind() == proto::Type::STRING;
    return (plain ? "'" : TextOf(term.type()) + " '") + term.literal() + "'";
  }
  if (!term.has_function()) return "null";
  const std::string& name = term.function();
  const bool infix =
      term.arguments_size() > 1 && (!absl::ascii_isalpha(name[0]) || name == "and" || name == "or");
  std::string text = TextOf(term.arguments(), infix ? " " + name + " " : ", ");
  if (term.has_type()) text += " as " + TextOf(term.type());
  if (!term.timezone().empty()) text += " at time zone '" + term.timezone() + "'";
  return (infix ? "(" : name + "(") + text + ")";
}

std::string TextOf(const Signature::Parameter& parameter) {
  std::string text = absl::StrReplaceAll(parameter.name(), {{"_", " "}});
  if (parameter.has_text()) text += " " + parameter.text();
  if (parameter.has_number()) text += " " + std::to_string(parameter.number());
  if (parameter.has_duration_ms()) text += " " + FormatDuration(parameter.duration_ms());
  if (parameter.has_expression()) text += " " + TextOf(parameter.expression());
  return parameter.details().empty() ? text : text + ", " + TextOf(parameter.details());
}

std::vector<std::string> PhrasesOf(const Signature& signature) {
  std::vector<std::string> phrases;
  for (const auto& each : signature.aggregates()) phrases.push_back(DescribeAggregate(each));
  if (!signature.kind().empty()) phrases.push_back(signature.kind());
  for (const auto& parameter : signature.parameters()) phrases.push_back(TextOf(parameter));
  for (int i = 0; i < signature.inputs_size(); ++i) {
    const Signature::Input& input = signature.inputs(i);
    const std::string side = signature.inputs_size() == 1 ? "" : i == 0 ? "left " : "right ";
    phrases.push_back(side + "key (" + TextOf(input.keys()) +
                      (input.updating() ? ") of updates" : ")"));
    if (!input.columns().empty())
      phrases.push_back(side + "rows (" + TextOf(input.columns()) + ")");
  }
  return phrases;
}

}  // namespace

std::string DescribeAggregate(const Signature::Aggregate& aggregate) {
  const Signature::Term& call = aggregate.call();
  std::string text = call.function() + (aggregate.distinct() ? "(distinct " : "(") +
                     TextOf(call.arguments()) + ")";
  if (text == "count()") text = "count(*)";
  if (aggregate.has_filter()) text += " filter (where " + TextOf(aggregate.filter()) + ")";
  if (!aggregate.argument_types().empty()) text += " of " + TextOf(aggregate.argument_types());
  if (!aggregate.has_plugin_state_type()) return text;
  return text + ", a plug-in's, with the state " + aggregate.plugin_state_type();
}

std::string DescribeDifference(const Signature& signature, const Signature& other) {
  std::vector<std::string> phrases = PhrasesOf(signature);
  for (const std::string& shared : PhrasesOf(other)) {
    if (const auto found = std::ranges::find(phrases, shared); found != phrases.end())
      phrases.erase(found);
  }
  return absl::StrJoin(phrases, "; ");
}

}  // namespace weir::jobmanager
