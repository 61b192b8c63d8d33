#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "common/testing/rows.h"
#include "operators/testing/operator_harness.h"
#include "operators/testing/plans.h"

namespace weir::operators {

inline const Schema kPairs = {{"k", Type::kBigint}, {"v", Type::kBigint}};

inline const Schema kOneMore = Concatenated(kPairs, {{"n", Type::kBigint}});
inline const std::string kSum = AggregateText("SUM", kPairs, 1, Type::kBigint);

inline std::vector<TestRow> Sequence(int64_t from, int64_t to, bool one_key) {
  std::vector<TestRow> rows;
  for (int64_t i = from; i < to; ++i) rows.push_back({one_key ? 0 : i, i});
  return rows;
}

// An operator over kPairs, whose second column is also the event time.
class Pairs : public OperatorHarness {
 public:
  Pairs(const std::string& node, const Schema& output, bool updating = false,
        size_t memory_bytes = 256 << 20)
      : OperatorHarness(PlanOf(node, kPairs, output, updating), kPlannedNode, memory_bytes) {}

  void Feed(const std::vector<TestRow>& rows, RowKind kind = RowKind::kInsert, int side = 0) {
    Batch batch = MakeBatch(kPairs, rows);
    batch.times = batch.columns[1];
    batch.kinds.assign(rows.size(), kind);
    batch.side = side;
    Send(batch);
  }

  // Since the last call, in order.
  std::vector<std::string> Changes() {
    constexpr std::array kSigns = {"+I ", "-U ", "+U ", "-D "};
    std::vector<std::string> changes = std::exchange(output().rows, {});
    const std::vector<RowKind> kinds = std::exchange(output().kinds, {});
    for (size_t i = 0; i < kinds.size(); ++i)
      changes[i].insert(0, kSigns[static_cast<size_t>(kinds[i])]);
    return changes;
  }
};

}  // namespace weir::operators
