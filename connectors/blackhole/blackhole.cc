// A sink that discards its rows.

#include "connectors/blackhole/blackhole.pb.h"
#include "connectors/table.h"

namespace weir::connectors {
namespace {

class BlackholeWriter final : public SinkWriter {
 public:
  absl::Status Write(const Batch& /*batch*/) override { return absl::OkStatus(); }
};

class BlackholeFactory final : public SinkFactory {
 public:
  void Plan(TableUse& use, TableSink& plan) const override {
    use.Origins();  // Refuses metadata columns.
    plan.sink.MutableExtension(proto::BlackholeSink::blackhole);
  }

  bool Owns(const proto::Sink& spec) const override {
    return spec.HasExtension(proto::BlackholeSink::blackhole);
  }

  SinkTraits Traits(const proto::Sink& /*spec*/, const Schema& /*schema*/) const override {
    return {.signature = "blackhole sink",
            .description = {"discard the rows"},
            .accepts = Changes::kRetractions,
            .ignores_update_before = true};
  }

  absl::StatusOr<std::unique_ptr<SinkWriter>> OpenSink(SinkContext /*context*/) const override {
    return std::make_unique<BlackholeWriter>();
  }
};

}  // namespace

void RegisterBlackhole(ConnectorList& connectors) {
  connectors.push_back({.name = "blackhole",
                        .sink = std::make_unique<BlackholeFactory>(),
                        .takes_partitions = true});
}

}  // namespace weir::connectors
