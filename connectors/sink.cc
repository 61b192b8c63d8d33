#include "connectors/sink.h"

#include <unistd.h>

#include <utility>

#include "connectors/file/file_sink.h"
#include "connectors/kafka/kafka_sink.h"
#include "connectors/stdout/stdout_sink.h"

namespace weir::connectors {
namespace {

class BlackholeWriter final : public SinkWriter {
 public:
  absl::Status Write(const Batch& /*batch*/) override { return absl::OkStatus(); }
  absl::StatusOr<PreparedSink> Prepare(CheckpointId /*id*/) override { return PreparedSink(); }
  absl::Status Commit(CheckpointId /*id*/) override { return absl::OkStatus(); }
};

}  // namespace

void SinkContext::Restore(const proto::SubtaskState& state) {
  restored.push_back(state.sink());
  restored_files.insert(restored_files.end(), state.sink_files().begin(), state.sink_files().end());
}

std::string_view HowToSkipBadRows(const proto::Sink& spec) {
  return spec.format().has_table() ? "set 'weir.on-bad-row' to 'skip' on the table that is written"
                                   : "set `on_bad_row: skip` on the sink";
}

absl::Status CheckSink(const proto::Sink& spec) {
  if (spec.has_kafka()) return CheckKafkaSink(spec.kafka());
  return spec.has_file() ? CheckFileSink(spec.file()) : absl::OkStatus();
}

absl::Status SettleSink(const SinkContext& context) {
  if (context.spec.has_kafka()) return SettleKafkaSink(context);
  return context.spec.has_file() ? SettleFileSink(context) : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<SinkWriter>> OpenSink(SinkContext context) {
  if (context.spec.has_file()) return OpenFileSink(std::move(context));
  if (context.spec.has_kafka()) return OpenKafkaSink(std::move(context));
  if (context.spec.has_standard_output()) {
    const bool to_error = context.spec.standard_output().standard_error();
    return OpenStdoutSink(context, to_error ? STDERR_FILENO : STDOUT_FILENO);
  }
  if (context.spec.has_blackhole()) return std::make_unique<BlackholeWriter>();
  return Invalid("this build does not have the sink's connector");
}

}  // namespace weir::connectors
