#pragma once

#include <memory>

#include "common/data/value_codec.h"
#include "expr/aggregates/aggregate_input.h"
#include "expr/aggregates/value_aggregate.h"
#include "operators/core/keyed_state.h"

namespace weir::operators {

// Stores an aggregate that is not of fixed width in a StateTable, to which it also reports
// failures. Each key gets kSpaces spaces, and one `counter` that the caller stores, zero at first.
class ValueStorage {
 public:
  static constexpr uint16_t kSpaces = 2;

  static std::unique_ptr<ValueStorage> Create(const proto::Aggregate& spec, StateTable& table,
                                              uint16_t space, bool retracts);

  ValueStorage(const proto::Aggregate& spec, StateTable& table, uint16_t space,
               bool retracts = false)
      : function_(expr::FunctionOf(spec)),
        result_(spec),
        table_(table),
        space_(space),
        retracts_(retracts) {}
  virtual ~ValueStorage() = default;

  virtual void Add(const StateKey& key, int64_t& counter, const expr::AggregateInput& input,
                   size_t row) = 0;
  // Returns false if the value is not stored.
  virtual bool Retract(const StateKey& key, int64_t& counter, const expr::AggregateInput& input,
                       size_t row) = 0;
  virtual void AppendResult(const StateKey& key, int64_t counter, Column& results) = 0;
  void Clear(const StateKey& key);

 protected:
  using Function = expr::AggregateFunction;

  bool keeps_one() const { return function_.state == Function::kBestValue && !retracts_; }

  std::string_view Encoded(const Column& column, size_t row) {
    value_.Clear();
    EncodeValue(column, row, value_);
    return value_.view();
  }

  const Function& function_;
  expr::ValueAggregate result_;
  StateTable& table_;
  const uint16_t space_;
  const bool retracts_;
  ByteBuffer value_;
};

}  // namespace weir::operators
