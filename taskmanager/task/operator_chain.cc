#include "taskmanager/task/operator_chain.h"

#include <algorithm>
#include <array>

namespace weir::taskmanager {

// An operator's place in the chain: where its results go, and what is counted for it.
class OperatorChain::Station final : public operators::Output {
 public:
  struct Port {
    std::vector<Station*> chained;
    std::vector<Router*> routers;
  };

  Station(OperatorChain& chain, int node_index)
      : node(chain.job_.graph.nodes(node_index)), index(node_index), chain_(chain) {}

  absl::Status Process(const Batch& batch) {
    rows_in += static_cast<int64_t>(batch.rows);
    return chain_.Run(*this, [&] { return op->Process(batch); });
  }

  absl::Status Emit(const Batch& batch) override {
    rows_out += static_cast<int64_t>(batch.rows);
    if (!batch.rises.empty()) watermark = batch.rises.back().watermark;
    return Send(ports[proto::Input::MAIN], batch);
  }

  absl::Status EmitAside(const Batch& batch) override {
    return Send(ports[proto::Input::SIDE], batch);
  }

  absl::Status EmitFailed(const Batch& batch) override {
    return Send(ports[proto::Input::FAILED], batch);
  }

  bool reads_aside() const override {
    const Port& side = ports[proto::Input::SIDE];
    return !side.chained.empty() || !side.routers.empty();
  }

  absl::Status Sleep(int64_t span_us) override {
    const Clock& clock = *chain_.job_.clock;
    for (const int64_t end_us = clock.SteadyUs() + span_us; span_us > 0;
         span_us = end_us - clock.SteadyUs()) {
      WEIR_RETURN_IF_ERROR(chain_.host_.Block(span_us, /*for_credit=*/false));
    }
    return absl::OkStatus();
  }

  const proto::Node& node;
  const int index;
  std::array<Port, proto::Input::Port_ARRAYSIZE> ports;
  std::unique_ptr<operators::Operator> op;
  int64_t rows_in = 0;
  int64_t rows_out = 0;
  int64_t busy_us = 0;
  int64_t watermark = kMinTime;

 private:
  absl::Status Send(const Port& port, const Batch& batch) {
    if (chain_.job_.stopping) return absl::CancelledError("the task is stopping");
    if (batch.empty()) return absl::OkStatus();
    for (Router* router : port.routers) {
      while (router->exhausted()) {
        WEIR_RETURN_IF_ERROR(chain_.host_.Block(INT64_MAX, /*for_credit=*/true));
      }
      router->Send(batch);
    }
    for (Station* next : port.chained) WEIR_RETURN_IF_ERROR(next->Process(batch));
    return absl::OkStatus();
  }

  OperatorChain& chain_;
};

template <typename Action>
absl::Status OperatorChain::Run(Station& station, const Action& action) {
  const Stopwatch::Charge charge(stopwatch_, station.busy_us);
  absl::Status status = action();
  if (status.ok() || std::exchange(failure_named_, true)) return status;
  return Annotate(status, station.node.name());
}

OperatorChain::OperatorChain(const operators::JobContext& job, const Chain& chain, int subtask,
                             const OutputChannels& channels, Host& host, Stopwatch& stopwatch)
    : job_(job), subtask_{subtask, chain.parallelism}, host_(host), stopwatch_(stopwatch) {
  std::map<int, Station*> by_node;
  for (const int node : chain.nodes) {
    Station* station = stations_.emplace_back(std::make_unique<Station>(*this, node)).get();
    by_node[node] = station;
    if (node == chain.nodes.front()) continue;
    const proto::Input& input = station->node.inputs(0);
    by_node.at(input.node())->ports[input.port()].chained.push_back(station);
  }
  for (const auto& [target, receivers] : channels) {
    const proto::Input& input = job.graph.nodes(target.first).inputs(target.second);
    routers_.push_back(
        std::make_unique<Router>(job.graph, target.first, input, subtask, receivers));
    by_node.at(input.node())->ports[input.port()].routers.push_back(routers_.back().get());
  }
}

OperatorChain::~OperatorChain() = default;

absl::Status OperatorChain::Open() {
  for (const std::unique_ptr<Station>& station : stations_) {
    WEIR_RETURN_IF_ERROR(Run(*station, [&] {
      WEIR_ASSIGN_OR_RETURN(station->op,
                            host_.OpenOperator({&job_, station->index, subtask_, station.get()}));
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status OperatorChain::Process(const Batch& batch) {
  return stations_.front()->Process(batch);
}

absl::Status OperatorChain::AsHead(const std::function<absl::Status()>& action) {
  return Run(*stations_.front(), action);
}

absl::StatusOr<int64_t> OperatorChain::RingAlarms() {
  int64_t next_ms = kMaxTime;
  for (const std::unique_ptr<Station>& station : stations_) {
    operators::Operator& op = *station->op;
    if (op.next_alarm_ms() == kMaxTime) continue;
    if (op.next_alarm_ms() <= job_.clock->NowMs()) {
      WEIR_RETURN_IF_ERROR(Run(*station, [&] { return op.OnClock(); }));
    }
    next_ms = std::min(next_ms, op.next_alarm_ms());
  }
  return next_ms;
}

absl::Status OperatorChain::Finish() {
  for (const std::unique_ptr<Station>& station : stations_) {
    WEIR_RETURN_IF_ERROR(Run(*station, [&] { return station->op->Finish(); }));
  }
  return absl::OkStatus();
}

absl::Status OperatorChain::BeforeBarrier() {
  for (const std::unique_ptr<Station>& station : stations_) {
    WEIR_RETURN_IF_ERROR(Run(*station, [&] { return station->op->BeforeBarrier(); }));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<operators::PendingState>> OperatorChain::Snapshot(
    operators::Barrier barrier) {
  std::vector<operators::PendingState> states;
  for (const std::unique_ptr<Station>& station : stations_) {
    WEIR_RETURN_IF_ERROR(Run(*station, [&] {
      WEIR_ASSIGN_OR_RETURN(std::optional<operators::PendingState> pending,
                            station->op->Snapshot(barrier));
      if (pending) {
        pending->state.set_state_name(station->node.state_name());
        pending->state.set_subtask(subtask_.index);
        states.push_back(*std::move(pending));
      }
      return absl::OkStatus();
    }));
  }
  return states;
}

absl::Status OperatorChain::OnCheckpointComplete(CheckpointId id) {
  for (const std::unique_ptr<Station>& station : stations_) {
    WEIR_RETURN_IF_ERROR(Run(*station, [&] { return station->op->OnCheckpointComplete(id); }));
  }
  return absl::OkStatus();
}

bool OperatorChain::HasCommitted(CheckpointId id) const {
  return std::ranges::all_of(stations_,
                             [id](const auto& station) { return station->op->HasCommitted(id); });
}

absl::Status OperatorChain::CheckBackgroundWork() const {
  for (const std::unique_ptr<Station>& station : stations_) {
    WEIR_RETURN_IF_ERROR(Annotate(station->op->failure(), station->node.name()));
  }
  return absl::OkStatus();
}

void OperatorChain::Broadcast(const Event& event) {
  for (const std::unique_ptr<Router>& router : routers_) router->Broadcast(event);
}

bool OperatorChain::has_credit() const {
  return std::ranges::all_of(routers_, &Router::has_credit);
}

size_t OperatorChain::appetite_rows() const {
  size_t rows = job_.graph.batch_rows();
  for (const auto& router : routers_) rows = std::min(rows, router->appetite_rows());
  for (const auto& station : stations_) rows = std::min(rows, station->op->appetite_rows());
  return std::max<size_t>(rows, 1);
}

void OperatorChain::Report(proto::TaskReport& report) const {
  for (const std::unique_ptr<Station>& station : stations_) {
    proto::NodeReport& node = *report.add_nodes();
    node.set_node(station->index);
    node.set_rows_in(station->rows_in);
    node.set_rows_out(station->rows_out);
    node.set_busy_ms(station->busy_us / 1000);
    if (station->watermark != kMinTime) node.set_watermark(station->watermark);
    if (station->op) station->op->Report(node);
    report.set_busy_ms(report.busy_ms() + node.busy_ms());
  }
}

}  // namespace weir::taskmanager
