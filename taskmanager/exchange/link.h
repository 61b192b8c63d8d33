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

  // Breaks the stream. Any thread may call it.
  virtual void Cancel() = 0;
};

// Multiplexes all of a job attempt's channels between this TaskManager and one peer over one
// stream. Credit guarantees that a receiver has room for whatever arrives, so a slow task never
// blocks other channels. Frames that are sent before the stream is connected are queued.
// Thread-safe, once all channels are added.
class Link {
 public:
  // Called at most once, and not after Close.
  using OnFailure = std::function<void(const absl::Status&)>;

  Link(std::string peer, OnFailure on_failure);

  // A channel from the peer to this side, or from this side to the peer.
  void AddIncoming(int channel, Schema schema, std::function<void(Event)> deliver);
  void AddOutgoing(int channel, std::function<void(Credit)> on_credit);

  void Send(int channel, const Event& event);
  void Send(int channel, Credit credit);

  // Sends and receives until the stream breaks or the link is closed. Later calls return at once.
  void Run(FrameStream& stream);

  // Waits for Run to return. No callback is called afterwards.
  void Close();

 private:
  struct Incoming {
    Schema schema;
    std::function<void(Event)> deliver;
    bool opened = false;
    bool ended = false;
  };

  struct Outgoing {
    std::function<void(Credit)> on_credit;
    int64_t limit_rows = Credit().limit_rows;
  };

  absl::Status ReadAll(FrameStream& stream);

  // Refuses a frame that breaks the protocol, so that tasks can assert that none does.
  absl::Status Dispatch(const proto::Frame& frame);

  const std::string peer_;
  const OnFailure on_failure_;
  std::map<int, Incoming> incoming_;
  std::map<int, Outgoing> outgoing_;
  FrameQueue outbox_;

  std::mutex mutex_;
  std::condition_variable stream_gone_;
  FrameStream* stream_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir::taskmanager
