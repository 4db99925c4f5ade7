#include "python/binding/event.hpp"

#include <unistd.h>

#include <array>
#include <new>

#include "python/binding/duties.hpp"
#include "python/binding/errors.hpp"
#include "python/binding/wait.hpp"

namespace evring::python {

Event::Event(evring_event* owned, bool is_producer) : event_(owned) {
  if (is_producer) {
    note_producer();
  }
}

Event::~Event() {
  if (event_ == nullptr) {
    return;
  }
  if (is_producer_ && is_dropped_by_exit()) {
    orphan_duty(event_);  // The exit status will say whether the producer closed or was lost.
    return;
  }
  handover_.keep_for_receiver(event_);
  if (is_producer_) {
    remove_duty(event_);
  }
  evring_event_abandon(event_);
}

evring_event* Event::get_as_is() const {
  if (event_ == nullptr) [[unlikely]] {
    if (unopened_) {
      unopened_->raise();
    }
    raise_invalid("the event is closed");
  }
  return event_;
}

evring_event* Event::get() const {
  if (Opening::may_be_inherited(get_as_is())) [[unlikely]] {
    Opening::reopen(event_);
  }
  return get_as_is();  // Another thread may have closed it meanwhile.
}

nb::str Event::title() const { return title_of(event_); }

// A process's first host record on an event takes a ledger entry, which it may have to lease.
evring_status Event::make_record(const Stream& stream, const auto& call) {
  if (recorded_on_host_in_ == Handover::epoch()) {
    return stream.record(call);
  }
  const evring_status status = stream.block(call);
  if (stream.is_host() && status == EVRING_OK) {
    recorded_on_host_in_ = Handover::epoch();
  }
  return status;
}

Fence Event::latest() const {
  Fence fence(get(), 0);
  check(evring_event_latest(event_, &fence.native.sequence), event_);
  return fence;
}

Fence::Object Event::record(const StreamLike& where, Sequence sequence, const Arrays& after) {
  const std::uint64_t expected = expected_of(sequence);
  const Stream stream = Stream::for_record(where, after);
  Fence fence(get(), 0);
  std::uint64_t made = 0;
  check(make_record(stream,
                    [&](evring_stream on) {
                      return evring_event_record(fence.native.event, on, expected, &made);
                    }),
        fence.native.event);
  fence.name_record(made);
  note_record(made);
  return std::move(fence).into_object();
}

evring_promise* Event::begin(Sequence sequence) {
  const std::uint64_t expected = expected_of(sequence);
  const Fence held(get(), 0);
  evring_promise* promise = nullptr;
  check(make_record({EVRING_BACKEND_HOST, 0},
                    [&](evring_stream /*host*/) {
                      return evring_event_begin(held.native.event, expected, &promise);
                    }),
        held.native.event);
  return promise;
}

void Event::note_record(std::uint64_t sequence) {
  if (sequence == 0 && event_ != nullptr) [[unlikely]] {
    note_producer();
  }
}

Fence::Object Event::wait(const StreamLike& where, const Flag& checked) const {
  const Wait how(where, checked);
  if (how.is_only_for_host()) {
    Fence fence = latest();
    fence.synchronize(std::nullopt);
    return std::move(fence).into_object();
  }
  if (how.is_checked()) [[unlikely]] {  // evring_event_wait() takes no options.
    if ((info_of(get()).flags & EVRING_EVENT_EXTERNAL) != 0) {
      raise_invalid(
          "a checked wait for an external event must name its record, since a graph may capture "
          "it: use event.fence(n).wait(checked=True)");
    }
    Fence fence = latest();
    fence.wait(how);
    return std::move(fence).into_object();
  }
  Fence fence(get(), 0);
  bool is_bound = false;  // Every stream waits for the record that the first one found.
  check(how.run(std::array{&fence},
                [&](evring_stream on, const evring_wait_options* options) {
                  return std::exchange(is_bound, true)
                             ? evring_fence_wait(fence.native, on, options)
                             : evring_event_wait(fence.native.event, on, &fence.native.sequence);
                }),
        fence.native.event);
  return std::move(fence).into_object();
}

void Event::declare_producer() {
  evring_event* event = get();
  check(evring_event_declare_producer(event), event);
  note_producer();
}

void Event::expect_producer(std::int32_t pid) {
  if (pid == getpid()) {
    declare_producer();  // As the library would, but the exit must know of the role.
    return;
  }
  const Fence held(get(), 0);
  check(without_gil([&] { return evring_event_expect_producer(held.native.event, pid); }),
        held.native.event);
}

void Event::note_producer() {
  add_duty(event_, [event = event_](bool is_failing) {
    evring_event_retain(event);  // Only the role ends.
    (is_failing ? evring_event_abandon : evring_event_close)(event);
  });
  is_producer_ = true;
  hold_target_frame();
}

void Event::close(bool is_failing) noexcept {
  if (unopened_) {
    handle_at_close_.reset(new (std::nothrow) evring_handle(unopened_->handle));
    unopened_.reset();
  }
  if (event_ == nullptr) {
    return;
  }
  if (evring_handle handle; evring_event_export(event_, &handle) == EVRING_OK) {
    handle_at_close_.reset(new (std::nothrow) evring_handle(handle));
  }
  remove_duty(event_);
  (is_failing ? evring_event_abandon : evring_event_close)(std::exchange(event_, nullptr));
}

evring_handle Event::handle_for_pickle() {
  if (handle_at_close_) {
    return *handle_at_close_;
  }
  if (unopened_) {
    return unopened_->handle;
  }
  evring_handle handle;
  check(evring_event_export(get_as_is(), &handle));
  handover_.note_pickled();
  return handle;
}

evring_event_info info_of(evring_event* event) {
  evring_event_info info{};
  info.size = sizeof info;
  check(evring_event_get_info(event, &info));
  return info;
}

nb::bytes export_event(evring_event* event) {
  evring_handle handle;
  check(evring_event_export(event, &handle));
  return bytes_of(handle);
}

nb::str title_of(evring_event* event) {
  evring_event_info info{};
  info.size = sizeof info;
  if (event != nullptr) {
    const Fence held(event, 0);
    without_gil([&] { return evring_event_get_info(event, &info); });
  }
  return str_of(info.name[0] != '\0' ? info.name : info.label);
}

}  // namespace evring::python
