#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir {

class FileReader {
 public:
  virtual ~FileReader() = default;

  // Reads the next bytes, and returns how many. Zero is the end.
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) = 0;
};

// Writes a new file. It is invisible until Publish, and destroying the writer earlier discards it.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  virtual absl::Status Append(std::string_view bytes) = 0;

  // Makes the file durable and visible, whole. Returns AlreadyExists if its path is taken. After
  // any other failure the file may or may not be there.
  virtual absl::Status Publish() = 0;
};

// A tree of immutable files that outlives processes: checkpoints, and the jobs themselves.
// Paths are relative to its root, with "/" between their parts. Every failure names the full
// location. Thread-safe; calls block.
class Storage {
 public:
  virtual ~Storage() = default;

  // The full location of `path`, which OpenStorage accepts on any machine that shares it.
  virtual std::string UrlOf(std::string_view path) const = 0;

  // Returns NotFound if there is no such file.
  virtual absl::StatusOr<std::unique_ptr<FileReader>> Open(std::string_view path) = 0;

  // Folders on the way are made as needed.
  virtual absl::StatusOr<std::unique_ptr<FileWriter>> Create(std::string_view path) = 0;

  // The sorted names of the files and folders in `folder`; none if it does not exist. They may
  // include the temporary file of a crashed writer, which has the final name plus a suffix.
  virtual absl::StatusOr<std::vector<std::string>> List(std::string_view folder) = 0;

  // Removes a file, or a folder with all it holds. It is no error if there is none.
  virtual absl::Status Remove(std::string_view path) = 0;

  // Removes a file, if there is one, so that not even a power cut brings it back.
  virtual absl::Status RemoveFile(std::string_view path) { return Remove(path); }

  // Makes an existing folder of ours owner-only, if the storage has permissions for folders.
  virtual void Protect(std::string_view /*folder*/) {}

  absl::StatusOr<std::string> ReadFile(std::string_view path);

  // Create, Append and Publish in one.
  absl::Status WriteFile(std::string_view path, std::string_view contents);
};

// Who may read the files and folders that a Storage creates. In S3 the bucket's policy decides.
enum class Access {
  kOwner,    // For jobs and their state, which may hold secrets and rows.
  kDefault,  // Whoever the umask allows. For a job's output.
};

// `url` is a folder, with or without "file://", or s3://BUCKET/PATH, or webhdfs://HOST:PORT/PATH.
// Nothing is touched until the first call.
absl::StatusOr<std::shared_ptr<Storage>> OpenStorage(std::string_view url,
                                                     Access access = Access::kOwner);

}  // namespace weir
