// gRPC channels and servers, set up the one way that Weir needs them. This header brings in
// gRPC's, so only .cc files include it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/server.h>
#include <grpcpp/server_context.h>

#include "common/base/status.h"
#include "common/net/security.h"

namespace weir {

inline constexpr int kMaxMessageBytes = 256 << 20;

// A channel with a connection of its own. It ignores proxies, and notices a frozen peer.
std::shared_ptr<grpc::Channel> Dial(const std::string& address, const Security& security);

// Every call has to present the token. gRPC cannot do that by itself on a connection without TLS.
void PresentToken(grpc::ClientContext& call, const Security& security);

// Checks the Unix user of the server of `call`, which must have answered. Any user can listen on a
// free loopback port, so a daemon without a token only obeys a server of its own user. The message
// of a failure is meant to follow the server's name.
absl::Status CheckServerUser(const grpc::ClientContext& call, const Security& security);

// If a call to `address` failed because of the token, the user or TLS, returns a message that is
// meant to follow the peer's name. It may take a second; see DiagnoseTls.
std::optional<std::string> ExplainRejection(const grpc::Status& failure, const std::string& address,
                                            const Security& security);

// A gRPC server. The standard health service is added, and is open to anybody.
class Listener {
 public:
  explicit Listener(Security security) : security_(std::move(security)) {}

  // Serves on `address`, which is HOST:PORT; port 0 picks a free one. `services` live until Stop.
  absl::Status Start(const std::string& address, std::span<grpc::Service* const> services);

  // Cancels the calls that are under way, and waits for their handlers.
  void Stop();

  int port() const { return port_; }

  // Checks the caller's token or, if none is set, its user. Every handler has to call this before
  // it reads a message. Thread-safe.
  absl::Status Admit(const grpc::ServerContext& call) const;

 private:
  const Security security_;
  int port_ = 0;  // gRPC sets it before it takes the first call.
  std::unique_ptr<grpc::Server> server_;
};

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace weir
