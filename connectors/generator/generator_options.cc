#include "connectors/generator/generator_options.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/data/key.h"
#include "connectors/generator/datagen.h"

namespace weir::connectors {
namespace {

using Spec = proto::GeneratorSource::Column;

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr int kLongestText = 1 << 14;
constexpr int kMostElements = 1000;

constexpr OptionKey kGeneratorOptions[] = {
    {"rows", "rows"}, {"seed", "seed"}, {"start", "start"}, {"step", "step"}};
constexpr OptionKey kGeneratorColumnOptions[] = {{"min", "min"},
                                                 {"max", "max"},
                                                 {"sequence", "sequence"},
                                                 {"values", "values"},
                                                 {"prefix", "prefix"}};

constexpr OptionKey kDatagenOptions[] = {
    {"number-of-rows", "rows"}, {"rows-per-second"}, {"weir.seed", "seed"}};
constexpr OptionKey kDatagenColumnOptions[] = {
    {"kind", "kind"},     {"start", "start"},     {"end", "end"},
    {"min", "min"},       {"max", "max"},         {"null-rate", "null_rate"},
    {"length", "length"}, {"var-len", "var_len"}, {"max-past", "max_past"}};

Spec ReadGeneratedColumn(const Options& options, const Type& type) {
  if (type.kind() == Type::kArray) return ReadGeneratedColumn(options, type.element());
  const auto forbid = [&](Words keys, std::string_view reason) {
    for (const std::string_view key : keys) options[key].Forbid(reason);
  };
  if (type != Type::kString) forbid({"values", "prefix"}, "is a key of string columns");
  if (!type.is_numeric() && type != Type::kString) {
    forbid({"min", "max", "sequence"}, "is a key of number and string columns");
  }
  if (const Setting values = options["values"]) {
    forbid({"min", "max", "prefix"}, "does not go with " + values.quoted_key());
  }

  Spec spec;
  const int64_t most = GreatestOf(type.kind());
  if (const Setting min = options["min"]) spec.set_min(min.Integer(-most - 1, most));
  if (const Setting max = options["max"]) {
    spec.set_max(max.Integer(spec.has_min() ? spec.min() : -most - 1, most));
  }
  spec.set_sequence(options["sequence"].Flag());
  for (const Setting& value : options["values"].Items()) spec.add_values(value.TextOrEmpty());
  if (const Setting prefix = options["prefix"]) spec.set_prefix(prefix.TextOrEmpty());
  return spec;
}

void ReadIntegerRange(const Options& options, const Type& type, Spec& spec) {
  const int64_t most = type.kind() == Type::kMonths ? 120'000 : connectors::GreatestOf(type.kind());
  const int64_t least = type.kind() == Type::kMonths ? 0 : -most - 1;
  spec.set_min(options["min"].Integer(least, most, least));
  spec.set_max(options["max"].Integer(spec.min(), most, most));
}

void ReadRealRange(const Options& options, const Type& type, Spec& spec) {
  const double widest = type.kind() == Type::kFloat ? std::numeric_limits<float>::max()
                                                    : std::numeric_limits<double>::max();
  const double most = type.is_floating() ? widest : std::pow(10.0, type.precision() - type.scale());
  const double low = options["min"].Number(-widest, widest);
  spec.set_low(std::clamp(low, -most, most));
  spec.set_high(std::clamp(options["max"].Number(low, widest, most), -most, most));
}

Spec ReadRandom(const Options& options, const Type& type) {
  Spec spec;
  spec.set_null_rate(options["null-rate"].Number(0, 1));
  const auto length = [&](int most, int fallback) {
    return static_cast<int32_t>(options["length"].Integer(0, most, fallback));
  };
  if (type.kind() == Type::kBoolean) {
    spec.set_max(1);
  } else if (type.is_floating() || type.kind() == Type::kDecimal) {
    ReadRealRange(options, type, spec);
  } else if (type.kind() == Type::kString || type.kind() == Type::kBytes) {
    spec.set_length(length(kLongestText, 100));
    spec.set_varying_length(options["var-len"].Flag());
  } else if (type.is_timestamp()) {
    spec.set_max_past_ms(options["max-past"].Duration());
  } else if (type.kind() == Type::kArray) {
    spec.set_length(length(kMostElements, 3));
    *spec.add_parts() =
        ReadRandom(options.Within(kDatagenColumnOptions, "element."), type.element());
  } else if (type.kind() == Type::kMap) {
    spec.set_length(length(kMostElements, 3));
    Spec& entry = *spec.add_parts();
    *entry.add_parts() =
        ReadRandom(options.Within(kDatagenColumnOptions, "key."), type.element().fields()[0].type);
    *entry.add_parts() = ReadRandom(options.Within(kDatagenColumnOptions, "value."),
                                    type.element().fields()[1].type);
  } else if (type.kind() == Type::kRow) {
    for (const Field& field : type.fields()) {
      *spec.add_parts() =
          ReadRandom(options.Within(kDatagenColumnOptions, field.name + "."), field.type);
    }
  } else if (type.kind() != Type::kDate && type.kind() != Type::kTime) {
    ReadIntegerRange(options, type, spec);
  }
  return spec;
}

// Roughly, and without the nulls.
double ValueBytes(const Spec& spec) {
  double parts = 0;
  for (const Spec& part : spec.parts()) parts += ValueBytes(part);
  return 8 + (spec.parts().empty() ? spec.length() : parts * std::max(spec.length(), 1));
}

// The table ends with its shortest sequence.
Spec ReadSequence(const Options& options, const Type& type, proto::GeneratorSource& generator) {
  if (!type.is_numeric() && type.kind() != Type::kString && type.kind() != Type::kBytes) {
    options["kind"].Refuse("a column of type {} cannot be a sequence", type.ToSql());
  }
  const int64_t most = connectors::GreatestOf(type.kind());
  Spec spec;
  spec.set_sequence(true);
  spec.set_min(options.Require("start", "1").Integer(-most - 1, most));
  spec.set_max(options.Require("end", "1000").Integer(spec.min(), most));
  const Int128 rows = Int128{spec.max()} - spec.min() + 1;
  generator.set_rows(static_cast<int64_t>(
      std::min<Int128>(rows, generator.has_rows() ? generator.rows() : kMost)));
  return spec;
}

}  // namespace

OptionTable GeneratorOptions() { return kGeneratorOptions; }
OptionTable DatagenOptions() { return kDatagenOptions; }

void PlanGenerator(const TableUse& use, proto::Source& source) {
  const Options& options = use.options;
  *source.mutable_format() = options.in_script() ? use.FlinkRules() : proto::Format();
  proto::GeneratorSource& generator = MutableGeneratorOf(source);
  if (const Setting rows = options["rows"]) generator.set_rows(rows.Integer(0, kMost));
  generator.set_seed(options["seed"].Integer(0, kMost));
  if (const Setting start = options["start"]) generator.set_start_ms(start.Timestamp());
  if (const Setting step = options["step"]) generator.set_step_us(step.Duration() * 1000);
  for (const int index : use.Columns(ColumnDefinition::Kind::kPhysical)) {
    Spec spec = ReadGeneratedColumn(use.ColumnOptions(index, kGeneratorColumnOptions),
                                    use.column(index).type);
    spec.set_salt(index);
    if (std::ranges::binary_search(use.wanted, index)) *generator.add_columns() = std::move(spec);
  }
}

void PlanDatagen(const TableUse& use, proto::Source& source) {
  constexpr double kMostRowBytes = 64 << 10;
  const Options& options = use.options;
  *source.mutable_format() = use.FlinkRules();
  if (source.rows_per_second() == 0) {
    source.set_rows_per_second(options["rows-per-second"].Number(1, 1e19, 10'000));
  } else {
    options["rows-per-second"].Forbid("does not go with 'weir.rate'");
  }
  proto::GeneratorSource& generator = MutableGeneratorOf(source);
  generator.set_datagen(true);
  if (const Setting rows = options["number-of-rows"]) generator.set_rows(rows.Integer(0, kMost));
  generator.set_seed(HashBytes(use.table.name.text) + options["weir.seed"].Integer(0, kMost));

  double row_bytes = 0;
  for (const int index : use.Columns(ColumnDefinition::Kind::kPhysical)) {
    const ColumnDefinition& column = use.column(index);
    const Options own = use.ColumnOptions(index, kDatagenColumnOptions);
    Spec spec = own["kind"].Choice({"random", "sequence"}) == 1
                    ? ReadSequence(own, column.type, generator)
                    : ReadRandom(own, column.type);
    spec.set_salt(HashBytes(column.name.text));
    row_bytes += ValueBytes(spec);
    if (std::ranges::binary_search(use.wanted, index)) *generator.add_columns() = std::move(spec);
  }
  if (row_bytes > kMostRowBytes) {
    use.diagnostics().Refuse(use.table.name.place, "a row of datagen has at most 64 KiB");
  }
}

}  // namespace weir::connectors
