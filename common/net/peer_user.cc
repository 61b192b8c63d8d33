#include "common/net/peer_user.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <vector>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

namespace weir {
namespace {

// The last of an address's four words if `as_ipv4`, and otherwise all. They are in network order.
std::span<const uint32_t> AddressWords(const Endpoint& endpoint, bool as_ipv4) {
  return std::span<const uint32_t>(endpoint.address.s6_addr32).last(as_ipv4 ? 1 : 4);
}

// `query` is getsockname or getpeername. Empty unless `socket` is an IP socket with such an end.
std::optional<Endpoint> EndpointOf(int socket, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage address = {};
  socklen_t size = sizeof address;
  if (query(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return std::nullopt;
  if (address.ss_family == AF_INET6) {
    const auto* ipv6 = reinterpret_cast<const sockaddr_in6*>(&address);
    return Endpoint{ipv6->sin6_addr, ntohs(ipv6->sin6_port)};
  }
  if (address.ss_family != AF_INET) return std::nullopt;
  const auto* ipv4 = reinterpret_cast<const sockaddr_in*>(&address);
  Endpoint endpoint = {.port = ntohs(ipv4->sin_port)};
  endpoint.address.s6_addr32[2] = htonl(0xffff);
  endpoint.address.s6_addr32[3] = ipv4->sin_addr.s_addr;
  return endpoint;
}

// See sock_diag(7). Empty if the kernel finds no such socket, or cannot be asked.
std::optional<inet_diag_msg> DescribeSocket(const Endpoint& from, const Endpoint& to) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {};
  request.header = {
      .nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
  request.body.sdiag_family = from.is_ipv4() ? AF_INET : AF_INET6;
  request.body.sdiag_protocol = IPPROTO_TCP;
  request.body.idiag_states = ~0U;
  request.body.id = {.idiag_sport = htons(from.port),
                     .idiag_dport = htons(to.port),
                     .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::ranges::copy(AddressWords(from, from.is_ipv4()), request.body.id.idiag_src);
  std::ranges::copy(AddressWords(to, from.is_ipv4()), request.body.id.idiag_dst);

  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0) return std::nullopt;
  // The kernel answers within `send`. The attributes after the body are cut off.
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer = {};
  const bool answered = send(kernel, &request, sizeof request, 0) == sizeof request &&
                        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
  close(kernel);
  if (!answered || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
  return answer.body;
}

std::optional<uid_t> OwnerOf(const Endpoint& from, const Endpoint& to) {
  const std::optional<inet_diag_msg> found = DescribeSocket(from, to);
  if (!found) return ListedOwnerOf(from, to);
  // If there is no such connection, the kernel describes the listener at `from` instead. A closed
  // socket has no inode, and may appear to be root's.
  if (found->idiag_state == TCP_LISTEN || found->idiag_inode == 0) return std::nullopt;
  return found->idiag_uid;
}

// As /proc/net spells it: "0100007F:17EB".
std::string ListedForm(const Endpoint& endpoint, bool as_ipv4) {
  std::string text;
  for (const uint32_t word : AddressWords(endpoint, as_ipv4)) text += fmt::format("{:08X}", word);
  return fmt::format("{}:{:04X}", text, endpoint.port);
}

}  // namespace

std::optional<Endpoint> Endpoint::Of(const std::string& host, uint16_t port) {
  const std::string ipv6 = host.find(':') == std::string::npos ? "::ffff:" + host : host;
  Endpoint endpoint = {.port = port};
  if (inet_pton(AF_INET6, ipv6.c_str(), &endpoint.address) != 1) return std::nullopt;
  return endpoint;
}

bool Endpoint::is_ipv4() const { return IN6_IS_ADDR_V4MAPPED(&address); }

bool Endpoint::is_loopback() const {
  return is_ipv4() ? address.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&address);
}

bool Endpoint::operator==(const Endpoint& other) const {
  return port == other.port && IN6_ARE_ADDR_EQUAL(&address, &other.address);
}

std::optional<uid_t> PeerUserOf(int socket) {
  const std::optional<Endpoint> local = EndpointOf(socket, getsockname);
  const std::optional<Endpoint> peer = EndpointOf(socket, getpeername);
  return local && peer ? OwnerOf(*peer, *local) : std::nullopt;
}

std::optional<uid_t> PeerUserAt(const Endpoint& peer, std::optional<uint16_t> local_port) {
  namespace fs = std::filesystem;
  std::optional<uid_t> user;
  std::error_code error;
  for (fs::directory_iterator entry("/proc/self/fd", error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    int socket = 0;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &socket)) continue;
    if (EndpointOf(socket, getpeername) != peer) continue;
    const std::optional<Endpoint> local = EndpointOf(socket, getsockname);
    if (!local || local->port != local_port.value_or(local->port)) continue;
    const std::optional<uid_t> owner = OwnerOf(peer, *local);
    if (!owner || (user && user != owner)) return std::nullopt;
    user = owner;
  }
  return user;
}

std::optional<uid_t> ListedOwnerOf(const Endpoint& from, const Endpoint& to) {
  constexpr size_t kFrom = 1;
  constexpr size_t kTo = 2;
  constexpr size_t kUser = 7;
  constexpr size_t kInode = 9;
  // An IPv6 socket can have an IPv4 connection too.
  for (const bool as_ipv4 : {true, false}) {
    if (as_ipv4 && !from.is_ipv4()) continue;
    const std::string listed_from = ListedForm(from, as_ipv4);
    const std::string listed_to = ListedForm(to, as_ipv4);
    std::ifstream table(as_ipv4 ? "/proc/self/net/tcp" : "/proc/self/net/tcp6");
    for (std::string line; std::getline(table, line);) {
      const std::vector<absl::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
      uid_t user = 0;
      if (row.size() > kInode && row[kFrom] == listed_from && row[kTo] == listed_to &&
          row[kInode] != "0" && absl::SimpleAtoi(row[kUser], &user)) {
        return user;
      }
    }
  }
  return std::nullopt;
}

}  // namespace weir
