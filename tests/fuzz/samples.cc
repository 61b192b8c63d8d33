#include "tests/fuzz/samples.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <sstream>

#include "common/data/value_text.h"
#include "common/time/timestamp.h"
#include "tests/fuzz/promises.h"

namespace weir::fuzz {
namespace {

namespace fs = std::filesystem;

SampleCase ReadArchive(const fs::path& path) {
  SampleCase files;
  std::string name;
  std::istringstream lines(ReadProjectFile(path));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("-- ") && line.ends_with(" --")) {
      name = line.substr(3, line.size() - 6);
    } else if (!name.empty() && !name.starts_with("expected/")) {
      files[name] += line + "\n";
    }
  }
  return files;
}

std::vector<SampleCase> ReadCases() {
  std::map<fs::path, SampleCase> examples;
  for (const fs::path& path : ListProjectFiles("examples")) {
    const fs::path folder = path.parent_path();
    if (fs::exists(folder / "job.yaml")) examples[folder][path.filename()] = ReadProjectFile(path);
  }
  std::vector<SampleCase> cases;
  cases.reserve(examples.size());
  for (const auto& [folder, files] : examples) cases.push_back(files);
  for (const fs::path& path : ListProjectFiles("tests/conformance")) {
    if (path.extension() == ".txtar") cases.push_back(ReadArchive(path));
  }
  return cases;
}

constexpr int kEdgeValues = 5;

// The least and the greatest word of a type that is no fraction.
std::pair<int64_t, int64_t> RangeOf(const Type& type) {
  constexpr int64_t kDayMs = 86'400'000;
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  switch (type.kind()) {
    case Type::kBoolean:
      return {0, 1};
    case Type::kTinyint:
      return {INT8_MIN, INT8_MAX};
    case Type::kSmallint:
      return {INT16_MIN, INT16_MAX};
    case Type::kInt:
      return {INT32_MIN, INT32_MAX};
    case Type::kDate:
      return {kEarliestTimestamp / kDayMs, kLatestTimestamp / kDayMs};
    case Type::kTime:
      return {0, kDayMs - 1};
    default:
      if (!type.is_timestamp() || type.precision() > 6) return {-kMost - 1, kMost};
      return {kEarliestTimestamp * type.ticks_per_ms(), kLatestTimestamp * type.ticks_per_ms()};
  }
}

// The value with this `index`, or from kEdgeValues on a null.
void AppendEdge(int index, Column& column) {
  const Type& type = column.type();
  const auto pick = [&]<typename T>(std::initializer_list<T> values) {
    return values.begin()[index];
  };
  if (index >= kEdgeValues) {
    column.AppendNull();
  } else if (type.layout() == Layout::kFields) {
    for (Column& field : column.mutable_fields()) AppendEdge(index++, field);
  } else if (type.layout() == Layout::kList) {
    for (int i = 0; i < index; ++i) AppendEdge(2 * i, column.mutable_elements());
    column.EndList();
  } else if (type.kind() == Type::kDecimal) {
    const Int128 most = PowerOfTen(type.precision()) - 1;
    column.AppendDecimal(pick.operator()<Int128>({150, 0, -1, most, -most}));
  } else if (type.is_floating()) {
    const double most = type == Type::kFloat ? std::numeric_limits<float>::max()
                                             : std::numeric_limits<double>::max();
    column.AppendDouble(pick.operator()<double>({2.5, -0.0, most, -HUGE_VAL, std::nan("")}));
  } else if (type.layout() == Layout::kBytes) {
    column.AppendString(pick.operator()<std::string_view>(
        {"straße, 🙂", "", "2026-03-29 02:30:00", R"({"a":[1,null,{"b":"\u00e9"}]})",
         type == Type::kBytes ? "\xff\x80" : "-12.5"}));
  } else {
    const auto [least, most] = RangeOf(type);
    column.AppendInt(std::clamp(pick.operator()<int64_t>({2, 0, -1, most, least}), least, most));
  }
}

Batch MakeEdgeRows() {
  // In the later rows the columns are out of step, so that unlike values meet.
  constexpr int kRows = 2 * (kEdgeValues + 1);
  std::vector<Column> columns = MakeColumns(EdgeSchema());
  for (int row = 0; row < kRows; ++row) {
    for (int i = 0; i < std::ssize(columns); ++i) {
      const bool is_map = columns[i].type().kind() == Type::kMap;  // Its keys are never null.
      const int index = (row <= kEdgeValues ? row : row + i) % (kEdgeValues + 1);
      AppendEdge(is_map && index == kEdgeValues - 1 ? 1 : index, columns[i]);
    }
  }
  return Batch::Of(std::move(columns), kRows);
}

}  // namespace

std::string ReadProjectFile(const fs::path& path) {
  const std::ifstream file(WEIR_SOURCE_DIR / path, std::ios::binary);
  Require(file.good(), "a sample can be read", path.string());
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

std::vector<fs::path> ListProjectFiles(const fs::path& folder) {
  std::vector<fs::path> paths;
  if (!fs::exists(WEIR_SOURCE_DIR / folder)) return paths;
  for (const auto& entry : fs::recursive_directory_iterator(WEIR_SOURCE_DIR / folder)) {
    if (entry.is_regular_file()) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

const std::vector<SampleCase>& SampleCases() {
  static const std::vector<SampleCase> kCases = ReadCases();
  return kCases;
}

Inputs SampleFiles(const std::string& name) {
  Inputs texts;
  for (const SampleCase& files : SampleCases()) {
    if (files.contains(name)) texts.push_back(files.at(name));
  }
  return texts;
}

absl::StatusOr<planner::Plan> PlanSample(std::string_view text, std::string_view name) {
  return planner::PlanJobText(std::string(text), fmt::format("{}{}", kJobFolder, name),
                              {.foreign = true});
}

const Schema& EdgeSchema() {
  static const Schema kSchema = {{"ok", Type::kBoolean},
                                 {"tiny", Type::kTinyint},
                                 {"n", Type::kInt},
                                 {"big", Type::kBigint},
                                 {"price", Type::Decimal(10, 2)},
                                 {"huge", Type::Decimal(38, 0)},
                                 {"fine", Type::Decimal(38, 38)},
                                 {"f", Type::kFloat},
                                 {"x", Type::kDouble},
                                 {"s", Type::kString},
                                 {"u", Type::kString},
                                 {"bin", Type::kBytes},
                                 {"d", Type::kDate},
                                 {"t", Type::WithPrecision(Type::kTime, 3)},
                                 {"ts", Type::kTimestampLtz},
                                 {"wall", Type::WithPrecision(Type::kTimestamp, 6)},
                                 {"nanos", Type::WithPrecision(Type::kTimestamp, 9)},
                                 {"tags", Type::ArrayOf(Type::kInt)},
                                 {"words", Type::ArrayOf(Type::kString)},
                                 {"m", Type::MapOf(Type::kString, Type::kBigint)},
                                 {"r", Type::RowOf({{"a", Type::kString}, {"b", Type::kDouble}})}};
  return kSchema;
}

const Batch& EdgeRows() {
  static const Batch kRows = MakeEdgeRows();
  return kRows;
}

}  // namespace weir::fuzz
