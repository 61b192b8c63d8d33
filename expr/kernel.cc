#include "expr/kernel.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "expr/numbers.h"

namespace weir::expr {

Function& AddFunction(FunctionTable& table, std::string_view name,
                      std::initializer_list<Type::Kind> parameters, Type::Kind result,
                      Kernel kernel) {
  table.push_back({std::string(name), parameters, result, kernel});
  return table.back();
}

Function& AddVariadic(FunctionTable& table, std::string_view name,
                      std::initializer_list<Type::Kind> parameters, Type::Kind result,
                      Kernel kernel) {
  AddFunction(table, name, parameters, result, kernel).variadic = true;
  return table.back();
}

void AddShorter(FunctionTable& table, int count) {
  for (; count > 0; --count) {
    Function shorter = table.back();
    shorter.parameters.pop_back();
    shorter.variadic = false;
    table.push_back(std::move(shorter));
  }
}

void AddAlias(FunctionTable& table, std::string_view alias, std::string_view name) {
  for (size_t i = 0, count = table.size(); i < count; ++i) {
    if (table[i].name != name) continue;
    Function copy = table[i];
    copy.name = alias;
    table.push_back(std::move(copy));
  }
}

bool GivesStrings(std::span<const Argument> /*arguments*/, Overload& overload) {
  overload.result = Type::ArrayOf(Type::kString);
  return true;
}

// Not Invalid, since that would blame a single row, which could then be skipped.
absl::Status TooMuchText() { return Unmet("an expression makes over 1 GiB of text at once"); }

size_t OperandBytes(const Call& call) {
  size_t bytes = 0;
  for (const Operand& operand : call.operands) {
    bytes += operand.column().memory_bytes() * (operand.constant() ? call.rows : 1);
  }
  return bytes;
}

bool HasNull(const Call& call, size_t row) {
  return std::ranges::any_of(call.operands,
                             [&](const Operand& operand) { return operand.IsNull(row); });
}

absl::Status OverflowAt(const Call& call, size_t row) {
  std::vector<std::string> values;
  for (const Operand& operand : call.operands) {
    ByteBuffer text;
    AppendAsString(operand.column(), operand.IndexOf(row), call.site.zone, text);
    const bool quoted = operand.column().type() == Type::kString;
    values.push_back(quoted ? fmt::format("'{}'", Excerpt(text.view())) : std::string(text.view()));
  }
  const std::string& name = call.site.function->name;
  if (name == "cast") {
    return Overflow(values[0], call.result,
                    call.result.is_timestamp() ? "" : "use a wider type, or TRY_CAST to get NULL");
  }
  const bool infix = values.size() == 2 && !absl::ascii_isalpha(name[0]);
  return Overflow(infix ? fmt::format("{} {} {}", values[0], name, values[1])
                        : fmt::format("{}({})", name, absl::StrJoin(values, ", ")),
                  call.result, name == "timestampdiff" ? "count in a larger unit" : "");
}

ResultWriter::ResultWriter(const Call& call) : call_(call), others_(call.result) {
  if (call.result.layout() == Layout::kWord) {
    words_.resize(call.rows);
  } else {
    others_.Reserve(call.rows);
  }
}

ResultWriter::~ResultWriter() = default;

bool ResultWriter::Put(size_t /*row*/, std::string_view value) {
  text_bytes_ += value.size();
  if (text_bytes_ > kMaxTextBytes) return Fail(TooMuchText());
  others_.AppendString(value);
  return true;
}

bool ResultWriter::Put(size_t row, Cell value) {
  if (value.IsNull()) return PutNull(row);
  if (!words_.empty()) return Put(row, value.column->Int(value.row));
  if (others_.type().layout() == Layout::kBytes) return Put(row, value.column->String(value.row));
  others_.AppendFrom(*value.column, value.row);
  return others_.memory_bytes() <= kMaxTextBytes || Fail(TooMuchText());
}

bool ResultWriter::PutNull(size_t row) {
  if (words_.empty()) {
    others_.AppendNull();
  } else {
    null_words_.push_back(static_cast<uint32_t>(row));
  }
  return true;
}

bool ResultWriter::Fail(const absl::Status& status) {
  status_ = status;
  return false;
}

bool ResultWriter::Overflow(size_t row) { return Fail(OverflowAt(call_, row)); }

absl::StatusOr<Column> ResultWriter::Finish() {
  WEIR_RETURN_IF_ERROR(status_);
  if (words_.empty()) return std::move(others_);
  Column column(others_.type(), std::move(words_));
  for (const uint32_t row : null_words_) column.SetNull(row);
  return column;
}

}  // namespace weir::expr
