#include "connectors/connector.h"

#include "formats/format.h"

namespace weir::connectors {
namespace {

absl::Status UnknownConnector() { return Invalid("its connector is not in this build of Weir"); }

class UnknownSource final : public SourceFactory {
 public:
  void Plan(TableUse& /*use*/, TableSource& /*plan*/) const override {}
  bool Owns(const proto::Source& /*spec*/) const override { return false; }
  SourceTraits Traits(const proto::Source& /*spec*/) const override { return {}; }
  std::optional<SplitPosition> PositionOf(const proto::Split& /*split*/) const override {
    return {};
  }
  absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::Source& /*spec*/,
                                                       int /*parallelism*/,
                                                       const Clock& /*clock*/) const override {
    return UnknownConnector();
  }
  absl::StatusOr<std::unique_ptr<SourceReader>> OpenSource(
      const SourceContext& /*context*/) const override {
    return UnknownConnector();
  }
};

class UnknownSink final : public SinkFactory {
 public:
  void Plan(TableUse& /*use*/, TableSink& /*plan*/) const override {}
  bool Owns(const proto::Sink& /*spec*/) const override { return false; }
  SinkTraits Traits(const proto::Sink& /*spec*/, const Schema& /*schema*/) const override {
    return {};
  }
  absl::Status CheckSink(const proto::Sink& /*spec*/) const override { return UnknownConnector(); }
  absl::Status RecoverSink(const SinkContext& /*context*/) const override {
    return UnknownConnector();
  }
  absl::StatusOr<std::unique_ptr<SinkWriter>> OpenSink(SinkContext /*context*/) const override {
    return UnknownConnector();
  }
};

}  // namespace

const SourceFactory& FactoryOf(const proto::Source& spec) {
  for (const Connector& connector : AllConnectors()) {
    if (connector.source != nullptr && connector.source->Owns(spec)) return *connector.source;
  }
  static const auto* const unknown = new UnknownSource;
  return *unknown;
}

const SinkFactory& FactoryOf(const proto::Sink& spec) {
  for (const Connector& connector : AllConnectors()) {
    if (connector.sink != nullptr && connector.sink->Owns(spec)) return *connector.sink;
  }
  static const auto* const unknown = new UnknownSink;
  return *unknown;
}

SourceTraits SourceTraitsOf(const proto::Node& node) {
  return FactoryOf(node.source()).Traits(node.source());
}

SinkTraits SinkTraitsOf(const proto::Node& node) {
  if (!node.has_sink()) return {};
  return FactoryOf(node.sink()).Traits(node.sink(), FromProto(node.schema()));
}

std::unique_ptr<SplitSelection> SelectionOf(const proto::Node& node) {
  return FactoryOf(node.source()).Selection(node.source());
}

SplitPosition PositionOf(const proto::Split& split) {
  for (const Connector& connector : AllConnectors()) {
    if (connector.source == nullptr) continue;
    if (std::optional<SplitPosition> position = connector.source->PositionOf(split))
      return *position;
  }
  return {"an unknown position"};
}

void MarkCommitted(proto::SubtaskState& state) {
  if (!state.has_sink()) return;
  state.clear_sink_files();
  for (const Connector& connector : AllConnectors()) {
    if (connector.sink != nullptr) connector.sink->MarkCommitted(*state.mutable_sink());
  }
}

bool HasPendingOutput(const proto::SinkState& state) {
  PendingOutput pending;
  for (const Connector& connector : AllConnectors()) {
    if (connector.sink != nullptr) connector.sink->AddPending(state, pending);
  }
  return !pending.files.empty() || pending.rows.value_or(0) > 0;
}

absl::Status CheckKnown(const proto::Node& node) {
  const bool known = node.has_source() ? FactoryOf(node.source()).Owns(node.source())
                                       : FactoryOf(node.sink()).Owns(node.sink());
  if (!known) return UnknownConnector();
  for (const proto::Format* format :
       {&node.source().format(), &node.source().key_format(), &node.sink().format()}) {
    WEIR_RETURN_IF_ERROR(formats::FindFormat(*format).status());
  }
  return absl::OkStatus();
}

std::string FormatName(const proto::Format& format) {
  const absl::StatusOr<const formats::Format*> found = formats::FindFormat(format);
  return found.ok() ? std::string((*found)->traits().name.sql) : format.name();
}

Changes ChangesOf(const proto::Format& format) {
  const absl::StatusOr<const formats::Format*> found = formats::FindFormat(format);
  return found.ok() && (*found)->traits().changelog ? Changes::kRetractions : Changes::kNone;
}

std::string ListColumns(const Schema& schema, std::span<const int> columns) {
  std::vector<std::string> names;
  for (const int column : columns) {
    if (column >= 0 && column < std::ssize(schema)) names.push_back(schema[column].name);
  }
  return Joined(names);
}

absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::Source& spec, int parallelism,
                                                     const Clock& clock) {
  return FactoryOf(spec).PlanSplits(spec, parallelism, clock);
}

absl::StatusOr<std::unique_ptr<SourceReader>> OpenSource(const SourceContext& context) {
  return FactoryOf(context.spec).OpenSource(context);
}

absl::Status CheckSink(const proto::Sink& spec) { return FactoryOf(spec).CheckSink(spec); }

absl::Status RecoverSink(const SinkContext& context) {
  return FactoryOf(context.spec).RecoverSink(context);
}

absl::StatusOr<std::unique_ptr<SinkWriter>> OpenSink(SinkContext context) {
  const SinkFactory& factory = FactoryOf(context.spec);
  return factory.OpenSink(std::move(context));
}

void SinkContext::Restore(const proto::SubtaskState& state) {
  restored.push_back(state.sink());
  restored_files.insert(restored_files.end(), state.sink_files().begin(), state.sink_files().end());
}

std::string_view HowToSkipBadRows(const proto::Sink& spec) {
  return formats::LanguageOf(spec.format()) == Language::kScript
             ? "set 'weir.on-bad-row' to 'skip' on the table that is written"
             : "set `on_bad_row: skip` on the sink";
}

}  // namespace weir::connectors
