// The boundary between Weir and a plug-in, in C. Plug-ins in C++ use weir/plugin.h, which is built
// on this, and never see it.
//
// It only ever grows, so that a library keeps loading in later releases. A struct that starts with
// its `size` may gain fields at its end, and the others never change. Whatever is added raises
// WEIR_ABI_VERSION, and Weir loads every version up to its own.
//
// No exception crosses it. Neither side frees the other's memory, and what either passes is valid
// only until the call returns, unless a comment says more.
#ifndef WEIR_ABI_H
#define WEIR_ABI_H

// NOLINTBEGIN(modernize-use-using): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEIR_ABI_VERSION 1

typedef struct WeirBytes {
  const char* data;
  size_t size;
} WeirBytes;

// Types are named by text:
//
//   "boolean", "int", "bigint"   `integer`
//   "timestamp"                  `integer`: milliseconds since 1970, in the years 0000 to 9999
//   "double"                     `real`
//   "string", "bytes"            `size` of `bytes`; a string is UTF-8
//   "array<T>"                   `size` of `elements`
//   "duration"                   only for options; `integer`: milliseconds
typedef struct WeirValue {
  union {
    int64_t integer;
    double real;
    const char* bytes;
    const struct WeirValue* elements;
  } as;
  uint32_t size;
  uint32_t is_null;
} WeirValue;

typedef struct WeirRows {
  const WeirValue* values;  // Row after row: a function's arguments, or its declared inputs.
  const int64_t* times;     // Each row's event time. Null if they have none.
  size_t count;
  size_t width;
} WeirRows;

typedef struct WeirField {
  const char* name;
  const char* type;
} WeirField;

enum {
  WEIR_SCALAR,
  WEIR_AGGREGATE,
  WEIR_ASSIGNER,
  WEIR_TRIGGER,
  WEIR_EVICTOR,
  WEIR_WINDOW_FUNCTION,
  WEIR_PROCESS_FUNCTION
};

// A timer's time domain.
enum { WEIR_EVENT_TIME, WEIR_PROCESSING_TIME };

// What a trigger returns: neither, either or both.
enum { WEIR_FIRE = 1, WEIR_PURGE = 2 };

typedef struct WeirHost WeirHost;

// Weir's side of one instance of a function. It has one address for as long as the instance lives,
// and may be used only during a call from Weir, on that call's thread.
typedef struct WeirCall {
  size_t size;
  const WeirHost* host;
  void* host_data;
  int64_t watermark_ms;     // INT64_MIN at first, and INT64_MAX once the input has ended.
  int64_t now_ms;           // The time of day.
  int64_t window_start_ms;  // INT64_MIN and INT64_MAX for the global window.
  int64_t window_end_ms;
} WeirCall;

// A function that a library registers. The entries that its kind does not use are null.
//
// Weir makes an instance, `self`, for each place in a job and each subtask. Instances run on
// different threads at once, but each on only one.
typedef struct WeirFunction {
  size_t size;
  int32_t kind;
  const char* name;

  // Of a scalar function or an aggregate.
  const char* const* parameters;
  size_t parameter_count;
  const char* result;

  // An aggregate or a trigger receives its `state` as bytes, empty at first, and replaces them with
  // `keep`. This names their type. State that was stored under another name is not restored.
  const char* state_type;

  // Optional. The kinds from WEIR_ASSIGNER on read options and declare things here, and only here.
  void* (*create)(WeirCall* call);
  void (*destroy)(void* self);

  // A scalar function emits one value for each row. A window function gets all the rows of its
  // window, and emits any number.
  void (*evaluate)(void* self, WeirCall* call, const WeirRows* rows);

  // An aggregate. `retract` is optional, and `finish` emits one value.
  void (*add)(void* self, WeirCall* call, WeirBytes state, const WeirRows* rows);
  void (*retract)(void* self, WeirCall* call, WeirBytes state, const WeirRows* rows);
  void (*finish)(void* self, WeirCall* call, WeirBytes state);

  // An aggregate, or a trigger that goes with sessions, which has `on_merged` too.
  void (*merge)(void* self, WeirCall* call, WeirBytes state, WeirBytes other);
  void (*on_merged)(void* self, WeirCall* call, WeirBytes state);

  // An assigner calls `add_window` for each window that holds the one row.
  void (*assign)(void* self, WeirCall* call, const WeirRows* row, int64_t time_ms);

  // A trigger; or a process function, which gets no `state` and returns zero.
  int32_t (*on_row)(void* self, WeirCall* call, WeirBytes state, const WeirRows* row);
  int32_t (*on_timer)(void* self, WeirCall* call, WeirBytes state, int32_t domain, int64_t time_ms);

  // An evictor sets `evicted[i]`, which is zero, to one for each row that is to go.
  void (*evict)(void* self, WeirCall* call, const WeirRows* rows, uint8_t* evicted);
} WeirFunction;

// What a plug-in may ask of Weir. Asking at the wrong time fails the job.
struct WeirHost {
  size_t size;

  // Fails the job, or refuses its submission. The first message counts. Return soon after.
  void (*fail)(WeirCall* call, const char* message);

  // While registering.
  void (*add_function)(WeirCall* call, const WeirFunction* function);

  // While being created. Inputs, outputs and states are each numbered from zero as they are added.
  // An option that is not given is null; its bytes last until `create` returns. The main output's
  // name is "". A state's `type` is as WeirFunction.state_type, and a `ttl_ms` of zero is for ever.
  WeirValue (*option)(WeirCall* call, const char* name, const char* type);
  void (*add_input)(WeirCall* call, const char* name, const char* type);
  void (*add_output)(WeirCall* call, const char* name, const WeirField* fields, size_t count);
  void (*add_state)(WeirCall* call, const char* name, const char* type, int64_t ttl_ms);
  void (*need_event_time)(WeirCall* call);

  // One value for each of the output's fields. Scalar functions and aggregates have output zero.
  void (*emit)(WeirCall* call, size_t output, const WeirValue* values);
  void (*keep)(WeirCall* call, WeirBytes state);
  void (*add_window)(WeirCall* call, int64_t start_ms, int64_t end_ms);
  void (*set_timer)(WeirCall* call, int32_t domain, int64_t time_ms);
  void (*delete_timer)(WeirCall* call, int32_t domain, int64_t time_ms);

  // For a process or window function, until it returns: its inputs, with nulls for all that are no
  // key columns. Null after a failure.
  const WeirValue* (*key)(WeirCall* call);

  // A process function's state is, for each key, a map from bytes to bytes in the order of memcmp.
  // `state_get` and `state_next` return whether there is such an entry, which is valid until the
  // next of these calls. Next to null is the first. `state_append` makes up a key that comes last,
  // and is for maps that get no others.
  int32_t (*state_get)(WeirCall* call, size_t state, WeirBytes key, WeirBytes* value);
  int32_t (*state_next)(WeirCall* call, size_t state, const WeirBytes* after, WeirBytes* key,
                        WeirBytes* value);
  void (*state_put)(WeirCall* call, size_t state, WeirBytes key, WeirBytes value);
  void (*state_append)(WeirCall* call, size_t state, WeirBytes value);
  void (*state_erase)(WeirCall* call, size_t state, WeirBytes key);
  void (*state_clear)(WeirCall* call, size_t state);
};

typedef struct WeirPlugin {
  size_t size;
  uint32_t abi_version;                        // WEIR_ABI_VERSION.
  void (*register_functions)(WeirCall* call);  // Calls `add_function` for each.
} WeirPlugin;

// The one symbol that a library exports. The result lives for ever.
__attribute__((visibility("default"))) const WeirPlugin* weir_plugin(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)

#endif
