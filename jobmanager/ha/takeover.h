// How an elected JobManager comes by the jobs, and how a deposed one is kept from them.
//
// Storage knows nothing of elections. All it offers is that one writer wins each place in a job's
// log. So a new leader reads the logs, *then* has etcd confirm its term, and only then appends. If
// a successor is elected after the confirmation, whatever it writes comes after what was read, and
// the append loses; if before, the confirmation fails. This compares no tokens and trusts no clock,
// so it holds wherever a process freezes, and whatever etcd has forgotten.
#pragma once

#include <memory>
#include <vector>

#include "common/storage/storage.h"
#include "jobmanager/ha/election.h"
#include "jobmanager/store/stored_job.h"

namespace weir::jobmanager {

// `storage`, but refusing every change once `term` is not held.
std::shared_ptr<Storage> StorageForTerm(std::shared_ptr<Storage> storage,
                                        std::shared_ptr<const LeaderTerm> term);

// Every job in `storage`, oldest first. No earlier leader can write to their logs any more, and the
// epoch of each that is still alive is at least the term's token. Aborted if the term is over.
absl::StatusOr<std::vector<StoredJob>> ClaimJobs(const std::shared_ptr<Storage>& storage,
                                                 const LeaderTerm& term);

// The same where there is no election.
absl::StatusOr<std::vector<StoredJob>> ClaimJobs(const std::shared_ptr<Storage>& storage);

}  // namespace weir::jobmanager
