// Tells whether the other end of a TCP connection over loopback is this process's own user, by
// asking the kernel who owns the socket there. Thread-safe.
#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weir {

// One end of a TCP connection.
struct Endpoint {
  // `host` is a numeric IPv4 or IPv6 address, without brackets.
  static std::optional<Endpoint> Of(const std::string& host, uint16_t port);

  bool is_ipv4() const;
  bool is_loopback() const;
  bool operator==(const Endpoint& other) const;

  in6_addr address = {};  // An IPv4 address is in its mapped form, ::ffff:a.b.c.d.
  uint16_t port = 0;
};

// The user who holds the other end of `socket`. Empty if that end is not on this machine, or has
// been closed: the kernel then no longer knows whose it was.
std::optional<uid_t> PeerUserOf(int socket);

// Like PeerUserOf, for when a library hides the socket. Looks at this process's connections to
// `peer`, or only those from `local_port` if given. Empty unless they all lead to one user.
std::optional<uid_t> PeerUserAt(const Endpoint& peer, std::optional<uint16_t> local_port);

// The owner of the open socket that is connected from `from` to `to`, as /proc/net lists it. The
// calls above fall back on this, which is slow, where the kernel has no sock_diag.
std::optional<uid_t> ListedOwnerOf(const Endpoint& from, const Endpoint& to);

}  // namespace weir
