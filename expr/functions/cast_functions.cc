// CAST and TRY_CAST. A call's result is the type that it casts to.
#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/base/utf8.h"
#include "common/data/value_text.h"
#include "common/time/timestamp.h"
#include "expr/kernel.h"
#include "expr/numbers.h"
#include "expr/timeline.h"
#include "expr/type_rules.h"

namespace weir::expr {
namespace {

using Text = std::string_view;

// Drops the fraction.
Checked<int64_t> WholePart(double value, IntegerRange range) {
  if (value >= -0x1p63 && value < 0x1p63) {
    const auto whole = static_cast<int64_t>(value);
    return {whole, range.Holds(whole)};
  }
  return {};
}

// A fraction is dropped.
std::optional<Checked<int64_t>> ReadInteger(Text text, IntegerRange range) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const Text whole = text.substr(0, text.find('.'));
  const Text fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (!std::ranges::all_of(fraction, absl::ascii_isdigit)) return std::nullopt;
  if (!fraction.empty() && (whole.empty() || whole == "-")) return Checked<int64_t>{0, true};
  int64_t value = 0;
  const auto [end, error] = std::from_chars(whole.begin(), whole.end(), value);
  if (error == std::errc::invalid_argument || end != whole.end()) return std::nullopt;
  return Checked<int64_t>{value, error == std::errc() && range.Holds(value)};
}

std::optional<Checked<double>> ReadFloating(Text text, const Type& type) {
  const std::optional<double> value =
      type == Type::kFloat ? std::optional<double>(ParseFloat(text)) : ParseDouble(text);
  if (!value) return std::nullopt;
  return Checked<double>{*value, !std::isinf(*value) || text.ends_with("Infinity")};
}

std::optional<Checked<bool>> ReadBoolean(Text text) {
  const std::optional<bool> value = ParseBoolean(text);
  return value ? std::optional(Checked<bool>{*value, true}) : std::nullopt;
}

// For an instant the result is in UTC. An instant may also be in any spelling that a job file's
// source reads.
std::optional<WallTime> ReadTime(Text text, const Type& type, const Call& call) {
  constexpr auto kLenient = TimeSpelling::kLenient;
  const absl::TimeZone& zone = call.site.zone;
  if (type.kind() == Type::kTime) {
    const std::optional<int64_t> ms = ParseTime(text, kLenient);
    return ms ? std::optional(WallTime{*ms}) : std::nullopt;
  }
  if (const std::optional<TimestampParts> written = ParseCastTimestamp(text)) {
    if (type.kind() == Type::kTimestampLtz) return written->InstantIn(zone);
    if (written->is_local_iso() && type.is_timestamp() && call.site.function->name != "cast") {
      return std::nullopt;
    }
    return written->LocalTimeIn(zone);
  }
  if (type == Type::kDate) {
    const std::optional<int64_t> days = ParseDate(text, kLenient);
    return days ? std::optional(WallTime{*days * kDayMs}) : std::nullopt;
  }
  if (type.kind() != Type::kTimestampLtz) return std::nullopt;
  const absl::StatusOr<int64_t> ms = ParseTimestamp(text, {zone});
  return ms.ok() ? std::optional(WallTime{*ms}) : std::nullopt;
}

Checked<Int128> Fitted(std::optional<Int128> digits, const Type& decimal) {
  return {digits.value_or(0), FitsExactType(digits, decimal)};
}

// Converts one column.
class Caster {
 public:
  // If `lenient`, what cannot be converted becomes NULL.
  Caster(const Column& values, const Type& to, CallSite& site, bool lenient)
      : values_(values),
        from_(values.type()),
        to_(to),
        operand_(values, /*constant=*/false),
        call_{{&operand_, 1}, values.size(), to, site},
        lenient_(lenient) {}

  absl::StatusOr<Column> Convert() const {
    if (from_ == to_) return values_;
    if (from_ == Type::kNull) return MapRows<Cell>(call_, [](Cell null) { return null; });
    if (to_ == Type::kString) return ToText();
    if (from_ == Type::kString) return FromText();
    if (to_.is_nested()) return Nested();
    if (IsTemporal(to_)) return Temporal();
    if (from_.is_floating()) return FromFloating();
    return from_.kind() == Type::kDecimal ? FromDecimal() : FromInteger();
  }

 private:
  absl::StatusOr<Column> ToText() const {
    const bool binary = Involves(from_, Type::kBytes);
    ByteBuffer raw;
    return MapToText<Cell>(call_, [&](ByteBuffer& out, Cell value) {
      raw.Clear();
      AppendAsString(values_, value.row, call_.site.zone, binary ? raw : out);
      utf8::AppendReplacingInvalid(raw.view(), out);
    });
  }

  absl::StatusOr<Column> FromText() const {
    if (to_ == Type::kBytes) return Column(values_).As(to_);
    if (to_ == Type::kBoolean) return Read(ReadBoolean);
    if (to_.is_integer()) {
      return Read(
          [range = IntegerRange(to_)](Text s) { return ReadInteger(utf8::Trimmed(s), range); });
    }
    if (to_.is_floating()) return Read([&](Text s) { return ReadFloating(utf8::Trimmed(s), to_); });
    if (to_.kind() == Type::kDecimal) {
      return Read([&](Text s) {
        const std::optional<Int128> digits = ParseDecimal(utf8::Trimmed(s), to_.scale());
        return digits ? std::optional(Fitted(digits, to_)) : std::nullopt;
      });
    }
    return Read([&, line = Timeline(to_)](Text s) {
      const std::optional<WallTime> time = ReadTime(utf8::Trimmed(s), to_, call_);
      return time ? std::optional(line.Make(line.Truncate(*time))) : std::nullopt;
    });
  }

  // `read` returns nullopt for text that it cannot read, and otherwise a Checked value.
  template <typename Reader>
  absl::StatusOr<Column> Read(Reader read) const {
    ResultWriter out(call_);
    for (size_t row = 0; row < call_.rows; ++row) {
      const auto result = values_.IsNull(row) ? std::nullopt : read(values_.String(row));
      if (result && result->fits) {
        out.Put(row, result->value);
      } else if (lenient_ || values_.IsNull(row)) {
        out.PutNull(row);
      } else {
        return result ? OverflowAt(call_, row) : Failure(values_.String(row));
      }
    }
    return out.Finish();
  }

  // `convert` returns a Checked value.
  template <typename From>
  absl::StatusOr<Column> Narrow(auto convert) const {
    if (!lenient_) return MapRows<From>(call_, convert);
    return MapRows<From>(call_, [&](From value) {
      const auto result = convert(value);
      return result.fits ? std::optional(result.value) : std::nullopt;
    });
  }

  absl::Status Failure(Text value) const {
    return Invalid("cannot cast '{}' to {}; TRY_CAST would give NULL instead", Excerpt(value),
                   to_.kind() == Type::kTimestamp ? to_.ToSql() : to_.ToString());
  }

  // Also converts from a boolean.
  absl::StatusOr<Column> FromInteger() const {
    if (to_ == Type::kBoolean) return MapRows<int64_t>(call_, [](int64_t x) { return x != 0; });
    if (to_.is_integer()) {
      return Narrow<int64_t>(
          [range = IntegerRange(to_)](int64_t x) { return Checked<int64_t>{x, range.Holds(x)}; });
    }
    if (to_.kind() == Type::kDecimal) return FromDecimal();
    return MapRows<int64_t>(call_, [narrow = to_ == Type::kFloat](int64_t x) {
      return narrow ? static_cast<float>(x) : static_cast<double>(x);
    });
  }

  absl::StatusOr<Column> FromDecimal() const {
    const int scale = from_.scale();
    if (to_.kind() == Type::kDecimal && to_.scale() == scale) {
      return Narrow<Int128>([limit = PowerOfTen(to_.precision())](Int128 x) {
        return Checked<Int128>{x, x < limit && x > -limit};
      });
    }
    if (to_.kind() == Type::kDecimal) {
      return Narrow<Int128>(
          [&](Int128 x) { return Fitted(Rescale({x, scale}, to_.scale()), to_); });
    }
    if (to_.is_floating()) {
      return MapRows<Int128>(
          call_, [&](Int128 x) { return NearestOf(to_.kind(), DecimalToDouble({x, scale})); });
    }
    if (to_ == Type::kBoolean) return MapRows<Int128>(call_, [](Int128 x) { return x != 0; });
    return Narrow<Int128>([range = IntegerRange(to_), unit = PowerOfTen(scale)](Int128 x) {
      return Checked<Int128>{x / unit, range.Holds(x / unit)};
    });
  }

  absl::StatusOr<Column> FromFloating() const {
    if (to_ == Type::kBoolean) return MapRows<double>(call_, [](double x) { return x != 0; });
    if (to_.is_floating()) {
      return Narrow<double>([kind = to_.kind()](double x) {
        const double nearest = NearestOf(kind, x);
        return Checked<double>{nearest, std::isfinite(nearest) || !std::isfinite(x)};
      });
    }
    if (to_.is_integer()) {
      return Narrow<double>([range = IntegerRange(to_)](double x) { return WholePart(x, range); });
    }
    return Narrow<double>([&](double x) {
      return Fitted(std::isfinite(x) ? DoubleToDecimal(x, to_.scale()) : std::nullopt, to_);
    });
  }

  absl::StatusOr<Column> Temporal() const {
    const absl::TimeZone zone = from_.kind() == to_.kind() ? absl::UTCTimeZone() : call_.site.zone;
    const Timeline from(from_, zone);
    const Timeline to(to_, zone);
    return Narrow<int64_t>([&](int64_t x) { return to.Make(to.Truncate(from.Read(x))); });
  }

  // If any element or field cannot be converted, the whole value fails.
  absl::StatusOr<Column> Nested() const {
    absl::StatusOr<Column> all = ByParts();
    if (all.ok() || !lenient_) return all;
    Column result(to_);
    for (uint32_t row = 0; row < call_.rows; ++row) {
      const absl::StatusOr<Column> one =
          Caster(values_.Take({&row, 1}), to_, call_.site, false).Convert();
      one.ok() ? result.AppendFrom(*one, 0) : result.AppendNull();
    }
    return result;
  }

  absl::StatusOr<Column> ByParts() const {
    // The one part of a list is its elements.
    std::vector<Column> parts;
    for (size_t i = 0; i < to_.fields().size(); ++i) {
      const Caster caster(values_.fields()[i], to_.fields()[i].type, call_.site, false);
      WEIR_ASSIGN_OR_RETURN(Column part, caster.Convert());
      parts.push_back(std::move(part));
    }
    Column result(to_);
    for (size_t row = 0; row < call_.rows; ++row) {
      if (values_.IsNull(row)) {
        result.AppendNull();
      } else if (to_.kind() == Type::kRow) {
        for (size_t i = 0; i < parts.size(); ++i) {
          result.mutable_fields()[i].AppendFrom(parts[i], row);
        }
      } else {
        for (size_t i = values_.ListBegin(row); i < values_.ListEnd(row); ++i) {
          result.mutable_elements().AppendFrom(parts[0], i);
        }
        result.EndList();
      }
    }
    return result;
  }

  const Column& values_;
  const Type& from_;
  const Type& to_;
  Operand operand_;
  Call call_;
  bool lenient_;
};

template <bool kLenient>
absl::StatusOr<Column> Cast(const Call& call) {
  return Caster(call.operands[0].column(), call.result, call.site, kLenient).Convert();
}

// The second half of a cast to CHAR(n), BINARY(n) and their kin: a value, n, and whether to pad.
absl::StatusOr<Column> CastLength(const Call& call) {
  const bool binary = call.result == Type::kBytes;
  WEIR_RETURN_IF_ERROR((CheckTextFits<Text, int32_t, bool>(
      call, [](Text /*s*/, int32_t size, bool pad) { return pad ? size : 0; })));
  return MapToText<Text, int32_t, bool>(call, [&](ByteBuffer& out, Text s, int32_t size, bool pad) {
    out.Append(binary ? s.substr(0, size) : utf8::Left(s, size));
    const int64_t missing = size - (binary ? std::ssize(s) : utf8::Length(s));
    if (!pad || missing <= 0) return;
    std::fill_n(out.Extend(missing), missing, binary ? '\0' : ' ');
  });
}

}  // namespace

void AddCastFunctions(FunctionTable& table) {
  for (const auto& [name, kernel] : {std::pair("cast", &Cast<false>), {"try_cast", &Cast<true>}}) {
    Function& cast = AddFunction(table, name, {kOwnType}, kOwnType, kernel);
    cast.time_zone_use = Function::TimeZoneUse::kForInstants;
    cast.rule = [](std::span<const Argument> arguments, Overload& overload) {
      return IsCastable(arguments[0].type, overload.result);
    };
  }
  for (const Type::Kind kind : {Type::kString, Type::kBytes}) {
    AddFunction(table, "cast length", {kind, Type::kInt, Type::kBoolean}, kind, CastLength);
  }
}

}  // namespace weir::expr
