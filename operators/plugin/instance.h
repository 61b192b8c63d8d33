#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/data/batch.h"
#include "expr/evaluator.h"
#include "operators/plugin/host.h"
#include "operators/plugin/values.h"
#include "proto/plugin.pb.h"

namespace weir::operators {

// One instance of a plug-in's function, in one place of one subtask. If the function is missing or
// its setup fails, status() says so.
class PluginInstance : public PluginHost {
 public:
  // For the planner: sets the function up, and returns its declarations. The library must be
  // loaded.
  static proto::PluginAnswer Answer(const std::string& sha256,
                                    const proto::PluginQuestion& question);

  ~PluginInstance() override;

 protected:
  // Fails unless the function declares the same as when the job was planned.
  explicit PluginInstance(const proto::PluginUse& use);

  // Runs one of the function's entries.
  template <typename Entry, typename... Arguments>
  const absl::Status& Run(Entry WeirFunction::* entry, const Arguments&... arguments) {
    return Enter([&] { (entries_.*entry)(self_, call(), arguments...); });
  }

  // The same for an entry that returns an action. Returns zero after a failure.
  template <typename Entry, typename... Arguments>
  int32_t Ask(Entry WeirFunction::* entry, const Arguments&... arguments) {
    int32_t action = 0;
    return Enter([&] { action = (entries_.*entry)(self_, call(), arguments...); }).ok() ? action
                                                                                        : 0;
  }

  // Evaluates the function's inputs for `batch` into inputs().
  const absl::Status& LoadInputs(const Batch& batch);
  const PluginRows& inputs() const { return inputs_.rows; }

  // Implements Key. `key` is the encoded `key_columns` of a row of `input`.
  const WeirValue* InputsOfKey(std::string_view key, const Schema& input,
                               std::span<const int> key_columns);

  // Appends one of `values` to each of `columns`.
  void Append(const WeirValue* values, std::span<Column> columns);

 private:
  struct Inputs {
    std::vector<ColumnPtr> columns;  // Backs `rows`.
    PluginRows rows;
  };

  PluginInstance(const std::string& sha256, const proto::PluginQuestion& question);

  void Evaluate(const Batch& batch, Inputs& inputs);
  bool MayDeclare();

  std::optional<WeirValue> Option(std::string_view name, std::string_view type) final;
  void AddInput(std::string_view name, std::string_view type) final;
  void AddOutput(std::string_view name, std::span<const WeirField> fields) final;
  void AddState(std::string_view name, std::string_view type, int64_t ttl_ms) final;
  void NeedEventTime() final;

  WeirFunction entries_ = {};
  void* self_ = nullptr;
  const proto::PluginQuestion* setup_ = nullptr;  // While it is being created.
  proto::PluginFunction declared_;
  std::string refused_option_;

  std::vector<std::unique_ptr<expr::Evaluator>> evaluators_;
  Inputs inputs_;
  Inputs key_inputs_;
  std::optional<std::string> last_key_;  // That of `key_inputs_`.
};

}  // namespace weir::operators
