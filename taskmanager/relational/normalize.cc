// Normalize: the rows of a table are kept, so that a retraction is exactly the row that went out.

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "common/data/value_codec.h"
#include "common/graph/topology.h"
#include "taskmanager/operators/failed_rows.h"
#include "taskmanager/operators/row_operator.h"
#include "taskmanager/relational/relational.h"
#include "taskmanager/state/sorted_map.h"

namespace weir {
namespace {

bool IsUnavailableValue(const Column& column, size_t row) {
  return column.type().kind() == Type::kString &&
         column.String(row) == "__debezium_unavailable_value";
}

class NormalizeOperator : public RowOperator {
 public:
  NormalizeOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.normalize().ttl_ms()}),
        spec_(node.normalize()),
        failed_rows_(context(), context().input_schema(), counts()) {}

  void Report(proto::NodeReport& report) const final {
    RowOperator::Report(report);
    failed_rows_.Report(report);
  }

 protected:
  const proto::Normalize& spec() const { return spec_; }

  // Whether a row that is not kept here may have gone out all the same. Its retraction then has to
  // go on as it came.
  bool may_lack_rows() const {
    return spec_.input() != proto::Normalize::UPSERTS && (began_midstream() || ttl_ms() > 0);
  }

  void Reject(const Batch& batch, uint32_t row, std::string_view error) {
    table().Fail(failed_rows_.Reject(batch, row, error));
  }

 private:
  const proto::Normalize& spec_;
  FailedRows failed_rows_;
};

// Keeps the one row of each key.
class KeyedNormalize final : public NormalizeOperator {
 public:
  KeyedNormalize(const proto::Node& node, Stored stored)
      : NormalizeOperator(node, std::move(stored)), kept_(MakeColumns(results().schema())) {}

 private:
  // Its tail is the row. A head without one says that the key is known to have none, which is
  // stored only if may_lack_rows().
  struct Head {
    int64_t expiry_ms;
    int64_t unused;
  };

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const RowKind kind = batch.kind(row);
    const bool is_before_image =
        kind == RowKind::kUpdateBefore && spec().input() == proto::Normalize::KEYED_CHANGES;
    if (is_before_image && !may_lack_rows()) return;
    const std::string_view encoded = Encoded(batch, row);
    StateRecord head = table().Open(key, kHead, sizeof(Head) + encoded.size());
    if (head.empty() && Retracts(kind) && may_lack_rows()) Keep(key, head, encoded);
    if (is_before_image) return;
    if (Retracts(kind)) return Delete(key, head, encoded);

    if (!spec().has_placeholders() || !PlaceholderIn(batch, row)) return Upsert(key, head, encoded);
    if (!head.Tail<Head>().empty()) return Upsert(key, head, Completed(batch, row, head));
    Reject(batch, row,
           fmt::format("column {} has Debezium's placeholder for an unchanged value, and no row of "
                       "this key was read before; read the table from its snapshot, or give it "
                       "REPLICA IDENTITY FULL",
                       Printable(results().schema()[*PlaceholderIn(batch, row)].name)));
  }

  void Upsert(const StateKey& key, StateRecord& head, std::string_view row) {
    const std::string_view old = head.Tail<Head>();
    if (ttl_ms() == 0 && row == old) return;
    if (!old.empty() && gives_update_before() && !spec().gives_upserts()) {
      EndResult(RowKind::kUpdateBefore, old);
    }
    EndResult(old.empty() ? RowKind::kInsert : RowKind::kUpdateAfter, row);
    Keep(key, head, row);
  }

  void Delete(const StateKey& key, StateRecord& head, std::string_view given) {
    const std::string_view old = head.Tail<Head>();
    // An upsert sink may have the key from before this job, and needs no more of the row.
    const bool mirrors = spec().input() != proto::Normalize::UPSERTS && !gives_update_before();
    if (spec().gives_upserts() || (old.empty() && mirrors)) {
      EndResult(RowKind::kDelete, given);
    } else if (!old.empty()) {
      EndResult(RowKind::kDelete, old);
    } else {
      counts().set_unmatched(counts().unmatched() + 1);  // The key has no row either way.
    }
    may_lack_rows() ? Keep(key, head, {}) : head.Clear();
  }

  void Keep(const StateKey& key, StateRecord& head, std::string_view row) {
    head.SetTail<Head>(row);
    Renew(key, head);
  }

  static std::optional<size_t> PlaceholderIn(const Batch& batch, uint32_t row) {
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      if (IsUnavailableValue(*batch.columns[i], row)) return i;
    }
    return std::nullopt;
  }

  // The row, with the kept values in place of its placeholders.
  std::string_view Completed(const Batch& batch, uint32_t row, const StateRecord& head) {
    for (Column& column : kept_) column.Truncate(0);
    DecodeRow(head.Tail<Head>(), kept_);
    completed_.Clear();
    for (size_t i = 0; i < kept_.size(); ++i) {
      const bool unchanged = IsUnavailableValue(*batch.columns[i], row);
      EncodeValue(unchanged ? kept_[i] : *batch.columns[i], unchanged ? 0 : row, completed_);
    }
    return completed_.view();
  }

  std::vector<Column> kept_;
  ByteBuffer completed_;
};

// Keeps a list with an entry for each row of a key: the row, or nothing if the key is all of it. A
// retraction takes the earliest.
class MultisetNormalize final : public NormalizeOperator {
 public:
  MultisetNormalize(const proto::Node& node, Stored stored)
      : NormalizeOperator(node, std::move(stored)),
        key_is_row_(InputOf(node).key_columns_size() == node.schema().fields_size()) {}

 private:
  static constexpr uint16_t kRows = 1;

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const RowKind kind = batch.kind(row);
    const std::string_view encoded = Encoded(batch, row);
    SortedMap rows(table(), key, kRows);
    if (!Retracts(kind)) {
      rows.Append({}, key_is_row_ ? std::string_view() : encoded);
      EndResult(kind, encoded);
      if (ttl_ms() == 0) return;
      StateRecord head = table().Open(key, kHead, sizeof(int64_t));
      Renew(key, head);
    } else if (auto earliest = rows.First()) {
      EndResult(kind, key_is_row_ ? encoded : earliest.value());
      earliest.Erase();
    } else if (may_lack_rows()) {
      EndResult(kind, encoded);
    } else if (spec().partial()) {
      NoteUnmatched(batch, row);
    } else {
      Reject(batch, row,
             "a retraction finds no row: this update or delete is of a row that was not read "
             "before, or it has only some of its columns; declare the table's PRIMARY KEY");
    }
  }

  void OnExpiry(const StateKey& key, StateRecord& /*head*/) override {
    SortedMap(table(), key, kRows).Clear();
  }

  const bool key_is_row_;
};

}  // namespace

OpenedOperator OpenNormalize(const OperatorContext& context) {
  return context.node().normalize().input() == proto::Normalize::CHANGES
             ? RowOperator::Create<MultisetNormalize>(context)
             : RowOperator::Create<KeyedNormalize>(context);
}

}  // namespace weir
