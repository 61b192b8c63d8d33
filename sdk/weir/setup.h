// The argument of the constructor of a process function, or of a part of a window.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "weir/rows.h"
#include "weir/state.h"

namespace weir::sdk {

// Reads a function's options, and declares its columns and state. It lasts until the constructor
// returns.
//
// The constructor first runs when the job is planned, on the submitter's machine, where Weir checks
// what it declares against the job; an exception there refuses the job. It then runs for each
// subtask, and again after each failure. Given the same options, it must declare the same.
class Setup {
 public:
  explicit Setup(WeirCall* call) : call_(call) {}
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;

  // The keys beside `type` in the job file. T is bool, int32_t, int64_t, double, std::string,
  // Duration or Timestamp. A key that nothing asks for is refused as a mistake.
  template <typename T>
  T Option(const std::string& name, T fallback) {
    return Find<T>(name).value_or(std::move(fallback));
  }
  template <typename T>
  T Option(const std::string& name) {
    if (std::optional<T> given = Find<T>(name)) return *std::move(given);
    throw std::invalid_argument("it needs the option `" + name + "`");
  }

  template <typename T>
  Input<T> AddInput(const std::string& column) {
    call_->host->add_input(call_, column.c_str(), internal::TypeName<T>().c_str());
    return {column, inputs_++};
  }

  // Refuses a job whose rows have no event time.
  void NeedEventTime() { call_->host->need_event_time(call_); }

  // Declares the main output of a process function or a window function.
  //
  //   Output<std::string, double> alerts_ = setup.AddOutput<std::string, double>({"why", "sum"});
  template <typename... Columns>
  Output<Columns...> AddOutput(const std::array<const char*, sizeof...(Columns)>& columns) {
    return AddSideOutput<Columns...>("", columns);
  }

  // Declares a side output of a process function. The job reads it as OPERATOR.NAME.
  template <typename... Columns>
  Output<Columns...> AddSideOutput(const std::string& name,
                                   const std::array<const char*, sizeof...(Columns)>& columns) {
    const std::array<std::string, sizeof...(Columns)> types = {internal::TypeName<Columns>()...};
    std::array<WeirField, sizeof...(Columns)> fields = {};
    for (size_t i = 0; i < fields.size(); ++i) fields[i] = {columns[i], types[i].c_str()};
    call_->host->add_output(call_, name.c_str(), fields.data(), fields.size());
    return {call_, outputs_++};
  }

  // Keyed state, for a process function. With a `ttl`, a value, a list element or a map entry
  // expires once it has not been written for that long in processing time.
  template <typename T>
  ValueState<T> AddValueState(const std::string& name, Duration ttl = {}) {
    return {call_, AddState(name, "value of " + internal::StoredTypeName<T>(), ttl)};
  }
  template <typename T>
  ListState<T> AddListState(const std::string& name, Duration ttl = {}) {
    return {call_, AddState(name, "list of " + internal::StoredTypeName<T>(), ttl)};
  }
  template <typename Key, typename T>
  MapState<Key, T> AddMapState(const std::string& name, Duration ttl = {}) {
    return {call_, AddState(name, "map of " + internal::StoredTypeName<std::pair<Key, T>>(), ttl)};
  }

 private:
  template <typename T>
  std::optional<T> Find(const std::string& name) {
    static_assert(!std::is_same_v<T, std::string_view>, "take this option as a std::string");
    return internal::FromValue<std::optional<T>>(
        call_->host->option(call_, name.c_str(), internal::TypeName<T>().c_str()));
  }

  size_t AddState(const std::string& name, const std::string& type, Duration ttl) {
    call_->host->add_state(call_, name.c_str(), type.c_str(), ttl.count());
    return states_++;
  }

  WeirCall* call_;
  size_t inputs_ = 0;
  size_t outputs_ = 0;
  size_t states_ = 0;
};

}  // namespace weir::sdk
