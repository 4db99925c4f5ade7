#pragma once

#include <cstdint>
#include <memory>

#include "python/binding/arguments.hpp"
#include "python/binding/fence.hpp"
#include "python/binding/keep_alive.hpp"
#include "python/binding/streams.hpp"

namespace evring::python {

// The object behind evring.Event. It owns the reference that create, open or import returned.
class Event : NotATorchEvent {
 public:
  Event(evring_event* owned, bool is_producer);
  explicit Event(std::shared_ptr<const FailedImport> why) noexcept
      : failed_import_(std::move(why)) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  // These raise if it is closed, or if its import had failed. get() also reopens an inherited
  // event, so that the caller's next call cannot wait for the daemon with the GIL held.
  [[nodiscard]] evring_event* get() const;
  [[nodiscard]] evring_event* get_without_reopening() const;
  [[nodiscard]] bool is_closed() const noexcept { return event_ == nullptr && !failed_import_; }
  [[nodiscard]] evring_event* get_or_null() const noexcept { return event_; }
  [[nodiscard]] Fence latest() const;
  // Whether finding its latest record may mean asking another host.
  [[nodiscard]] bool may_block() const noexcept { return evring_readable_head(event_) == nullptr; }

  Fence::Object record(const StreamLike& where, Sequence sequence, const Arrays& after);
  [[nodiscard]] evring_promise* begin(Sequence sequence);
  // A captured record, which gets sequence 0, makes its recorder a producer.
  void note_record(std::uint64_t sequence);
  [[nodiscard]] Fence::Object wait(const StreamLike& where, const Flag& checked) const;
  void declare_producer();
  void expect_producer(std::int32_t pid);
  void close(bool is_failing) noexcept;

  nb::bytes handle_for_pickle();

 private:
  void note_producer();
  evring_status make_record(const Stream& stream, const auto& call);

  evring_event* event_ = nullptr;
  std::shared_ptr<const FailedImport> failed_import_;
  bool is_producer_ = false;
  // KeepAlive::forks() at the last record on the host, so that a forked child sees that it has made
  // none yet.
  std::optional<std::uint64_t> forks_at_host_record_;
  KeepAlive keep_alive_;
  // A queue pickles on a thread of its own, which may come to it after the sender has closed it.
  std::unique_ptr<evring_handle> handle_at_close_;
};

evring_event_info info_of(evring_event* event);
nb::bytes export_event(evring_event* event);

// The name, else the label, else nothing. For reprs, so it never raises.
nb::str title_of(evring_event* event);

}  // namespace evring::python
