#include "operators/inspect.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/data/value_codec.h"
#include "common/graph/plugins.h"
#include "common/graph/topology.h"
#include "operators/window/general/general_operator.h"
#include "operators/window/general/window_function.h"
#include "operators/window/sliced/slice_grid.h"
#include "operators/window/sliced/slice_store.h"
#include "state/memory_budget.h"
#include "state/store/work_folder.h"

namespace weir::operators {
namespace {

bool ShowsValues(const proto::Aggregate& aggregate) {
  return aggregate.function() == proto::Aggregate::COUNT && aggregate.distinct();
}

bool CallsPlugin(const proto::Expression& expression) {
  return PluginFunctionOf(expression.call().function()) ||
         std::ranges::any_of(expression.call().arguments(), CallsPlugin);
}

// Looking at a checkpoint runs no plug-in. Where a window's results need one, only its key and its
// bounds are shown.
proto::Node WithoutPlugins(proto::Node node) {
  proto::Window& window = *node.mutable_window();
  if (window.evictor().has_plugin() || CallsPlugin(window.evictor().delta().expression())) {
    window.mutable_evictor()->set_keep_rows(0);
  }
  const auto needs_plugin = [&](const proto::Aggregate& aggregate) {
    return aggregate.has_plugin() || CallsPlugin(aggregate.filter()) ||
           std::ranges::any_of(aggregate.arguments(), CallsPlugin);
  };
  if (window.sliced()) return node;
  if (window.has_function() || std::ranges::any_of(window.aggregates(), needs_plugin)) {
    window.clear_function();
    window.clear_aggregates();
    const int shown = window.key_columns_size() + (window.shape() == proto::Window::GLOBAL ? 0 : 2);
    auto& fields = *node.mutable_schema()->mutable_fields();
    fields.erase(fields.begin() + shown, fields.end());
  }
  return node;
}

Schema ContentsSchema(const proto::Node& node) {
  const proto::Window& window = node.window();
  Schema schema = FromProto(node.schema());
  if (window.shape() != proto::Window::GLOBAL) {
    schema[window.key_columns_size()].name = "start";
    schema[window.key_columns_size() + 1].name = "end";
  }
  size_t column = schema.size() - window.aggregates_size();
  for (const proto::Aggregate& aggregate : window.aggregates()) {
    Type& type = schema[column++].type;
    if (ShowsValues(aggregate)) type = Type::ArrayOf(FromProto(aggregate.arguments(0).type()));
  }
  return schema;
}

bool Precedes(const Column& column, size_t left, size_t right) {
  if (column.IsNull(left) || column.IsNull(right)) return !column.IsNull(right);
  return CompareValues(column, left, column, right) < 0;
}

// The row numbers, sorted by `columns`.
RowList SortedOrder(std::span<const ColumnPtr> columns, size_t rows) {
  RowList order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](uint32_t left, uint32_t right) {
    for (const ColumnPtr& column : columns) {
      if (Precedes(*column, left, right)) return true;
      if (Precedes(*column, right, left)) return false;
    }
    return false;
  });
  return order;
}

void AppendSortedList(const std::vector<std::string_view>& encoded, Column& lists) {
  Column values(lists.type().element());
  for (const std::string_view value : encoded) DecodeRow(value, {&values, 1});
  const ColumnPtr shared = Share(std::move(values));
  for (const uint32_t row : SortedOrder({&shared, 1}, encoded.size())) {
    lists.mutable_elements().AppendFrom(*shared, row);
  }
  lists.EndList();
}

// Gathers the rows of one node's table, from one store after another.
class Inspector {
 public:
  Inspector(const proto::JobGraph& graph, const proto::Node& node, size_t max_rows)
      : spec_(node.window()),
        input_(SchemaOf(graph, node.inputs(0))),
        max_rows_(max_rows),
        rows_(spec_, ContentsSchema(node)) {}

  absl::Status Read(StateStore& store) {
    return spec_.sliced() ? ReadSlices(store) : ReadWindows(store);
  }

  WindowContents Finish() {
    WindowContents contents{spec_.sliced(), rows_.schema(), rows_.Take(), total_rows_};
    std::vector<ColumnPtr>& columns = contents.rows.columns;
    if (columns.empty()) return contents;
    const RowList order = SortedOrder(
        std::span(columns).first(columns.size() - spec_.aggregates_size()), contents.rows.rows);
    for (ColumnPtr& column : columns) column = Share(column->Take(order));
    contents.rows.times.reset();
    return contents;
  }

 private:
  // Counts a row, and tells whether there is room to show it.
  bool Admit() { return std::cmp_less(total_rows_++, max_rows_); }

  absl::Status ReadSlices(StateStore& store) {
    const CellLayout layout(spec_);
    SliceStore slices(layout, store);
    WEIR_RETURN_IF_ERROR(slices.Open());
    for (auto& [start, slice] : slices.slices()) {
      for (auto& [group, log] : slice.logs) {
        WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Pane> pane, slices.Drain(log));
        AddPane(layout, *pane, SliceGrid(spec_).SliceOf(start));
      }
    }
    return absl::OkStatus();
  }

  void AddPane(const CellLayout& layout, const Pane& pane, Span slice) {
    const PackedEntries& values = pane.values();
    std::vector<std::vector<std::string_view>> by_tag(layout.TagOf(pane.keys().size(), 0));
    for (uint32_t id = 0; id < values.size(); ++id) by_tag[values.tag(id)].push_back(values.at(id));
    for (uint32_t key = 0; key < pane.keys().size(); ++key) {
      if (!Admit()) continue;
      for (size_t i = 0; i < layout.slots().size(); ++i) {
        const CellLayout::Slot& slot = layout.slots()[i];
        if (slot.distinct >= 0) {
          AppendSortedList(by_tag[layout.TagOf(key, slot.distinct)], rows_.aggregate(i));
        } else {
          // A slice's sum may be out of range where its window's is not. It is shown as NULL.
          slot.aggregate.AppendResult(pane.cell(key), rows_.aggregate(i)).IgnoreError();
        }
      }
      rows_.EndWindow(pane.keys().entries().at(key), slice);
    }
  }

  absl::Status ReadWindows(StateStore& store) {
    WEIR_ASSIGN_OR_RETURN(WindowFunction function, WindowFunction::Create(spec_, input_));
    const auto visit = [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
      ByteReader in(value);
      WindowSet set;
      set.Decode(in);
      if (!in.ok()) return Damaged("a stored window is malformed");
      for (WindowState& window : set.windows) {
        if (!window.has_content() || !Admit()) continue;
        WEIR_RETURN_IF_ERROR(function.Aggregate(window));
        AddWindow(function, window);
        rows_.EndWindow(KeyOfWindowSet(spec_, key), window.span);
      }
      return true;
    };
    for (int group = store.key_groups().first; group < store.key_groups().end; ++group) {
      WEIR_RETURN_IF_ERROR(store.Scan(group, StateTag::kWindows, {}, visit));
    }
    return absl::OkStatus();
  }

  void AddWindow(WindowFunction& function, const WindowState& window) {
    for (int i = 0; i < spec_.aggregates_size(); ++i) {
      const Accumulator& state = window.accumulators[i];
      if (!ShowsValues(spec_.aggregates(i))) {
        function.aggregates().AppendResult(window.accumulators, i, Timing::kEarly,
                                           rows_.aggregate(i));
        continue;
      }
      std::vector<std::string_view> values(state.set ? state.set->size() : 0);
      for (uint32_t id = 0; id < values.size(); ++id) values[id] = state.set->entries().at(id);
      AppendSortedList(values, rows_.aggregate(i));
    }
  }

  const proto::Window& spec_;
  const Schema input_;
  const size_t max_rows_;
  WindowRows rows_;
  int64_t total_rows_ = 0;
};

}  // namespace

absl::StatusOr<WindowContents> InspectWindow(const proto::Checkpoint& checkpoint, int node,
                                             const std::shared_ptr<Storage>& job_folder,
                                             size_t max_rows) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<state::WorkFolder> work,
                        state::WorkFolder::Create(""));
  const state::MemoryBudget memory(256 << 20, 1);
  const std::atomic<bool> stopping = false;
  const proto::Node window = WithoutPlugins(checkpoint.graph().nodes(node));
  Inspector inspector(checkpoint.graph(), window, max_rows);
  for (const proto::SubtaskState& state : checkpoint.states()) {
    if (state.state_name() != window.state_name()) continue;
    const proto::KeyedState& keyed = state.keyed();
    WEIR_ASSIGN_OR_RETURN(
        const std::unique_ptr<StateStore> store,
        StateStore::Open({.folder = work->path() + "/state",
                          .key_groups = {keyed.first_key_group(), keyed.end_key_group()},
                          .cache = memory.block_cache(),
                          .recovery_cache = std::make_shared<state::LocalRecoveryCache>(
                              work->path() + "/cache", job_folder),
                          .stopping = &stopping},
                         {keyed}, CheckpointId(checkpoint.id())));
    WEIR_RETURN_IF_ERROR(inspector.Read(*store));
  }
  return inspector.Finish();
}

}  // namespace weir::operators
