// What seeds are made of: the project's own jobs and data, and values at the edges of each type.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "planner/planner.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {

// A relative path starts at the root of the checkout.
std::string ReadProjectFile(const std::filesystem::path& path);

// Those in `folder` and below, in order. None if there is no such folder.
std::vector<std::filesystem::path> ListProjectFiles(const std::filesystem::path& folder);

// The files of one example or conformance case, by name.
using SampleCase = std::map<std::string, std::string>;
const std::vector<SampleCase>& SampleCases();

// The contents of each case's file of that name.
Inputs SampleFiles(const std::string& name);

// As a JobManager plans text that it is sent: without plug-ins or the environment. `name` is
// job.sql or job.yaml.
inline constexpr std::string_view kJobFolder = "/fuzz/";
absl::StatusOr<planner::Plan> PlanSample(std::string_view text, std::string_view name);

// A column of each kind, with its least and greatest values, some awkward ones, and a null.
const Schema& EdgeSchema();
const Batch& EdgeRows();

}  // namespace weir::fuzz
