// Runs process functions and the parts of windows in a unit test: no cluster, no library to link,
// and any test framework or none. Scalar functions and aggregates are plain C++, so just call them.
//
//   sdk::ProcessHarness<Silence> test({"device"}, {{"after", 5min}});
//   test.Send({{"device", "a"}}, noon);
//   test.Checkpoint();
//   test.Restore();                       // A new Silence, with the stored state and timers.
//   test.AdvanceWatermark(noon + 5min);
//   assert((test.TakeOutput() == std::vector<sdk::Record>{{{"device", "a"}, {"since", noon}}}));
//
// What would fail the job, or refuse it, throws. Weir's own tests hold these harnesses to the real
// operators; only the order among different keys' timers of one time may differ.
#pragma once

#include <algorithm>
#include <memory>
#include <sstream>
#include <tuple>

#include "weir/internal/test_instance.h"
#include "weir/plugin.h"

namespace weir::sdk {

// What the two harnesses share.
class Harness {
 public:
  virtual ~Harness() = default;

  // Leave `time` out for rows without event time.
  void Send(const Record& row, std::optional<Timestamp> time = std::nullopt) {
    Record key;
    std::ostringstream name;
    name << std::hexfloat;
    for (const std::string& column : key_by_) {
      const Value& value = key[column] = row.at(column);
      name << value.is_null() << value << '\0';
    }
    keys_[name.str()] = key;
    OnRow(name.str(), {row, time});
    FireClockTimers();
  }

  // Timestamp::max() is the end of the input.
  void AdvanceWatermark(Timestamp watermark) {
    if (watermark <= watermark_) return;
    watermark_ = watermark;
    RingWatermark();
    FireClockTimers();
  }

  // The clock starts at 1970, and moves only here.
  void AdvanceClock(Duration span) {
    now_ += span;
    FireClockTimers();
  }

  // What was emitted since the last call, with the columns that Weir puts first.
  std::vector<Record> TakeOutput() { return std::exchange(results_[""], {}); }

  // Restore makes the functions anew, and goes back to the state, timers and watermark of the last
  // Checkpoint. As after a real failure, the rows since then are for you to send again.
  void Checkpoint() {
    stored_watermark_ = watermark_;
    OnCheckpoint();
  }
  void Restore() {
    watermark_ = stored_watermark_;
    OnRestore();
    FireClockTimers();
  }

 protected:
  explicit Harness(std::vector<std::string> key_by) : key_by_(std::move(key_by)) {}

  virtual void OnRow(const std::string& key, const internal::TestRow& row) = 0;
  virtual void RingWatermark() = 0;
  virtual void FireClockTimers() = 0;
  virtual void OnCheckpoint() = 0;
  virtual void OnRestore() = 0;

  internal::TestTurn TurnOf(const std::string& key, internal::TestInstance& instance) {
    instance.call.watermark_ms = internal::MillisecondsOf(watermark_);
    instance.call.now_ms = internal::MillisecondsOf(now_);
    internal::TestTurn turn;
    turn.key = turn.leading = keys_.at(key);
    turn.results = &results_;
    return turn;
  }

  Timestamp watermark_ = Timestamp::min();
  Timestamp now_;
  std::map<std::string, Record> keys_;
  std::map<std::string, std::vector<Record>> results_;  // By output.

 private:
  std::vector<std::string> key_by_;
  Timestamp stored_watermark_ = Timestamp::min();
};

template <typename Function>
class ProcessHarness final : public Harness {
 public:
  explicit ProcessHarness(std::vector<std::string> key_by, Record options = {})
      : Harness(std::move(key_by)),
        function_(internal::DescribeProcessFunction<Function>(), std::move(options)) {}

  std::vector<Record> TakeSideOutput(const std::string& name) {
    if (!function_.HasOutput(name)) throw std::invalid_argument("it has no output '" + name + "'");
    return std::exchange(results_[name], {});
  }

  // Whether any key has state or a timer: a function that cleans up after itself leaves none. What
  // has expired counts until its state is next used.
  bool HoldsState() const {
    for (const auto& [key, states] : live_.states) {
      for (const auto& [name, entries] : states) {
        if (!entries.empty()) return true;
      }
    }
    return !live_.timers[0].empty() || !live_.timers[1].empty();
  }

 private:
  struct Stored {
    std::map<std::string, std::map<std::string, std::map<std::string, internal::TestEntry>>> states;
    std::array<std::set<std::pair<int64_t, std::string>>, 2> timers;  // By domain.
  };

  internal::TestTurn Turn(const std::string& key) {
    internal::TestTurn turn = TurnOf(key, function_);
    turn.states = &live_.states[key];
    turn.change_timer = [this, key](int32_t domain, int64_t time_ms, bool set) {
      if (domain == WEIR_EVENT_TIME && !timed_) {
        throw std::logic_error("it uses an event-time timer, and its rows have no event time");
      }
      if (set && domain == WEIR_PROCESSING_TIME && firing_ms_ >= time_ms) {
        time_ms = internal::MillisecondsOf(now_) + 1;
      }
      live_.timers[domain].erase({time_ms, key});
      if (set) live_.timers[domain].emplace(time_ms, key);
    };
    return turn;
  }

  void OnRow(const std::string& key, const internal::TestRow& row) override {
    timed_ = row.time.has_value();
    const std::vector<internal::TestRow> rows = {row};
    function_.Run(Turn(key), &WeirFunction::on_row, WeirBytes{}, function_.Load(rows));
  }

  void FireTimers(int32_t domain, Timestamp until) {
    auto& timers = live_.timers[domain];
    while (!timers.empty() && timers.begin()->first <= internal::MillisecondsOf(until)) {
      const auto timer = std::move(timers.extract(timers.begin()).value());
      if (domain == WEIR_PROCESSING_TIME) firing_ms_ = timer.first;
      function_.Run(Turn(timer.second), &WeirFunction::on_timer, WeirBytes{}, domain, timer.first);
      firing_ms_.reset();
    }
  }

  void RingWatermark() override { FireTimers(WEIR_EVENT_TIME, watermark_); }
  void FireClockTimers() override { FireTimers(WEIR_PROCESSING_TIME, now_); }
  void OnCheckpoint() override { stored_ = live_; }
  void OnRestore() override {
    live_ = stored_;
    function_.Create();
  }

  internal::TestInstance function_;
  Stored live_;
  Stored stored_;
  bool timed_ = false;
  std::optional<int64_t> firing_ms_;  // Of a timer by the clock, during its OnTimer.
};

// A window in event time without allowed lateness, made of the parts that you choose before the
// first row. By default it is global, fires at its end, and puts out the number of its `rows`.
//
//   sdk::WindowHarness test({"sensor"});
//   test.UseTrigger<TotalOver>({{"limit", 100}});
class WindowHarness final : public Harness {
 public:
  explicit WindowHarness(std::vector<std::string> key_by) : Harness(std::move(key_by)) {}

  void UseTumblingWindows(Duration size) { size_ = size; }

  template <typename T>
  void UseAssigner(Record options = {}) {
    assigner_.emplace(internal::DescribeAssigner<T>(), std::move(options));
  }
  template <typename T>
  void UseTrigger(Record options = {}) {
    trigger_.emplace(internal::DescribeTrigger<T>(), std::move(options));
  }
  template <typename T>
  void UseEvictor(Record options = {}, bool after = false) {
    evictor_.emplace(internal::DescribeEvictor<T>(), std::move(options));
    evicts_after_ = after;
  }
  template <typename T>
  void UseFunction(Record options = {}) {
    function_.emplace(internal::DescribeWindowFunction<T>(), std::move(options));
  }

 private:
  using Id = std::pair<std::string, Window>;
  using Due = std::pair<Timestamp, Id>;

  struct Contents {
    std::vector<internal::TestRow> rows;
    std::string trigger_state;
    std::array<std::set<Timestamp>, 2> timers;  // By domain.
  };

  bool global() const { return !assigner_ && size_ == Duration(); }

  internal::TestTurn Turn(const Id& id, internal::TestInstance& part) {
    part.call.window_start_ms = internal::MillisecondsOf(id.second.start);
    part.call.window_end_ms = internal::MillisecondsOf(id.second.end);
    internal::TestTurn turn = TurnOf(id.first, part);
    turn.leading = Leading(id);
    turn.kept = &live_[id].trigger_state;
    turn.change_timer = [this, id](int32_t domain, int64_t time_ms, bool set) {
      live_[id].timers[domain].erase(internal::TimestampOf(time_ms));
      if (set) live_[id].timers[domain].insert(internal::TimestampOf(time_ms));
    };
    return turn;
  }

  Record Leading(const Id& id) const {
    Record row = keys_.at(id.first);
    if (!global()) row.insert({{"window_start", id.second.start}, {"window_end", id.second.end}});
    return row;
  }

  std::set<Window> WindowsOf(const std::string& key, const std::vector<internal::TestRow>& row) {
    if (global()) return {{Timestamp::min(), Timestamp::max()}};
    if (!row[0].time) throw std::invalid_argument("this window needs rows with event time");
    const Timestamp time = *row[0].time;
    if (!assigner_) {
      const Timestamp start = time - (time.time_since_epoch() % size_ + size_) % size_;
      return {{start, start + size_}};
    }
    std::set<Window> windows;
    internal::TestTurn turn = TurnOf(key, *assigner_);
    turn.windows = &windows;
    assigner_->Run(turn, &WeirFunction::assign, assigner_->Load(row),
                   internal::MillisecondsOf(time));
    return windows;
  }

  void OnRow(const std::string& key, const internal::TestRow& row) override {
    const std::vector<internal::TestRow> rows = {row};
    for (const Window& window : WindowsOf(key, rows)) {
      if (!global() && window.last() <= watermark_) continue;
      const Id id = {key, window};
      live_[id].rows.push_back(row);
      if (!trigger_) continue;
      const std::string state = live_[id].trigger_state;
      Act(id, trigger_->Run(Turn(id, *trigger_), &WeirFunction::on_row, internal::BytesOf(state),
                            trigger_->Load(rows)));
    }
  }

  void Evict(const Id& id) {
    std::vector<internal::TestRow>& rows = live_[id].rows;
    if (!evictor_ || rows.empty()) return;
    std::vector<uint8_t> evicted(rows.size());
    evictor_->Run(Turn(id, *evictor_), &WeirFunction::evict, evictor_->Load(rows), evicted.data());
    std::vector<internal::TestRow> kept;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (evicted[i] == 0) kept.push_back(std::move(rows[i]));
    }
    rows = std::move(kept);
  }

  void Act(const Id& id, int32_t action) {
    std::vector<internal::TestRow>& rows = live_[id].rows;
    if ((action & WEIR_FIRE) != 0) {
      if (!evicts_after_) Evict(id);
      if (!rows.empty() && function_) {
        function_->Run(Turn(id, *function_), &WeirFunction::evaluate, function_->Load(rows));
      } else if (!rows.empty()) {
        results_[""].emplace_back(Leading(id))["rows"] = std::ssize(rows);
      }
      if (evicts_after_) Evict(id);
    }
    if ((action & WEIR_PURGE) != 0) rows.clear();
  }

  // The earliest timer of any window. In event time, a window's end is one.
  std::optional<Due> NextDue(int32_t domain) const {
    std::optional<Due> next;
    for (const auto& [id, contents] : live_) {
      std::set<Timestamp> times = contents.timers[domain];
      if (domain == WEIR_EVENT_TIME && !global()) times.insert(id.second.last());
      if (!times.empty() && (!next || *times.begin() < next->first))
        next.emplace(*times.begin(), id);
    }
    return next;
  }

  void FireTimers(int32_t domain, Timestamp until) {
    for (std::optional<Due> due; (due = NextDue(domain)) && due->first <= until;) {
      const auto& [time, id] = *due;
      if (live_[id].timers[domain].erase(time) > 0) {
        const std::string state = live_[id].trigger_state;
        Act(id, trigger_->Run(Turn(id, *trigger_), &WeirFunction::on_timer,
                              internal::BytesOf(state), domain, internal::MillisecondsOf(time)));
      }
      if (domain != WEIR_EVENT_TIME || global() || time != id.second.last()) continue;
      if (!trigger_) Act(id, WEIR_FIRE);
      live_.erase(id);
    }
  }

  void RingWatermark() override { FireTimers(WEIR_EVENT_TIME, watermark_); }

  // A window's timer fires once its millisecond is over, since rows may arrive until then.
  void FireClockTimers() override { FireTimers(WEIR_PROCESSING_TIME, now_ - Duration(1)); }

  void OnCheckpoint() override { stored_ = live_; }
  void OnRestore() override {
    live_ = stored_;
    for (auto* part : {&assigner_, &trigger_, &evictor_, &function_}) {
      if (*part) (*part)->Create();
    }
  }

  Duration size_ = {};
  std::optional<internal::TestInstance> assigner_;
  std::optional<internal::TestInstance> trigger_;
  std::optional<internal::TestInstance> evictor_;
  std::optional<internal::TestInstance> function_;
  bool evicts_after_ = false;
  std::map<Id, Contents> live_;
  std::map<Id, Contents> stored_;
};

}  // namespace weir::sdk
