// Writes metrics in Prometheus's text format. Each scrape builds them anew from the daemon's own
// figures, so there is no registry to update when jobs start and end.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/net/http_route.h"

namespace weir {

class Exposition {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  // Begins with the build's version, and this process's memory, CPU time and files.
  Exposition();

  // Series may be added in any order. The name of a counter ends in _total.
  template <typename Number>
  void Add(const std::string& name, const char* help, const Labels& labels, Number value) {
    AddSeries(name, help, labels, static_cast<double>(value));
  }

  template <typename Number>
  void AddMs(const std::string& name, const char* help, const Labels& labels, Number value_ms) {
    AddSeries(name, help, labels, static_cast<double>(value_ms) / 1000);
  }

  HttpReply Reply() const;

 private:
  void AddSeries(const std::string& name, const char* help, const Labels& labels, double value);

  std::map<std::string, std::string> families_;  // The text of each, by name.
};

// The release, such as "0.1.0".
std::string WeirVersion();

}  // namespace weir
