#include "operators/window/general/window_state.h"

#include <algorithm>
#include <utility>

namespace weir::operators {
namespace {

void EncodeOptional(const std::optional<int64_t>& number, ByteBuffer& out) {
  out.AppendByte(number ? 1 : 0);
  if (number) out.AppendFixed(*number);
}

std::optional<int64_t> DecodeOptional(ByteReader& in) {
  if (in.ReadByte() == 0) return std::nullopt;
  return in.ReadFixed<int64_t>();
}

void EncodeAccumulator(const Accumulator& accumulator, ByteBuffer& out) {
  for (const int64_t word : accumulator.words) out.AppendVarint(word);
  out.AppendSized(accumulator.bytes);
  const uint32_t count = accumulator.set ? accumulator.set->size() : 0;
  out.AppendVarint(count);
  for (uint32_t id = 0; id < count; ++id) out.AppendSized(accumulator.set->entries().at(id));
}

void DecodeAccumulator(ByteReader& in, Accumulator& accumulator) {
  for (int64_t& word : accumulator.words) word = static_cast<int64_t>(in.ReadVarint());
  accumulator.bytes = in.ReadSized();
  const size_t count = in.ReadCount();
  if (count == 0) return;
  accumulator.set = std::make_unique<KeyTable>();
  accumulator.set->Reserve(count);
  for (size_t i = 0; i < count; ++i) accumulator.set->Insert(in.ReadSized());
}

void EncodeWindow(const WindowState& window, ByteBuffer& out) {
  out.AppendFixed(window.span.start);
  out.AppendFixed(window.span.end);
  out.AppendVarint(window.accumulators.size());
  for (const Accumulator& accumulator : window.accumulators) EncodeAccumulator(accumulator, out);
  out.AppendVarint(window.rows.size());
  for (const BufferedRow& row : window.rows) {
    out.AppendVarint(row.arrival);
    out.AppendFixed(row.time);
    out.AppendSized(row.bytes);
  }
  out.AppendVarint(window.triggers.size());
  for (const TriggerState& trigger : window.triggers) {
    EncodeOptional(trigger.number, out);
    out.AppendSized(trigger.row);
  }
  out.AppendVarint(window.timers.size());
  for (const WindowTimer& timer : window.timers) {
    out.AppendByte(timer.domain);
    out.AppendFixed(timer.time);
  }
}

void DecodeWindow(ByteReader& in, WindowState& window) {
  window.span = {in.ReadFixed<int64_t>(), in.ReadFixed<int64_t>()};
  window.accumulators.resize(in.ReadCount());
  for (Accumulator& accumulator : window.accumulators) DecodeAccumulator(in, accumulator);
  window.rows.resize(in.ReadCount());
  for (BufferedRow& row : window.rows) {
    row = {static_cast<int64_t>(in.ReadVarint()), in.ReadFixed<int64_t>(),
           std::string(in.ReadSized())};
    window.row_bytes += row.bytes.size();
  }
  window.triggers.resize(in.ReadCount());
  for (TriggerState& trigger : window.triggers) {
    trigger = {DecodeOptional(in), std::string(in.ReadSized())};
  }
  window.timers.resize(in.ReadCount());
  for (WindowTimer& timer : window.timers) {
    timer = {in.ReadByte() == 0 ? kEventTime : kProcessingTime, in.ReadFixed<int64_t>()};
  }
}

size_t HeapBytes(const WindowState& window) {
  size_t bytes = window.rows.capacity() * sizeof(BufferedRow) + window.row_bytes;
  for (const TriggerState& trigger : window.triggers) bytes += trigger.row.size();
  if (window.accumulators.size() > 1) bytes += window.accumulators.capacity() * sizeof(Accumulator);
  for (const Accumulator& accumulator : window.accumulators) {
    bytes += accumulator.bytes.capacity();
    if (accumulator.set) bytes += sizeof(KeyTable) + accumulator.set->memory_bytes();
  }
  return bytes;
}

}  // namespace

void WindowState::SetTimer(WindowTimer timer) {
  if (std::ranges::find(timers, timer) == timers.end()) timers.push_back(timer);
}

WindowState& WindowList::Insert(WindowState* before, WindowState window) {
  return *windows_.insert(windows_.begin() + (before - windows_.data()), std::move(window));
}

void WindowList::Erase(WindowState* from, WindowState* to) {
  if (from != begin()) {
    windows_.erase(windows_.begin() + (from - windows_.data()),
                   windows_.begin() + (to - windows_.data()));
    return;
  }
  if (to == end()) {
    windows_.clear();
    first_ = 0;
    return;
  }
  for (; from != to; ++from, ++first_) *from = {};
  if (first_ < size()) return;
  windows_.erase(windows_.begin(), windows_.begin() + (begin() - windows_.data()));
  first_ = 0;
}

size_t WindowSet::memory_bytes() const {
  if (windows.capacity() == 1) return windows.empty() ? 0 : HeapBytes(*windows.begin());
  constexpr size_t kSamples = 8;
  const size_t stride = windows.size() / kSamples + 1;
  size_t bytes = windows.capacity() * sizeof(WindowState);
  for (size_t back = 0; back < windows.size(); back += stride) {
    bytes += HeapBytes(*(windows.end() - 1 - back)) * std::min(stride, windows.size() - back);
  }
  return bytes;
}

void WindowSet::Encode(ByteBuffer& out) const {
  out.AppendVarint(arrivals);
  for (const std::optional<int64_t>& timer : queued) EncodeOptional(timer, out);
  out.AppendVarint(windows.size());
  for (const WindowState& window : windows) EncodeWindow(window, out);
}

void WindowSet::Decode(ByteReader& in) {
  arrivals = static_cast<int64_t>(in.ReadVarint());
  for (std::optional<int64_t>& timer : queued) timer = DecodeOptional(in);
  for (size_t left = in.ReadCount(); left > 0; --left)
    DecodeWindow(in, windows.Insert(windows.end(), {}));
}

}  // namespace weir::operators
