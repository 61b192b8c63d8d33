#include "taskmanager/exchange/grpc_exchange.h"

#include <array>
#include <mutex>
#include <optional>
#include <utility>

#include "common/base/log.h"
#include "common/net/transport.h"
#include "proto/exchange_service.grpc.pb.h"

namespace weir::taskmanager {
namespace {

class ClientStream final : public FrameStream {
 public:
  ClientStream(std::string address, Security security, proto::Frame::Hello hello)
      : address_(std::move(address)), security_(std::move(security)) {
    PresentToken(context_, security_);
    *hello_.mutable_hello() = std::move(hello);
  }

  ~ClientStream() override {
    context_.TryCancel();
    if (!stream_) return;
    const grpc::Status outcome = stream_->Finish();
    const bool refused = outcome.error_code() == grpc::StatusCode::UNAUTHENTICATED ||
                         outcome.error_code() == grpc::StatusCode::PERMISSION_DENIED;
    if (connected_ && !refused) return;
    if (const std::optional<std::string> why = ExplainRejection(outcome, address_, security_)) {
      log::Warning("The TaskManager at {} {}", address_, *why);
    }
  }

  bool Read(proto::Frame& frame) override { return Connect() && stream_->Read(&frame); }
  bool Write(const proto::Frame& frame) override { return Connect() && stream_->Write(frame); }
  void Cancel() override { context_.TryCancel(); }

 private:
  bool Connect() {
    std::call_once(once_, [this] {
      stream_ = proto::ExchangeService::NewStub(Dial(address_, security_))->Link(&context_);
      connected_ = stream_->Write(hello_);
    });
    return connected_;
  }

  const std::string address_;
  const Security security_;
  proto::Frame hello_;
  std::once_flag once_;
  bool connected_ = false;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<proto::Frame, proto::Frame>> stream_;
};

using ServerFrames = grpc::ServerReaderWriter<proto::Frame, proto::Frame>;

class ServerStream final : public FrameStream {
 public:
  ServerStream(grpc::ServerContext& context, ServerFrames& stream)
      : context_(context), stream_(stream) {}

  bool Read(proto::Frame& frame) override { return stream_.Read(&frame); }
  bool Write(const proto::Frame& frame) override { return stream_.Write(frame); }
  void Cancel() override { context_.TryCancel(); }

 private:
  grpc::ServerContext& context_;
  ServerFrames& stream_;
};

class GrpcExchangeServer final : public ExchangeServer, public proto::ExchangeService::Service {
 public:
  GrpcExchangeServer(Security security, Handler handler)
      : handler_(std::move(handler)), listener_(std::move(security)) {}

  ~GrpcExchangeServer() override { listener_.Stop(); }

  absl::Status Serve(const std::string& address) {
    const std::array<grpc::Service*, 1> services = {this};
    return listener_.Start(address, services);
  }

  int port() const override { return listener_.port(); }

  grpc::Status Link(grpc::ServerContext* context, ServerFrames* frames) override {
    if (const absl::Status entry = listener_.Admit(*context); !entry.ok()) return ToGrpc(entry);
    ServerStream stream(*context, *frames);
    if (proto::Frame first; stream.Read(first) && first.has_hello()) {
      handler_(first.hello(), stream);
    }
    return grpc::Status::OK;
  }

 private:
  const Handler handler_;
  Listener listener_;
};

}  // namespace

std::unique_ptr<FrameStream> DialExchange(std::string address, Security security,
                                          proto::Frame::Hello hello) {
  return std::make_unique<ClientStream>(std::move(address), std::move(security), std::move(hello));
}

absl::StatusOr<std::unique_ptr<ExchangeServer>> ExchangeServer::Start(const std::string& address,
                                                                      Security security,
                                                                      Handler handler) {
  auto server = std::make_unique<GrpcExchangeServer>(std::move(security), std::move(handler));
  WEIR_RETURN_IF_ERROR(server->Serve(address));
  return server;
}

}  // namespace weir::taskmanager
