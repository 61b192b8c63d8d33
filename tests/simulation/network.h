// What lies between the simulated processes: requests to services, and streams.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "tests/simulation/scheduler.h"

namespace weir::sim {

class Network;

// A two-way connection. It keeps order and holds messages through a partition, as TCP does, unless
// it is told to make mischief.
class Connection {
 public:
  Connection(Network& network, Process& one, Process& other, bool mischievous);

  void Send(Process& to, std::string message);

  // The next message for the calling process, which may be blank. None at `deadline`, or once the
  // connection has ended.
  std::optional<std::string> Receive(int64_t deadline = kNever);

  // Close delivers what is on its way, and Break loses it.
  void Close();
  void Break();

  bool open() const { return open_; }
  bool Touches(const Process& process) const { return &process == &one_ || &process == &other_; }

 private:
  using Inbox = std::multimap<int64_t, std::string>;  // By time of arrival.

  Inbox& InboxOf(const Process& process) { return &process == &one_ ? to_one_ : to_other_; }

  Network& network_;
  Process& one_;
  Process& other_;
  const bool mischievous_;
  Inbox to_one_;
  Inbox to_other_;
  bool open_ = true;
  int64_t breaks_at_ = kNever;
};

class Network {
 public:
  // From now on about one message or request in `odds` meets with a mishap. Zero: none does.
  void SetMishapOdds(int odds) { mishap_odds_ = odds; }

  // Without `other`, `one` is cut off from everything.
  void Partition(const Process& one, const Process* other, int64_t until);

  // A mischievous connection also loses, repeats and reorders messages. No real one does, so Weir
  // has only to stay correct then. It need not get on until the connection breaks, which it soon
  // does.
  std::shared_ptr<Connection> Connect(Process& one, Process& other, bool mischievous);

  void BreakAllOf(const Process& process);

  // Has `service` run `effect`, and returns what that returns: a Status or a StatusOr. After a
  // failure of the network the effect may have happened, or may yet, so it has to own what it uses.
  template <typename Effect>
  auto Call(const Process& service, const Effect& effect) -> decltype(effect()) {
    if (IsObserver()) return effect();
    last_caller_ = &Self();
    WakeAll(this);
    Sleep(Latency());
    if (PartedUntil(Self(), service) <= Now()) {
      if (!Mishap()) {
        auto answer = effect();
        Sleep(Latency());
        return answer;
      }
      if (!Dice().OneIn(3)) {
        const int64_t lateness = Dice().OneIn(2) ? 0 : Dice().Between(1, kMostLateness);
        settled_at_ = std::max(settled_at_, Now() + lateness);
        Spawn(Observer(), [effect, lateness] {
          Sleep(lateness);
          std::ignore = effect();
        });
      }
    }
    Sleep(Dice().Between(kMs, 200 * kMs));
    return Unavailable("{} does not answer", service.name);
  }

  // Waits until some process has sent a request, and returns it. Null at `deadline`.
  Process* AwaitCall(int64_t deadline) { return Wait(this, deadline) ? last_caller_ : nullptr; }

  // Runs `look`, whose calls take no time and never fail, in whichever process.
  void Observe(const auto& look) {
    const bool was = std::exchange(observing_, true);
    look();
    observing_ = was;
  }

  bool IsObserver() const { return &Self() == &Observer() || observing_; }

  // When the last late request arrives.
  int64_t settled_at() const { return settled_at_; }

  int64_t PartedUntil(const Process& one, const Process& other) const;
  static int64_t Latency() { return Dice().Between(20, Dice().OneIn(20) ? 20 * kMs : kMs); }
  bool Mishap() const;

  static constexpr int64_t kMostLateness = 1500 * kMs;

 private:
  struct Cut {
    const Process* one;
    const Process* other;
    int64_t until;
  };

  int mishap_odds_ = 0;
  int64_t settled_at_ = 0;
  bool observing_ = false;
  Process* last_caller_ = nullptr;
  std::vector<Cut> cuts_;
  std::vector<std::shared_ptr<Connection>> connections_;
};

}  // namespace weir::sim
