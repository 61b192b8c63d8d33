#include "expr/functions/regex.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <absl/strings/ascii.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/base/text.h"
#include "common/base/utf8.h"

namespace weir::expr {
namespace {

using Text = std::string_view;

// The most steps that all the searches in one value may take.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr int64_t kMaxSteps = 10'000;  // There each step is traced.
constexpr int64_t kLongTextBytes = 0;
#else
constexpr int64_t kMaxSteps = 10'000'000;
constexpr int64_t kLongTextBytes = 64 << 10;
#endif
constexpr int64_t kMoreStepsPerByte = 32;
constexpr size_t kMaxStackBytes = size_t{8} << 20;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

pcre2_match_context* ThreadContext() {
  thread_local const Owned<pcre2_jit_stack> kStack(
      pcre2_jit_stack_create(size_t{32} << 10, kMaxStackBytes, nullptr), pcre2_jit_stack_free);
  thread_local const Owned<pcre2_match_context> kContext = [] {
    pcre2_match_context* context = pcre2_match_context_create(nullptr);
    pcre2_set_heap_limit(context, kMaxStackBytes >> 10);
    pcre2_jit_stack_assign(context, nullptr, kStack.get());
    return Owned<pcre2_match_context>(context, pcre2_match_context_free);
  }();
  return kContext.get();
}

// PCRE2 calls this before each item of a pattern that was compiled for counting.
int CountStep(pcre2_callout_block* /*where*/, void* steps_left) {
  return --*static_cast<int64_t*>(steps_left) < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

absl::StatusOr<Owned<pcre2_code>> CompileCode(Text translated, uint32_t options) {
  const Owned<pcre2_compile_context> settings(pcre2_compile_context_create(nullptr),
                                              pcre2_compile_context_free);
  pcre2_set_newline(settings.get(), PCRE2_NEWLINE_ANYCRLF);
  int error = 0;
  size_t offset = 0;
  Owned<pcre2_code> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                    options | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C, &error,
                    &offset, settings.get()),
      pcre2_code_free);
  if (!code) {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    return Invalid("{}", reinterpret_cast<const char*>(message.data()));
  }
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // If it fails, matching is slower.
  return code;
}

// What Java writes as \p{Alpha} or \p{IsHan}, for use within brackets.
std::string Property(Text name, bool negated) {
  for (const Text posix : {"Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph",
                           "Print", "Blank", "Cntrl", "XDigit", "Space"}) {
    if (name != posix) continue;
    return fmt::format("[:{}{}:]", negated ? "^" : "", absl::AsciiStrToLower(std::string(name)));
  }
  if (name.starts_with("Is")) name.remove_prefix(2);
  return fmt::format("\\{}{{{}}}", negated ? 'P' : 'p', name);
}

// Rewrites the few things that PCRE2 would read otherwise than Java does.
absl::StatusOr<std::string> Translate(Text rest) {
  std::string out;
  int brackets = 0;
  const auto take = [&](size_t size) {
    const Text taken = rest.substr(0, size);
    rest.remove_prefix(taken.size());
    return taken;
  };
  while (!rest.empty()) {
    if (rest.starts_with("\\Q")) {
      out += take(std::min(rest.find("\\E"), rest.size()) + 2);
    } else if (rest.starts_with("\\u")) {
      out += fmt::format("\\x{{{}}}", take(6).substr(2));
    } else if ((rest.starts_with("\\p{") || rest.starts_with("\\P{")) &&
               rest.find('}') != Text::npos) {
      const Text whole = take(rest.find('}') + 1);
      const std::string property = Property(whole.substr(3, whole.size() - 4), whole[1] == 'P');
      out += brackets > 0 ? property : "[" + property + "]";
      if (brackets > 0 && rest.starts_with('-')) out += '\\';
    } else if (rest.starts_with('\\')) {
      out += take(2);
      const bool is_class = Text("dDsSwW").find(out.back()) != Text::npos;
      if (brackets > 0 && is_class && rest.starts_with('-')) out += '\\';
    } else if (brackets > 0 && (rest.starts_with("&&") || rest.starts_with("[^"))) {
      return Invalid("intersections and complements within [...] are not supported");
    } else if (rest.starts_with('[')) {
      // In Java, brackets within brackets only add their members.
      const Text opening = take(rest.starts_with("[^") ? 2 : 1);
      if (brackets++ == 0) out += opening;
      if (rest.starts_with(']') || rest.starts_with(':') || rest.starts_with('.')) {
        out.append("\\").append(take(1));
      }
    } else if (brackets > 0 && rest.starts_with(']')) {
      if (take(1); --brackets == 0) out += ']';
    } else if (brackets == 0 && rest.starts_with("(?U")) {
      return Invalid("the flag U is not supported");
    } else {
      out += take(1);
    }
  }
  return out;
}

}  // namespace

// PCRE2 restarts its step count at each start position, so a long text could multiply the limit.
// Each position therefore gets an equal share of it. Only if one position needs more is the text
// searched again, by slower code that counts all steps together.
struct JavaRegex::State {
  int Match(const pcre2_code* by, size_t offset, int64_t steps_from_one_place) {
    pcre2_match_context* const context = ThreadContext();
    pcre2_set_match_limit(context, std::min<int64_t>(steps_from_one_place, UINT32_MAX));
    pcre2_set_callout(context, CountStep, &steps_left);
    return pcre2_match(by, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), offset, 0,
                       match.get(), context);
  }

  // A pattern that is too large to be counted keeps only the limit for each place.
  const pcre2_code* CountingCode() {
    if (!counting_code) counting_code = CompileCode(*Translate(pattern), PCRE2_AUTO_CALLOUT);
    return counting_code->ok() ? (*counting_code)->get() : code.get();
  }

  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  std::optional<absl::StatusOr<Owned<pcre2_code>>> counting_code;
  Owned<pcre2_match_data> match{nullptr, pcre2_match_data_free};
  std::string pattern;
  Text text;
  int64_t steps_left = 0;
  bool counting = false;
  int groups_set = 0;  // Negative after a failure.
};

JavaRegex::JavaRegex(std::unique_ptr<State> state) : state_(std::move(state)) {}
JavaRegex::JavaRegex(JavaRegex&& other) noexcept = default;
JavaRegex& JavaRegex::operator=(JavaRegex&& other) noexcept = default;
JavaRegex::~JavaRegex() = default;

absl::StatusOr<JavaRegex> JavaRegex::Compile(Text pattern) {
  const auto context = [&] { return fmt::format("in the pattern '{}'", Excerpt(pattern)); };
  const absl::StatusOr<std::string> translated = Translate(pattern);
  if (!translated.ok()) return Annotate(translated.status(), context());
  absl::StatusOr<Owned<pcre2_code>> code = CompileCode(*translated, 0);
  if (!code.ok()) return Annotate(code.status(), context());

  auto state = std::make_unique<State>();
  state->code = *std::move(code);
  state->match.reset(pcre2_match_data_create_from_pattern(state->code.get(), nullptr));
  state->pattern = pattern;
  return JavaRegex(std::move(state));
}

bool JavaRegex::Find(Text text) {
  state_->text = text.data() != nullptr ? text : "";
  state_->steps_left = kMaxSteps + kMoreStepsPerByte * std::ssize(text);
  state_->counting = false;
  return FindFrom(0);
}

// After an empty match, Java goes on from the next character.
bool JavaRegex::FindNext() {
  const Text match = *Group(0);
  const size_t end = match.data() + match.size() - state_->text.data();
  if (!match.empty()) return FindFrom(end);
  return end < state_->text.size() &&
         FindFrom(end + utf8::Left(state_->text.substr(end), 1).size());
}

bool JavaRegex::FindFrom(size_t offset) {
  State& state = *state_;
  if (!state.counting) {
    const int64_t bytes = std::ssize(state.text);
    // Even a simple pattern such as `(.+)x` scans the whole text from each start position.
    const int64_t passes = bytes <= kLongTextBytes ? 4 * bytes : 0;
    const int64_t share = std::max(state.steps_left / (bytes + 1), passes);
    state.groups_set = state.Match(state.code.get(), offset, share);
    state.counting = state.groups_set == PCRE2_ERROR_MATCHLIMIT;
  }
  if (state.counting)
    state.groups_set = state.Match(state.CountingCode(), offset, state.steps_left);
  return state.groups_set > 0;
}

std::optional<Text> JavaRegex::Group(int64_t index) const {
  if (index < 0 || index >= state_->groups_set) return std::nullopt;
  const size_t* bounds = pcre2_get_ovector_pointer(state_->match.get()) + 2 * index;
  if (bounds[0] == PCRE2_UNSET) return std::nullopt;
  return state_->text.substr(bounds[0], bounds[1] - bounds[0]);
}

int JavaRegex::group_count() const {
  return static_cast<int>(pcre2_get_ovector_count(state_->match.get())) - 1;
}

absl::Status JavaRegex::status() const {
  if (state_->groups_set >= PCRE2_ERROR_NOMATCH) return absl::OkStatus();
  return Invalid("the pattern '{}' takes too many steps over '{}'", Excerpt(state_->pattern),
                 Excerpt(state_->text));
}

}  // namespace weir::expr
