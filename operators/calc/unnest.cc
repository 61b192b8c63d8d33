#include <utility>

#include "expr/evaluator.h"
#include "operators/calc/calc_operator.h"
#include "operators/core/result_rows.h"

namespace weir::operators {
namespace {

class UnnestOperator final : public Operator {
 public:
  UnnestOperator(const OperatorContext& context, std::unique_ptr<expr::Evaluator> collection)
      : spec_(context.node().unnest()),
        collection_(std::move(collection)),
        output_(*context.output),
        results_(FromProto(context.node().schema())) {}

  absl::Status Process(const Batch& batch) override {
    if (batch.rows == 0) return output_.Emit(batch);
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr lists, collection_->Evaluate(batch));
    auto advance = batch.watermarks.begin();
    for (uint32_t row = 0; row < batch.rows; ++row) {
      for (; advance != batch.watermarks.end() && advance->rows <= row; ++advance)
        results_.AddWatermark(advance->watermark);
      const size_t count = lists->ListEnd(row) - lists->ListBegin(row);
      for (size_t position = count == 0 && spec_.outer() ? 0 : 1; position <= count; ++position) {
        AddResult(batch, row, *lists, position);
        if (results_.full()) WEIR_RETURN_IF_ERROR(output_.Emit(results_.Take()));
      }
    }
    for (; advance != batch.watermarks.end(); ++advance) results_.AddWatermark(advance->watermark);
    return output_.Emit(results_.Take());
  }

 private:
  // Position zero stands for no element.
  void AddResult(const Batch& batch, uint32_t row, const Column& lists, size_t position) {
    const std::span<Column> columns = results_.columns();
    auto next = columns.begin();
    for (const ColumnPtr& column : batch.columns) (next++)->AppendFrom(*column, row);
    if (position == 0) {
      while (next != columns.end()) (next++)->AppendNull();
    } else {
      const Column& elements = lists.elements();
      const bool spread = elements.type().kind() == Type::kRow;
      for (const Column& part : spread ? elements.fields() : std::span(&elements, 1)) {
        (next++)->AppendFrom(part, lists.ListBegin(row) + position - 1);
      }
      if (spec_.ordinality()) next->AppendInt(static_cast<int64_t>(position));
    }
    if (batch.times) results_.AppendTime(batch.times->Int(row));
    results_.EndRow(batch.kind(row));
  }

  const proto::Unnest& spec_;
  const std::unique_ptr<expr::Evaluator> collection_;
  Output& output_;
  ResultRows results_;
};

}  // namespace

OpenedOperator OpenUnnest(const OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<expr::Evaluator> collection,
                        expr::Evaluator::Compile(context.node().unnest().collection()));
  return std::make_unique<UnnestOperator>(context, std::move(collection));
}

}  // namespace weir::operators
