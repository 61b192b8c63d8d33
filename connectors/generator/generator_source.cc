#include "connectors/generator/generator_source.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <deque>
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
  if (GeneratorOf(spec).has_step_us()) return static_cast<double>(GeneratorOf(spec).step_us());
  return spec.rows_per_second() > 0 ? 1e6 / spec.rows_per_second() : 1000;
}

// What the splits of one subtask share.
struct Generation {
  proto::GeneratorSource spec;
  formats::EventTimeStep time;
  absl::TimeZone zone;
  const Clock* clock;
};

class GeneratorSplit final : public SplitReader {
 public:
  GeneratorSplit(proto::Split split, const SourceContext& context, const Generation& generation)
      : split_(std::move(split)),
        generation_(generation),
        end_row_(generation.spec.has_rows() ? generation.spec.rows() : kMaxTime),
        stride_(GeneratorOf(split_).stride()),
        start_ms_(GeneratorOf(split_).start_ms()),
        step_us_(StepUs(context.spec)),
        builder_(generation.time.input()) {
    const proto::GeneratorSource& spec = generation.spec;
    const Schema& schema = generation.time.input();
    for (int i = 0; !spec.datagen() && i < std::ssize(schema); ++i) {
      const auto column =
          i < spec.columns_size() ? spec.columns(i) : proto::GeneratorSource::Column();
      const uint64_t salt = column.has_salt() ? column.salt() : i;
      makers_.emplace_back(column, schema[i], MixBits(MixBits(spec.seed()) + salt));
    }
    split_.set_finished(next_row() >= end_row_);
  }

  Supply supply() override { return split_.finished() ? Supply::kFinished : Supply::kReady; }

  absl::StatusOr<formats::SplitRead> Read(const formats::ReadLimits& limits) override {
    const size_t most = std::min(limits.rows, kMostRowsPerRead);
    builder_.Begin(most);
    DatagenRow row{generation_.spec.seed(), next_row(), generation_.clock->NowMs(),
                   generation_.zone};
    for (; builder_.rows() < most && row.number < end_row_;
         row.number = SaturatingAdd(row.number, stride_)) {
      AppendRow(row, builder_.columns());
      builder_.Keep(row.number);
    }
    MutableGeneratorOf(split_).set_next_row(row.number);
    split_.set_finished(row.number >= end_row_);
    formats::SplitRead read = builder_.Finish();
    const auto reject = [this](int64_t number, std::string error) {
      return formats::BadRow{fmt::format("{} row {}", split_.name(), number), std::move(error)};
    };
    WEIR_RETURN_IF_ERROR(generation_.time.Apply(read, limits.latest_time_ms, reject));
    return read;
  }

  proto::Split Snapshot() const override { return split_; }
  std::string Describe(int64_t position) const override { return fmt::format("row {}", position); }
  std::string DescribeNext() const override { return Describe(next_row()); }

 private:
  int64_t next_row() const { return GeneratorOf(split_).next_row(); }

  void AppendRow(const DatagenRow& row, std::vector<Column>& columns) {
    const proto::GeneratorSource& spec = generation_.spec;
    for (int i = 0; spec.datagen() && i < spec.columns_size(); ++i) {
      AppendDatagenValue(spec.columns(i), row, columns[i]);
    }
    const int64_t time_ms = TimeOf(row.number);
    for (size_t i = 0; i < makers_.size(); ++i) makers_[i].Append(row.number, time_ms, columns[i]);
  }

  int64_t TimeOf(int64_t row) const {
    // Held to what 64 bits can take, which is still far beyond the years 0000 to 9999.
    const int64_t us = std::llround(std::clamp(static_cast<double>(row) * step_us_, -1e18, 1e18));
    return std::clamp(start_ms_ + FloorDiv(us, 1000), kEarliestTimestamp, kLatestTimestamp);
  }

  proto::Split split_;
  const Generation& generation_;
  const int64_t end_row_;
  const int64_t stride_;
  const int64_t start_ms_;
  const double step_us_;
  std::vector<ValueMaker> makers_;
  formats::RowBuilder builder_;
};

class GeneratorSource final : public SourceReader {
 public:
  GeneratorSource(const SourceContext& context, Generation generation)
      : generation_(std::move(generation)) {
    for (const proto::Split& split : context.splits) {
      if (static_cast<int>(split.ordinal() % context.subtask.count) != context.subtask.index)
        continue;
      unannounced_.push_back(&splits_.emplace_back(split, context, generation_));
    }
  }

  absl::StatusOr<std::vector<SplitReader*>> Poll() override {
    return std::exchange(unannounced_, {});
  }
  bool bounded() const override { return generation_.spec.has_rows(); }

 private:
  const Generation generation_;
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
    proto::GeneratorSplit& position = MutableGeneratorOf(splits[i]);
    position.set_next_row(i);
    position.set_stride(parallelism);
    position.set_start_ms(start_ms);
  }
  return splits;
}

absl::StatusOr<std::unique_ptr<SourceReader>> OpenGeneratorSource(const SourceContext& context) {
  const proto::GeneratorSource& spec = GeneratorOf(context.spec);
  WEIR_ASSIGN_OR_RETURN(formats::EventTimeStep time,
                        formats::EventTimeStep::Create(context.spec, context.schema));
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(context.spec.format().timezone()));
  return std::make_unique<GeneratorSource>(context,
                                           Generation{spec, std::move(time), zone, context.clock});
}

}  // namespace weir::connectors
