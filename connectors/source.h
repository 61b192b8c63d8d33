// The contract between a source connector and the task that drives it.
//
// A connector finds splits, fetches and decodes. The task decides which split to read next, and
// looks after watermarks, idleness, rate limits and what becomes of bad rows.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/status.h"
#include "common/data/batch.h"
#include "common/time/clock.h"
#include "formats/split_read.h"
#include "proto/connector.pb.h"

namespace weir::connectors {

// Reads one split in order. Only the task's thread calls it, and no call waits for the network.
class SplitReader {
 public:
  enum class Supply {
    kReady,     // Read would make progress now.
    kFetching,  // There are unread records, or may be, but they have yet to arrive.
    kCaughtUp,  // Known to be read to its end, for now.
    // Read to its end and unlikely to grow, like a watched file that has lain still. With no
    // `idle_after`, it stops holding the subtask's other splits back until it is ready again.
    kDormant,
    kFinished,  // Read to its end for good.
  };

  virtual ~SplitReader() = default;

  // Cheap: the task asks every unfinished split before each read.
  virtual Supply supply() = 0;

  // Takes what is at hand, up to `limits` and about a mebibyte. It may turn out to be nothing.
  // A record at fault is a bad row; a failure is of something else.
  virtual absl::StatusOr<formats::SplitRead> Read(const formats::ReadLimits& limits) = 0;

  // Where to resume so as to get exactly the records that Read has not yet returned.
  virtual proto::Split Snapshot() const = 0;

  // "offset 3", "line 7": of one row, and of the next record to be read.
  virtual std::string Describe(int64_t position) const = 0;
  virtual std::string DescribeNext() const = 0;

  // How many records are unread, if the connector can tell.
  virtual std::optional<int64_t> lag() const { return std::nullopt; }
};

// One subtask of a source. Only the task's thread calls it, and no call waits for the network.
class SourceReader {
 public:
  virtual ~SourceReader() = default;

  // Does the reader's housekeeping, and returns the splits that are new to this subtask. The first
  // call returns all that it starts with, finished ones too. They live as long as the reader.
  // The task calls it after each wake-up, and at least every 100 ms unless it is blocked.
  virtual absl::StatusOr<std::vector<SplitReader*>> Poll() = 0;

  // True if no split will appear after the first Poll, so that the source ends with its splits.
  virtual bool bounded() const = 0;

  // True if new rows usually come to this subtask in new splits, as files come to a folder. Having
  // read all that it has then says no more than a silent partition does.
  virtual bool awaits_splits() const { return false; }

  // A checkpoint that holds `splits`, this subtask's own, is complete.
  virtual void OnCheckpointComplete(std::span<const proto::Split> /*splits*/) {}

  // How many files this reader has passed over because their names start with . or _. The sum over
  // a source's subtasks counts each file once. It starts from zero when the reader is opened.
  virtual int64_t skipped_files() const { return 0; }

  // What a user should know right now, in whole sentences, such as that no broker answers.
  virtual std::vector<std::string> Warnings() const { return {}; }

  // False while it cannot reach some of its input, and is waiting for that to come back.
  virtual bool connected() const { return true; }
};

struct SourceContext {
  proto::Source spec;
  Schema schema;
  Subtask subtask;
  // Every subtask's splits, from PlanSplits or from a checkpoint. The reader takes its own, by
  // their ordinals, and must not discover the others anew.
  std::vector<proto::Split> splits;
  const Clock* clock = nullptr;
  size_t buffer_bytes = 0;  // What the reader may hold in all, fetched and not yet read.
  // Tells the task to look again, because supply may have changed. Any thread may call it, until
  // the reader is destroyed.
  std::function<void()> wake;
};

// Finds a new job's splits, and resolves starting points such as "latest". The JobManager stores
// the result before any reading begins. Blocks for a few seconds at most, and names what it could
// not reach or find.
absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::Source& spec, int parallelism,
                                                     const Clock& clock);

// Returns at once: connecting happens in the background. Destroying a reader is quick, too.
absl::StatusOr<std::unique_ptr<SourceReader>> OpenSource(const SourceContext& context);

}  // namespace weir::connectors
