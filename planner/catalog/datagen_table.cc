// The options of the datagen connector.

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/data/key.h"
#include "connectors/generator/datagen.h"
#include "planner/catalog/connector_plan.h"

namespace weir::planner {
namespace {

using Spec = proto::GeneratorSource::Column;

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr int kLongestText = 1 << 14;
constexpr int kLongestList = 1000;

void ReadIntegerRange(TableOptions& options, const std::string& prefix, const Type& type,
                      Spec& spec) {
  const int64_t most = type.kind() == Type::kMonths ? 120'000 : connectors::GreatestOf(type.kind());
  const int64_t least = type.kind() == Type::kMonths ? 0 : -most - 1;
  spec.set_min(options[prefix + "min"].Integer(least, most, least));
  spec.set_max(options[prefix + "max"].Integer(spec.min(), most, most));
}

void ReadRealRange(TableOptions& options, const std::string& prefix, const Type& type, Spec& spec) {
  const double widest = type.kind() == Type::kFloat ? std::numeric_limits<float>::max()
                                                    : std::numeric_limits<double>::max();
  const double most = type.is_floating() ? widest : std::pow(10.0, type.precision() - type.scale());
  const double low = options[prefix + "min"].Number(-widest, widest);
  spec.set_low(std::clamp(low, -most, most));
  spec.set_high(std::clamp(options[prefix + "max"].Number(low, widest, most), -most, most));
}

// `prefix` is "fields.NAME.".
Spec ReadRandom(TableOptions& options, const std::string& prefix, const Type& type) {
  Spec spec;
  spec.set_null_rate(options[prefix + "null-rate"].Number(0, 1));
  const auto length = [&](int most, int fallback) {
    return static_cast<int32_t>(options[prefix + "length"].Integer(0, most, fallback));
  };
  if (type.kind() == Type::kBoolean) {
    spec.set_max(1);
  } else if (type.is_floating() || type.kind() == Type::kDecimal) {
    ReadRealRange(options, prefix, type, spec);
  } else if (type.kind() == Type::kString || type.kind() == Type::kBytes) {
    spec.set_length(length(kLongestText, 100));
    spec.set_varying_length(options[prefix + "var-len"].Flag());
  } else if (type.is_timestamp()) {
    spec.set_max_past_ms(options[prefix + "max-past"].Duration());
  } else if (type.kind() == Type::kArray) {
    spec.set_length(length(kLongestList, 3));
    *spec.add_parts() = ReadRandom(options, prefix + "element.", type.element());
  } else if (type.kind() == Type::kMap) {
    spec.set_length(length(kLongestList, 3));
    Spec& entry = *spec.add_parts();
    *entry.add_parts() = ReadRandom(options, prefix + "key.", type.element().fields()[0].type);
    *entry.add_parts() = ReadRandom(options, prefix + "value.", type.element().fields()[1].type);
  } else if (type.kind() == Type::kRow) {
    for (const Field& field : type.fields()) {
      *spec.add_parts() = ReadRandom(options, prefix + field.name + ".", field.type);
    }
  } else if (type.kind() != Type::kDate && type.kind() != Type::kTime) {
    ReadIntegerRange(options, prefix, type, spec);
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
Spec ReadSequence(TableOptions& options, const std::string& prefix, const Type& type,
                  proto::GeneratorSource& generator) {
  if (!type.is_numeric() && type.kind() != Type::kString && type.kind() != Type::kBytes) {
    options[prefix + "kind"].Refuse("a column of type {} cannot be a sequence", type.ToSql());
  }
  const int64_t most = connectors::GreatestOf(type.kind());
  Spec spec;
  spec.set_sequence(true);
  spec.set_min(options.Require(prefix + "start", "1").Integer(-most - 1, most));
  spec.set_max(options.Require(prefix + "end", "1000").Integer(spec.min(), most));
  const Int128 rows = Int128{spec.max()} - spec.min() + 1;
  generator.set_rows(static_cast<int64_t>(
      std::min<Int128>(rows, generator.has_rows() ? generator.rows() : kMost)));
  return spec;
}

}  // namespace

void PlanDatagenSource(TableUse& use, std::span<const int> wanted, TableSource& plan) {
  constexpr double kMostRowBytes = 64 << 10;
  TableOptions& options = use.options;
  OriginsOf(use, {});
  plan.source.mutable_format()->mutable_table();
  plan.source.mutable_format()->set_timezone(use.setting.settings.timezone);
  if (!options["weir.rate"]) {
    plan.source.set_rows_per_second(options["rows-per-second"].Number(1, 1e19, 10'000));
  }
  proto::GeneratorSource& generator = *plan.source.mutable_generator();
  generator.set_datagen(true);
  if (const OptionValue rows = options["number-of-rows"])
    generator.set_rows(rows.Integer(0, kMost));
  generator.set_seed(HashBytes(use.table.name.text) + options["weir.seed"].Integer(0, kMost));

  double row_bytes = 0;
  for (const int index : use.Columns(TableColumn::Kind::kPhysical)) {
    const TableColumn& column = use.column(index);
    const std::string prefix = "fields." + column.name.text + ".";
    Spec spec = options[prefix + "kind"].Choice({"random", "sequence"}) == 1
                    ? ReadSequence(options, prefix, column.type, generator)
                    : ReadRandom(options, prefix, column.type);
    spec.set_salt(HashBytes(column.name.text));
    row_bytes += ValueBytes(spec);
    if (std::ranges::count(wanted, index) > 0) *generator.add_columns() = std::move(spec);
  }
  if (row_bytes > kMostRowBytes) {
    use.diagnostics.Refuse(use.table.name.place, "a row of datagen has at most 64 KiB");
  }
}

}  // namespace weir::planner
