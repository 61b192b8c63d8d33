#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "common/base/text.h"
#include "common/base/utf8.h"

namespace weir::cli {
namespace {

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= 20 ? size.ws_col : 80;
}

}  // namespace

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return ErrnoStatus(errno, "cannot write to standard output");
}

void Tell(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void TellError(const absl::Status& failure) {
  const bool colour = IsTerminal(STDERR_FILENO) && std::getenv("NO_COLOR") == nullptr;
  std::string text = colour ? "\x1b[1;31merror:\x1b[0m " : "error: ";
  const std::string message = MessageOf(failure);
  // A mistake in a job file comes with the line that holds it.
  for (size_t start = 0; start < message.size();) {
    const size_t end = std::min(message.find('\n', start), message.size());
    text += Printable(message.substr(start, end - start)) + "\n";
    start = end + 1;
  }
  Tell(text);
}

bool IsTerminal(int descriptor) {
  const char* const kind = std::getenv("TERM");
  return isatty(descriptor) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

ProgressLine::ProgressLine(bool wanted) : enabled_(wanted && IsTerminal(STDERR_FILENO)) {}

void ProgressLine::Show(std::string_view text) const {
  if (enabled_) Tell(fmt::format("\r\x1b[K{}\r", Excerpt(text, TerminalWidth() - 4)));
}

void TextTable::Add(const std::vector<std::string>& cells) {
  std::vector<std::string>& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(Printable(cell));
}

std::string TextTable::ToString(std::string_view indent) const {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max<size_t>(widths[at], utf8::Length(row[at]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line(indent);
    for (size_t at = 0; at < row.size(); ++at) {
      line.append(row[at]).append(widths[at] - utf8::Length(row[at]) + 2, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string Grouped(int64_t number) {
  const std::string counted = Counted(number, "");
  return counted.substr(0, counted.find(' '));
}

}  // namespace weir::cli
