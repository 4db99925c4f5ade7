#include "python/binding/event.hpp"

#include <unistd.h>

#include <array>
#include <new>

#include "python/binding/errors.hpp"
#include "python/binding/event_ref.hpp"
#include "python/binding/exit_obligations.hpp"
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
    orphan_obligation(event_);  // The exit status will say whether the producer closed or was lost.
    return;
  }
  keep_alive_.keep_for_receiver(event_);
  if (is_producer_) {
    remove_obligation(event_);
  }
  evring_event_abandon(event_);
}

evring_event* Event::get_without_reopening() const {
  if (event_ == nullptr) [[unlikely]] {
    if (failed_import_) {
      failed_import_->raise();
    }
    raise_invalid("the event is closed");
  }
  return event_;
}

evring_event* Event::get() const {
  Importer::reopen_if_inherited(get_without_reopening());
  return get_without_reopening();  // Another thread may have closed it meanwhile.
}

// A process's first host record on an event takes a ledger entry. That may mean asking the daemon
// for more entries, so it lets go of the GIL. Later ones need not.
evring_status Event::make_record(const Stream& stream, const auto& call) {
  if (forks_at_host_record_ == KeepAlive::forks()) {
    return stream.record(call);
  }
  const evring_status status = stream.call_without_gil(call);
  if (stream.is_host() && status == EVRING_OK) {
    forks_at_host_record_ = KeepAlive::forks();
  }
  return status;
}

Fence Event::latest() const {
  Fence fence(get(), 0);
  const auto ask = [&] { return evring_event_latest(fence.native.event, &fence.native.sequence); };
  check(may_block() ? without_gil(ask) : ask(), fence.native.event);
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
  fence.set_recorded_sequence(made);
  note_record(made);
  return std::move(fence).into_object();
}

evring_promise* Event::begin(Sequence sequence) {
  const std::uint64_t expected = expected_of(sequence);
  const EventRef held(get());
  evring_promise* promise = nullptr;
  check(make_record(
            {EVRING_BACKEND_HOST, 0},
            [&](evring_stream /*host*/) { return evring_event_begin(held, expected, &promise); }),
        held);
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
    how.run(fence);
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
    declare_producer();  // The library would do the same, but not add the exit obligation.
    return;
  }
  const EventRef held(get());
  check(without_gil([&] { return evring_event_expect_producer(held, pid); }), held);
}

void Event::note_producer() {
  add_obligation(event_, [event = event_](bool is_failing) {
    evring_event_retain(event);  // Closing drops a reference, and only the role is to end.
    (is_failing ? evring_event_abandon : evring_event_close)(event);
  });
  is_producer_ = true;
  hold_target_frame();
}

void Event::close(bool is_failing) noexcept {
  if (failed_import_) {
    handle_at_close_.reset(new (std::nothrow) evring_handle(failed_import_->handle));
    failed_import_.reset();
  }
  if (event_ == nullptr) {
    return;
  }
  if (const auto handle = try_export(event_)) {
    handle_at_close_.reset(new (std::nothrow) evring_handle(*handle));
  }
  remove_obligation(event_);
  (is_failing ? evring_event_abandon : evring_event_close)(std::exchange(event_, nullptr));
}

nb::bytes Event::handle_for_pickle() {
  if (handle_at_close_) {
    return bytes_of(*handle_at_close_);
  }
  if (failed_import_) {
    return bytes_of(failed_import_->handle);
  }
  nb::bytes handle = export_event(get_without_reopening());
  keep_alive_.note_pickled();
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
    const EventRef held(event);
    without_gil([&] { return evring_event_get_info(event, &info); });
  }
  return str_of(info.name[0] != '\0' ? info.name : info.label);
}

}  // namespace evring::python
