// Puts each kind of C++ function behind the entries of weir/abi.h.
//
// Nothing here has a static variable. GCC would share it among all the libraries of a process that
// have one of its name, such as two builds of one plug-in.
#pragma once

#include <exception>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "weir/window.h"

namespace weir::sdk::internal {

// A WeirFunction, and the strings that it will point to.
struct Description {
  void AddTo(WeirCall* call, const std::string& name) const {
    std::vector<const char*> types;
    types.reserve(parameters.size());
    for (const std::string& type : parameters) types.push_back(type.c_str());
    WeirFunction function = entries;
    function.size = sizeof function;
    function.name = name.c_str();
    function.parameters = types.data();
    function.parameter_count = types.size();
    function.result = result.c_str();
    function.state_type = state_type.c_str();
    call->host->add_function(call, &function);
  }

  WeirFunction entries = {};
  std::vector<std::string> parameters;
  std::string result;
  std::string state_type;
};

template <typename Work>
auto Guarded(WeirCall* call, const Work& work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    call->host->fail(call, error.what());
  } catch (...) {
    call->host->fail(call, "it threw something that is no std::exception");
  }
  return decltype(work())();
}

template <typename... Parameters>
struct Arguments {
  static std::vector<std::string> Types() { return {TypeName<Parameters>()...}; }

  // False if there is a null for a parameter that is no std::optional.
  static bool Fit([[maybe_unused]] const WeirValue* values) {
    [[maybe_unused]] size_t index = 0;
    return ((values[index++].is_null == 0 || Optional<Parameters>) && ...);
  }

  template <typename Function>
  static auto Pass(const WeirValue* values, const Function& function) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return function(FromValue<Parameters>(values[kIndex])...);
    }(std::index_sequence_for<Parameters...>());
  }
};

template <typename Result, typename... Parameters>
Arguments<std::remove_cvref_t<Parameters>...> ArgumentsOf(Result (*)(Parameters...));
template <typename Result, typename Class, typename... Parameters>
Arguments<std::remove_cvref_t<Parameters>...> ArgumentsOf(Result (Class::*)(Parameters...));

template <typename T>
void EmitValue(WeirCall* call, const T& result) {
  Arena arena;
  const WeirValue value = ToValue(result, arena);
  call->host->emit(call, 0, &value);
}

template <auto kFunction>
Description DescribeScalar() {
  using Given = decltype(ArgumentsOf(+kFunction));
  using Result = decltype(Given::Pass(nullptr, kFunction));
  Description scalar;
  scalar.parameters = Given::Types();
  scalar.result = TypeName<Result>();
  scalar.entries.kind = WEIR_SCALAR;
  scalar.entries.evaluate = [](void*, WeirCall* call, const WeirRows* rows) {
    Guarded(call, [&] {
      for (size_t row = 0; row < rows->count; ++row) {
        const WeirValue* const values = rows->values + row * rows->width;
        if (!Given::Fit(values)) {
          EmitValue(call, std::optional<bool>());
          continue;
        }
        // The result may be a view of an argument, so emit it while the arguments are alive.
        Given::Pass(values, [&](auto&&... arguments) {
          EmitValue<Result>(call, kFunction(std::forward<decltype(arguments)>(arguments)...));
        });
      }
    });
  };
  return scalar;
}

template <typename T, auto kMethod>
void Accumulate(void*, WeirCall* call, WeirBytes state, const WeirRows* rows) {
  using Given = decltype(ArgumentsOf(&T::Add));
  Guarded(call, [&] {
    T aggregate = Decoded<T>(state);
    for (size_t row = 0; row < rows->count; ++row) {
      const WeirValue* const values = rows->values + row * rows->width;
      if (!Given::Fit(values)) continue;
      Given::Pass(values, [&](auto&&... arguments) {
        (aggregate.*kMethod)(std::forward<decltype(arguments)>(arguments)...);
      });
    }
    call->host->keep(call, BytesOf(Encoded(aggregate)));
  });
}

template <typename T>
void MergeStates(void*, WeirCall* call, WeirBytes state, WeirBytes other) {
  Guarded(call, [&] {
    T merged = Decoded<T>(state);
    merged.Merge(Decoded<T>(other));
    call->host->keep(call, BytesOf(Encoded(merged)));
  });
}

template <typename T>
Description DescribeAggregate() {
  static_assert(Struct<T>, "an aggregate needs `auto Fields() { return std::tie(a, b); }`");
  Description aggregate;
  aggregate.parameters = decltype(ArgumentsOf(&T::Add))::Types();
  aggregate.result = TypeName<std::remove_cvref_t<decltype(std::declval<T&>().Result())>>();
  aggregate.state_type = StoredTypeName<T>();
  aggregate.entries.kind = WEIR_AGGREGATE;
  aggregate.entries.add = Accumulate<T, &T::Add>;
  if constexpr (requires { &T::Retract; }) aggregate.entries.retract = Accumulate<T, &T::Retract>;
  aggregate.entries.merge = MergeStates<T>;
  aggregate.entries.finish = [](void*, WeirCall* call, WeirBytes state) {
    Guarded(call, [&] { EmitValue(call, Decoded<T>(state).Result()); });
  };
  return aggregate;
}

// `self` is a Base, so that T may keep its overrides private.
template <typename T, typename Base>
Description DescribeClass(int32_t kind) {
  static_assert(std::is_base_of_v<Base, T>, "this class is not of the kind that it is added as");
  Description made;
  made.entries.kind = kind;
  made.entries.create = [](WeirCall* call) -> void* {
    return Guarded(call, [&]() -> Base* {
      if constexpr (std::is_constructible_v<T, Setup&>) {
        Setup setup(call);
        return new T(setup);
      } else {
        return new T();
      }
    });
  };
  made.entries.destroy = [](void* self) { delete static_cast<Base*>(self); };
  return made;
}

template <typename T>
Description DescribeAssigner() {
  Description assigner = DescribeClass<T, WindowAssigner>(WEIR_ASSIGNER);
  assigner.entries.assign = [](void* self, WeirCall* call, const WeirRows* row, int64_t time_ms) {
    Guarded(call, [&] {
      std::vector<Window> windows;
      static_cast<WindowAssigner*>(self)->Assign(Rows(*row).front(), TimestampOf(time_ms), windows);
      for (const Window& window : windows) {
        call->host->add_window(call, MillisecondsOf(window.start), MillisecondsOf(window.end));
      }
    });
  };
  return assigner;
}

template <typename State, typename Hook>
int32_t CallTrigger(void* self, WeirCall* call, WeirBytes bytes, const Hook& hook) {
  return Guarded(call, [&] {
    auto state = Decoded<State>(bytes);
    TriggerContext context(call);
    const Action action = hook(*static_cast<Trigger<State>*>(self), state, context);
    const std::string changed = Encoded(state);
    call->host->keep(call, changed == Encoded(State{}) ? WeirBytes{} : BytesOf(changed));
    return static_cast<int32_t>(action);
  });
}

template <typename T>
Description DescribeTrigger() {
  using State = typename T::State;
  using Base = Trigger<State>;
  Description trigger = DescribeClass<T, Base>(WEIR_TRIGGER);
  trigger.state_type = StoredTypeName<State>();
  trigger.entries.on_row = [](void* self, WeirCall* call, WeirBytes bytes, const WeirRows* row) {
    return CallTrigger<State>(self, call, bytes, [&](Base& base, State& state, auto& context) {
      return base.OnRow(Rows(*row).front(), state, context);
    });
  };
  trigger.entries.on_timer = [](void* self, WeirCall* call, WeirBytes bytes, int32_t domain,
                                int64_t time_ms) {
    return CallTrigger<State>(self, call, bytes, [&](Base& base, State& state, auto& context) {
      return base.OnTimer({static_cast<TimeDomain>(domain), TimestampOf(time_ms)}, state, context);
    });
  };
  constexpr bool kInherited =
      requires { requires std::is_same_v<decltype(&T::OnMerged), decltype(&Base::OnMerged)>; };
  if constexpr (!kInherited) {
    trigger.entries.merge = MergeStates<State>;
    trigger.entries.on_merged = [](void* self, WeirCall* call, WeirBytes bytes) {
      CallTrigger<State>(self, call, bytes, [](Base& base, State& state, auto& context) {
        base.OnMerged(state, context);
        return Action::kContinue;
      });
    };
  }
  return trigger;
}

template <typename T>
Description DescribeEvictor() {
  Description evictor = DescribeClass<T, Evictor>(WEIR_EVICTOR);
  evictor.entries.evict = [](void* self, WeirCall* call, const WeirRows* rows, uint8_t* flags) {
    Guarded(call, [&] {
      std::vector<bool> evicted(rows->count);
      static_cast<Evictor*>(self)->Evict(Rows(*rows), WindowOf(call), evicted);
      if (evicted.size() != rows->count) throw std::length_error("it resized `evicted`");
      for (size_t row = 0; row < rows->count; ++row) flags[row] = evicted[row] ? 1 : 0;
    });
  };
  return evictor;
}

template <typename T>
Description DescribeWindowFunction() {
  Description function = DescribeClass<T, WindowFunction>(WEIR_WINDOW_FUNCTION);
  function.entries.evaluate = [](void* self, WeirCall* call, const WeirRows* rows) {
    WindowContext context(call);
    Guarded(call, [&] { static_cast<WindowFunction*>(self)->OnWindow(Rows(*rows), context); });
  };
  return function;
}

template <typename T>
Description DescribeProcessFunction() {
  Description function = DescribeClass<T, ProcessFunction>(WEIR_PROCESS_FUNCTION);
  function.entries.on_row = [](void* self, WeirCall* call, WeirBytes, const WeirRows* row) {
    ProcessContext context(call);
    Guarded(call, [&] { static_cast<ProcessFunction*>(self)->OnRow(Rows(*row).front(), context); });
    return 0;
  };
  function.entries.on_timer = [](void* self, WeirCall* call, WeirBytes, int32_t domain,
                                 int64_t time_ms) {
    ProcessContext context(call);
    const Timer timer = {static_cast<TimeDomain>(domain), TimestampOf(time_ms)};
    Guarded(call, [&] { static_cast<ProcessFunction*>(self)->OnTimer(timer, context); });
    return 0;
  };
  return function;
}

}  // namespace weir::sdk::internal
