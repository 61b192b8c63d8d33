#include "operators/sink/output_sampler.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "common/base/text.h"

namespace weir::operators {
namespace {

constexpr int kRowsPerSink = 12;
constexpr size_t kMaxRowBytes = 1'024;
constexpr int64_t kRenewEveryMs = 1'000;

// Any row but an insert gets a first member "$kind", with Flink's short name for its kind.
std::string WithKind(RowKind kind, std::string_view object) {
  constexpr std::array kSigns = {"+I", "-U", "+U", "-D"};
  if (kind == RowKind::kInsert) return std::string(object);
  return fmt::format(R"({{"$kind":"{}",{})", kSigns[static_cast<size_t>(kind)], object.substr(1));
}

}  // namespace

OutputSampler::OutputSampler(const Clock& clock, const Schema& schema, int subtasks)
    : clock_(clock),
      capacity_rows_(std::max(kRowsPerSink / subtasks, 1)),
      encoder_(formats::Encoder::Create(proto::Format(), schema)) {}

void OutputSampler::Offer(const Batch& batch) {
  if (const int64_t now_ms = clock_.SteadyMs(); now_ms >= renewal_ms_) {
    renewal_ms_ = now_ms + kRenewEveryMs;
    allowance_rows_ = capacity_rows_;
  }
  const size_t count = std::min(batch.rows, allowance_rows_);
  allowance_rows_ -= count;
  for (size_t row = batch.rows - count; row < batch.rows; ++row) {
    ByteBuffer encoded;
    encoder_->AppendMessage(batch, row, encoded);
    const std::string json = WithKind(batch.kind(row), encoded.view().substr(0, kMaxRowBytes + 1));
    if (rows_.size() == capacity_rows_) rows_.pop_front();
    proto::SampleRow& kept = rows_.emplace_back();
    kept.set_at_ms(clock_.NowMs());
    kept.set_cut(json.size() > kMaxRowBytes);
    kept.set_json(Excerpt(json, kMaxRowBytes));
    if (kept.cut()) {
      // Long rows are expensive to encode, so take only one per second.
      allowance_rows_ = 0;
      return;
    }
  }
}

void OutputSampler::Report(proto::NodeReport& report) const {
  report.mutable_sample()->Add(rows_.begin(), rows_.end());
}

}  // namespace weir::operators
