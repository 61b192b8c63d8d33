// How a new leader takes the jobs over, and fences the old leader.
//
// Storage guarantees only that one writer wins each position in a job's log. So a new leader reads
// the logs, *then* has etcd confirm its term, and only then appends. If a successor is elected
// before the confirmation, the confirmation fails. If it is elected later, its record takes the
// next position and our append fails. This relies on no token and no clock, so it is safe wherever
// a process freezes, and even if etcd loses its data.
#pragma once

#include <memory>
#include <vector>

#include "common/storage/storage.h"
#include "jobmanager/ha/election.h"
#include "jobmanager/store/stored_job.h"

namespace weir::jobmanager {

// Wraps `storage` so that every write and removal fails once `term` has ended.
std::shared_ptr<Storage> StorageForTerm(std::shared_ptr<Storage> storage,
                                        std::shared_ptr<const LeaderTerm> term);

// Loads every job in `storage`, oldest first, and appends to its log, so that no earlier leader
// can. The epoch of each live job rises to at least the term's token. Returns Aborted if the term
// is over. `term` is null without an election.
absl::StatusOr<std::vector<StoredJob>> ClaimJobs(const std::shared_ptr<Storage>& storage,
                                                 const LeaderTerm* term = nullptr);

}  // namespace weir::jobmanager
