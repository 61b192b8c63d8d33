#include "connectors/generator/generator_source.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <deque>
#include <optional>
#include <utility>

#include "common/time/calendar.h"
#include "common/time/zone.h"
#include "connectors/generator/datagen.h"
#include "connectors/generator/draws.h"
#include "formats/event_time.h"
#include "formats/metadata.h"
#include "formats/row_builder.h"

namespace weir::connectors {
namespace {

constexpr int64_t kDefaultSpan = 999;
constexpr uint64_t kLongestList = 3;
constexpr size_t kMostRowsPerRead = 16'384;

// Makes the values of one column.
class ValueMaker {
 public:
  ValueMaker(const proto::GeneratorSource::Column& spec, const Field& field, uint64_t seed)
      : values_(spec.values().begin(), spec.values().end()),
        text_(spec.has_prefix() ? spec.prefix() : field.name + "_"),
        prefix_bytes_(text_.size()),
        sequence_(spec.sequence()),
        seed_(seed) {
    const int64_t type_max = GreatestOf(field.type.kind());
    min_ =
        spec.has_min() || spec.max() >= 0 ? spec.min() : SaturatingAdd(spec.max(), -kDefaultSpan);
    max_ = sequence_ ? type_max : std::min(SaturatingAdd(min_, kDefaultSpan), type_max);
    if (spec.has_max()) max_ = spec.max();
  }

  void Append(int64_t row, int64_t time_ms, Column& out) {
    AppendDrawn(sequence_ ? row : MixBits(seed_ + MixBits(row)), time_ms, out);
  }

 private:
  void AppendDrawn(uint64_t draw, int64_t time_ms, Column& out) {
    switch (out.type().kind()) {
      case Type::kBoolean:
        return out.AppendInt(static_cast<int64_t>(draw % 2));
      case Type::kFloat:
      case Type::kDouble:
      case Type::kDecimal:
        return AppendApproximately(sequence_ ? static_cast<double>(Integer(draw)) : Real(draw),
                                   out);
      case Type::kString:
      case Type::kBytes:
        return out.AppendString(values_.empty() ? Text(draw) : values_[draw % values_.size()]);
      case Type::kTimestampLtz:
      case Type::kTimestamp:
      case Type::kDate:
      case Type::kTime:
        return formats::AppendInstant(time_ms, utc_, out);
      case Type::kRow:
        for (Column& field : out.mutable_fields()) {
          AppendDrawn(draw, time_ms, field);
          if (!sequence_) draw = MixBits(draw);
        }
        return;
      case Type::kMap:  // Of one entry at most, so that no key comes twice.
        if (draw % 2 != 0)
          AppendDrawn(sequence_ ? draw : MixBits(draw), time_ms, out.mutable_elements());
        return out.EndList();
      case Type::kArray:
        for (uint64_t i = 0; i < draw % (kLongestList + 1); ++i) {
          AppendDrawn(sequence_ ? draw + i : MixBits(draw + i), time_ms, out.mutable_elements());
        }
        return out.EndList();
      default: {
        const int64_t most = GreatestOf(out.type().kind());
        return out.AppendInt(DrawInteger(draw, std::clamp(min_, -most - 1, most),
                                         std::clamp(max_, -most - 1, most)));
      }
    }
  }

  int64_t Integer(uint64_t draw) const { return DrawInteger(draw, min_, max_); }

  double Real(uint64_t draw) const {
    return DrawReal(draw, static_cast<double>(min_), static_cast<double>(max_));
  }

  const std::string& Text(uint64_t draw) {
    std::array<char, 20> digits;
    text_.resize(prefix_bytes_);
    return text_.append(digits.begin(),
                        std::to_chars(digits.begin(), digits.end(), Integer(draw)).ptr);
  }

  std::vector<std::string> values_;
  std::string text_;
  size_t prefix_bytes_;
  bool sequence_;
  uint64_t seed_;
  int64_t min_;
  int64_t max_;
  absl::TimeZone utc_ = absl::UTCTimeZone();
};

double StepUs(const proto::Source& spec) {
  if (spec.generator().has_step_us()) return static_cast<double>(spec.generator().step_us());
  return spec.rows_per_second() > 0 ? 1e6 / spec.rows_per_second() : 1000;
}

// What the splits of a datagen table share.
struct Datagen {
  proto::GeneratorSource spec;
  formats::EventTimeStep time;
  absl::TimeZone zone;
  const Clock* clock;
};

class GeneratorSplit final : public SplitReader {
 public:
  // `datagen` is null in a job file.
  GeneratorSplit(proto::Split split, const SourceContext& context, const Datagen* datagen)
      : split_(std::move(split)),
        datagen_(datagen),
        end_row_(context.spec.generator().has_rows() ? context.spec.generator().rows() : kMaxTime),
        step_us_(StepUs(context.spec)),
        builder_(datagen != nullptr
                     ? formats::RowBuilder(datagen->time.input(), proto::SourceTime())
                     : formats::RowBuilder(context.schema, context.spec.time())) {
    const proto::GeneratorSource& spec = context.spec.generator();
    for (int i = 0; datagen == nullptr && i < std::ssize(context.schema); ++i) {
      makers_.emplace_back(
          i < spec.columns_size() ? spec.columns(i) : proto::GeneratorSource::Column(),
          context.schema[i], MixBits(MixBits(spec.seed()) + i));
    }
    split_.set_finished(next_row() >= end_row_);
  }

  Supply supply() override { return split_.finished() ? Supply::kFinished : Supply::kReady; }

  absl::StatusOr<formats::SplitRead> Read(const formats::ReadLimits& limits) override {
    const size_t most = std::min(limits.rows, kMostRowsPerRead);
    builder_.Begin(limits.latest_time_ms, most,
                   [this](int64_t row) { return fmt::format("{} row {}", split_.name(), row); });
    if (datagen_ != nullptr) return ReadDatagen(most, limits.latest_time_ms);
    int64_t row = next_row();
    for (size_t made = 0; made < most && row < end_row_; ++made) {
      const int64_t time_ms = TimeOf(row);
      for (size_t i = 0; i < makers_.size(); ++i) {
        makers_[i].Append(row, time_ms, builder_.columns()[i]);
      }
      if (!builder_.TryKeep(row)) builder_.RefuseForTime({.position = row});
      row = SaturatingAdd(row, split_.generator().stride());
    }
    MoveTo(row);
    return builder_.Finish();
  }

  proto::Split Snapshot() const override { return split_; }
  std::string Describe(int64_t position) const override { return fmt::format("row {}", position); }
  std::string DescribeNext() const override { return Describe(next_row()); }

 private:
  int64_t next_row() const { return split_.generator().next_row(); }

  void MoveTo(int64_t row) {
    split_.mutable_generator()->set_next_row(row);
    split_.set_finished(row >= end_row_);
  }

  absl::StatusOr<formats::SplitRead> ReadDatagen(size_t most_rows, int64_t latest_time_ms) {
    DatagenRow row{datagen_->spec.seed(), next_row(), datagen_->clock->NowMs(), datagen_->zone};
    std::vector<formats::Record> records;
    while (records.size() < most_rows && row.number < end_row_) {
      for (int i = 0; i < datagen_->spec.columns_size(); ++i) {
        AppendDatagenValue(datagen_->spec.columns(i), row, builder_.columns()[i]);
      }
      builder_.TryKeep(std::ssize(records));
      records.push_back({.position = row.number});
      row.number = SaturatingAdd(row.number, split_.generator().stride());
    }
    MoveTo(row.number);
    return datagen_->time.Finish(builder_.Finish(), records, latest_time_ms, [&](int64_t index) {
      return fmt::format("{} row {}", split_.name(), records[index].position);
    });
  }

  int64_t TimeOf(int64_t row) const {
    // Held to what 64 bits can take, which is still far beyond the years 0000 to 9999.
    const int64_t us = std::llround(std::clamp(static_cast<double>(row) * step_us_, -1e18, 1e18));
    return std::clamp(split_.generator().start_ms() + FloorDiv(us, 1000), kEarliestTimestamp,
                      kLatestTimestamp);
  }

  proto::Split split_;
  const Datagen* const datagen_;
  const int64_t end_row_;
  const double step_us_;
  std::vector<ValueMaker> makers_;
  formats::RowBuilder builder_;
};

class GeneratorSource final : public SourceReader {
 public:
  GeneratorSource(const SourceContext& context, std::optional<Datagen> datagen)
      : bounded_(context.spec.generator().has_rows()), datagen_(std::move(datagen)) {
    for (const proto::Split& split : context.splits) {
      if (static_cast<int>(split.ordinal() % context.subtask.count) != context.subtask.index)
        continue;
      unannounced_.push_back(
          &splits_.emplace_back(split, context, datagen_ ? &*datagen_ : nullptr));
    }
  }

  absl::StatusOr<std::vector<SplitReader*>> Poll() override {
    return std::exchange(unannounced_, {});
  }
  bool bounded() const override { return bounded_; }

 private:
  const bool bounded_;
  const std::optional<Datagen> datagen_;
  std::deque<GeneratorSplit> splits_;
  std::vector<SplitReader*> unannounced_;
};

}  // namespace

std::vector<proto::Split> PlanGeneratorSplits(const proto::GeneratorSource& spec, int parallelism,
                                              const Clock& clock) {
  const int64_t start_ms = spec.has_start_ms() ? spec.start_ms() : clock.NowMs();
  std::vector<proto::Split> splits(parallelism);
  for (int i = 0; i < parallelism; ++i) {
    splits[i].set_name(fmt::format("generator {}", i));
    splits[i].set_ordinal(i);
    proto::Split::Generator& position = *splits[i].mutable_generator();
    position.set_next_row(i);
    position.set_stride(parallelism);
    position.set_start_ms(start_ms);
  }
  return splits;
}

absl::StatusOr<std::unique_ptr<SourceReader>> OpenGeneratorSource(const SourceContext& context) {
  const proto::GeneratorSource& spec = context.spec.generator();
  if (!spec.datagen()) return std::make_unique<GeneratorSource>(context, std::nullopt);
  WEIR_ASSIGN_OR_RETURN(formats::EventTimeStep time,
                        formats::EventTimeStep::Create(context.spec, context.schema));
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(context.spec.format().timezone()));
  return std::make_unique<GeneratorSource>(context,
                                           Datagen{spec, std::move(time), zone, context.clock});
}

}  // namespace weir::connectors
