#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "operators/plugin/crash_watch.h"
#include "sdk/weir/abi.h"

namespace weir::operators {

// Weir's side of the C interface in sdk/weir/abi.h. Each callback that a plug-in can make is a
// virtual function here, which fails unless a subclass implements it.
//
// The first failure is kept in status(), whether the plug-in reported it or its request caused it.
// After that the plug-in is not called, and its requests do nothing. One thread uses a host.
class PluginHost {
 public:
  PluginHost(const PluginHost&) = delete;
  PluginHost& operator=(const PluginHost&) = delete;
  virtual ~PluginHost() = default;

  const absl::Status& status() const { return status_; }

 protected:
  struct StateEntry {
    std::string_view key;
    std::string_view value;
  };

  // `place` names the code in error messages: "the plug-in function 'score'".
  explicit PluginHost(std::string place);

  // Runs `entry`, which passes call() to the plug-in.
  template <typename Entry>
  const absl::Status& Enter(const Entry& entry) {
    if (status_.ok()) {
      const InPlugin inside(place_.c_str());
      entry();
    }
    return status_;
  }

  WeirCall* call() { return &call_; }
  const std::string& place() const { return place_; }

  // Fails in the plug-in's name, unless `problem` is OK. The code is Unmet, so that it is not
  // skipped as a bad row.
  void Blame(const absl::Status& problem);
  void Fail(const absl::Status& status) { status_.Update(status); }

  // For a request that comes at the wrong time, or names what was never declared.
  void Misuse(std::string_view what);

  virtual void AddFunction(const WeirFunction& /*function*/) { Misuse("registered a function"); }

  virtual std::optional<WeirValue> Option(std::string_view name, std::string_view type);
  virtual void AddInput(std::string_view /*name*/, std::string_view /*type*/) { Misuse(kSetUp); }
  virtual void AddOutput(std::string_view, std::span<const WeirField>) { Misuse(kSetUp); }
  virtual void AddState(std::string_view, std::string_view, int64_t /*ttl_ms*/) { Misuse(kSetUp); }
  virtual void NeedEventTime() { Misuse(kSetUp); }

  virtual void Emit(size_t /*output*/, const WeirValue* /*values*/) { Misuse("emitted a row"); }
  virtual void Keep(std::string_view /*state*/) { Misuse(kUsedState); }
  virtual void AddWindow(int64_t /*start_ms*/, int64_t /*end_ms*/) { Misuse("added a window"); }
  virtual void ChangeTimer(bool /*by_clock*/, int64_t /*time_ms*/, bool /*set*/) {
    Misuse("used a timer");
  }
  virtual const WeirValue* Key();

  virtual std::optional<StateEntry> GetState(size_t state, std::string_view key);
  virtual std::optional<StateEntry> NextState(size_t state, std::optional<std::string_view> after);
  // With no key, it appends.
  virtual void PutState(size_t, std::optional<std::string_view> /*key*/, std::string_view) {
    Misuse(kUsedState);
  }
  // With no key, it erases all.
  virtual void EraseState(size_t, std::optional<std::string_view> /*key*/) { Misuse(kUsedState); }

  static constexpr std::string_view kSetUp = "used its setup";
  static constexpr std::string_view kUsedState = "used state";

 private:
  struct Requests;

  const std::string place_;
  WeirCall call_;
  absl::Status status_;
};

// A plug-in's C string, which may be null.
inline std::string_view PluginText(const char* text) { return text == nullptr ? "" : text; }

// The names of functions, side outputs and states must be usable without quotes.
absl::Status CheckPluginName(std::string_view name);

}  // namespace weir::operators
