#pragma once

#include <cstdint>
#include <memory>

#include "python/binding/arguments.hpp"
#include "python/binding/fence.hpp"
#include "python/binding/handover.hpp"

namespace evring::python {

// Owns the reference that create, open or import returned.
class Event : NotATorchEvent {
 public:
  Event(evring_event* owned, bool is_producer);
  explicit Event(std::shared_ptr<const Unopened> why) noexcept : unopened_(std::move(why)) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  // These raise if it is closed or unopened. After get(), a call will not have to attach.
  [[nodiscard]] evring_event* get() const;
  [[nodiscard]] evring_event* get_as_is() const;
  [[nodiscard]] bool is_closed() const noexcept { return event_ == nullptr && !unopened_; }
  [[nodiscard]] nb::str title() const;
  [[nodiscard]] Fence latest() const;

  Fence::Object record(const StreamLike& where, Sequence sequence, const Arrays& after);
  [[nodiscard]] evring_promise* begin(Sequence sequence);
  // A captured record, which gets sequence 0, makes its recorder a producer.
  void note_record(std::uint64_t sequence);
  [[nodiscard]] Fence::Object wait(const StreamLike& where, const Flag& checked) const;
  void declare_producer();
  void expect_producer(std::int32_t pid);
  void close(bool is_failing) noexcept;

  evring_handle handle_for_pickle();

 private:
  void note_producer();
  evring_status make_record(const Stream& stream, const auto& call);

  evring_event* event_ = nullptr;
  std::shared_ptr<const Unopened> unopened_;
  bool is_producer_ = false;
  std::optional<std::uint64_t> recorded_on_host_in_;  // An epoch of Handover.
  Handover handover_;
  // A queue pickles on another thread, so perhaps after the sender's close.
  std::unique_ptr<evring_handle> handle_at_close_;
};

evring_event_info info_of(evring_event* event);
nb::bytes export_event(evring_event* event);

// The name, else the label, else nothing. For reprs, so it never raises.
nb::str title_of(evring_event* event);

}  // namespace evring::python
