#include "planner/catalog/settings.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "common/base/text.h"
#include "planner/catalog/options.h"

namespace weir::planner {
namespace {

constexpr int kMostKeyGroups = 32'768;
constexpr int kMostKept = 1000;
constexpr size_t kLongestName = 128;

// A key that changes results, and of whose values Weir has only one.
struct Fixed {
  std::string_view key;
  std::string_view value;  // Empty: none.
  std::string_view reason;
};

constexpr std::string_view kStreamsOnly =
    "Weir has no batch mode. In streaming mode, a job over bounded input ends too";
constexpr std::string_view kFiresOnce = "a window gives its result once, when it ends";
constexpr std::string_view kOwnSavepoints = "give a savepoint of Weir's to `--from`";

constexpr auto kFixed = std::to_array<Fixed>({
    {"execution.runtime-mode", "streaming", kStreamsOnly},
    {"execution.type", "streaming", kStreamsOnly},
    {"execution.savepoint.path", "", kOwnSavepoints},
    {"execution.state-recovery.path", "", kOwnSavepoints},
    {"table.builtin-catalog-name", "default_catalog", "Weir has one catalog"},
    {"table.builtin-database-name", "default_database", "Weir has one catalog"},
    {"table.column-expansion-strategy", "", "* stands for every column"},
    {"table.exec.deduplicate.insert-update-after-sensitive-enabled", "true",
     "a key's first row is always an insert"},
    {"table.exec.emit.allow-lateness", "0", kFiresOnce},
    {"table.exec.emit.early-fire.enabled", "false", kFiresOnce},
    {"table.exec.emit.late-fire.enabled", "false", kFiresOnce},
    {"table.exec.legacy-cast-behaviour", "disabled", "use TRY_CAST where a cast may fail"},
    {"table.exec.sink.nested-constraint-enforcer", "ignore", "only whole columns are checked"},
    {"table.exec.sink.type-length-enforcer", "ignore", "strings are neither cut nor padded"},
    {"table.exec.sort.default-limit", "-1", "write LIMIT in the query"},
    {"table.legacy-nested-row-nullability", "false", "a field of a row may always be NULL"},
    {"table.sql-dialect", "default", "Weir reads only Flink's own dialect"},
});

// Keys that change no result, by how they start. The first that fits counts.
struct Harmless {
  std::string_view start;
  std::string_view reason = "it only tunes Flink itself";
};

constexpr std::string_view kOwnStorage = "Weir keeps checkpoints under `--storage`";

constexpr auto kHarmless = std::to_array<Harmless>({
    {"execution.checkpointing.dir", kOwnStorage},
    {"execution.checkpointing.savepoint-dir", kOwnStorage},
    {"execution.checkpointing.mode", "Weir's checkpoints are always exactly once"},
    {"state.checkpoints.dir", kOwnStorage},
    {"state.savepoints.dir", kOwnStorage},
    {"pipeline.auto-watermark-interval", "Weir moves the watermark after every row"},
    {"restart-strategy", "Weir restarts a job after any failure that may pass"},
    {"table.exec.mini-batch.allow-latency", "a mini-batch is the rows that are at hand"},
    {"table.exec.mini-batch.size", "a mini-batch is the rows that are at hand"},
    {"sql-client."},
    {"table.catalog-modification."},
    {"table.display."},
    {"table.dml-sync"},
    {"table.dynamic-table-options."},
    {"table.exec.async-"},
    {"table.exec.deduplicate.mini-batch."},
    {"table.exec.delta-join."},
    {"table.exec.disabled-operators"},
    {"table.exec.emit.early-fire.delay"},
    {"table.exec.emit.late-fire.delay"},
    {"table.exec.hive."},
    {"table.exec.interval-join."},
    {"table.exec.local-hash-agg."},
    {"table.exec.operator-fusion-codegen."},
    {"table.exec.rank."},
    {"table.exec.resource."},
    {"table.exec.simplify-operator-name-enabled"},
    {"table.exec.sink.keyed-shuffle"},
    {"table.exec.sink.rowtime-inserter"},
    {"table.exec.sink.upsert-materialize-strategy."},
    {"table.exec.sort."},
    {"table.exec.spill-compression."},
    {"table.exec.uid."},
    {"table.exec.unbounded-over."},
    {"table.exec.window-agg."},
    {"table.generated-code."},
    {"table.optimizer."},
    {"table.plan."},
    {"table.resources."},
    {"table.rtas-ctas."},
    {"akka."},
    {"classloader."},
    {"cluster."},
    {"env."},
    {"execution."},
    {"heartbeat."},
    {"high-availability"},
    {"io."},
    {"jobmanager."},
    {"kubernetes."},
    {"metrics."},
    {"pekko."},
    {"pipeline."},
    {"rest."},
    {"state."},
    {"taskmanager."},
    {"web."},
    {"yarn."},
});

// Hands out the last value of each key, and remembers which keys have a meaning.
class Keys {
 public:
  Keys(const std::vector<Option>& options, Diagnostics& diagnostics) : diagnostics_(diagnostics) {
    for (const Option& option : options) last_[option.key.text] = &option;
  }

  // The first of `keys` that is set.
  OptionValue Find(Spellings keys) {
    const Option* option = nullptr;
    for (const std::string_view key : keys) {
      const auto found = last_.find(known_.emplace_back(key));
      if (option == nullptr && found != last_.end()) option = found->second;
    }
    return {option, 0, diagnostics_};
  }

  void JudgeOthers(const std::vector<Option>& options) const {
    for (const Option& option : options) {
      const std::string& key = option.key.text;
      if (last_.at(key) == &option && std::ranges::count(known_, key) == 0) Judge(option);
    }
  }

 private:
  void Judge(const Option& option) const {
    const std::string& key = option.key.text;
    const OptionValue value(&option, 0, diagnostics_);
    const auto* harmless = std::ranges::find_if(
        kHarmless, [&](const Harmless& each) { return key.starts_with(each.start); });
    const bool is_listed = harmless != kHarmless.end() && harmless->start == key;
    std::optional<std::string> meant = is_listed ? std::nullopt : SlipFor(key, known_);
    if (!meant && harmless != kHarmless.end()) return value.Ignore(harmless->reason);
    if (key.starts_with("s3.") || key.starts_with("fs.")) {
      return value.Forbid(
          "is not supported: Weir takes S3's address and keys from AWS_* variables");
    }
    if (!meant) meant = Nearest(key, known_);
    if (!meant && !key.starts_with("table.") && !key.starts_with("weir.")) {
      return value.Ignore("Weir has no such setting");
    }
    diagnostics_.Refuse(option.key.place, "unknown setting {}{}", Quoted(key),
                        meant ? fmt::format("; did you mean {}?", Quoted(*meant)) : "");
  }

  Diagnostics& diagnostics_;
  std::map<std::string, const Option*> last_;
  std::vector<std::string> known_;
};

// Flink writes -1 for "not set".
std::optional<int> ReadCount(const OptionValue& value, int most) {
  if (!value || value.Is("-1")) return std::nullopt;
  return static_cast<int>(value.Integer(1, most));
}

void ReadJobSettings(Keys& keys, ScriptSettings& settings) {
  if (const OptionValue name = keys.Find({"pipeline.name"})) {
    settings.name = name.Text();
    if (name.Text().empty() || name.Text().size() > kLongestName ||
        Printable(name.Text()) != name.Text()) {
      name.Refuse("a job's name is plain text of 1 to {} bytes", kLongestName);
    }
  }
  settings.parallelism = ReadCount(keys.Find({"parallelism.default"}), kMostKeyGroups);
  if (const auto own =
          ReadCount(keys.Find({"table.exec.resource.default-parallelism"}), kMostKeyGroups)) {
    settings.parallelism = own;
  }
  settings.min_parallelism = ReadCount(keys.Find({"weir.min-parallelism"}), kMostKeyGroups);
  settings.key_groups = ReadCount(keys.Find({"pipeline.max-parallelism"}), kMostKeyGroups);
  if (const OptionValue interval = keys.Find({"execution.checkpointing.interval"})) {
    settings.checkpoint_interval_ms = interval.Duration();
  }
  if (const OptionValue timeout = keys.Find({"execution.checkpointing.timeout"})) {
    settings.checkpoint_timeout_ms = timeout.Duration();
    if (settings.checkpoint_timeout_ms == 0) timeout.Refuse("the timeout must be more than zero");
  }
  settings.checkpoints_kept = ReadCount(
      keys.Find({"execution.checkpointing.num-retained", "state.checkpoints.num-retained"}),
      kMostKept);
}

void ReadQuerySettings(Keys& keys, ScriptSettings& settings) {
  settings.timezone = keys.Find({"table.local-time-zone"}).Zone();
  settings.state_ttl_ms = keys.Find({"table.exec.state.ttl"}).Duration();
  if (const int64_t idle_ms = keys.Find({"table.exec.source.idle-timeout"}).Duration()) {
    settings.idle_after_ms = idle_ms;
  }
  settings.mini_batch = keys.Find({"table.exec.mini-batch.enabled"}).Flag();
  settings.drop_nulls =
      keys.Find({"table.exec.sink.not-null-enforcer"}).Choice({"ERROR", "DROP"}) == 1;
  settings.duplicate_changes = keys.Find({"table.exec.source.cdc-events-duplicate"}).Flag();
  const int materialize =
      keys.Find({"table.exec.sink.upsert-materialize"}).Choice({"AUTO", "NONE", "FORCE"});
  if (materialize != 0) settings.materialize_upserts = materialize == 2;
}

}  // namespace

ScriptSettings ReadScriptSettings(const std::vector<Option>& options, Diagnostics& diagnostics) {
  Keys keys(options, diagnostics);
  ScriptSettings settings;
  ReadJobSettings(keys, settings);
  ReadQuerySettings(keys, settings);
  for (const Fixed& fixed : kFixed) {
    const OptionValue value = keys.Find({fixed.key});
    if (!value || value.Is(fixed.value) || (fixed.value == "0" && value.Duration() == 0)) continue;
    value.Refuse("{} = {} is not supported: {}", Quoted(fixed.key), Quoted(value.Text()),
                 fixed.reason);
  }
  keys.JudgeOthers(options);
  return settings;
}

}  // namespace weir::planner
