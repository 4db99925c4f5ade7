// Where a record or wait runs, from whatever Python calls a stream.
#pragma once

#include <cstdint>
#include <optional>

#include "python/binding/binding.hpp"
#include "python/binding/current_device.hpp"
#include "python/binding/gil.hpp"

namespace evring::python {

EVRING_ANNOTATED(StreamLike, "evring._types.StreamLike");
EVRING_ANNOTATED(Arrays, "evring._types.Arrays");

// The object behind evring.Stream: the host, or a vendor's stream. A default stream also says whose
// GPU's it is.
class Stream {
 public:
  static constexpr int kCurrentDevice = -1;  // PyTorch gives -1 the same meaning.

  // The stream that `given` names. For None it is PyTorch's current stream or the host, if nothing
  // else can have work. Otherwise there is no result, and evring/_unnamed.py must be asked.
  static std::optional<Stream> find(const StreamLike& given);
  // The stream to record on, which has been put behind all the work that the record must follow.
  static Stream for_record(const StreamLike& given, const Arrays& after);
  // The same stream, for a call that enqueues nothing.
  static Stream for_preparing(const StreamLike& given);
  // Call in a forked child, which cannot use the GPU that PyTorch had started in its parent.
  static void after_fork() noexcept;

  Stream(evring_backend kind, std::uintptr_t pointer, int device = kCurrentDevice) noexcept
      : native_{kind, reinterpret_cast<void*>(pointer)},
        device_(is_default(pointer) ? device : kCurrentDevice) {}

  // The null stream, the legacy one and the per-thread one.
  static constexpr bool is_default(std::uintptr_t pointer) noexcept { return pointer <= 2; }

  [[nodiscard]] bool is_host() const noexcept { return native_.kind == EVRING_BACKEND_HOST; }
  [[nodiscard]] const evring_stream& native() const noexcept { return native_; }
  [[nodiscard]] int device() const noexcept { return device_; }

  bool operator==(const Stream& other) const noexcept {
    return native_.kind == other.native_.kind && native_.pointer == other.native_.pointer &&
           device_ == other.device_;
  }

  // Runs `call(stream)`, which makes a record, and keeps the GIL if that is safe. An enqueue on a
  // GPU blocks, with the event's lock held, while the driver's queue is full, and it may take
  // another Python thread to drain that queue. So the GIL is kept only for a record on the host,
  // and only while no other thread is enqueuing.
  evring_status record(const auto& call) const {
    return is_host() && enqueuers_ == 0 ? call(native_) : call_without_gil(call);
  }

  // Runs `call(stream)` without the GIL.
  evring_status call_without_gil(const auto& call) const {
    const Enqueuer enqueuer(is_host() ? 0 : 1);
    if (device_ == kCurrentDevice) {
      return without_gil([&] { return call(native_); });
    }
    bool is_usable = false;
    const evring_status status = without_gil([&] {
      const CurrentDevice device({native_.kind, device_});
      is_usable = device.is_current();
      return is_usable ? call(native_) : EVRING_INVALID_ARGUMENT;
    });
    if (!is_usable) [[unlikely]] {
      raise_unusable();
    }
    return status;
  }

 private:
  // Counts a thread among those that are enqueuing on a GPU, for a scope.
  class Enqueuer {
   public:
    explicit Enqueuer(int count) noexcept : count_(count) { enqueuers_ += count_; }
    Enqueuer(const Enqueuer&) = delete;
    Enqueuer& operator=(const Enqueuer&) = delete;
    ~Enqueuer() { enqueuers_ -= count_; }

   private:
    int count_;
  };

  static Stream named_by(const StreamLike& given);
  [[noreturn]] void raise_unusable() const;

  static inline int enqueuers_ = 0;  // Guarded by the GIL.

  evring_stream native_;
  int device_;
};

}  // namespace evring::python
