// A job's status in words.
#pragma once

#include <string>

#include "common/base/status.h"
#include "proto/client.pb.h"

namespace weir::cli {

// The page that `weir status` prints.
std::string StatusPage(const proto::JobStatus& status);

// One line, without a line break, for a job under way.
std::string ProgressText(const proto::JobStatus& status);

// The summary of a run: the rows read, written, skipped and late, and any warnings.
std::string ClosingSummary(const proto::JobStatus& status, int64_t elapsed_ms);

// The result of a command that has waited for the job to end.
absl::Status OutcomeOf(const proto::JobStatus& status);

// "RUNNING", or "RUNNING (unhealthy)".
std::string StateText(const proto::JobStatus& status);

// "4", or "2 of 4" while slots are short.
std::string ParallelismText(const proto::JobStatus& status);

// A table of what is kept, new or unusable, by operator and column.
std::string StateMatchText(const proto::StateMatch& match);

}  // namespace weir::cli
