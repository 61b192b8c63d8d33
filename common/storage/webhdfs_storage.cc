#include "common/storage/webhdfs_storage.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <utility>

#include "common/base/json.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/storage/job_layout.h"

namespace weir {
namespace {

std::string UserName() {
  const char* given = secure_getenv("HADOOP_USER_NAME");
  if (given != nullptr && *given != '\0') return given;
  passwd entry = {};
  passwd* found = nullptr;
  std::array<char, 4096> buffer;
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(geteuid());
}

RemoteStorage::Entry EntryOf(const JsonValue& json, const std::string& at = "") {
  // HttpFS before Hadoop 3.3 does not report the id.
  const int64_t id = json.Integer(at + "/fileId");
  return {.name = json.String(at + "/pathSuffix"),
          .is_folder = json.String(at + "/type") == "DIRECTORY",
          .size_bytes = json.Integer(at + "/length"),
          .modified_ms = json.Integer(at + "/modificationTime"),
          .identity = std::to_string(id),
          .file_id = id == 0 ? "" : std::to_string(id)};
}

// The result in a response {"boolean": ...}, whose HTTP status is 200 either way.
std::optional<bool> VerdictOf(const HttpResponse& response) {
  return JsonValue::Parse(response.body).Boolean("/boolean");
}

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

absl::Status NotWebHdfs() {
  return Unmet("the answer is not WebHDFS's; give the NameNode's HTTP port, usually 9870");
}

// Safe mode, a standby, a full quota and a lack of DataNodes all give 403, as a denied permission
// does, so the exception's name decides.
absl::Status FailureOf(const HttpResponse& response) {
  const JsonValue failure = JsonValue::Parse(response.body);
  const std::string name = failure.String("/RemoteException/exception");
  if (response.status == 401) {
    return absl::PermissionDeniedError("HDFS asks for authentication, and Weir has no Kerberos");
  }
  if (name.empty()) {
    return response.status >= 500 ? Unavailable("HTTP {}", response.status) : NotWebHdfs();
  }
  const std::string detail = failure.String("/RemoteException/message");
  const std::string message =
      fmt::format("{} ({})", Excerpt(detail.substr(0, detail.find('\n')), 400), Excerpt(name));
  if (name == "FileNotFoundException") return absl::NotFoundError(message);
  if (name == "FileAlreadyExistsException") return absl::AlreadyExistsError(message);
  if (name == "AccessControlException" || name == "SecurityException") {
    return absl::PermissionDeniedError(message);
  }
  if (response.status == 400 || name == "ParentNotDirectoryException") return Unmet("{}", message);
  return absl::UnavailableError(message);
}

class WebHdfsStorage final : public RemoteStorage {
 public:
  WebHdfsStorage(RemoteUrl root, Access access) : RemoteStorage(std::move(root)), access_(access) {}

  bool is_tree() const override { return true; }

  absl::StatusOr<Entry> Stat(std::string_view path) override {
    const absl::StatusOr<HttpResponse> response = Call("GET", path, "GETFILESTATUS");
    if (!response.ok()) return Cannot("read", path, response.status());
    const JsonValue json = JsonValue::Parse(response->body);
    if (!json.Has("/FileStatus")) return Cannot("read", path, NotWebHdfs());
    return EntryOf(json, "/FileStatus");
  }

  absl::StatusOr<std::vector<Entry>> ListEntries(std::string_view folder) override {
    std::vector<Entry> entries;
    const std::string list_at = "/DirectoryListing/partialListing/FileStatuses/FileStatus";
    for (std::string operation = "LISTSTATUS_BATCH";;) {
      const absl::StatusOr<HttpResponse> page = Call("GET", folder, operation);
      if (absl::IsNotFound(page.status())) return std::vector<Entry>();
      if (!page.ok()) return Cannot("list", folder, page.status());
      const JsonValue json = JsonValue::Parse(page->body);
      if (!json.Has(list_at)) return Cannot("list", folder, NotWebHdfs());
      const std::vector<JsonValue> statuses = json.Elements(list_at);
      for (const JsonValue& status : statuses) {
        entries.push_back(EntryOf(status));
        if (entries.back().name.empty()) return Cannot("list", folder, Unmet("it is a file"));
      }
      if (statuses.empty() || json.Integer("/DirectoryListing/remainingEntries") == 0) {
        return entries;
      }
      operation = "LISTSTATUS_BATCH&startAfter=" + PercentEncode(entries.back().name);
    }
  }

  absl::StatusOr<std::string> ReadRange(std::string_view path, int64_t offset,
                                        int64_t size_bytes) override {
    const std::string operation = fmt::format("OPEN&offset={}&length={}", offset, size_bytes);
    absl::StatusOr<HttpResponse> response =
        RetryRequest([&] { return Transfer("GET", path, operation, "", size_bytes); });
    if (!response.ok()) return Cannot("read", path, response.status());
    return std::move(response->body);
  }

  absl::Status Upload(std::string_view path, std::string_view contents) override {
    std::string create = "CREATE&createflag=create,sync_block";
    if (access_ == Access::kOwner) {
      create += "&permission=600";
      WEIR_RETURN_IF_ERROR(Cannot("create", path, MakePrivateFolder(FolderOf(path))));
    }
    std::string draft;
    const auto discard = [&] { Once("DELETE", KeyOf(draft), "DELETE").IgnoreError(); };
    const auto write = [&] {
      if (!draft.empty()) discard();
      // A try that timed out may still be writing, so each try has its own temporary file.
      draft = fmt::format("{}.draft-{}", path, RandomHex(8));
      return Transfer("PUT", draft, create, contents, std::ssize(contents));
    };
    absl::Status outcome = RetryRequest(write).status();
    if (outcome.ok()) outcome = Publish(draft, std::ssize(contents), path);
    if (!outcome.ok()) discard();
    // Another process cleaned up the temporary file. A retry may succeed.
    if (absl::IsNotFound(outcome)) outcome = Unavailable("{}", MessageOf(outcome));
    return Cannot("create", path, outcome);
  }

  absl::Status Move(std::string_view from, std::string_view to) override {
    return Cannot("move a file to", to, RenameWithReceipt(from, to));
  }

  absl::Status ForgetMove(std::string_view from) override { return Remove(ReceiptOf(from)); }

  absl::Status Remove(std::string_view path) override {
    const absl::StatusOr<HttpResponse> response = Call("DELETE", path, "DELETE&recursive=true");
    if (!response.ok()) return Cannot("remove", path, response.status());
    // The answer is also false if there was nothing to remove.
    if (VerdictOf(*response) == true || absl::IsNotFound(Stat(path).status())) {
      return absl::OkStatus();
    }
    return Cannot("remove", path, Unavailable("HDFS has not removed it"));
  }

  void Protect(std::string_view folder) override {
    Once("PUT", KeyOf(folder), "SETPERMISSION&permission=700").IgnoreError();
  }

 private:
  absl::Status MakeFolder(std::string_view key, std::string_view options = "") const {
    WEIR_ASSIGN_OR_RETURN(const HttpResponse response, RetryRequest([&] {
                            return Once("PUT", key, fmt::format("MKDIRS{}", options));
                          }));
    if (VerdictOf(response) == true) return absl::OkStatus();
    return Unavailable("HDFS has not made the folder /{}", Printable(key));
  }

  // CREATE would make missing folders with the permissions of their parent.
  absl::Status MakePrivateFolder(std::string_view folder) {
    if (!has_public_ancestor_) {
      const std::string root = KeyOf("");
      const std::string_view ancestor = PublicAncestor(root);
      if (!ancestor.empty()) WEIR_RETURN_IF_ERROR(MakeFolder(ancestor));
      has_public_ancestor_ = true;
    }
    return MakeFolder(KeyOf(folder), "&permission=700");
  }

  absl::Status Publish(const std::string& draft, int64_t size_bytes, std::string_view path) {
    WEIR_ASSIGN_OR_RETURN(const Entry written, Stat(draft));
    if (written.size_bytes != size_bytes) {
      return Unavailable("HDFS has kept {} of {}", written.size_bytes, Counted(size_bytes, "byte"));
    }
    return Rename(written, draft, path);
  }

  // The receipt is an empty folder, which takes one request to make.
  absl::Status RenameWithReceipt(std::string_view from, std::string_view to) {
    const absl::StatusOr<Entry> source = Stat(from);
    if (absl::IsNotFound(source.status())) return Stat(ReceiptOf(from)).status();
    WEIR_RETURN_IF_ERROR(source.status());
    if (FolderOf(to) != FolderOf(from)) WEIR_RETURN_IF_ERROR(MakeFolder(KeyOf(FolderOf(to))));
    WEIR_RETURN_IF_ERROR(MakeFolder(KeyOf(ReceiptOf(from))));
    absl::Status outcome = Rename(*source, from, to);
    if (outcome.ok()) return outcome;
    const absl::Status left = Stat(from).status();
    // It was renamed by a try whose response was lost, or by another process. A reader has removed
    // it.
    if (absl::IsNotFound(left)) return absl::OkStatus();
    if (left.ok()) ForgetMove(from).IgnoreError();
    return absl::IsNotFound(outcome) ? Unavailable("{}", MessageOf(outcome)) : outcome;
  }

  // Given any `renameoptions`, a NameNode explains a failure, and answers a success with an empty
  // body. HttpFS ignores the option, and answers only true or false. So unless the answer is true,
  // check where the file is now.
  absl::Status Rename(const Entry& source, std::string_view from, std::string_view to) {
    const absl::StatusOr<HttpResponse> response = Call(
        "PUT", from, "RENAME&renameoptions=NONE&destination=" + PercentEncode("/" + KeyOf(to)));
    if (!response.ok() && !absl::IsNotFound(response.status())) return response.status();
    if (response.ok() && VerdictOf(*response) == true) return absl::OkStatus();

    const absl::Status left = Stat(from).status();
    if (!left.ok() && !absl::IsNotFound(left)) return left;
    if (!left.ok() && response.ok() && response->body.empty()) return absl::OkStatus();
    const absl::StatusOr<Entry> target = Stat(to);
    if (left.ok() && absl::IsNotFound(target.status()))
      return Unavailable("HDFS has not renamed it");
    WEIR_RETURN_IF_ERROR(target.status());
    if (left.ok()) return absl::AlreadyExistsError("another file has that name");
    // An earlier try may have succeeded, and its response been lost.
    const bool ours = target->identity == source.identity &&
                      target->size_bytes == source.size_bytes &&
                      target->modified_ms == source.modified_ms;
    return ours ? absl::OkStatus() : left;
  }

  absl::StatusOr<HttpResponse> Call(const char* method, std::string_view path,
                                    std::string_view operation) const {
    return RetryRequest([&] { return Once(method, KeyOf(path), operation); });
  }

  absl::StatusOr<HttpResponse> Once(const char* method, std::string_view key,
                                    std::string_view operation) const {
    const std::string& host = authority();
    const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
    std::string url =
        fmt::format("http://{}{}/webhdfs/v1/{}?op={}&user.name={}", host, has_port ? "" : ":9870",
                    PercentEncode(key, "/"), operation, PercentEncode(user_));
    WEIR_ASSIGN_OR_RETURN(HttpResponse response, SendToStorage({method, std::move(url)}, 0));
    if (response.ok() || response.status == 307) return response;
    return FailureOf(response);
  }

  // Asks the NameNode, and then the DataNode that it names.
  absl::StatusOr<HttpResponse> Transfer(const char* method, std::string_view path,
                                        std::string_view operation, std::string_view body,
                                        int64_t work_bytes) const {
    WEIR_ASSIGN_OR_RETURN(HttpResponse response, Once(method, KeyOf(path), operation));
    // An HttpFS gateway serves reads itself.
    if (response.ok() && std::string_view(method) == "GET") return response;
    if (response.ok()) return NotWebHdfs();
    const HttpHeaders headers = {{"Content-Type", "application/octet-stream"}};
    WEIR_ASSIGN_OR_RETURN(
        response, SendToStorage({method, response.header("location"), headers, body}, work_bytes));
    if (response.ok()) return response;
    return FailureOf(response);
  }

  const Access access_;
  const std::string user_ = UserName();
  std::atomic<bool> has_public_ancestor_ = false;
};

}  // namespace

std::shared_ptr<RemoteStorage> OpenWebHdfsStorage(RemoteUrl root, Access access) {
  return std::make_shared<WebHdfsStorage>(std::move(root), access);
}

}  // namespace weir
