#include "operators/plugin/host.h"

#include <utility>

#include "common/base/text.h"
#include "common/time/clock.h"
#include "operators/plugin/values.h"

namespace weir::operators {

// The entries of WeirHost. They are noexcept, so that running out of memory in one of them does not
// unwind through a plug-in.
struct PluginHost::Requests {
  static constexpr size_t kMaxMessageBytes = 2'000;

  // Null once it has failed.
  static PluginHost* Of(WeirCall* call) {
    auto* const host = static_cast<PluginHost*>(call->host_data);
    return host->status_.ok() ? host : nullptr;
  }

  static void ChangeTimer(WeirCall* call, int32_t domain, int64_t time_ms, bool set) {
    if (auto* host = Of(call)) host->ChangeTimer(domain == WEIR_PROCESSING_TIME, time_ms, set);
  }

  static int32_t Give(const std::optional<StateEntry>& entry, WeirBytes* key, WeirBytes* value) {
    if (!entry) return 0;
    if (key != nullptr) *key = AsPluginBytes(entry->key);
    *value = AsPluginBytes(entry->value);
    return 1;
  }

  static const WeirHost kTable;
};

const WeirHost PluginHost::Requests::kTable = {
    .size = sizeof(WeirHost),
    .fail =
        [](WeirCall* call, const char* message) noexcept {
          if (auto* host = Of(call)) {
            host->Blame(Invalid("{}", Excerpt(PluginText(message), kMaxMessageBytes)));
          }
        },
    .add_function =
        [](WeirCall* call, const WeirFunction* function) noexcept {
          if (auto* host = Of(call)) host->AddFunction(*function);
        },
    .option =
        [](WeirCall* call, const char* name, const char* type) noexcept {
          constexpr WeirValue kAbsent = {.is_null = 1};
          auto* const host = Of(call);
          if (host == nullptr) return kAbsent;
          return host->Option(PluginText(name), PluginText(type)).value_or(kAbsent);
        },
    .add_input =
        [](WeirCall* call, const char* name, const char* type) noexcept {
          if (auto* host = Of(call)) host->AddInput(PluginText(name), PluginText(type));
        },
    .add_output =
        [](WeirCall* call, const char* name, const WeirField* fields, size_t count) noexcept {
          if (auto* host = Of(call)) host->AddOutput(PluginText(name), {fields, count});
        },
    .add_state =
        [](WeirCall* call, const char* name, const char* type, int64_t ttl_ms) noexcept {
          if (auto* host = Of(call)) host->AddState(PluginText(name), PluginText(type), ttl_ms);
        },
    .need_event_time =
        [](WeirCall* call) noexcept {
          if (auto* host = Of(call)) host->NeedEventTime();
        },
    .emit =
        [](WeirCall* call, size_t output, const WeirValue* values) noexcept {
          if (auto* host = Of(call)) host->Emit(output, values);
        },
    .keep =
        [](WeirCall* call, WeirBytes state) noexcept {
          if (auto* host = Of(call)) host->Keep(ViewOf(state));
        },
    .add_window =
        [](WeirCall* call, int64_t start_ms, int64_t end_ms) noexcept {
          if (auto* host = Of(call)) host->AddWindow(start_ms, end_ms);
        },
    .set_timer = [](WeirCall* call, int32_t domain,
                    int64_t time_ms) noexcept { ChangeTimer(call, domain, time_ms, /*set=*/true); },
    .delete_timer =
        [](WeirCall* call, int32_t domain, int64_t time_ms) noexcept {
          ChangeTimer(call, domain, time_ms, /*set=*/false);
        },
    .key = [](WeirCall* call) noexcept { return Of(call) == nullptr ? nullptr : Of(call)->Key(); },
    .state_get =
        [](WeirCall* call, size_t state, WeirBytes key, WeirBytes* value) noexcept {
          auto* const host = Of(call);
          return host == nullptr ? 0 : Give(host->GetState(state, ViewOf(key)), nullptr, value);
        },
    .state_next =
        [](WeirCall* call, size_t state, const WeirBytes* after, WeirBytes* key,
           WeirBytes* value) noexcept {
          auto* const host = Of(call);
          const auto from = after == nullptr ? std::nullopt : std::optional(ViewOf(*after));
          return host == nullptr ? 0 : Give(host->NextState(state, from), key, value);
        },
    .state_put =
        [](WeirCall* call, size_t state, WeirBytes key, WeirBytes value) noexcept {
          if (auto* host = Of(call)) host->PutState(state, ViewOf(key), ViewOf(value));
        },
    .state_append =
        [](WeirCall* call, size_t state, WeirBytes value) noexcept {
          if (auto* host = Of(call)) host->PutState(state, std::nullopt, ViewOf(value));
        },
    .state_erase =
        [](WeirCall* call, size_t state, WeirBytes key) noexcept {
          if (auto* host = Of(call)) host->EraseState(state, ViewOf(key));
        },
    .state_clear =
        [](WeirCall* call, size_t state) noexcept {
          if (auto* host = Of(call)) host->EraseState(state, std::nullopt);
        },
};

PluginHost::PluginHost(std::string place)
    : place_(std::move(place)),
      call_{.size = sizeof(WeirCall),
            .host = &Requests::kTable,
            .host_data = this,
            .watermark_ms = kMinTime,
            .window_start_ms = kMinTime,
            .window_end_ms = kMaxTime} {}

void PluginHost::Blame(const absl::Status& problem) {
  if (!problem.ok()) Fail(Unmet("{} failed: {}", place_, MessageOf(problem)));
}

void PluginHost::Misuse(std::string_view what) {
  Blame(Invalid("it {} where that has no meaning", what));
}

std::optional<WeirValue> PluginHost::Option(std::string_view, std::string_view) {
  Misuse(kSetUp);
  return std::nullopt;
}

const WeirValue* PluginHost::Key() {
  Misuse("asked for a key");
  return nullptr;
}

std::optional<PluginHost::StateEntry> PluginHost::GetState(size_t, std::string_view) {
  Misuse(kUsedState);
  return std::nullopt;
}

std::optional<PluginHost::StateEntry> PluginHost::NextState(size_t,
                                                            std::optional<std::string_view>) {
  Misuse(kUsedState);
  return std::nullopt;
}

absl::Status CheckPluginName(std::string_view name) {
  constexpr size_t kLongestName = 64;
  if (!name.empty() && name.size() <= kLongestName && name.front() > '9' &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") == name.npos) {
    return absl::OkStatus();
  }
  return Invalid(
      "'{}' is not a valid name: use up to {} of a to z, _ and digits, not starting with a digit",
      Excerpt(name), kLongestName);
}

}  // namespace weir::operators
