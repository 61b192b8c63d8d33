#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/column.h"
#include "formats/record.h"
#include "formats/table_values.h"

namespace weir::formats {

// Counts the values that can be read in only one way, and so tell how their file spells the rest.
struct Evidence {
  int decimal_point = 0;
  int decimal_comma = 0;
  int open_point = 0;  // Values such as 1.234, which tell nothing.
  int open_comma = 0;
  int day_first = 0;
  int month_first = 0;

  // Fills in what `conventions` leaves unknown, as far as the counts can.
  void Settle(Conventions& conventions) const;
};

// Turns the values of one column, from any format, into the column's type. `out` is that column or
// a part of it. A failure appends nothing, and its message quotes the value.
class ValueParser {
 public:
  // `unit` is that of a timestamp which is given as a number.
  ValueParser(proto::ColumnOrigin::EpochUnit unit, absl::TimeZone zone);

  // For a SQL table, all is left to its rules.
  explicit ValueParser(const TableValues& table);
  const TableValues* table() const { return table_ ? &*table_ : nullptr; }

  // While `evidence` is set, numbers and dates in text are counted there, and appended as nulls.
  void Use(const Conventions& conventions, Evidence* evidence = nullptr);

  // The common case of AppendNumber, for an int, bigint or timestamp. False if it is not that.
  bool TryAppendInteger(int64_t value, Column& out) const {
    const Type::Kind kind = out.type().kind();
    const bool fits =
        kind == Type::kTimestampLtz
            ? value >= least_plain_epoch_ && value <= most_plain_epoch_ &&
                  out.type().precision() == 3
            : kind == Type::kBigint || (kind == Type::kInt && value == static_cast<int32_t>(value));
    if (fits) out.AppendInt(value);
    return fits;
  }

  // A plain number; see numbers.h.
  absl::Status AppendNumber(std::string_view plain, Column& out);

  // A CSV field or a JSON string, as a person might spell the value.
  absl::Status AppendText(std::string_view text, Column& out);

  // The first epoch number that, for want of a unit, was read as a time in 1970.
  std::optional<int64_t> epoch_in_1970() const { return epoch_in_1970_; }

 private:
  absl::Status AppendEpoch(std::string_view plain, Column& out);
  absl::Status AppendSpelledNumber(std::string_view text, Column& out);
  absl::Status AppendSpelledTime(std::string_view text, Column& out);
  void Weigh(std::string_view text, Type::Kind kind);

  std::optional<TableValues> table_;
  // An epoch number times ten to this power is milliseconds. Absent: the job names no unit.
  std::optional<int> epoch_shift_;
  bool refuses_seconds_ = false;
  int64_t least_plain_epoch_;  // Between these, an epoch number is its own milliseconds.
  int64_t most_plain_epoch_ = kLatestTimestamp;
  absl::TimeZone zone_;
  Conventions conventions_;
  Evidence* evidence_ = nullptr;
  std::optional<int64_t> epoch_in_1970_;
};

}  // namespace weir::formats
