#include "tests/simulation/bucket.h"

#include <memory>
#include <utility>
#include <vector>

#include "common/storage/s3_storage.h"
#include "tests/simulation/tally.h"

namespace weir::sim {
namespace {

Bucket* the_bucket = nullptr;

}  // namespace

// It makes the requests that the real one makes, so a move and the removal of a folder take
// several.
class Bucket::Client final : public RemoteStorage {
 public:
  Client(RemoteUrl root, Bucket& bucket) : RemoteStorage(std::move(root)), bucket_(bucket) {}

  absl::StatusOr<Entry> Stat(std::string_view path) override {
    WEIR_ASSIGN_OR_RETURN(const std::string contents, Get(path));
    return Entry{.size_bytes = std::ssize(contents)};
  }

  absl::StatusOr<std::string> ReadRange(std::string_view path, int64_t offset,
                                        int64_t size_bytes) override {
    WEIR_ASSIGN_OR_RETURN(const std::string contents, Get(path));
    return contents.substr(offset, size_bytes);
  }

  absl::StatusOr<std::vector<Entry>> ListEntries(std::string_view folder) override {
    const std::string prefix = KeyOf(folder) + "/";
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> keys, KeysAfter(prefix));
    std::vector<Entry> entries;
    for (const std::string& key : keys) {
      const size_t slash = key.find('/', prefix.size());
      std::string name = key.substr(prefix.size(), slash - prefix.size());
      if (!entries.empty() && entries.back().name == name) continue;
      entries.push_back({.name = std::move(name), .is_folder = slash != std::string::npos});
    }
    return entries;
  }

  absl::Status Upload(std::string_view path, std::string_view contents) override {
    const auto put = [key = KeyOf(path), contents = std::string(contents)](Bucket& bucket) {
      if (!bucket.objects_.emplace(key, contents).second)
        return absl::AlreadyExistsError("it exists");
      bucket.on_created(key, contents);
      return absl::OkStatus();
    };
    return Cannot("create", path, Call(put));
  }

  absl::Status Move(std::string_view from, std::string_view to) override {
    WEIR_ASSIGN_OR_RETURN(const std::string source, Get(from));
    const absl::StatusOr<std::string> target = Get(to);
    if (target.ok() && *target != source) return absl::AlreadyExistsError("it exists");
    if (!target.ok()) {
      if (!absl::IsNotFound(target.status())) return target.status();
      WEIR_RETURN_IF_ERROR(Call([from = KeyOf(from), to = KeyOf(to)](Bucket& bucket) {
        const auto found = bucket.objects_.find(from);
        if (found == bucket.objects_.end()) return NotFound("there is no {}", from);
        const auto [copy, is_new] = bucket.objects_.emplace(to, found->second);
        // A real copy is unconditional.
        if (copy->second != found->second) Convict("rows were lost: " + to + " was overwritten");
        if (is_new) bucket.on_created(to, found->second);
        return absl::OkStatus();
      }));
    }
    return Delete(KeyOf(from));
  }

  absl::Status Remove(std::string_view path) override {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> keys, KeysAfter(KeyOf(path) + "/"));
    for (const std::string& key : keys) WEIR_RETURN_IF_ERROR(Delete(key));
    return Delete(KeyOf(path));
  }

 private:
  template <typename Effect>
  std::invoke_result_t<Effect, Bucket&> Call(Effect effect) const {
    return bucket_.network_.Call(bucket_.service_, [&bucket = bucket_, effect = std::move(effect)] {
      return effect(bucket);
    });
  }

  absl::StatusOr<std::string> Get(std::string_view path) const {
    return Call([key = KeyOf(path)](Bucket& bucket) -> absl::StatusOr<std::string> {
      const auto found = bucket.objects_.find(key);
      if (found == bucket.objects_.end()) return NotFound("there is no {}", key);
      return found->second;
    });
  }

  absl::StatusOr<std::vector<std::string>> KeysAfter(const std::string& prefix) const {
    return Call([prefix](Bucket& bucket) -> absl::StatusOr<std::vector<std::string>> {
      std::vector<std::string> keys;
      for (auto object = bucket.objects_.lower_bound(prefix);
           object != bucket.objects_.end() && object->first.starts_with(prefix); ++object) {
        keys.push_back(object->first);
      }
      return keys;
    });
  }

  absl::Status Delete(const std::string& key) const {
    return Call([key](Bucket& bucket) {
      if (bucket.objects_.erase(key) > 0) bucket.on_deleted(key);
      return absl::OkStatus();
    });
  }

  Bucket& bucket_;
};

Bucket::Bucket(Network& network) : network_(network) { the_bucket = this; }

}  // namespace weir::sim

namespace weir {

absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenS3Storage(RemoteUrl root) {
  return std::make_shared<sim::Bucket::Client>(std::move(root), *sim::the_bucket);
}

}  // namespace weir
