#include "common/net/tls.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <ctime>
#include <memory>
#include <utility>
#include <vector>

#include "common/base/text.h"

namespace weir {
namespace {

constexpr timeval kStepPatience = {.tv_usec = 400'000};

template <auto Free>
struct FreedBy {
  void operator()(auto* object) const { Free(object); }
};

using Bio = std::unique_ptr<BIO, FreedBy<BIO_free>>;
using Certificate = std::unique_ptr<X509, FreedBy<X509_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, FreedBy<EVP_PKEY_free>>;
using TlsContext = std::unique_ptr<SSL_CTX, FreedBy<SSL_CTX_free>>;

Bio ReaderOf(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// Without it, OpenSSL would ask for the password of an encrypted key on the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

std::vector<Certificate> ParseCertificates(const std::string& pem) {
  const Bio reader = ReaderOf(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  ERR_clear_error();
  return certificates;
}

PrivateKey ParseKey(const std::string& pem) {
  PrivateKey key(PEM_read_bio_PrivateKey(ReaderOf(pem).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  return key;
}

std::string Spelled(const ASN1_TIME* time) {
  std::tm parts = {};
  ASN1_TIME_to_tm(time, &parts);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

std::optional<std::string> DateTrouble(const X509* certificate) {
  if (const ASN1_TIME* end = X509_get0_notAfter(certificate); X509_cmp_current_time(end) < 0) {
    return "expired at " + Spelled(end);
  }
  if (const ASN1_TIME* start = X509_get0_notBefore(certificate); X509_cmp_current_time(start) > 0) {
    return "is not valid before " + Spelled(start);
  }
  return std::nullopt;
}

std::string WithoutBrackets(const std::string& host) {
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::optional<std::string> NameTrouble(X509* certificate, const std::string& host) {
  const int as_address = X509_check_ip_asc(certificate, host.c_str(), 0);  // Negative for a name.
  if (as_address == 1 ||
      (as_address < 0 && X509_check_host(certificate, host.data(), host.size(), 0, nullptr) == 1)) {
    return std::nullopt;
  }
  const Bio names(BIO_new(BIO_s_mem()));
  if (const int index = X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1); index >= 0) {
    X509V3_EXT_print(names.get(), X509_get_ext(certificate, index), 0, 0);
  } else {
    X509_NAME_print_ex(names.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
  }
  char* text = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(names.get(), &text));
  return fmt::format("is for {}, and not for {}", Excerpt({text, size}, 200), host);
}

// Null if nothing accepts the connection.
Bio ConnectTo(const std::string& host, const std::string& port) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &hints, &first) != 0) return nullptr;
  const std::unique_ptr<addrinfo, FreedBy<freeaddrinfo>> owner(first);
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    const int descriptor = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) continue;
    Bio connection(BIO_new_socket(descriptor, BIO_CLOSE));
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      setsockopt(descriptor, SOL_SOCKET, option, &kStepPatience, sizeof kStepPatience);
    }
    if (connect(descriptor, found->ai_addr, found->ai_addrlen) == 0) return connection;
  }
  return nullptr;
}

// Has the same certificates as gRPC, but continues past a bad one in order to examine it.
TlsContext ProbeContext(const Security& security) {
  TlsContext context(SSL_CTX_new(TLS_client_method()));
  if (security.authorities.empty()) SSL_CTX_set_default_verify_paths(context.get());
  for (const Certificate& authority : ParseCertificates(security.authorities)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  }
  const std::vector<Certificate> chain = ParseCertificates(security.certificate);
  if (!chain.empty()) {
    SSL_CTX_use_certificate(context.get(), chain.front().get());
    SSL_CTX_use_PrivateKey(context.get(), ParseKey(security.key).get());
  }
  for (size_t index = 1; index < chain.size(); ++index) {
    SSL_CTX_add1_chain_cert(context.get(), chain[index].get());
  }
  constexpr unsigned char kHttp2[] = {2, 'h', '2'};
  SSL_CTX_set_alpn_protos(context.get(), kHttp2, sizeof kHttp2);
  return context;
}

std::optional<std::string> PeerCertificateTrouble(const SSL* session, const std::string& host) {
  X509* const certificate = SSL_get0_peer_certificate(session);
  if (std::optional<std::string> trouble = DateTrouble(certificate)) return trouble;
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    return fmt::format("is not trusted ({}); give the authority that signed it with --tls-ca",
                       X509_verify_cert_error_string(verdict));
  }
  return NameTrouble(certificate, host);
}

std::optional<std::string> ShakeHands(const Security& security, const std::string& host,
                                      Bio connection) {
  const TlsContext context = ProbeContext(security);
  const std::unique_ptr<SSL, FreedBy<SSL_free>> session(SSL_new(context.get()));
  BIO* const socket = connection.release();
  SSL_set_bio(session.get(), socket, socket);
  bool certificate_wanted = false;
  SSL_set_cert_cb(
      session.get(), [](SSL*, void* wanted) -> int { return *static_cast<bool*>(wanted) = true; },
      &certificate_wanted);
  ERR_clear_error();
  int outcome = SSL_connect(session.get());

  if (SSL_get0_peer_certificate(session.get()) == nullptr) {
    const int reason = ERR_GET_REASON(ERR_peek_error());
    const bool plain =
        reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_PACKET_LENGTH_TOO_LONG;
    if (!plain || !security.dials_tls()) return std::nullopt;
    return "does not use TLS; start it with --tls-cert, or leave out the --tls flags here";
  }
  if (!security.dials_tls()) return "uses TLS; give the authority of its certificate with --tls-ca";
  if (const std::optional<std::string> trouble = PeerCertificateTrouble(session.get(), host)) {
    return "has a certificate that " + *trouble;
  }
  if (!certificate_wanted) return std::nullopt;
  if (security.certificate.empty()) {
    return "demands a certificate of its clients; give one with --tls-cert and --tls-key";
  }
  // Since TLS 1.3 a refusal comes after the handshake, in place of the server's first bytes.
  if (char first = 0; outcome == 1) outcome = SSL_read(session.get(), &first, 1);
  if (outcome == 1 || SSL_get_error(session.get(), outcome) == SSL_ERROR_WANT_READ) {
    return std::nullopt;
  }
  return "refuses the certificate in --tls-cert, which " +
         DateTrouble(SSL_get_certificate(session.get()))
             .value_or("must come from an authority that it trusts, and be allowed for clients");
}

}  // namespace

absl::Status CheckCertificates(const Security& security) {
  if (!security.authorities.empty() && ParseCertificates(security.authorities).empty()) {
    return Invalid("--tls-ca: the file holds no certificate in PEM form");
  }
  if (security.certificate.empty()) return absl::OkStatus();
  const std::vector<Certificate> chain = ParseCertificates(security.certificate);
  if (chain.empty()) return Invalid("--tls-cert: the file holds no certificate in PEM form");
  const PrivateKey key = ParseKey(security.key);
  if (!key) return Invalid("--tls-key: the file holds no unencrypted key in PEM form");
  const bool paired = X509_check_private_key(chain.front().get(), key.get()) == 1;
  ERR_clear_error();
  if (!paired) return Invalid("--tls-key: that is not the key of the certificate in --tls-cert");
  if (const std::optional<std::string> trouble = DateTrouble(chain.front().get())) {
    return Invalid("--tls-cert: the certificate {}", *trouble);
  }
  return absl::OkStatus();
}

absl::Status CheckCertificateNames(const Security& security, const std::string& host) {
  const std::vector<Certificate> chain = ParseCertificates(security.certificate);
  if (chain.empty()) return absl::OkStatus();
  const std::optional<std::string> trouble =
      NameTrouble(chain.front().get(), WithoutBrackets(host));
  if (!trouble) return absl::OkStatus();
  return Invalid(
      "--tls-cert: the certificate {}, by which others reach this process; add that name to it, or "
      "give one of its names with --advertise",
      *trouble);
}

std::optional<std::string> DiagnoseTls(const Security& security, const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host = WithoutBrackets(address.substr(0, colon));
  Bio connection = ConnectTo(host, address.substr(colon + 1));
  if (!connection) return std::nullopt;
  std::optional<std::string> trouble = ShakeHands(security, host, std::move(connection));
  ERR_clear_error();
  return trouble;
}

}  // namespace weir
