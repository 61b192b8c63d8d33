#include "expr/aggregates/value_aggregate.h"

#include <utility>

#include "common/data/value_codec.h"

namespace weir::expr {

ValueAggregate::ValueAggregate(const proto::Aggregate& spec)
    : function_(spec.function()),
      separator_(spec.arguments_size() > 1 ? spec.arguments(1).literal().text() : ",") {}

void ValueAggregate::Append(std::string_view value, Column& results, int64_t copies) {
  ByteReader in(value);
  const bool is_first = count_++ == 0;
  if (function_ == proto::Aggregate::ARRAY_AGG) {
    DecodeValue(in, results.mutable_elements());
  } else if (function_ == proto::Aggregate::COLLECT) {
    const std::span<Column> fields = results.mutable_elements().mutable_fields();
    DecodeValue(in, fields[0]);
    fields[1].AppendInt(copies);
  } else if (function_ == proto::Aggregate::LISTAGG) {
    is_first ? text_.Clear() : text_.Append(separator_);
    in.ReadVarint();  // The string's length.
    text_.Append(in.rest());
  } else if (is_first) {
    DecodeValue(in, results);
  }
}

absl::Status ValueAggregate::Finish(Column& results) {
  const size_t count = std::exchange(count_, 0);
  if (count == 0 && function_ != proto::Aggregate::COLLECT) {
    results.AppendNull();
  } else if (function_ == proto::Aggregate::ARRAY_AGG || function_ == proto::Aggregate::COLLECT) {
    results.EndList();
  } else if (function_ == proto::Aggregate::LISTAGG) {
    results.AppendString(text_.view());
  } else if (function_ == proto::Aggregate::SINGLE_VALUE && count > 1) {
    return Invalid("a scalar subquery returned more than one row");
  }
  return absl::OkStatus();
}

}  // namespace weir::expr
