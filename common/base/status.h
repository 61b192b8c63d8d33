// Error handling. A message is for a person: it names the place, the cause and, if possible, what
// to do next. The code says whether a retry can help; see IsPermanent.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#define WEIR_RETURN_IF_ERROR(expression)                                           \
  do {                                                                             \
    if (absl::Status weir_status = (expression); !weir_status.ok()) [[unlikely]] { \
      return weir_status;                                                          \
    }                                                                              \
  } while (false)

// WEIR_ASSIGN_OR_RETURN(const int port, ParsePort(text));
#define WEIR_ASSIGN_OR_RETURN(target, expression) \
  WEIR_ASSIGN_OR_RETURN_VIA(WEIR_JOIN(weir_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define WEIR_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) [[unlikely]] {                            \
    return std::move(result).status();                        \
  }                                                           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define WEIR_JOIN(left, right) WEIR_JOIN_EXPANDED(left, right)
#define WEIR_JOIN_EXPANDED(left, right) left##right

namespace weir {

absl::Status FormatStatus(absl::StatusCode code, fmt::string_view format, fmt::format_args args);

// What a user gave is wrong: a job's text, a flag, a row.
template <typename... Args>
absl::Status Invalid(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatStatus(absl::StatusCode::kInvalidArgument, format, fmt::make_format_args(args...));
}

// A precondition is unmet: the request is valid, but something else has to change first.
template <typename... Args>
absl::Status Unmet(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatStatus(absl::StatusCode::kFailedPrecondition, format,
                      fmt::make_format_args(args...));
}

template <typename... Args>
absl::Status NotFound(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatStatus(absl::StatusCode::kNotFound, format, fmt::make_format_args(args...));
}

// Stored or transmitted bytes are not what was written.
template <typename... Args>
absl::Status Damaged(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatStatus(absl::StatusCode::kDataLoss, format, fmt::make_format_args(args...));
}

// A transient failure, which a retry may get past.
template <typename... Args>
absl::Status Unavailable(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatStatus(absl::StatusCode::kUnavailable, format, fmt::make_format_args(args...));
}

// "`what`: No such file or directory", with the code that suits `error_number`.
absl::Status ErrnoStatus(int error_number, std::string_view what);

std::string MessageOf(const absl::Status& status);

// Puts "`context`: " before the message of a failure.
absl::Status Annotate(const absl::Status& status, std::string_view context);

// True if a restart would meet the same failure, so that the job should fail instead.
bool IsPermanent(const absl::Status& status);

}  // namespace weir
