// Streams and events. Work runs as late as the rules allow: a wait runs what it depends on, and nothing else.
#include "driver.hpp"

#include <deque>
#include <map>
#include <memory>

namespace sim {
namespace {

// The real driver's queue is finite too.
constexpr size_t max_pending = 1024;

struct Stream {
  Context *context;
  bool blocking; // ordered with the default stream
  std::deque<std::function<void()>> pending;
  uint64_t finished = 0;
};
using StreamRef = std::shared_ptr<Stream>;

// The moment at which a stream has finished its first `count` pieces of work.
struct Mark {
  StreamRef stream;
  uint64_t count;
  bool reached() const { return !stream || stream->finished >= count; }
};

struct Event {
  Context *context;
  Mark mark;
  bool queried;
};

// Never destroyed: finalizers call the driver at exit. Handles are never used twice, so a stale one is refused.
auto &streams = *new std::map<uintptr_t, StreamRef>;
auto &events = *new std::map<uintptr_t, Event>;
uintptr_t last_handle = 0x1000;

uintptr_t key_of(const void *handle) { return reinterpret_cast<uintptr_t>(handle); }

// Its key is the address of its context.
StreamRef default_stream(Context &context) {
  StreamRef &stream = streams[key_of(&context)];
  if (!stream) stream = std::make_shared<Stream>(Stream{&context, true});
  return stream;
}

StreamRef stream_of(CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY) return default_stream(current());
  auto found = streams.find(key_of(handle));
  require(found != streams.end(), "no such stream", CUDA_ERROR_INVALID_HANDLE);
  return found->second;
}

Event &event_of(CUevent handle) {
  auto found = events.find(key_of(handle));
  require(found != events.end(), "no such event", CUDA_ERROR_INVALID_HANDLE);
  return found->second;
}

Mark end_of(const StreamRef &stream) { return {stream, stream->finished + stream->pending.size()}; }

void reach(const Mark &mark) {
  if (mark.reached()) return;
  OpenDeviceMemory open;
  Stream &stream = *mark.stream;
  while (!mark.reached()) {
    try {
      if (stream.context->fault == CUDA_SUCCESS) stream.pending.front()();
    } catch (const Refusal &refusal) {
      report(format("device %d", stream.context->device), refusal.reason);
      stream.context->fault = refusal.code;
    }
    stream.pending.pop_front();
    stream.finished++;
  }
}

void wait_for(Stream &stream, const Mark &mark) {
  if (!mark.reached()) stream.pending.push_back([mark] { reach(mark); });
}

// The default stream waits for the blocking streams of its context, and they wait for it.
void order_with_default(const StreamRef &stream) {
  if (!stream->blocking) return;
  StreamRef legacy = default_stream(*stream->context);
  if (stream != legacy) return wait_for(*stream, end_of(legacy));
  for (auto &[key, other] : streams)
    if (other != legacy && other->blocking && other->context == legacy->context) wait_for(*legacy, end_of(other));
}

} // namespace

void submit(CUstream handle, std::function<void()> work) {
  StreamRef stream = stream_of(handle);
  require(stream->context == &current(), "the stream is not of the current context", CUDA_ERROR_INVALID_HANDLE);
  order_with_default(stream);
  stream->pending.push_back(std::move(work));
  if (stream->pending.size() > max_pending) reach({stream, stream->finished + max_pending / 2});
}

void finish_device(int device) {
  for (auto &[key, stream] : streams)
    if (stream->context->device == device) reach(end_of(stream));
}

CUresult enqueue(CUstream stream, std::function<void()> work) {
  return api([&] { submit(stream, std::move(work)); });
}

} // namespace sim

using namespace sim;

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
  return api([&] {
    require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "unknown flags");
    streams[last_handle + 1] = std::make_shared<Stream>(Stream{&current(), flags == CU_STREAM_DEFAULT});
    *handle = reinterpret_cast<CUstream>(++last_handle);
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return api([&] {
    require(streams.count(key_of(handle)), "no such stream", CUDA_ERROR_INVALID_HANDLE);
    reach(end_of(stream_of(handle)));
    streams.erase(key_of(handle));
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return api([&] {
    StreamRef stream = stream_of(handle);
    order_with_default(stream);
    reach(end_of(stream));
    usable(stream->context);
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  return api([&] {
    require(flags == 0, "the flags must be 0");
    StreamRef stream = stream_of(handle);
    usable(stream->context);
    wait_for(*stream, event_of(event).mark);
  });
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
  return api([&] {
    require(!(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)), "unknown flags");
    events[last_handle + 1] = {&current()};
    *handle = reinterpret_cast<CUevent>(++last_handle);
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return api([&] {
    Event &event = event_of(handle);
    StreamRef stream = stream_of(stream_handle);
    require(event.context == &usable(stream->context), "the event and the stream are of different contexts",
            CUDA_ERROR_INVALID_HANDLE);
    order_with_default(stream);
    event.mark = end_of(stream);
    event.queried = false;
  });
}

// The first query finds the work not done, and the second does it, so that a loop that polls comes to an end.
CUresult cuEventQuery(CUevent handle) {
  return api([&] {
    Event &event = event_of(handle);
    if (event.queried) reach(event.mark);
    event.queried = true;
    usable(event.context);
    require(event.mark.reached(), "", CUDA_ERROR_NOT_READY);
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return api([&] {
    Event &event = event_of(handle);
    reach(event.mark);
    usable(event.context);
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return api([&] { require(events.erase(key_of(handle)), "no such event", CUDA_ERROR_INVALID_HANDLE); });
}
