// Adapters for a plug-in's assigner, trigger, evictor and window function.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "operators/plugin/instance.h"
#include "operators/window/general/trigger.h"

namespace weir::operators {

class PluginAssigner final : public PluginInstance {
 public:
  explicit PluginAssigner(const proto::PluginUse& use) : PluginInstance(use) {}

  using PluginInstance::LoadInputs;

  // Replaces `windows`, for a row of the batch that was loaded last.
  absl::Status Assign(int64_t time, uint32_t row, std::vector<Span>& windows);

 private:
  void AddWindow(int64_t start_ms, int64_t end_ms) override;

  std::vector<Span>* windows_ = nullptr;
};

// `alone`: the window has no other trigger.
absl::StatusOr<std::unique_ptr<Trigger>> MakePluginTrigger(const proto::PluginUse& use, bool alone);

class PluginEvictor final : public PluginInstance {
 public:
  explicit PluginEvictor(const proto::PluginUse& use) : PluginInstance(use) {}

  absl::StatusOr<std::vector<bool>> RowsToKeep(const Batch& rows, Span window);
};

class PluginWindowFunction final : public PluginInstance {
 public:
  PluginWindowFunction(const proto::Window& spec, Schema input);

  // Returns the number of rows that it appended to `results`.
  absl::StatusOr<size_t> Apply(const Batch& rows, std::string_view key, Span window,
                               std::span<Column> results);

 private:
  void Emit(size_t output, const WeirValue* values) override;
  const WeirValue* Key() override { return InputsOfKey(key_, input_, key_columns_); }

  const Schema input_;
  const std::vector<int> key_columns_;
  std::string_view key_;
  std::span<Column> results_;
  size_t emitted_ = 0;
};

}  // namespace weir::operators
