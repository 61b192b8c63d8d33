#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/storage/s3_account.h"
#include "tests/simulation/network.h"

namespace weir::sim {

// What every s3:// URL leads to: the jobs' storage, and the file sink's folder. It answers the
// requests of the real client as S3 does. Only one may exist.
class Bucket {
 public:
  struct Object {
    std::string contents;
    HttpHeaders metadata;
  };

  explicit Bucket(Network& network);

  const Process& service() const { return service_; }
  const std::map<std::string, Object>& objects() const { return objects_; }

  absl::StatusOr<HttpResponse> Send(const S3Request& request);

  // From now on about one request in `odds` gets one of the bad answers that AWS documents: an
  // error, perhaps with the status 200, or a 200 without a result. Zero: none does.
  void SetBadAnswerOdds(int odds) { bad_answer_odds_ = odds; }

  // For a schedule in which a reader takes committed files away. It leaves out the two things that
  // can then repeat a file: a write that arrives after its sender has given it up, and a completion
  // that S3 reports as failed.
  void ExpectReader() { has_reader_ = true; }

  // Removes an object, as somebody else than Weir does.
  void Take(const std::string& key) { objects_.erase(key); }

  // Told of each change, just after it.
  std::function<void(const std::string& key, const std::string& contents)> on_created;
  std::function<void(const std::string& key)> on_deleted;

 private:
  struct Upload {
    std::string key;
    Object object;  // No file here has more than one part.
  };

  HttpResponse Answer(const S3Request& request);
  HttpResponse AnswerBadly(const S3Request& request);
  HttpResponse AnswerAboutUpload(const S3Request& request);
  HttpResponse List(const S3Request& request) const;
  HttpResponse Read(const S3Request& request) const;
  void Create(const std::string& key, Object object);

  Network& network_;
  Process service_{"storage"};
  std::map<std::string, Object> objects_;
  std::map<std::string, Upload> uploads_;  // By id.
  int64_t uploads_begun_ = 0;
  int bad_answer_odds_ = 0;
  bool has_reader_ = false;
};

}  // namespace weir::sim
