#include "tests/integration/conformance/host_stream.hpp"

#include <memory>
#include <tuple>
#include <utility>

#include "tests/integration/conformance/steps.hpp"

namespace evring::test {

void HostStream::hold(const Gate& gate) {
  queue_.push([&gate] { return gate.is_open(); });
}

void HostStream::fill(std::uint64_t value) {
  enqueue([this, value] { payload_.fill(value); });
}

void HostStream::check(std::uint64_t value) {
  enqueue([this, value] { payload_.check(value); });
}

Fence HostStream::record(Event& event, std::uint64_t expected) {
  if (const std::uint64_t next = event.fence().sequence() + 1; next > kRingSlots) {
    event.fence(next - kRingSlots).synchronize(kPatience);
  }
  const auto promise = std::make_shared<Promise>(event.begin(expected));
  Fence fence = promise->fence();
  enqueue([promise] { promise->complete(); });
  return fence;
}

Fence HostStream::wait(const Event& event) {
  Fence latest = event.fence();
  wait(latest);
  return latest;
}

void HostStream::wait(const Fence& fence, Duration timeout) {
  enqueue_wait(fence, {.timeout = timeout});
}

void HostStream::wait_ahead(const Fence& fence, Duration break_after) {
  enqueue_wait(fence, {.ahead = true, .break_after = break_after});
}

void HostStream::enqueue(std::function<void()> work) {
  queue_.push([run = std::move(work)] {
    try {
      run();
    } catch (const Broken&) {
      // A released stream runs on. The fence tells whoever asks.
    }
    return true;
  });
}

void HostStream::enqueue_wait(const Fence& fence, const WaitOptions& options) {
  std::ignore = fence.query();  // As on a GPU, a record that has failed already is an error.
  enqueue(
      [kept = std::make_shared<Fence>(fence.native()), options] { kept->wait(kHost, options); });
}

}  // namespace evring::test
