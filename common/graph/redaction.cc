#include "common/graph/redaction.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <absl/strings/ascii.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/message.h>

namespace weir {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr std::string_view kHidden = "***";
constexpr size_t kNowhere = std::string_view::npos;

bool IsNameCharacter(char character) {
  return absl::ascii_isalnum(character) || character == '.' || character == '_' || character == '-';
}

std::string Hidden(std::string_view value) {
  const bool is_reference = value.starts_with("${secret:") && value.find('}') == value.size() - 1;
  return std::string(is_reference ? value : kHidden);
}

// Hides what lies between "://" and the last "@" of a word. A password may hold "/" and "@".
std::string WithoutUserInfo(std::string_view line) {
  std::string shown;
  for (size_t start = line.find("://"); start != kNowhere; start = line.find("://")) {
    shown += line.substr(0, start + 3);
    line.remove_prefix(start + 3);
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    const size_t at = word.rfind('@');
    if (at != kNowhere) shown += kHidden;
    shown += word.substr(at == kNowhere ? 0 : at);
    line.remove_prefix(word.size());
  }
  return shown.append(line);
}

// Where the value of the line's first secret begins.
std::optional<size_t> FindSecret(std::string_view line) {
  for (size_t sign = line.find_first_of(":="); sign != kNowhere;
       sign = line.find_first_of(":=", sign + 1)) {
    size_t end = sign;
    while (end > 0 && std::string_view(" \"'").find(line[end - 1]) != kNowhere) --end;
    size_t start = end;
    while (start > 0 && IsNameCharacter(line[start - 1])) --start;
    const bool in_variable = line.substr(0, start).ends_with("${");
    if (in_variable && !line.substr(sign).starts_with(":-")) continue;
    if (IsSecretName(line.substr(start, end - start))) {
      return std::min(line.find_first_not_of(' ', sign + 1), line.size());
    }
  }
  return std::nullopt;
}

// Uses reflection, so that the settings of a new connector are covered automatically.
void Redact(Message& message) {
  const Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  const bool is_entry = message.GetDescriptor()->options().map_entry() ||
                        message.GetDescriptor() == proto::PluginOption::descriptor();
  const bool secret_entry = is_entry && fields.size() == 2 &&
                            fields[0]->type() == FieldDescriptor::TYPE_STRING &&
                            IsSecretName(reflection.GetString(message, fields[0]));
  for (const FieldDescriptor* field : fields) {
    const bool is_message = field->type() == FieldDescriptor::TYPE_MESSAGE;
    if (!is_message && field->type() != FieldDescriptor::TYPE_STRING) continue;
    if (field->is_repeated()) {
      for (int index = 0; index < reflection.FieldSize(message, field); ++index) {
        if (is_message) {
          Redact(*reflection.MutableRepeatedMessage(&message, field, index));
        } else {
          const std::string text = reflection.GetRepeatedString(message, field, index);
          reflection.SetRepeatedString(&message, field, index, RedactedText(text));
        }
      }
    } else if (is_message) {
      Redact(*reflection.MutableMessage(&message, field));
    } else {
      const std::string text = reflection.GetString(message, field);
      const bool secret = secret_entry && field == fields[1];
      reflection.SetString(&message, field, secret ? Hidden(text) : RedactedText(text));
    }
  }
}

// Plug-ins' options may lie at any depth, in a window's parts or in an expression.
void RemoveCredentials(Message& message) {
  if (message.GetDescriptor() == proto::PluginOption::descriptor()) return Redact(message);
  const Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->is_map()) {
      // Drop every property, since a name does not always show that its value is a secret.
      if (field->name() == "properties") reflection.ClearField(&message, field);
    } else if (field->type() == FieldDescriptor::TYPE_MESSAGE && field->is_repeated()) {
      for (int index = 0; index < reflection.FieldSize(message, field); ++index) {
        RemoveCredentials(*reflection.MutableRepeatedMessage(&message, field, index));
      }
    } else if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
      RemoveCredentials(*reflection.MutableMessage(&message, field));
    }
  }
}

}  // namespace

bool IsSecretName(std::string_view name) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"password", "passwd", "passphrase", "secret", "token", "credentials", "authorization",
       "key.pem", "keystore.key", "secret.key", "access.key", "private.key", "api.key", "apikey",
       "jaas.config", "oauthbearer.config", "user.info", "amz.signature"});
  std::string plain(name);
  absl::AsciiStrToLower(&plain);
  std::ranges::replace(plain, '_', '.');
  std::ranges::replace(plain, '-', '.');
  return std::ranges::any_of(kEndings, [&](auto ending) { return plain.ends_with(ending); });
}

std::string RedactedText(std::string_view text) {
  std::string shown;
  size_t secret_indent = kNowhere;  // In YAML, lines indented deeper than this continue a secret.
  // In SQL, a value may begin on the next line, and ends at its closing quote.
  bool unfinished = false;
  size_t quotes = 0;
  while (!text.empty()) {
    const std::string line = WithoutUserInfo(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.find('\n'), text.size()));
    const size_t indent = line.find_first_not_of(" \t\r");
    if (indent == kNowhere) {
      shown += line;
    } else if (indent > secret_indent || unfinished) {
      shown.append(line, 0, indent).append(kHidden);
      quotes += std::ranges::count(line, '\'');
      unfinished = unfinished && quotes % 2 == 1;
    } else if (const std::optional<size_t> value = FindSecret(line)) {
      shown.append(line, 0, *value);
      if (*value < line.size()) shown += Hidden(std::string_view(line).substr(*value));
      secret_indent = indent;
      quotes = std::ranges::count(line, '\'');
      unfinished = quotes % 2 == 1 || (quotes > 0 && line[line.find_last_not_of(" \t\r")] == '=');
    } else {
      shown += line;
      secret_indent = kNowhere;
    }
    shown += text.substr(0, 1);
    text.remove_prefix(std::min<size_t>(1, text.size()));
  }
  return shown;
}

proto::JobGraph Redacted(proto::JobGraph graph) {
  Redact(graph);
  return graph;
}

proto::JobGraph WithoutCredentials(proto::JobGraph graph) {
  RemoveCredentials(graph);
  return graph;
}

}  // namespace weir
