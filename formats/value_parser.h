#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/data/column.h"
#include "common/options/setting.h"
#include "common/time/timestamp.h"
#include "proto/format.pb.h"

namespace weir::formats {

// For a format that writes some values in a way of its own, such as a date as a count of days.
class SpecialValues {
 public:
  virtual ~SpecialValues() = default;

  // Fails if `text`, for a float or decimal column, must not be read as a number.
  virtual absl::Status CheckNumberText(std::string_view text, const Type& type) const = 0;

  // The plain number that an object stands for, if any.
  virtual std::optional<std::string> NumberOf(std::string_view structure) const = 0;

  // The text of the date or time that a number stands for.
  virtual absl::StatusOr<std::string> TimeOf(int64_t number, const Type& type) const = 0;

  // `text` could not be read. Fails if that is an error even where parse errors are ignored.
  virtual absl::Status CheckUnreadable(std::string_view text, const Type& type) const = 0;
};

// How text is read as values. The defaults are Flink's rules: see docs/sql-connectors.md.
struct ValueRules {
  static ValueRules Of(const proto::Format& format);

  // Advice in the job's language.
  std::string_view Say(Spelling advice) const { return advice.In(language); }

  // Values are read as people write them, such as "1.234,5" and "31 Jan 2026", and a number in a
  // timestamp column counts from 1970. See docs/connectors.md.
  bool lenient = false;
  Language language = Language::kScript;
  bool ignore_errors = false;   // A value that cannot be read is null.
  bool require_fields = false;  // A missing field is an error.
  bool blank_is_null = false;   // A blank text is null, if the column's type cannot read it.
  const SpecialValues* special = nullptr;
};

// How a file spells numbers and dates, under the lenient rules.
struct Conventions {
  char decimal = 0;              // '.' or ','. Zero if unknown.
  bool point_may_group = false;  // 1.234 may mean 1234, as it may between semicolons.
  DateOrder date_order = DateOrder::kUnknown;
};

// Counts how the first values of a file are spelled. The unambiguous ones show its conventions. One
// that they do not show stays unknown, and each value that depends on it is then a bad row.
struct ConventionClues {
  // Fills in what `conventions` leaves unknown.
  void Complete(Conventions& conventions) const;

  int decimal_point = 0;    // As in 2.5
  int decimal_comma = 0;    // As in 2,5
  int ambiguous_point = 0;  // As in 1.234
  int ambiguous_comma = 0;  // As in 1,234
  bool day_first = false;
  bool month_first = false;
};

// Converts the values of one column from text to the column's type. `out` is that column, or a part
// of it. A failure appends nothing, and its message quotes the value.
class ValueParser {
 public:
  // Is told of each error that the rules ignore.
  using OnIgnored = std::function<void(const absl::Status&)>;

  // `zone` is for timestamps without one, and `unit` for those that are given as numbers.
  ValueParser(const ValueRules& rules, absl::TimeZone zone,
              proto::ColumnOrigin::EpochUnit unit = proto::ColumnOrigin::UNDECLARED,
              OnIgnored on_ignored = nullptr);

  // While `clues` is set, numbers and dates in text are only noted there, and appended as nulls.
  void Use(const Conventions& conventions, ConventionClues* clues = nullptr);

  // The fast path of AppendNumber, for an int, bigint or timestamp. False if it does not apply.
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

  // A value that the format marks as a number. It is a plain number: see numbers.h.
  absl::Status AppendNumber(std::string_view plain, Column& out);

  // A value that the format gives as text, such as a field or a quoted string.
  absl::Status AppendText(std::string_view text, Column& out);

  // The text of an array or an object that does not match the column's type.
  absl::Status AppendStructure(std::string_view text, Column& out);

  // The first number without a unit that was read as a time in 1970.
  std::optional<int64_t> epoch_in_1970() const { return epoch_in_1970_; }

 private:
  absl::Status ParseText(std::string_view text, Column& out);
  absl::Status ParseFlinkNumber(std::string_view text, Column& out) const;
  absl::Status ParseFlinkTime(std::string_view text, Column& out) const;
  absl::Status ParseLenientNumber(std::string_view text, Column& out);
  absl::Status ParseLenientTime(std::string_view text, Column& out);
  absl::Status ParseEpoch(std::string_view plain, Column& out);
  void NoteClues(std::string_view text, const Type& type);

  [[gnu::noinline]] absl::Status WrongType(std::string_view text, const Type& type) const;
  // Appends a null if the rules ignore the error that `text` has given. Otherwise fails.
  [[gnu::noinline]] absl::Status OnError(absl::Status error, std::string_view text,
                                         Column& out) const;

  ValueRules rules_;
  absl::TimeZone zone_;
  OnIgnored on_ignored_;
  // An epoch number times ten to this power is milliseconds. Absent if the job names no unit.
  std::optional<int> epoch_shift_;
  bool refuses_seconds_;
  // An epoch number between these two is milliseconds, and needs no further check.
  int64_t least_plain_epoch_;
  int64_t most_plain_epoch_;
  Conventions conventions_;
  ConventionClues* clues_ = nullptr;
  std::optional<int64_t> epoch_in_1970_;
};

}  // namespace weir::formats
