#include "operators/plugin/aggregate.h"

#include <utility>

namespace weir::operators {

WeirRows PluginAggregate::RowsOf(const Column& arguments, size_t first, size_t count) {
  const std::span<const Column> fields = arguments.fields();
  arguments_.Reset(count, fields.size());
  for (size_t i = 0; i < fields.size(); ++i) arguments_.Fill(i, fields[i], first);
  return arguments_.all();
}

std::string_view PluginAggregate::Change(auto entry, std::string_view state, auto argument) {
  kept_ = false;
  Run(entry, AsPluginBytes(state), argument);
  if (!kept_) next_ = state;
  std::swap(next_, state_);
  return state_;
}

std::string_view PluginAggregate::Add(std::string_view state, const Column& arguments, size_t row,
                                      size_t count) {
  const WeirRows rows = RowsOf(arguments, row, count);
  return Change(&WeirFunction::add, state, &rows);
}

std::string_view PluginAggregate::Retract(std::string_view state, const Column& arguments,
                                          size_t row) {
  const WeirRows rows = RowsOf(arguments, row, 1);
  return Change(&WeirFunction::retract, state, &rows);
}

std::string_view PluginAggregate::Merge(std::string_view state, std::string_view other) {
  return Change(&WeirFunction::merge, state, AsPluginBytes(other));
}

void PluginAggregate::AppendResult(std::string_view state, Column& results) {
  const size_t before = results.size();
  results_ = &results;
  Run(&WeirFunction::finish, AsPluginBytes(state));
  if (std::exchange(results_, nullptr) != nullptr) Blame(Invalid("it gave no result"));
  if (status().ok()) return;
  results.Truncate(before);
  results.AppendNull();
}

void PluginAggregate::Keep(std::string_view state) {
  next_ = state;
  kept_ = true;
}

void PluginAggregate::Emit(size_t output, const WeirValue* values) {
  if (results_ == nullptr || output != 0) return PluginHost::Emit(output, values);
  Append(values, {std::exchange(results_, nullptr), 1});
}

}  // namespace weir::operators
