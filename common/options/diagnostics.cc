#include "common/options/diagnostics.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/graph/redaction.h"

namespace weir {
namespace {

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }
size_t Characters(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

// Whether the last line of `text` does: as a password, under a name that may be a slip for one, or
// in an address's user or query. Such a line is not repeated in a message.
bool MayHoldCredentials(std::string_view text) {
  const std::string_view line = text.substr(text.rfind('\n') + 1);
  const std::string redacted = RedactedText(text);
  const size_t address = std::min({line.find("://"), line.find("brokers"), line.find(".servers")});
  return redacted.substr(redacted.rfind('\n') + 1) != line ||
         std::min(line.find("sasl."), line.find("ssl.")) != std::string_view::npos ||
         line.find_first_of("@?", address) != std::string_view::npos;
}

}  // namespace

Diagnostics::Diagnostics(std::string path, std::string text)
    : path_(std::move(path)), text_(std::move(text)) {}

void Diagnostics::RefuseFormatted(size_t place, fmt::string_view format, fmt::format_args args) {
  if (!ok()) return;
  place = std::min(place, text_.size());
  const std::string message = Locate(place, fmt::vformat(format, args));
  const bool secret = MayHoldCredentials(text_.substr(0, text_.find('\n', place)));
  status_ = secret ? Invalid("{}", message) : Invalid("{}\n{}", message, Illustrate(place));
}

void Diagnostics::Notice(size_t place, std::string_view message) {
  std::string notice = Locate(std::min(place, text_.size()), message);
  if (std::ranges::count(notices_, notice) == 0) notices_.push_back(std::move(notice));
}

size_t Diagnostics::LineStart(size_t place) const {
  return place == 0 ? 0 : text_.rfind('\n', place - 1) + 1;
}

std::string Diagnostics::Locate(size_t place, std::string_view message) const {
  const std::string_view before = std::string_view(text_).substr(0, place);
  return Printable(fmt::format("{}:{}:{}: {}", path_, std::ranges::count(before, '\n') + 1,
                               Characters(before.substr(LineStart(place))) + 1, message));
}

std::string Diagnostics::Illustrate(size_t place) const {
  constexpr size_t kContextBytes = 100;
  const std::string_view text = text_;
  const size_t line_start = LineStart(place);
  size_t start = place - std::min(place - line_start, kContextBytes);
  while (start < place && !StartsCharacter(text[start])) ++start;
  const std::string before =
      (start > line_start ? "..." : "") + Printable(text.substr(start, place - start));
  const std::string_view after = text.substr(place, text.find('\n', place) - place);
  return fmt::format("  {}{}\n  {}^", before, Excerpt(after, kContextBytes),
                     std::string(Characters(before), ' '));
}

std::string Quoted(std::string_view word) { return "'" + Excerpt(word) + "'"; }

std::string Joined(std::span<const std::string> words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

std::string Suggestion(std::string_view word, std::span<const std::string> valid) {
  constexpr size_t kMostListed = 24;
  if (const std::optional<std::string> nearest = Nearest(word, valid)) {
    return fmt::format("; did you mean {}?", Quoted(*nearest));
  }
  if (valid.empty() || valid.size() > kMostListed) return "";
  return "; choose from " + Excerpt(Joined(valid), 400);
}

}  // namespace weir
