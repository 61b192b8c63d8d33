#include "connectors/stdout/printer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "connectors/stdout/stdout.pb.h"

namespace weir::connectors {
namespace {

constexpr std::string_view kNullCell = "<NULL>";

std::string_view SignOf(RowKind kind) {
  constexpr std::array<std::string_view, 4> kSigns = {"+I", "-U", "+U", "-D"};
  return kSigns[static_cast<int>(kind)];
}

size_t UsualWidth(const Type& type) {
  switch (type.kind()) {
    case Type::kBoolean:
    case Type::kTinyint:
    case Type::kSmallint:
      return kNullCell.size();
    case Type::kInt:
      return 11;
    case Type::kBigint:
      return 20;
    case Type::kDecimal:
      return type.precision() + 2;
    case Type::kDate:
      return 10;
    case Type::kTime:
      return type.precision() == 0 ? 8 : type.precision() + 9;
    case Type::kTimestampLtz:
    case Type::kTimestamp:
      return type.precision() == 0 ? 19 : 20 + (type.precision() + 2) / 3 * 3;
    default:
      return 30;
  }
}

// East Asian characters and emoji take two places on a terminal.
size_t DisplayWidth(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kWide = {{
      {"\u1100", "\u1160"},
      {"\u2e80", "\ua4d0"},
      {"\uac00", "\ud7a4"},
      {"\uf900", "\ufb00"},
      {"\uff01", "\uff61"},
      {"\U0001f300", "\U00040000"},
  }};
  size_t width = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    if ((text.front() & 0xc0) == 0x80) continue;
    const auto holds = [&](const auto& range) {
      return text >= range.first && text < range.second;
    };
    width += std::ranges::any_of(kWide, holds) ? 2 : 1;
  }
  return width;
}

}  // namespace

RowPrinter::RowPrinter(const SinkContext& context, absl::TimeZone zone, bool escape_controls)
    : schema_(context.schema),
      zone_(zone),
      tableau_(context.spec.GetExtension(proto::StdoutSink::standard_output).style() ==
               proto::StdoutSink::TABLEAU),
      escape_controls_(escape_controls),
      prefix_(context.spec.GetExtension(proto::StdoutSink::standard_output).identifier()) {
  if (context.subtask.count > 1) {
    prefix_ += fmt::format("{}{}", prefix_.empty() ? "" : ":", context.subtask.index + 1);
  }
  if (!prefix_.empty()) prefix_ += "> ";
  for (const Field& field : schema_) {
    widths_.push_back(
        std::max({UsualWidth(field.type), kNullCell.size(), DisplayWidth(Printable(field.name))}));
  }
}

std::string RowPrinter::Border() const {
  std::string border = "+----+";
  for (const size_t width : widths_) border += std::string(width + 2, '-') + "+";
  return border + "\n";
}

std::string RowPrinter::Header() const {
  if (!tableau_) return "";
  ByteBuffer names;
  for (size_t i = 0; i < schema_.size(); ++i) AppendCell(schema_[i].name, i, names);
  return fmt::format("{0}| op |{1}\n{0}", Border(), names.view());
}

std::string RowPrinter::Footer(int64_t rows) const {
  if (!tableau_) return "";
  return fmt::format("{}Received a total of {} {}\n", Border(), rows, rows == 1 ? "row" : "rows");
}

void RowPrinter::Append(const Batch& batch, ByteBuffer& out) {
  for (size_t row = 0; row < batch.rows; ++row) {
    if (!tableau_) {
      AppendPrinted(batch, row, out);
      continue;
    }
    out.Append(fmt::format("| {} |", SignOf(batch.kind(row))));
    for (size_t i = 0; i < schema_.size(); ++i) {
      const Column& column = *batch.columns[i];
      scratch_.Clear();
      if (!column.IsNull(row)) AppendAsString(column, row, zone_, scratch_);
      AppendCell(column.IsNull(row) ? kNullCell : scratch_.view(), i, out);
    }
    out.AppendByte('\n');
  }
}

void RowPrinter::AppendPrinted(const Batch& batch, size_t row, ByteBuffer& out) {
  scratch_.Clear();
  for (size_t i = 0; i < schema_.size(); ++i) {
    if (i > 0) scratch_.Append(", ");
    if (batch.columns[i]->IsNull(row)) {
      scratch_.Append("null");
    } else {
      AppendAsPrinted(*batch.columns[i], row, scratch_);
    }
  }
  out.Append(prefix_);
  out.Append(SignOf(batch.kind(row)));
  out.AppendByte('[');
  if (escape_controls_) {
    out.Append(Printable(scratch_.view()));
  } else {
    out.Append(scratch_.view());
  }
  out.Append("]\n");
}

void RowPrinter::AppendCell(std::string_view text, size_t column, ByteBuffer& out) const {
  const std::string shown = Printable(text);
  const size_t spaces = 1 + widths_[column] - std::min(DisplayWidth(shown), widths_[column]);
  std::fill_n(out.Extend(spaces), spaces, ' ');
  out.Append(shown);
  out.Append(" |");
}

}  // namespace weir::connectors
