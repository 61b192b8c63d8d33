// Frame streams over gRPC.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/status.h"
#include "common/net/security.h"
#include "taskmanager/exchange/link.h"

namespace weir::taskmanager {

// Returns at once. The first read or write connects, and opens with `hello`.
std::unique_ptr<FrameStream> DialExchange(std::string address, Security security,
                                          proto::Frame::Hello hello);

class ExchangeServer {
 public:
  // Each stream calls it on a thread of its own. The stream is closed when it returns.
  using Handler = std::function<void(const proto::Frame::Hello&, FrameStream&)>;

  static absl::StatusOr<std::unique_ptr<ExchangeServer>> Start(const std::string& address,
                                                               Security security, Handler handler);

  // Breaks every stream, and waits for the handlers.
  virtual ~ExchangeServer() = default;

  virtual int port() const = 0;
};

}  // namespace weir::taskmanager
