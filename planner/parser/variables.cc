#include "planner/parser/variables.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/ascii.h>

#include "common/base/secrets.h"
#include "common/base/text.h"
#include "formats/utf8.h"

namespace weir::planner {
namespace {

// The disguises are bytes that UTF-8 never uses.
constexpr std::string_view kPunctuation = "{},[]:#?";
constexpr std::string_view kDisguises = "\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc";
constexpr size_t kMaxValueBytes = size_t{1} << 20;

void Translate(std::string& text, size_t begin, size_t end, std::string_view from,
               std::string_view to) {
  for (size_t i = begin; i < end; ++i) {
    if (const size_t found = from.find(text[i]); found < from.size()) text[i] = to[found];
  }
}

// Maps the bytes `from` to the bytes `to` inside each variable. `from` starts with the two braces.
std::string TranslateVariables(std::string text, std::string_view from, std::string_view to) {
  const std::string opening = {'$', from[0]};
  const std::string closings = {from[1], '\n'};
  for (size_t begin = text.find(opening); begin != std::string::npos;) {
    const size_t end = text.find_first_of(closings, begin);
    if (end == std::string::npos) break;
    if (text[end] != '\n') Translate(text, begin, end + 1, from, to);
    begin = text.find(opening, end);
  }
  return text;
}

bool IsName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
  });
}

}  // namespace

std::string DisguiseVariables(std::string file) {
  return TranslateVariables(std::move(file), kPunctuation, kDisguises);
}

PlacedText Variables::Substitute(const PlacedText& scalar, Diagnostics& diagnostics) {
  const std::string plain = TranslateVariables(scalar.text, kDisguises, kPunctuation);
  PlacedText result;
  for (size_t at = 0; at < plain.size() && diagnostics.ok();) {
    const std::string_view rest = std::string_view(plain).substr(at);
    const uint32_t place = scalar.places[at];
    if (rest.starts_with("$${")) {
      result.text += "${";
      at += 3;
    } else if (!rest.starts_with("${")) {
      result.text += plain[at++];
    } else if (const size_t end = rest.find('}'); end != std::string_view::npos) {
      result.text += ValueOf(rest.substr(2, end - 2), place, diagnostics);
      at += end + 1;
    } else {
      diagnostics.Refuse(place, "this variable is not closed; write $${{ for a plain ${{");
    }
    if (result.text.size() > kMaxValueBytes) diagnostics.Refuse(place, "this value is over 1 MiB");
    result.places.resize(result.text.size(), place);
  }
  result.places.push_back(scalar.places.back());
  return result;
}

std::string Variables::ValueOf(std::string_view variable, size_t place, Diagnostics& diagnostics) {
  constexpr std::string_view kSecret = "secret:";
  const size_t separator = variable.find(":-");
  const bool has_default = separator != std::string_view::npos;
  if (!has_default && variable.starts_with(kSecret) && IsName(variable.substr(kSecret.size()))) {
    if (const absl::Status fit = CheckSecretName(variable.substr(kSecret.size())); !fit.ok()) {
      diagnostics.Refuse(place, "{}", MessageOf(fit));
    }
    return fmt::format("${{{}}}", variable);
  }
  const std::string name(variable.substr(0, separator));
  if (!IsName(name) || variable.find("${") != std::string_view::npos) {
    diagnostics.Refuse(place,
                       "write a variable as ${{NAME}}, ${{NAME:-default}} or "
                       "${{secret:NAME}}, with none inside another");
    return "";
  }
  used_.insert(name);
  const auto defined = defines_.find(name);
  const char* value = use_environment_ ? getenv(name.c_str()) : nullptr;
  if (defined != defines_.end()) value = defined->second.c_str();
  if (has_default && (value == nullptr || *value == '\0')) {
    return std::string(variable.substr(separator + 2));
  }
  if (value != nullptr) {
    if (!formats::IsUtf8(value)) diagnostics.Refuse(place, "the value of {} is not UTF-8", name);
    return value;
  }
  const std::optional<std::string> nearest = Nearest(name, Unused());
  diagnostics.Refuse(place, "{0} is not set{1}; {2} {0}=value, or write ${{{0}:-default}}",
                     Excerpt(name), nearest ? fmt::format(", though {} is", *nearest) : "",
                     use_environment_ ? "pass -D" : "define");
  return "";
}

std::vector<std::string> Variables::Unused() const {
  std::vector<std::string> unused;
  for (const auto& [name, value] : defines_) {
    if (!used_.contains(name)) unused.push_back(name);
  }
  return unused;
}

}  // namespace weir::planner
