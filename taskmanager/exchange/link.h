#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include <absl/base/thread_annotations.h>

#include "common/base/status.h"
#include "proto/exchange.pb.h"
#include "taskmanager/exchange/event.h"
#include "taskmanager/exchange/frame_queue.h"

namespace weir::taskmanager {

// A connection that carries frames both ways. One thread reads while another writes.
class FrameStream {
 public:
  virtual ~FrameStream() = default;

  // Both block, and return false once the stream is broken.
  virtual bool Read(proto::Frame& frame) = 0;
  virtual bool Write(const proto::Frame& frame) = 0;

  // Breaks the stream. From any thread.
  virtual void Cancel() = 0;
};

// All the channels of one execution between this TaskManager and one other, over one stream.
// Credit makes sure that whatever arrives has room, so a slow task never holds up the others.
// What is sent before the stream is there waits for it. Thread-safe, once channels are added.
class Link {
 public:
  // Told once, unless the link was closed first.
  using OnFailure = std::function<void(const absl::Status&)>;

  Link(std::string peer, OnFailure on_failure);

  // A channel from the peer to this side, or from this side to the peer.
  void AddIncoming(int channel, Schema schema, std::function<void(Event)> deliver);
  void AddOutgoing(int channel, std::function<void(Credit)> on_credit);

  void Send(int channel, const Event& event);
  void Send(int channel, Credit credit);

  // Carries frames until the stream breaks or the link is closed. Only the first call does.
  void Run(FrameStream& stream);

  // Returns once Run has, after which no callback is called.
  void Close();

 private:
  struct Incoming {
    Schema schema;
    std::function<void(Event)> deliver;
  };

  absl::Status ReadAll(FrameStream& stream);
  absl::Status Dispatch(const proto::Frame& frame);

  const std::string peer_;
  const OnFailure on_failure_;
  std::map<int, Incoming> incoming_;
  std::map<int, std::function<void(Credit)>> outgoing_;
  FrameQueue outbox_;

  std::mutex mutex_;
  std::condition_variable stream_gone_;
  FrameStream* stream_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir::taskmanager
