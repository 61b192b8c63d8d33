#pragma once

#include <functional>
#include <map>
#include <string>

#include "tests/simulation/network.h"

namespace weir::sim {

// What every s3:// URL leads to: the jobs' storage, and the file sink's folder. Only one may exist.
class Bucket {
 public:
  explicit Bucket(Network& network);

  const Process& service() const { return service_; }
  const std::map<std::string, std::string>& objects() const { return objects_; }

  // Told of each change, just after it.
  std::function<void(const std::string& key, const std::string& contents)> on_created;
  std::function<void(const std::string& key)> on_deleted;

  class Client;

 private:
  Network& network_;
  Process service_{"storage"};
  std::map<std::string, std::string> objects_;
};

}  // namespace weir::sim
