#include "taskmanager/task/operator_chain.h"

#include <algorithm>
#include <array>

namespace weir::taskmanager {

// An operator of the chain, with the destinations of its outputs and with its metrics.
class OperatorChain::ChainedOperator final : public operators::Output {
 public:
  struct Port {
    std::vector<ChainedOperator*> next;
    std::vector<Router*> routers;
  };

  ChainedOperator(OperatorChain& chain, int node_index)
      : node(chain.job_.graph.nodes(node_index)), index(node_index), chain_(chain) {}

  absl::Status Process(const Batch& batch) {
    rows_in += static_cast<int64_t>(batch.rows);
    return chain_.Run(*this, [&] { return op->Process(batch); });
  }

  absl::Status Emit(const Batch& batch) override {
    rows_out += static_cast<int64_t>(batch.rows);
    if (!batch.watermarks.empty()) watermark = batch.watermarks.back().watermark;
    return Send(ports[proto::Input::MAIN], batch);
  }

  absl::Status EmitSideOutput(const Batch& batch) override {
    return Send(ports[proto::Input::SIDE], batch);
  }

  absl::Status EmitFailed(const Batch& batch) override {
    return Send(ports[proto::Input::FAILED], batch);
  }

  bool has_side_output() const override {
    const Port& side = ports[proto::Input::SIDE];
    return !side.next.empty() || !side.routers.empty();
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
    for (ChainedOperator* next : port.next) WEIR_RETURN_IF_ERROR(next->Process(batch));
    return absl::OkStatus();
  }

  OperatorChain& chain_;
};

template <typename Action>
absl::Status OperatorChain::Run(ChainedOperator& chained, const Action& action) {
  const Stopwatch::Charge charge(stopwatch_, chained.busy_us);
  absl::Status status = action();
  if (status.ok() || std::exchange(failure_annotated_, true)) return status;
  return Annotate(status, chained.node.name());
}

template <typename Action>
absl::Status OperatorChain::RunEach(const Action& action) {
  for (const auto& chained : chained_) {
    WEIR_RETURN_IF_ERROR(Run(*chained, [&] { return action(*chained); }));
  }
  return absl::OkStatus();
}

OperatorChain::OperatorChain(const operators::JobContext& job, const Chain& chain, int subtask,
                             const OutputChannels& channels, Host& host, Stopwatch& stopwatch)
    : job_(job), subtask_{subtask, chain.parallelism}, host_(host), stopwatch_(stopwatch) {
  std::map<int, ChainedOperator*> by_node;
  for (const int node : chain.nodes) {
    ChainedOperator* chained =
        chained_.emplace_back(std::make_unique<ChainedOperator>(*this, node)).get();
    by_node[node] = chained;
    if (node == chain.nodes.front()) continue;
    const proto::Input& input = chained->node.inputs(0);
    by_node.at(input.node())->ports[input.port()].next.push_back(chained);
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
  return RunEach([&](ChainedOperator& chained) {
    WEIR_ASSIGN_OR_RETURN(chained.op,
                          host_.OpenOperator({&job_, chained.index, subtask_, &chained}));
    return absl::OkStatus();
  });
}

absl::Status OperatorChain::Process(const Batch& batch) { return chained_.front()->Process(batch); }

absl::Status OperatorChain::RunAsHead(const std::function<absl::Status()>& action) {
  return Run(*chained_.front(), action);
}

absl::StatusOr<int64_t> OperatorChain::FireProcessingTimeTimers() {
  int64_t next_ms = kMaxTime;
  for (const auto& chained : chained_) {
    operators::Operator& op = *chained->op;
    if (op.next_timer_ms() == kMaxTime) continue;
    if (op.next_timer_ms() <= job_.clock->NowMs()) {
      WEIR_RETURN_IF_ERROR(Run(*chained, [&] { return op.OnClock(); }));
    }
    next_ms = std::min(next_ms, op.next_timer_ms());
  }
  return next_ms;
}

absl::Status OperatorChain::Finish() {
  return RunEach([](ChainedOperator& chained) { return chained.op->Finish(); });
}

absl::Status OperatorChain::BeforeBarrier() {
  return RunEach([](ChainedOperator& chained) { return chained.op->BeforeBarrier(); });
}

absl::StatusOr<std::vector<operators::PendingState>> OperatorChain::Snapshot(
    operators::Barrier barrier) {
  std::vector<operators::PendingState> states;
  WEIR_RETURN_IF_ERROR(RunEach([&](ChainedOperator& chained) {
    WEIR_ASSIGN_OR_RETURN(std::optional<operators::PendingState> pending,
                          chained.op->Snapshot(barrier));
    if (pending) {
      pending->state.set_state_name(chained.node.state_name());
      pending->state.set_subtask(subtask_.index);
      states.push_back(*std::move(pending));
    }
    return absl::OkStatus();
  }));
  return states;
}

absl::Status OperatorChain::OnCheckpointComplete(CheckpointId id) {
  return RunEach([id](ChainedOperator& chained) { return chained.op->OnCheckpointComplete(id); });
}

bool OperatorChain::HasCommitted(CheckpointId id) const {
  return std::ranges::all_of(chained_,
                             [id](const auto& chained) { return chained->op->HasCommitted(id); });
}

absl::Status OperatorChain::CheckBackgroundWork() const {
  for (const auto& chained : chained_) {
    WEIR_RETURN_IF_ERROR(Annotate(chained->op->failure(), chained->node.name()));
  }
  return absl::OkStatus();
}

void OperatorChain::Broadcast(const Event& event) {
  for (const std::unique_ptr<Router>& router : routers_) router->Broadcast(event);
}

bool OperatorChain::has_credit() const {
  return std::ranges::all_of(routers_, &Router::has_credit);
}

size_t OperatorChain::max_batch_rows() const {
  size_t rows = job_.graph.batch_rows();
  for (const auto& router : routers_) rows = std::min(rows, router->max_batch_rows());
  for (const auto& chained : chained_) rows = std::min(rows, chained->op->max_batch_rows());
  return std::max<size_t>(rows, 1);
}

void OperatorChain::Report(proto::TaskReport& report) const {
  for (const auto& chained : chained_) {
    proto::NodeReport& node = *report.add_nodes();
    node.set_node(chained->index);
    node.set_rows_in(chained->rows_in);
    node.set_rows_out(chained->rows_out);
    node.set_busy_ms(chained->busy_us / 1000);
    if (chained->watermark != kMinTime) node.set_watermark(chained->watermark);
    if (chained->op) chained->op->Report(node);
    report.set_busy_ms(report.busy_ms() + node.busy_ms());
  }
}

}  // namespace weir::taskmanager
