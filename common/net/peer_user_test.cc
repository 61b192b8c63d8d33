#include "common/net/peer_user.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include <gtest/gtest.h>

namespace weir {
namespace {

// Both ends of a connection over 127.0.0.1.
class PeerUser : public testing::Test {
 protected:
  void SetUp() override {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    ASSERT_EQ(bind(listener_, generic, size), 0);
    ASSERT_EQ(listen(listener_, 1), 0);
    ASSERT_EQ(getsockname(listener_, generic, &size), 0);
    server_end_ = Endpoint::Of("127.0.0.1", ntohs(address.sin_port)).value();
    ASSERT_EQ(connect(client_, generic, size), 0);
    server_ = accept(listener_, generic, &size);
    client_end_ = Endpoint::Of("127.0.0.1", ntohs(address.sin_port)).value();
  }

  ~PeerUser() override {
    for (const int descriptor : {listener_, client_, server_}) close(descriptor);
  }

  void ExpectClientUser(std::optional<uid_t> user) const {
    EXPECT_EQ(PeerUserOf(server_), user);
    EXPECT_EQ(PeerUserAt(client_end_, server_end_.port), user);
    EXPECT_EQ(ListedOwnerOf(client_end_, server_end_), user);
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  int client_ = socket(AF_INET, SOCK_STREAM, 0);
  int server_ = -1;
  Endpoint client_end_;
  Endpoint server_end_;
};

TEST_F(PeerUser, IsKnownAtBothEnds) {
  ExpectClientUser(geteuid());
  EXPECT_EQ(PeerUserAt(server_end_, std::nullopt), geteuid());
}

TEST_F(PeerUser, IsKnownWhileTheClientAwaitsItsAnswer) {
  shutdown(client_, SHUT_WR);
  ExpectClientUser(geteuid());
}

TEST_F(PeerUser, IsUnknownOnceTheClientHasClosed) {
  close(std::exchange(client_, -1));
  ExpectClientUser(std::nullopt);
}

TEST_F(PeerUser, IsNotTakenFromAnotherConnectionOfTheSamePort) {
  EXPECT_EQ(PeerUserAt(Endpoint::Of("127.0.0.2", client_end_.port).value(), server_end_.port),
            std::nullopt);
  EXPECT_EQ(PeerUserAt(client_end_, client_end_.port), std::nullopt);
}

}  // namespace
}  // namespace weir
