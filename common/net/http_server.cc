#include "common/net/http_server.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/http_guard.h"
#include "common/net/peer_user.h"
#include "common/net/socket_deadlines.h"

namespace weir {
namespace {

constexpr size_t kMaxHeadBytes = 32 << 10;
// A client that is disconnected while sending never sees the error, so up to this much of a refused
// body is read and discarded.
constexpr int64_t kMaxDroppedBytes = 16 << 20;
constexpr const char* kTlsVersions = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";

// Fails with AlreadyExists if the port is taken.
absl::StatusOr<int> OpenListener(std::string host, const std::string& port) {
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &first); error != 0) {
    return Unmet("{}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  // If the name has both IPv4 and IPv6 addresses, use IPv4, which every client tries.
  const addrinfo* found = first;
  while (found != nullptr && found->ai_family != AF_INET) found = found->ai_next;
  if (found == nullptr) found = first;

  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0) {
    return listener;
  }
  const int error = errno;
  if (listener >= 0) close(listener);
  if (error == EADDRINUSE) return absl::AlreadyExistsError("the port is in use");
  return Unmet("{}", std::strerror(error));
}

int PortOf(int listener) {
  sockaddr_in6 address = {};  // The port is in the same place for both kinds.
  socklen_t size = sizeof address;
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool HasTrustedCertificate(MHD_Connection* connection) {
  const MHD_ConnectionInfo* info =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
  if (info == nullptr) return false;
  std::string purpose = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st demand = {GNUTLS_DT_KEY_PURPOSE_OID,
                                  reinterpret_cast<unsigned char*>(purpose.data()), 0};
  unsigned flaws = 0;
  return gnutls_certificate_verify_peers(static_cast<gnutls_session_t>(info->tls_session), &demand,
                                         1, &flaws) == 0 &&
         flaws == 0;
}

std::string Decoded(std::string text) {
  text.resize(MHD_http_unescape(text.data()));
  return text;
}

std::map<std::string, std::string> ValuesOf(MHD_Connection* connection, MHD_ValueKind kind) {
  using Values = std::map<std::string, std::string>;
  Values values;
  const auto add = [](void* into, MHD_ValueKind from, const char* name, const char* given) {
    const std::string value = given == nullptr ? "" : given;
    Values& all = *static_cast<Values*>(into);
    from == MHD_HEADER_KIND ? all.emplace(absl::AsciiStrToLower(name), value)
                            : all.emplace(Decoded(name), Decoded(value));
    return MHD_YES;
  };
  MHD_get_connection_values(connection, kind, add, &values);
  return values;
}

MHD_Result SendReply(MHD_Connection* connection, HttpReply reply) {
  MHD_Response* response =
      MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  reply.headers.insert(ProtectiveHeaders().begin(), ProtectiveHeaders().end());
  reply.headers["Content-Type"] = reply.content_type;
  for (const auto& [name, value] : reply.headers) {
    MHD_add_response_header(response, name.c_str(), value.c_str());
  }
  const MHD_Result queued = MHD_queue_response(connection, reply.status, response);
  MHD_destroy_response(response);
  return queued;
}

// A request, from the arrival of its headers until its reply.
struct PendingRequest {
  HttpCall call;
  const HttpRoute* route = nullptr;
  std::optional<HttpReply> refusal;
  int64_t body_bytes = 0;
};

class MicroHttpServer final : public HttpServer {
 public:
  MicroHttpServer(HttpOptions options, Security security, std::vector<HttpRoute> routes)
      : options_(std::move(options)),
        security_(std::move(security)),
        routes_(std::move(routes)),
        host_(options_.listen.substr(0, options_.listen.rfind(':'))),
        deadlines_(std::chrono::milliseconds(options_.timeout_ms)) {
    options_.host_names.push_back(host_);
  }

  ~MicroHttpServer() override {
    if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
  }

  absl::Status Listen() {
    absl::StatusOr<int> listener = OpenListener(host_, options_.listen.substr(host_.size() + 1));
    if (absl::IsAlreadyExists(listener.status()) && options_.any_port) {
      log::Warning("{} is in use, so HTTP is served on another port; --http chooses one",
                   options_.listen);
      listener = OpenListener(host_, "0");
    }
    if (!listener.ok()) {
      return Unmet("cannot serve HTTP on {}: {}", options_.listen, MessageOf(listener.status()));
    }
    port_ = PortOf(*listener);
    daemon_ = StartDaemon(*listener);
    if (daemon_ != nullptr) return absl::OkStatus();
    return Unmet("cannot serve HTTP on {}{}", options_.listen,
                 tls() ? " with this certificate and key" : "");
  }

  std::string Url(const std::string& public_host) const override {
    const bool everywhere = host_ == "0.0.0.0" || host_ == "[::]";
    return fmt::format("{}://{}:{}", tls() ? "https" : "http", everywhere ? public_host : host_,
                       port_);
  }

 private:
  bool tls() const { return !security_.certificate.empty(); }

  MHD_Daemon* StartDaemon(int listener) {
    std::vector<MHD_OptionItem> settings = {
        {MHD_OPTION_LISTEN_SOCKET, listener, nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, options_.max_connections, nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHeadBytes, nullptr}};
    const auto add_text = [&](MHD_OPTION option, const char* text) {
      settings.push_back({option, 0, const_cast<char*>(text)});
    };
    if (tls()) {
      add_text(MHD_OPTION_HTTPS_MEM_CERT, security_.certificate.c_str());
      add_text(MHD_OPTION_HTTPS_MEM_KEY, security_.key.c_str());
      add_text(MHD_OPTION_HTTPS_PRIORITIES, kTlsVersions);
      if (security_.verify_clients) {
        add_text(MHD_OPTION_HTTPS_MEM_TRUST, security_.authorities.c_str());
      }
    }
    settings.push_back({MHD_OPTION_END, 0, nullptr});
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    if (tls()) flags |= MHD_USE_TLS;
    return MHD_start_daemon(flags, 0, nullptr, nullptr, &OnRequest, this,          //
                            MHD_OPTION_NOTIFY_CONNECTION, &OnConnection, this,     //
                            MHD_OPTION_NOTIFY_COMPLETED, &OnCompleted, this,       //
                            MHD_OPTION_UNESCAPE_CALLBACK, &LeaveEscaped, nullptr,  //
                            MHD_OPTION_ARRAY, settings.data(), MHD_OPTION_END);
  }

  // A job's name may hold a slash, so a path is split before it is decoded.
  static size_t LeaveEscaped(void*, MHD_Connection*, char* text) { return std::strlen(text); }

  static void OnConnection(void* self, MHD_Connection* connection, void**,
                           MHD_ConnectionNotificationCode event) {
    SocketDeadlines& deadlines = static_cast<MicroHttpServer*>(self)->deadlines_;
    const int socket = SocketOf(connection);
    event == MHD_CONNECTION_NOTIFY_STARTED ? deadlines.Renew(socket) : deadlines.Cancel(socket);
  }

  static void OnCompleted(void* self, MHD_Connection* connection, void** state,
                          MHD_RequestTerminationCode) {
    delete static_cast<PendingRequest*>(std::exchange(*state, nullptr));
    static_cast<MicroHttpServer*>(self)->deadlines_.Renew(SocketOf(connection));
  }

  // Called for the head, for each piece of the body, and then once more.
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* method, const char*, const char* piece,
                              size_t* piece_bytes, void** state) {
    MicroHttpServer& server = *static_cast<MicroHttpServer*>(self);
    if (*state == nullptr) {
      auto* const pending = new PendingRequest{.call = {.method = method}};
      *state = pending;
      return server.OnHead(connection, path, *pending);
    }
    PendingRequest& pending = *static_cast<PendingRequest*>(*state);
    if (*piece_bytes == 0) return server.Answer(connection, pending);
    return server.OnBody({piece, std::exchange(*piece_bytes, 0)}, pending);
  }

  MHD_Result OnHead(MHD_Connection* connection, const char* path, PendingRequest& pending) {
    HttpCall& call = pending.call;
    for (const absl::string_view segment : absl::StrSplit(path, '/', absl::SkipEmpty())) {
      call.path.push_back(Decoded(std::string(segment)));
    }
    call.headers = ValuesOf(connection, MHD_HEADER_KIND);
    call.query = ValuesOf(connection, MHD_GET_ARGUMENT_KIND);
    pending.route = MatchRoute(routes_, call);
    pending.refusal = Admit(connection, pending);

    int64_t declared_bytes = 0;
    if (!absl::SimpleAtoi(call.header("content-length"), &declared_bytes)) declared_bytes = 0;
    if (declared_bytes > options_.max_body_bytes) RefuseBody(pending);
    const bool spare_body = declared_bytes > kMaxDroppedBytes || !call.header("expect").empty();
    return pending.refusal && spare_body ? SendReply(connection, *pending.refusal) : MHD_YES;
  }

  std::optional<HttpReply> Admit(MHD_Connection* connection, const PendingRequest& pending) const {
    if (pending.route == nullptr) return ReplyToUnmatched(routes_, pending.call);
    if (pending.route->open) return std::nullopt;
    if (security_.verify_clients && !HasTrustedCertificate(connection)) {
      return HttpReply::Refusal(403, "a client certificate from the cluster's authority is needed");
    }
    // Metrics hold no rows, and Prometheus runs as a user of its own.
    if (security_.serves_own_user_only() && pending.route->pattern != "/metrics") {
      if (const absl::Status fit = CheckPeerUser(PeerUserOf(SocketOf(connection))); !fit.ok()) {
        return HttpReply::Refusal(403, "this server " + MessageOf(fit));
      }
    }
    return GuardCall(pending.call, security_, options_.host_names);
  }

  void RefuseBody(PendingRequest& pending) const {
    if (pending.refusal) return;
    pending.refusal = HttpReply::Refusal(
        413, "the body of a request is at most " + FormatBytes(options_.max_body_bytes));
  }

  MHD_Result OnBody(std::string_view piece, PendingRequest& pending) const {
    pending.body_bytes += std::ssize(piece);
    if (pending.body_bytes > options_.max_body_bytes) RefuseBody(pending);
    if (!pending.refusal && !pending.route->open) pending.call.body += piece;
    return pending.body_bytes > kMaxDroppedBytes ? MHD_NO : MHD_YES;
  }

  MHD_Result Answer(MHD_Connection* connection, const PendingRequest& pending) {
    if (pending.refusal) return SendReply(connection, *pending.refusal);
    deadlines_.Cancel(SocketOf(connection));
    absl::StatusOr<HttpReply> reply = pending.route->handle(pending.call);
    deadlines_.Renew(SocketOf(connection));
    return SendReply(connection,
                     reply.ok() ? *std::move(reply) : HttpReply::Refusal(reply.status()));
  }

  HttpOptions options_;
  const Security security_;
  const std::vector<HttpRoute> routes_;
  const std::string host_;
  int port_ = 0;
  SocketDeadlines deadlines_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const HttpOptions& options,
                                                              const Security& security,
                                                              std::vector<HttpRoute> routes) {
  WEIR_RETURN_IF_ERROR(CheckExposure(security, options.listen));
  auto server = std::make_unique<MicroHttpServer>(options, security, std::move(routes));
  WEIR_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace weir
