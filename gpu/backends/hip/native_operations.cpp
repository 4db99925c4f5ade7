#include "gpu/backends/hip/native_operations.hpp"

#include <thread>

#include "base/clock.hpp"
#include "gpu/capture.hpp"

namespace evring::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 1s;

// A stream for the trial, apart from the program's.
class OwnStream {
 public:
  explicit OwnStream(const HipApi& api) : api_(api) {
    api.check(api.create_stream(&stream_, hipStreamNonBlocking), "hipStreamCreateWithFlags");
  }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  // One that is still busy is left behind, since destroying it would block.
  ~OwnStream() {
    if (api_.query_stream(stream_) == hipSuccess) {
      static_cast<void>(api_.destroy_stream(stream_));
    }
  }

  [[nodiscard]] bool write(Location word, std::uint64_t value) const {
    return api_.write(stream_, word, value) == hipSuccess;
  }
  [[nodiscard]] bool wait(Location word, std::uint64_t value) const {
    return api_.wait(stream_, word, value) == hipSuccess;
  }

  [[nodiscard]] bool finishes_within(base::Nanos time) const {
    const base::Deadline deadline = base::Deadline::after(time);
    hipError_t result = hipSuccess;
    while ((result = api_.query_stream(stream_)) == hipErrorNotReady) {
      if (deadline.passed()) {
        return false;
      }
      std::this_thread::sleep_for(50us);
    }
    api_.check(result, "hipStreamQuery");
    return true;
  }

 private:
  const HipApi& api_;
  hipStream_t stream_ = nullptr;
};

// A wait must hold the stream until the host's store, and no longer. The word is 1.
bool waits_work(const HipApi& api, const OwnStream& stream, Location word) {
  const bool holds = stream.wait(word, 2) && !stream.finishes_within(2ms);
  word.as<shm::Word64>().store(2);
  if (stream.finishes_within(kPatience)) {
    return holds;
  }
  // It may be spinning on the device's cached copy, and would hang hipDeviceSynchronize.
  static_cast<void>(OwnStream(api).write(word, 2));
  return false;
}

NativeOperations try_operations(const HipApi& api, const Device& device, Location word) {
  const ScopedDevice current(api, device);
  const RelaxedCapture relaxed(api);
  const OwnStream stream(api);
  // Neither of these holds the stream, which matters because it may share a hardware queue with one
  // of the program's.
  const NativeOperations accepted{.writes = stream.write(word, 1), .waits = stream.wait(word, 0)};
  if (!stream.finishes_within(kPatience)) {
    return accepted;
  }
  if (word.as<shm::Word64>().load() != 1) {
    return {};
  }
  return {.writes = true, .waits = accepted.waits && waits_work(api, stream, word)};
}

}  // namespace

NativeOperations find_native_operations(const HipApi& api, const Device& device, Location word) {
  // An operation that is refused sets the thread's last error. That is cleared again, so that the
  // program's next hipGetLastError() does not return it.
  const bool had_no_error = api.peek_last_error() == hipSuccess;
  const NativeOperations native = try_operations(api, device, word);
  if (had_no_error) {
    static_cast<void>(api.take_last_error());
  }
  return native;
}

}  // namespace evring::gpu
