// Batches from another process, and values from a state store. The first byte of an input says
// what the rest is to be read as.
#include <memory>

#include "common/data/batch_codec.h"
#include "common/data/key.h"
#include "common/data/value_codec.h"
#include "formats/encoder.h"
#include "operators/window/general/window_state.h"
#include "operators/window/sliced/pane.h"
#include "tests/fuzz/promises.h"
#include "tests/fuzz/samples.h"

namespace weir::fuzz {
namespace {

// An edge column, and the one of instants.
std::vector<int> ColumnsChosenBy(uint8_t choice) {
  const Schema& all = EdgeSchema();
  return {static_cast<int>(choice % all.size()),
          static_cast<int>(std::ranges::find(all, "ts", &Field::name) - all.begin())};
}

void RunBatch(std::string_view input) {
  ByteReader in(input);
  const Schema schema = formats::ChooseFields(EdgeSchema(), ColumnsChosenBy(in.ReadByte()));
  const absl::StatusOr<Batch> batch = DecodeBatch(schema, in.rest());
  if (!batch.ok()) return Require(absl::IsDataLoss(batch.status()), "damage is DataLoss");
  UseEveryValue(schema, *batch);
  if (batch->rows == 0) return;
  Require(!batch->times || batch->times->size() == batch->rows, "each row has a time");
  BatchKeys(std::vector{0, 1}).Load(*batch);
  UseEveryValue(schema, batch->Take(RowList{static_cast<uint32_t>(batch->rows - 1)}));
}

Inputs BatchSeeds() {
  Inputs seeds;
  for (size_t choice = 0; choice < EdgeSchema().size(); ++choice) {
    Batch batch =
        formats::ChooseColumns(EdgeRows(), ColumnsChosenBy(choice)).Take(RowList{2, 3, 5});
    batch.AddWatermark(1, 1000);
    if (choice % 2 == 0) batch.times = Share(Column(Type::kTimestampLtz, {1, 2, 3}));
    if (choice % 3 == 0) batch.kinds.assign(batch.rows, RowKind::kDelete);
    ByteBuffer bytes;
    bytes.AppendByte(choice);
    EncodeBatch(batch, bytes);
    seeds.emplace_back(bytes.view());
  }
  return seeds;
}

// Any higher first byte stands for a value of an edge column.
enum StateForm : uint8_t { kCountBlock, kMixedBlock, kWindowSet, kStateForms };

proto::Window WindowOfBlock(uint8_t form) {
  using Spec = proto::Aggregate;
  proto::Window window;
  const auto add = [&](Spec::Function function, const Type& type) -> Spec& {
    Spec& aggregate = *window.add_aggregates();
    aggregate.set_function(function);
    *aggregate.mutable_type() = *aggregate.add_arguments()->mutable_type() = ToProto(type);
    return aggregate;
  };
  add(Spec::COUNT, Type::kBigint).set_distinct(true);
  if (form == kCountBlock) return window;
  add(Spec::COUNT, Type::kBigint).set_distinct(true);
  add(Spec::COUNT, Type::kBigint);
  add(Spec::AVG, Type::kInt);
  add(Spec::AVG, Type::Decimal(38, 6));
  add(Spec::SUM, Type::kDouble);
  add(Spec::MAX, Type::kDouble);
  return window;
}

absl::StatusOr<operators::Block> DecodeBlock(const operators::CellLayout& layout,
                                             std::string_view bytes) {
  const auto exact = std::make_shared<ByteBuffer>();
  exact->Reserve(bytes.size());
  exact->Append(bytes);
  return operators::Block::Decode(layout, exact);
}

void RunBlock(const proto::Window& window, std::string_view bytes) {
  const operators::CellLayout layout(window);
  const absl::StatusOr<operators::Block> block = DecodeBlock(layout, bytes);
  if (!block.ok()) return Require(absl::IsDataLoss(block.status()), "damage is DataLoss");
  operators::Pane pane(layout);
  RequireOk(pane.Merge(*block), "a small block can be merged");
  pane.CountDistinct();
  const uint32_t keys = pane.keys().size();
  const uint32_t values = pane.values().size();
  RequireOk(pane.Merge(*block), "a small block can be merged");
  pane.CountDistinct();
  for (int i = 0; i < window.aggregates_size(); ++i) {
    Column results(FromProto(window.aggregates(i).type()));
    const operators::CellLayout::Slot& slot = layout.slots()[i];
    for (uint32_t key = 0; key < keys; ++key) {
      slot.aggregate.AppendResult(pane.cell(key), results).IgnoreError();
    }
  }
  ByteBuffer sealed;
  pane.Seal(sealed);
  const absl::StatusOr<operators::Block> again = DecodeBlock(layout, sealed.view());
  RequireOk(again.status(), "a sealed block can be read");
  Require(again->keys.size() == keys && again->values.size() == values,
          "merging a block twice adds no key and no distinct value");
}

// What `bytes` are once decoded and encoded again, if they are sound.
std::optional<std::string> RewriteWindowSet(std::string_view bytes) {
  ByteReader in(bytes);
  operators::WindowSet set;
  set.Decode(in);
  if (!in.ok()) return std::nullopt;
  ByteBuffer out;
  set.Encode(out);
  return std::string(out.view());
}

void RunState(std::string_view input) {
  ByteReader in(input);
  const uint8_t form = in.ReadByte();
  if (form < kWindowSet) return RunBlock(WindowOfBlock(form), in.rest());
  if (form == kWindowSet) {
    const std::optional<std::string> once = RewriteWindowSet(in.rest());
    return Require(!once || RewriteWindowSet(*once) == once, "stored windows read back");
  }
  const Schema schema = formats::ChooseFields(EdgeSchema(), ColumnsChosenBy(form - kStateForms));
  std::vector<Column> columns = MakeColumns(schema);
  DecodeRow(in.rest(), columns);
  UseEveryValue(schema, Batch::Of(std::move(columns), 1));
}

void AppendBlockSeed(uint8_t form, ByteBuffer& out) {
  const operators::CellLayout layout(WindowOfBlock(form));
  operators::Pane pane(layout);
  for (const std::string_view key : {"a", "another key"}) {
    const uint32_t cell = pane.AddKey(key, KeyTable::HashOf(HashBytes(key)));
    std::fill_n(pane.cell(cell), layout.width(), 2);
    for (const size_t row : {0, 3})
      pane.AddValue(*EdgeRows().columns[3], row, layout.TagOf(cell, 0));
  }
  pane.Seal(out);
}

void AppendWindowSetSeed(ByteBuffer& out) {
  operators::WindowSet set{.arrivals = 1, .queued = {999}};
  operators::WindowState& window = set.windows.Insert(set.windows.end(), {.span = {0, 1000}});
  window.accumulators.push_back({{1, 2, 3}, "bytes", std::make_unique<KeyTable>()});
  window.accumulators[0].set->Insert("value");
  window.rows.push_back({0, 5, "row"});
  window.triggers.push_back({7, "old"});
  window.SetTimer({operators::kProcessingTime, 999});
  set.Encode(out);
}

Inputs StateSeeds() {
  Inputs seeds;
  for (size_t form = 0; form < kStateForms + EdgeSchema().size(); ++form) {
    ByteBuffer bytes;
    bytes.AppendByte(form);
    if (form < kWindowSet) {
      AppendBlockSeed(form, bytes);
    } else if (form == kWindowSet) {
      AppendWindowSetSeed(bytes);
    } else {
      EncodeRow(formats::ChooseColumns(EdgeRows(), ColumnsChosenBy(form - kStateForms)).columns, 3,
                bytes);
    }
    seeds.emplace_back(bytes.view());
  }
  return seeds;
}

}  // namespace

Target BatchTarget() { return {"batch", RunBatch, BatchSeeds}; }
Target StateTarget() { return {"state", RunState, StateSeeds}; }

}  // namespace weir::fuzz
