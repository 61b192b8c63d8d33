#include "common/net/transport.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <string_view>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/peer_user.h"
#include "common/net/tls.h"

namespace weir {
namespace {

// Their sum exceeds the JobManager's heartbeat time-out, so that it notices a lost peer first.
constexpr int kPingIntervalMs = 2'000;
constexpr int kPingTimeoutMs = 8'000;

constexpr const char* kTokenHeader = "authorization";

void SetUpGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil is a debug build, which would keep a graph of every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // gRPC's log lines only repeat, less clearly, the errors that its callers report.
    gpr_set_log_function([](gpr_log_func_args* line) { log::Debug("gRPC: {}", line->message); });
  });
}

std::shared_ptr<grpc::ChannelCredentials> DiallingCredentials(const Security& security) {
  if (!security.dials_tls()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = security.authorities,
                               .pem_private_key = security.key,
                               .pem_cert_chain = security.certificate});
}

std::shared_ptr<grpc::ServerCredentials> ListeningCredentials(const Security& security) {
  if (security.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      security.verify_clients ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                              : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_root_certs = security.authorities;
  options.pem_key_cert_pairs.push_back({security.key, security.certificate});
  return grpc::SslServerCredentials(options);
}

// Whether the TCP connection itself failed, in which case there is no handshake to diagnose.
bool NeverConnected(const grpc::Status& failure) {
  constexpr auto kSigns =
      std::to_array<std::string_view>({"Connection refused", "No route to host", "unreachable",
                                       "DNS resolution", "errors resolving"});
  const std::string message = failure.error_message();
  return std::ranges::any_of(kSigns, [&](auto sign) { return message.find(sign) != message.npos; });
}

// From gRPC's name for a peer: "ipv4:127.0.0.1:6123" or "ipv6:%5B::1%5D:6123".
std::optional<Endpoint> ParsePeer(const std::string& peer) {
  const size_t first = peer.find(':');
  const size_t last = peer.rfind(':');
  uint32_t port = 0;
  if (first == last || !absl::SimpleAtoi(peer.substr(last + 1), &port)) return std::nullopt;
  return Endpoint::Of(absl::StrReplaceAll(peer.substr(first + 1, last - first - 1),
                                          {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}}),
                      static_cast<uint16_t>(port));
}

}  // namespace

std::shared_ptr<grpc::Channel> Dial(const std::string& address, const Security& security) {
  SetUpGrpc();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1'000);
  return grpc::CreateCustomChannel(address, DiallingCredentials(security), arguments);
}

void PresentToken(grpc::ClientContext& call, const Security& security) {
  if (!security.token.empty()) call.AddMetadata(kTokenHeader, "Bearer " + security.token);
}

absl::Status CheckServerUser(const grpc::ClientContext& call, const Security& security) {
  // With TLS, the server's certificate vouches for it.
  if (!security.serves_own_user_only() || security.dials_tls()) return absl::OkStatus();
  const std::optional<Endpoint> server = ParsePeer(call.peer());
  if (server && !server->is_loopback()) return absl::OkStatus();
  const std::optional<uid_t> user = server ? PeerUserAt(*server, std::nullopt) : std::nullopt;
  if (CheckPeerUser(user).ok()) return absl::OkStatus();
  return Unmet(
      "belongs to {}, whose jobs would run as this process's user; give both the same token, or "
      "accept that with --insecure",
      user ? fmt::format("user id {}", *user) : "an unknown user");
}

std::optional<std::string> ExplainRejection(const grpc::Status& failure, const std::string& address,
                                            const Security& security) {
  if (failure.error_code() == grpc::StatusCode::UNAUTHENTICATED) {
    return security.token.empty() ? "needs a token; give it with --token-file or WEIR_TOKEN"
                                  : "refuses the token, which is not the one it was started with";
  }
  if (failure.error_code() == grpc::StatusCode::PERMISSION_DENIED) {
    return Printable(failure.error_message());
  }
  if (failure.error_code() != grpc::StatusCode::UNAVAILABLE || NeverConnected(failure)) {
    return std::nullopt;
  }
  return DiagnoseTls(security, address);
}

absl::Status Listener::Start(const std::string& address, std::span<grpc::Service* const> services) {
  WEIR_RETURN_IF_ERROR(CheckExposure(security_, address));
  SetUpGrpc();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, ListeningCredentials(security_), &port_);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kPingIntervalMs / 4);
  for (grpc::Service* service : services) builder.RegisterService(service);
  server_ = builder.BuildAndStart();
  if (!server_ || port_ == 0) {
    return Unmet("cannot listen on {}: the port is in use, or that is no address of this machine",
                 address);
  }
  return absl::OkStatus();
}

void Listener::Stop() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
  server_.reset();
}

absl::Status Listener::Admit(const grpc::ServerContext& call) const {
  if (security_.serves_own_user_only()) {
    const std::optional<Endpoint> caller = ParsePeer(call.peer());
    return CheckPeerUser(caller ? PeerUserAt(*caller, port_) : std::nullopt);
  }
  const auto header = call.client_metadata().find(kTokenHeader);
  if (header == call.client_metadata().end()) return CheckAuthorization(security_, "");
  return CheckAuthorization(security_, {header->second.data(), header->second.size()});
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), MessageOf(status)};
}

}  // namespace weir
