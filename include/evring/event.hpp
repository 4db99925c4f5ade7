// Events, fences and promises.
#pragma once

#include <evring/evring.h>

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <evring/error.hpp>
#include <evring/types.hpp>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace evring {
namespace detail {

template <auto kFree>
struct Deleter {
  void operator()(auto* pointer) const noexcept { kFree(pointer); }
};

inline void close_or_abandon(evring_event* event) noexcept {
  if (std::uncaught_exceptions() == 0) {
    evring_event_close(event);
  } else {
    evring_event_abandon(event);
  }
}

template <class Options>
evring_event_options native_options(const Options& options) noexcept {
  evring_event_options native = EVRING_EVENT_OPTIONS_INIT;
  native.flags = options.producer ? EVRING_EVENT_PRODUCER : 0;
  native.wait_policy = static_cast<evring_wait_policy>(options.wait_policy);
  native.device = options.device;
  return native;
}

[[noreturn]] inline void refuse(const char* why) {
  throw InvalidArgument({EVRING_INVALID_ARGUMENT, why, 0, {}, "", ""});
}

// C would stop reading at a zero byte and so act on another name.
inline const char* c_text(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    refuse("the text contains a zero byte");
  }
  return text.c_str();
}

inline const char* c_text_or_null(const std::optional<std::string>& text) {
  return text ? c_text(*text) : nullptr;
}

// Ends a Fence's reference to its event.
struct FenceReleaser {
  void operator()(evring_event* event) const noexcept {
    if (waited_for != 0) {
      evring_fence_drop({event, waited_for});
    }
    evring_event_release(event);
  }

  // The sequence, once a stream has had to wait for it through this Fence.
  mutable std::uint64_t waited_for = 0;
};

}  // namespace detail

// One record of one event, made yet or not. It stays usable after its Event is closed.
//
// Keep one that a stream has waited for until you have queried it: see evring_fence_wait().
class Fence {
 public:
  static Fence from_ipc_handle(const Handle& handle) { return from_ipc_handle(handle.bytes()); }

  static Fence from_ipc_handle(std::span<const std::byte> handle) {
    evring_fence imported{};
    detail::check(evring_fence_import(handle.data(), handle.size(), &imported));
    Fence fence(imported);
    evring_event_close(imported.event);
    return fence;
  }

  explicit Fence(evring_fence borrowed) noexcept
      : event_(borrowed.event), sequence_(borrowed.sequence) {
    evring_event_retain(borrowed.event);
  }

  [[nodiscard]] std::uint64_t sequence() const noexcept { return sequence_; }

  // Whether the record has completed. Throws Broken if it has failed.
  [[nodiscard]] bool query() const {
    bool completed = false;
    detail::check(evring_fence_query_inline(native(), &completed));
    return completed;
  }

  void synchronize(Duration timeout = kForever) const {
    detail::check(evring_fence_synchronize(native(), timeout.ns()));
  }

  void wait(Stream stream, const WaitOptions& options = {}) const {
    const evring_wait_options wait = options.native();
    detail::check(evring_fence_wait(native(), stream.native(), &wait));
    note_waited();
  }

  // From this record to `end`.
  [[nodiscard]] Elapsed elapsed_time(const Fence& end) const {
    evring_elapsed elapsed{};
    detail::check(evring_fence_elapsed(native(), end.native(), &elapsed));
    return {std::chrono::nanoseconds(elapsed.ns), std::chrono::nanoseconds(elapsed.error_ns)};
  }

  // `callback` gets null if the record completed, and its error if not. It must not throw.
  template <std::invocable<std::exception_ptr> Callback>
  void on_done(Callback callback) const {
    auto owned = std::make_unique<Callback>(std::move(callback));
    // NOLINTNEXTLINE(bugprone-exception-escape): one that throws must end the program here.
    const auto call = [](evring_status status, void* argument) noexcept {
      const std::unique_ptr<Callback> taken(static_cast<Callback*>(argument));
      std::exception_ptr error;
      try {
        detail::check(status);
      } catch (...) {
        error = std::current_exception();
      }
      (*taken)(error);
    };
    detail::check(evring_fence_on_done(native(), call, owned.get()));
    static_cast<void>(owned.release());
  }

  [[nodiscard]] Handle ipc_handle() const {
    Handle handle;
    detail::check(evring_fence_export(native(), &handle.native));
    return handle;
  }

  [[nodiscard]] evring_fence native() const noexcept { return {event_.get(), sequence_}; }

 private:
  friend class Event;
  friend void wait_all(std::span<const Fence> fences, Stream stream, const WaitOptions& options);

  // The library counts a fence for each wait, and this object stands for one of them.
  void note_waited() const noexcept {
    if (!evring_fence_is_known_complete(native()) &&
        std::atomic_ref(event_.get_deleter().waited_for).exchange(sequence_) != 0) {
      evring_fence_drop(native());
    }
  }

  std::unique_ptr<evring_event, detail::FenceReleaser> event_;
  std::uint64_t sequence_;
};

// A record that host code completes later. Destroying it unfinished breaks the event.
class Promise {
 public:
  explicit Promise(evring_promise* owned) noexcept
      : promise_(owned), fence_(evring_promise_fence(owned)) {}

  void complete() { detail::check(evring_promise_complete(promise_.release())); }

  void fail(const std::string& reason) {
    detail::check(evring_promise_fail(promise_.release(), reason.c_str()));
  }

  [[nodiscard]] Fence fence() const noexcept { return Fence(fence_.native()); }

 private:
  std::unique_ptr<evring_promise, detail::Deleter<evring_promise_drop>> promise_;
  Fence fence_;
};

class Event {
 public:
  Event() {
    evring_event* event = nullptr;
    detail::check(evring_event_create(nullptr, &event));
    event_.reset(event);
  }

  explicit Event(const EventOptions& options) {
    evring_event_options native = detail::native_options(options);
    native.flags |= (options.timed ? EVRING_EVENT_TIMED : 0) |
                    (options.external ? EVRING_EVENT_EXTERNAL : 0) |
                    (options.local ? EVRING_EVENT_LOCAL : 0);
    native.name = detail::c_text_or_null(options.name);
    native.group = detail::c_text_or_null(options.group);
    native.label = detail::c_text_or_null(options.label);
    evring_event* event = nullptr;
    detail::check(evring_event_create(&native, &event));
    event_.reset(event);
  }

  explicit Event(evring_event* owned) noexcept : event_(owned) {}

  // Waits up to `timeout` for the name to appear.
  static Event open(const std::string& name, Duration timeout = std::chrono::seconds(0),
                    const OpenOptions& options = {}) {
    const evring_event_options native = detail::native_options(options);
    evring_event* event = nullptr;
    detail::check(evring_event_open(detail::c_text(name), timeout.ns(), &native, &event));
    return Event(event);
  }

  // Of any number of processes that call this at once, one creates the event and the rest open it.
  static Event open_or_create(const std::string& name, const OpenOptions& options = {}) {
    evring_event_options native = detail::native_options(options);
    native.flags |= EVRING_EVENT_CREATE;
    evring_event* event = nullptr;
    detail::check(evring_event_open(detail::c_text(name), 0, &native, &event));
    return Event(event);
  }

  static Event from_ipc_handle(const Handle& handle) {
    evring_event* event = nullptr;
    detail::check(evring_event_import(&handle.native, sizeof handle.native, nullptr, &event));
    return Event(event);
  }

  static Event from_ipc_handle(const Handle& handle, const OpenOptions& options) {
    return from_ipc_handle(handle.bytes(), options);
  }

  static Event from_ipc_handle(std::span<const std::byte> handle, const OpenOptions& options = {}) {
    const evring_event_options native = detail::native_options(options);
    evring_event* event = nullptr;
    detail::check(evring_event_import(handle.data(), handle.size(), &native, &event));
    return Event(event);
  }

  [[nodiscard]] Handle ipc_handle() const {
    Handle handle;
    detail::check(evring_event_export(native(), &handle.native));
    return handle;
  }

  // If `expected` is not 0, it must be the sequence that the record gets.
  Fence record(Stream stream, std::uint64_t expected = 0) {
    std::uint64_t sequence = 0;
    detail::check(evring_event_record(event_.get(), stream.native(), expected, &sequence));
    return fence(sequence);
  }

  [[nodiscard]] Promise begin(std::uint64_t expected = 0) {
    evring_promise* promise = nullptr;
    detail::check(evring_event_begin(event_.get(), expected, &promise));
    return Promise(promise);
  }

  // Returns the fence that it bound to.
  Fence wait(Stream stream) const {
    std::uint64_t sequence = 0;
    detail::check(evring_event_wait(native(), stream.native(), &sequence));
    Fence awaited = fence(sequence);
    if (!evring_fence_is_known_complete(awaited.native())) {
      awaited.event_.get_deleter().waited_for = sequence;
    }
    return awaited;
  }

  [[nodiscard]] bool query() const {
    bool completed = false;
    detail::check(evring_event_query_inline(native(), &completed));
    return completed;
  }

  void synchronize(Duration timeout = kForever) const {
    detail::check(evring_event_synchronize(native(), timeout.ns()));
  }

  // The latest record.
  [[nodiscard]] Fence fence() const {
    std::uint64_t sequence = 0;
    detail::check(evring_event_latest(native(), &sequence));
    return fence(sequence);
  }

  [[nodiscard]] Fence fence(std::uint64_t sequence) const noexcept {
    return Fence({native(), sequence});
  }

  [[nodiscard]] bool is_recorded() const { return info().sequence != 0; }

  // From this event's latest record to that of `end`.
  [[nodiscard]] Elapsed elapsed_time(const Event& end) const {
    return fence().elapsed_time(end.fence());
  }

  void declare_producer() { detail::check(evring_event_declare_producer(event_.get())); }

  void expect_producer(std::int32_t pid) {
    detail::check(evring_event_expect_producer(event_.get(), pid));
  }

  void abort(const std::string& reason) {
    detail::check(evring_event_abort(event_.get(), reason.c_str()));
  }

  void set_label(const std::string& label) {
    detail::check(evring_event_set_label(event_.get(), detail::c_text(label)));
  }

  [[nodiscard]] EventInfo info() const {
    EventInfo info{};
    info.size = sizeof info;
    detail::check(evring_event_get_info(native(), &info));
    return info;
  }

  // Further calls throw InvalidArgument. The destructor closes, or abandons if an exception is why.
  void close() noexcept { evring_event_close(event_.release()); }
  void abandon() noexcept { evring_event_abandon(event_.release()); }

  [[nodiscard]] evring_event* native() const noexcept { return event_.get(); }

 private:
  std::unique_ptr<evring_event, detail::Deleter<detail::close_or_abandon>> event_;
};

}  // namespace evring
