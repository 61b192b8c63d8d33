#pragma once

#include <cstdint>
#include <functional>

#include "common/base/ids.h"
#include "proto/control.pb.h"

namespace weir::jobmanager {

using SessionId = Id<struct SessionTag, int64_t>;

// The connection to one TaskManager, for one session. Neither call may block.
struct SessionLink {
  std::function<void(const proto::ToTaskManager&)> send;
  // Closes the session once the queued messages are sent.
  std::function<void()> close;
};

}  // namespace weir::jobmanager
