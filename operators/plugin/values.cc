#include "operators/plugin/values.h"

#include <array>
#include <cmath>
#include <string>
#include <utility>

#include <absl/strings/numbers.h>
#include <simdjson.h>

#include "common/base/text.h"
#include "common/time/duration.h"
#include "common/time/timestamp.h"
#include "expr/kernel.h"

namespace weir::operators {
namespace {

constexpr int kMaxArrayDepth = 4;

constexpr auto kPluginTypes = std::to_array<std::pair<std::string_view, Type::Kind>>({
    {"boolean", Type::kBoolean},
    {"int", Type::kInt},
    {"bigint", Type::kBigint},
    {"double", Type::kDouble},
    {"string", Type::kString},
    {"bytes", Type::kBytes},
    {"timestamp", Type::kTimestampLtz},
});

absl::StatusOr<int64_t> ParseWholeOption(std::string_view text, std::string_view type) {
  if (type == "duration") return ParseDuration(text);
  if (type == "timestamp") return ParseTimestamp(text);
  std::string word(text);
  if (type == "boolean") {
    if (bool flag = word == "on"; flag || word == "off" || absl::SimpleAtob(word, &flag)) {
      return flag ? 1 : 0;
    }
    return Invalid("it is true or false, not '{}'", Excerpt(text));
  }
  if (type != "int" && type != "bigint") return Invalid("no option is a {}", Excerpt(type));
  std::erase(word, '_');
  int64_t number = 0;
  if (absl::SimpleAtoi(word, &number) && (type != "int" || std::in_range<int32_t>(number))) {
    return number;
  }
  return Invalid("it is a whole number of {} bits, not '{}'", type == "int" ? 32 : 64,
                 Excerpt(text));
}

}  // namespace

absl::StatusOr<Type> PluginType(std::string_view name) {
  constexpr std::string_view kArray = "array<";
  std::string_view inner = name;
  int depth = 0;
  for (; depth < kMaxArrayDepth && inner.starts_with(kArray) && inner.ends_with('>'); ++depth) {
    inner = inner.substr(kArray.size(), inner.size() - kArray.size() - 1);
  }
  for (const auto& [known, kind] : kPluginTypes) {
    if (known != inner) continue;
    Type type = kind;
    while (depth-- > 0) type = Type::ArrayOf(type);
    return type;
  }
  return Invalid("no column of a plug-in has the type '{}'", Excerpt(name));
}

absl::StatusOr<WeirValue> ParsePluginOption(std::string_view text, std::string_view type) {
  WeirValue value = {};
  if (type == "string") {
    value.as.bytes = text.data();
    value.size = static_cast<uint32_t>(text.size());
  } else if (type == "double") {
    if (!absl::SimpleAtod(std::string(text), &value.as.real) || !std::isfinite(value.as.real)) {
      return Invalid("it is a number, not '{}'", Excerpt(text));
    }
  } else {
    WEIR_ASSIGN_OR_RETURN(value.as.integer, ParseWholeOption(text, type));
  }
  return value;
}

absl::Status AppendPluginValue(const WeirValue& value, Column& column) {
  const Type& type = column.type();
  if (value.is_null != 0) {
    column.AppendNull();
  } else if (type.layout() == Layout::kList) {
    for (uint32_t i = 0; i < value.size; ++i) {
      WEIR_RETURN_IF_ERROR(AppendPluginValue(value.as.elements[i], column.mutable_elements()));
    }
    column.EndList();
  } else if (type.layout() == Layout::kBytes) {
    const std::string_view text(value.as.bytes, value.size);
    if (column.memory_bytes() + text.size() > expr::kMaxTextBytes) return expr::TooMuchText();
    if (type.kind() == Type::kString && !simdjson::validate_utf8(text)) {
      return Invalid("it gave the string '{}', which is not UTF-8", Excerpt(text));
    }
    column.AppendString(text);
  } else if (type.kind() == Type::kDouble) {
    column.AppendDouble(value.as.real);
  } else {
    const int64_t word = value.as.integer;
    if (type.kind() == Type::kTimestampLtz &&
        (word < kEarliestTimestamp || word > kLatestTimestamp)) {
      return Invalid("it gave a timestamp outside the years 0000 to 9999: {} ms", word);
    }
    if (type.kind() == Type::kInt && !std::in_range<int32_t>(word)) {
      return Invalid("it gave {} for an int", word);
    }
    column.AppendInt(type.kind() == Type::kBoolean && word != 0 ? 1 : word);
  }
  return absl::OkStatus();
}

void PluginRows::Reset(size_t count, size_t width, const int64_t* times) {
  values_.resize(count * width + 1);  // So that even rows without columns have an address.
  elements_.clear();
  times_ = times;
  count_ = count;
  width_ = width;
}

void PluginRows::Fill(size_t index, const Column& column, size_t first, bool constant) {
  for (size_t row = 0; row < count_; ++row) {
    values_[row * width_ + index] = ValueAt(column, constant ? first : first + row);
  }
}

WeirValue PluginRows::ValueAt(const Column& column, size_t row) {
  WeirValue value = {};
  if (column.IsNull(row)) {
    value.is_null = 1;
  } else if (column.type().kind() == Type::kDouble) {
    value.as.real = column.Double(row);
  } else if (column.type().layout() == Layout::kWord) {
    value.as.integer = column.Int(row);
  } else if (column.type().layout() == Layout::kBytes) {
    const std::string_view text = column.String(row);
    value.as.bytes = text.data();
    value.size = static_cast<uint32_t>(text.size());
  } else {
    std::vector<WeirValue>& elements = elements_.emplace_front();
    for (size_t at = column.ListBegin(row); at < column.ListEnd(row); ++at) {
      elements.push_back(ValueAt(column.elements(), at));
    }
    value.as.elements = elements.data();
    value.size = static_cast<uint32_t>(elements.size());
  }
  return value;
}

}  // namespace weir::operators
