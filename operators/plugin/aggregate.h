#pragma once

#include <string>
#include <string_view>

#include "operators/plugin/instance.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// A plug-in's aggregate function. Each call takes an accumulator as bytes and returns the next one,
// which is valid until the next call. `arguments` is a column of ROWs.
class PluginAggregate final : public PluginInstance {
 public:
  explicit PluginAggregate(const proto::Aggregate& spec) : PluginInstance(spec.plugin()) {}

  std::string_view Add(std::string_view state, const Column& arguments, size_t row,
                       size_t count = 1);
  std::string_view Retract(std::string_view state, const Column& arguments, size_t row);
  std::string_view Merge(std::string_view state, std::string_view other);
  // Appends NULL if the plug-in fails.
  void AppendResult(std::string_view state, Column& results);

 private:
  WeirRows RowsOf(const Column& arguments, size_t first, size_t count);
  std::string_view Change(auto entry, std::string_view state, auto argument);
  void Keep(std::string_view state) override;
  void Emit(size_t output, const WeirValue* values) override;

  PluginRows arguments_;
  std::string state_;
  std::string next_;  // Separate from `state_`, which the plug-in may still be reading.
  bool kept_ = false;
  Column* results_ = nullptr;
};

}  // namespace weir::operators
