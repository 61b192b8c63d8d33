#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "jobmanager/store/job_store.h"
#include "tests/simulation/broker.h"
#include "tests/simulation/bucket.h"
#include "tests/simulation/workload.h"

namespace weir::sim {

// Watches storage and Kafka, and convicts the schedule at the very change that repeats a row,
// commits a wrong one, or leaves a kept checkpoint without one of its files.
class Checker {
 public:
  Checker(Network& network, Bucket& bucket, Broker& broker, const Workload& workload);

  // The newest in the job's log.
  const proto::JobRecord& record() const { return record_; }

  // Reads the checkpoint or savepoint at `url` as a restore would.
  static void CheckRestorable(const std::string& url);
  void CheckKeptCheckpoints() const;

  // For a job that has finished.
  void CheckNothingLost() const;
  void CheckNoLitter() const;

 private:
  struct Output {
    std::string_view name;
    std::map<std::string, bool, std::less<>> committed;  // For each row that is expected.
  };

  static void OnRow(Output& output, std::string_view row);
  void OnCreated(const std::string& key, const std::string& contents);
  void OnRecord();

  Network& network_;
  const Bucket& bucket_;
  Output kafka_{"Kafka"};
  Output files_{"the folder"};
  std::string job_folder_;  // A key.
  proto::JobRecord record_;
  std::map<int64_t, std::set<std::string>> keys_of_checkpoint_;
  std::set<std::string> needed_keys_;
};

}  // namespace weir::sim
