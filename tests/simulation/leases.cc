#include "tests/simulation/leases.h"

#include <memory>
#include <string>
#include <vector>

namespace weir::sim {
namespace {

Leases* the_leases = nullptr;

}  // namespace

class Leases::Client final : public jobmanager::Etcd {
 public:
  explicit Client(Leases& etcd) : etcd_(etcd) {}

  absl::StatusOr<jobmanager::LeaseId> Grant(int64_t ttl_s) override {
    return Call([&etcd = etcd_, span = ttl_s * kSecond]() -> absl::StatusOr<jobmanager::LeaseId> {
      const jobmanager::LeaseId id(++etcd.revision_);
      etcd.leases_[id] = {span, Now() + span};
      return id;
    });
  }

  absl::StatusOr<bool> Renew(jobmanager::LeaseId id) override {
    return Call([&etcd = etcd_, id]() -> absl::StatusOr<bool> {
      if (etcd.IsAlive(id)) etcd.leases_[id].expires = Now() + etcd.leases_[id].span;
      return etcd.IsAlive(id);
    });
  }

  absl::Status Revoke(jobmanager::LeaseId id) override {
    return Call([&etcd = etcd_, id] {
      etcd.leases_.erase(id);
      return absl::OkStatus();
    });
  }

  absl::Status Create(const std::string& /*key*/, const std::string& value,
                      jobmanager::LeaseId id) override {
    return Call([&etcd = etcd_, value, id] {
      if (!etcd.IsAlive(id)) return NotFound("there is no such lease");
      if (!etcd.Holder()) etcd.entry_ = {value, id, ++etcd.revision_};
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::optional<Entry>> Read(const std::string& /*key*/) override {
    return Call(
        [&etcd = etcd_]() -> absl::StatusOr<std::optional<Entry>> { return etcd.Holder(); });
  }

 private:
  template <typename Effect>
  std::invoke_result_t<Effect> Call(const Effect& effect) {
    return etcd_.network_.Call(etcd_.service_, effect);
  }

  Leases& etcd_;
};

Leases::Leases(Network& network) : network_(network) { the_leases = this; }

std::optional<jobmanager::Etcd::Entry> Leases::Holder() const {
  return entry_ && IsAlive(entry_->lease) ? entry_ : std::nullopt;
}

}  // namespace weir::sim

namespace weir::jobmanager {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is the real one's.
std::unique_ptr<Etcd> OpenEtcd(std::vector<std::string> /*urls*/) {
  return std::make_unique<sim::Leases::Client>(*sim::the_leases);
}

}  // namespace weir::jobmanager
