#pragma once

#include <cstdint>
#include <functional>

#include "common/base/ids.h"
#include "proto/control.pb.h"

namespace weir::jobmanager {

using SessionId = Id<struct SessionTag, int64_t>;

// The way to one TaskManager, for the length of a session. Neither call may block.
struct SessionLink {
  std::function<void(const proto::ToTaskManager&)> send;
  // Ends the session, after what has been sent.
  std::function<void()> close;
};

}  // namespace weir::jobmanager
