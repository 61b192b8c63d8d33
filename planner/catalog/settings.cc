#include "planner/catalog/settings.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "common/base/text.h"
#include "common/options/options.h"

namespace weir::planner {
namespace {

constexpr int kMostKeyGroups = 32'768;
constexpr int kMostKept = 1000;
constexpr size_t kLongestName = 128;

// A Flink key that changes results. Weir supports at most one of its values.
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

// Prefixes of the keys that do not change results. The first match applies.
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

// Looks up the latest value of a key, and records which keys were looked up.
class Keys {
 public:
  explicit Keys(Setting given) : given_(std::move(given)) {}

  // The first of `keys` that is set.
  Setting Find(Words keys) {
    known_.insert(known_.end(), keys.begin(), keys.end());
    const auto* key = std::ranges::find_if(keys, [&](auto each) { return bool{given_[each]}; });
    return given_[key != keys.end() ? *key : *keys.begin()];
  }

  void JudgeOthers() const {
    for (const Setting& value : given_.Entries()) {
      if (std::ranges::count(known_, value.key()) == 0) Judge(value);
    }
  }

 private:
  void Judge(const Setting& value) const {
    const std::string& key = value.key();
    const auto* harmless = std::ranges::find_if(
        kHarmless, [&](const Harmless& each) { return key.starts_with(each.start); });
    const bool is_listed = harmless != kHarmless.end() && harmless->start == key;
    std::optional<std::string> meant = is_listed ? std::nullopt : TypoOf(key, known_);
    if (!meant && harmless != kHarmless.end()) return value.Ignore(harmless->reason);
    if (key.starts_with("s3.") || key.starts_with("fs.")) {
      return value.Forbid(
          "is not supported: Weir takes S3's address and keys from AWS_* variables");
    }
    if (!meant) meant = Nearest(key, known_);
    if (!meant && !key.starts_with("table.") && !key.starts_with("weir.")) {
      return value.Ignore("Weir has no such setting");
    }
    value.RefuseKey("unknown setting {}{}", Quoted(key),
                    meant ? fmt::format("; did you mean {}?", Quoted(*meant)) : "");
  }

  const Setting given_;
  std::vector<std::string> known_;
};

// Flink writes -1 for "not set".
std::optional<int> ReadCount(const Setting& value, int most) {
  if (!value || value.Is("-1")) return std::nullopt;
  return static_cast<int>(value.Integer(1, most));
}

void ReadJobSettings(Keys& keys, ScriptSettings& settings) {
  if (const Setting name = keys.Find({"pipeline.name"})) {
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
  if (const Setting interval = keys.Find({"execution.checkpointing.interval"})) {
    settings.checkpoint_interval_ms = interval.Duration();
  }
  if (const Setting timeout = keys.Find({"execution.checkpointing.timeout"})) {
    settings.checkpoint_timeout_ms = timeout.Duration();
    if (settings.checkpoint_timeout_ms == 0) timeout.Refuse("the timeout must be more than zero");
  }
  settings.checkpoints_kept = ReadCount(
      keys.Find({"execution.checkpointing.num-retained", "state.checkpoints.num-retained"}),
      kMostKept);
}

void ReadQuerySettings(Keys& keys, ScriptSettings& settings) {
  settings.timezone = keys.Find({"table.local-time-zone"}).TimeZone();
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

Setting SettingsOf(const std::vector<Option>& options, size_t place, Diagnostics& diagnostics) {
  std::map<std::string_view, const Option*> last;
  for (const Option& option : options) last[option.key.text] = &option;
  const auto map = std::make_shared<SettingNode>(SettingNode{SettingNode::Kind::kMap, place});
  for (const Option& option : options) {
    if (last[option.key.text] != &option) continue;
    map->keys.push_back(MakeScalar(option.key.text, option.key.place));
    map->values.push_back(MakeScalar(option.value.text, option.value.place));
  }
  return {"the options", map, Language::kScript, diagnostics};
}

ScriptSettings ReadScriptSettings(const std::vector<Option>& options, Diagnostics& diagnostics) {
  Keys keys(SettingsOf(options, 0, diagnostics));
  ScriptSettings settings;
  ReadJobSettings(keys, settings);
  ReadQuerySettings(keys, settings);
  for (const Fixed& fixed : kFixed) {
    const Setting value = keys.Find({fixed.key});
    if (!value || value.Is(fixed.value) || (fixed.value == "0" && value.Duration() == 0)) continue;
    value.Refuse("{} = {} is not supported: {}", Quoted(fixed.key), Quoted(value.Text()),
                 fixed.reason);
  }
  keys.JudgeOthers();
  return settings;
}

}  // namespace weir::planner
