#include "tests/simulation/network.h"

#include <algorithm>

#include "tests/simulation/tally.h"

namespace weir::sim {

Connection::Connection(Network& network, Process& one, Process& other, bool mischievous)
    : network_(network), one_(one), other_(other), mischievous_(mischievous) {}

void Connection::Send(Process& to, std::string message) {
  if (!open_) return;
  Inbox& inbox = InboxOf(to);
  int64_t arrival = Now() + Network::Latency();
  if (!inbox.empty() && breaks_at_ == kNever) arrival = std::max(arrival, inbox.rbegin()->first);
  if (network_.Mishap()) {
    const int64_t late = arrival + Dice().Between(1, 400 * kMs);
    if (mischievous_) {
      breaks_at_ = std::min(breaks_at_, Now() + Dice().Between(100 * kMs, Network::kMostLateness));
      if (Dice().OneIn(3)) return WakeAll(&inbox);
      if (Dice().OneIn(2)) inbox.emplace(arrival, message);
    } else if (Dice().OneIn(8)) {
      return Break();
    }
    arrival = late;
  }
  inbox.emplace(arrival, std::move(message));
  WakeAll(&inbox);
}

std::optional<std::string> Connection::Receive(int64_t deadline) {
  Inbox& inbox = InboxOf(Self());
  while (true) {
    if (open_ && Now() >= breaks_at_) Break();
    if (inbox.empty() && !open_) return std::nullopt;
    const int64_t due =
        inbox.empty() ? kNever : std::max(inbox.begin()->first, network_.PartedUntil(one_, other_));
    if (due <= Now()) return std::move(inbox.extract(inbox.begin()).mapped());
    if (deadline <= Now()) return std::nullopt;
    Wait(&inbox, std::min({due, deadline, open_ ? breaks_at_ : kNever}));
  }
}

void Connection::Close() {
  if (!std::exchange(open_, false)) return;
  // The other end learns of it as it would of a message, which is an empty one.
  for (Inbox* inbox : {&to_one_, &to_other_}) {
    if (inbox == &InboxOf(Self()) && Touches(Self())) {
      inbox->clear();
    } else {
      inbox->emplace(Now() + Network::Latency(), "");
    }
    WakeAll(inbox);
  }
}

void Connection::Break() {
  if (open_) to_one_ = to_other_ = {};
  Close();
}

void Network::Partition(const Process& one, const Process* other, int64_t until) {
  cuts_.push_back({&one, other, until});
}

int64_t Network::PartedUntil(const Process& one, const Process& other) const {
  int64_t until = 0;
  for (const Cut& cut : cuts_) {
    const auto parts = [&](const Process& near, const Process& far) {
      return cut.one == &near && (cut.other == nullptr || cut.other == &far);
    };
    if (parts(one, other) || parts(other, one)) until = std::max(until, cut.until);
  }
  return until;
}

std::shared_ptr<Connection> Network::Connect(Process& one, Process& other, bool mischievous) {
  std::erase_if(connections_, [](const auto& connection) { return !connection->open(); });
  return connections_.emplace_back(std::make_shared<Connection>(*this, one, other, mischievous));
}

void Network::BreakAllOf(const Process& process) {
  for (const std::shared_ptr<Connection>& connection : connections_) {
    if (connection->Touches(process)) connection->Break();
  }
}

bool Network::Mishap() const {
  if (mishap_odds_ == 0 || !Dice().OneIn(mishap_odds_)) return false;
  ++OwnTally().mishaps;
  return true;
}

}  // namespace weir::sim
