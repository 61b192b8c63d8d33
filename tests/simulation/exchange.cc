#include "tests/simulation/exchange.h"

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "common/base/check.h"
#include "taskmanager/exchange/grpc_exchange.h"

namespace weir::sim {
namespace {

struct Listener {
  Process* process;
  taskmanager::ExchangeServer::Handler handler;
};

Network* exchange_network = nullptr;
std::map<std::string, Listener> listeners;  // By address, which no two processes ever share.

class Stream final : public taskmanager::FrameStream {
 public:
  Stream(std::shared_ptr<Connection> connection, Process& peer)
      : connection_(std::move(connection)), peer_(peer) {}
  ~Stream() override { connection_->Close(); }

  bool Read(proto::Frame& frame) override {
    const std::optional<std::string> bytes = connection_->Receive();
    return bytes && !bytes->empty() && frame.ParseFromString(*bytes);
  }

  bool Write(const proto::Frame& frame) override {
    connection_->Send(peer_, frame.SerializeAsString());
    return connection_->open();
  }

  void Cancel() override { connection_->Close(); }

 private:
  const std::shared_ptr<Connection> connection_;
  Process& peer_;
};

class Server final : public taskmanager::ExchangeServer {
 public:
  int port() const override { return 1; }
};

}  // namespace

void RouteExchangeOver(Network& network) { exchange_network = &network; }

}  // namespace weir::sim

namespace weir::taskmanager {

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are the real ones'.

std::unique_ptr<FrameStream> DialExchange(std::string address, Security /*security*/,
                                          proto::Frame::Hello hello) {
  const sim::Listener& listener = sim::listeners.at(address);
  sim::Process& dialer = sim::Self();
  const auto connection = sim::exchange_network->Connect(dialer, *listener.process, false);
  if (listener.process->dead) connection->Break();
  sim::Spawn(*listener.process, [connection, &dialer, &listener, hello = std::move(hello)] {
    sim::Stream stream(connection, dialer);
    listener.handler(hello, stream);
  });
  return std::make_unique<sim::Stream>(connection, *listener.process);
}

absl::StatusOr<std::unique_ptr<ExchangeServer>> ExchangeServer::Start(const std::string& address,
                                                                      Security /*security*/,
                                                                      Handler handler) {
  WEIR_CHECK(sim::listeners.try_emplace(address, &sim::Self(), std::move(handler)).second);
  return std::make_unique<sim::Server>();
}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace weir::taskmanager
