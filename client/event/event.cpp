// An Event's life: creating, opening, inheriting and closing it.
#include "client/event/event.hpp"

#include "base/text.hpp"
#include "client/runtime/process.hpp"
#include "client/wait/host_wait.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

using base::Code;

constexpr std::uint32_t kNoGeneration = ~std::uint32_t{0};

template <std::size_t kSize>
void copy_text(char (&buffer)[kSize], const std::string& text) {
  buffer[text.copy(buffer, kSize - 1)] = '\0';
}

}  // namespace

Event::Owned Event::create(Sessions& sessions, const CreateOptions& options) {
  Session& home = sessions.home();
  Owned event(new Event);
  const std::uint32_t flags = options.flags | options.open.wait_policy;
  Hold& hold = home.holds.create(
      {flags, sessions.pid(), options.group.empty() ? 0 : shm::hash_group(options.group)});
  event->adopt({&hold, true}, hold.base, flags);
  if (!options.group.empty() || !options.label.empty()) {
    shm::write_labels(hold.ring, {std::string(options.group), std::string(options.label)});
  }
  if (!options.group.empty()) {
    shm::flag_for_daemon(hold.ring);
  }
  if (event->has_flag(shm::kTimed)) {
    home.holds.reserve_stamps(hold);
  }
  // A producer before the name is out, so that nobody finds the event without one.
  event->apply(options.open);
  if (!options.name.empty()) {
    event->require_exportable();
    sessions.bind_name(home, std::string(options.name), event->handle());
  }
  return event;
}

Event::Owned Event::import(Session& session, const shm::Handle& handle,
                           const OpenOptions& options) {
  Owned event(new Event);
  event->adopt(session.holds.open(handle), handle.base, handle.event_flags);
  event->note_made(handle.made ? handle.sequence : 0);
  event->apply(options);
  return event;
}

Event::Owned Event::open(Sessions& sessions, const std::string& name, base::Nanos timeout,
                         const OpenOptions& options) {
  const base::Deadline deadline = base::Deadline::after(timeout);
  // The last holder can close the event between the daemon's answer and our hold.
  for (int attempt = 0; attempt < 8 || !deadline.passed(); ++attempt) {
    const shm::Handle handle = sessions.daemon().resolve_name(name, deadline, sessions.identity());
    try {
      if (Owned event = import(sessions.in_arena(handle.arena), handle, options);
          event->live() != nullptr) {
        return event;
      }
    } catch (const base::Error& error) {
      if (error.code() != Code::kExpired) {
        throw;
      }
    }
  }
  base::fail(Code::kNotFound, "each event named \"", name,
             "\" was closed before it could be opened");
}

Event::Owned Event::open_or_create(Sessions& sessions, const std::string& name,
                                   const OpenOptions& options) {
  // Others can create and close the event between the two attempts.
  for (bool is_creating = false;; is_creating = !is_creating) {
    try {
      return is_creating ? create(sessions, {.open = options, .name = name})
                         : open(sessions, name, {}, options);
    } catch (const shm::BrokenError&) {  // Its last producer has just left, which frees the name.
    } catch (const base::Error& error) {
      if (error.code() != (is_creating ? Code::kAlreadyExists : Code::kNotFound)) {
        throw;
      }
    }
  }
}

void Event::adopt(Holds::Opened opened, std::uint64_t base, std::uint32_t flags) noexcept {
  // Programs have these compiled in, through the inline queries.
  static_assert(offsetof(Event, generation_) == offsetof(evring_event_head, generation) &&
                offsetof(Event, ring_) == offsetof(evring_event_head, ring) &&
                offsetof(Event, base_) == offsetof(evring_event_head, base) &&
                offsetof(Event, held_in_) == offsetof(evring_event_head, held_in));
  if ((flags & (shm::kExternal | shm::kIsMirror)) != 0) {
    // Keeps the inline queries away, since the ring's latest record may not be the event's.
    generation_ = &kNoGeneration;
  }
  ring_ = &*opened.hold->ring;
  hold_.store(opened.hold, std::memory_order_relaxed);
  held_in_.store(opened.is_live ? base::Generation::current() : 0, std::memory_order_relaxed);
  base_ = base;
  flags_ = flags;
  has_failed_since_ = opened.has_failed_since;
}

std::uint64_t Event::latest_of_finished() const {
  if (has_failed_since_) {
    base::fail(Code::kExpired,
               "the event broke and is gone: the fence that it was opened with completed, but a "
               "later record never did");
  }
  return 0;
}

void Event::apply(const OpenOptions& options) {
  for (const std::uint32_t policy :
       {flags_ & shm::kWaitPolicyMask, std::uint32_t{options.wait_policy}}) {
    wait_policy_ = policy != EVRING_WAIT_DEFAULT ? static_cast<std::uint8_t>(policy) : wait_policy_;
  }
  if (options.device != nullptr) {
    bind(*options.device);
  }
  if (options.producer) {
    declare_producer();
  }
}

void Event::bind_first(const gpu::Device& device) {
  const gpu::Device* bound = nullptr;
  if (device_.compare_exchange_strong(bound, &device)) {
    if (const Hold* hold = live()) {
      shm::offer_device(*hold->ring, device.id);
    }
  } else if (bound->id != device.id) {
    base::fail(Code::kInvalidArgument, "the stream is on device ", device.ordinal, " (",
               shm::describe(device.id), "), but this Event records on device ", bound->ordinal,
               " (", shm::describe(bound->id), "); open its handle again for the other device");
  }
}

// The event is finished, or was opened by a parent of this process, whose hold is not ours.
Hold* Event::reopen() {
  if (held_in_.load() == 0) {
    return nullptr;
  }
  Process& process = Process::current();
  const shm::Handle inherited = handle();
  Session& session = process.sessions.in_arena(inherited.arena);
  const std::scoped_lock lock(process.reopening);
  if (const std::uint32_t held_in = held_in_.load();
      held_in != 0 && held_in != base::Generation::current()) {
    const Holds::Opened opened = session.holds.open(inherited);
    hold_.store(opened.hold);
    ring_ = &*opened.hold->ring;
    held_in_.store(opened.is_live ? base::Generation::current() : 0);
  }
  return held_in_.load() != 0 ? hold_.load() : nullptr;
}

Event::Shared Event::share() {
  retain();
  return {this, [](Event* shared) { shared->release(); }};
}

void Event::release() noexcept {
  // The load spares the usual, sole owner an atomic write.
  if (references_.load(std::memory_order_acquire) != 1 &&
      references_.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (held_in_.load() == base::Generation::current()) {
    stop_producing(
        Code::kProducerClosed);  // In case it was declared through a fence after the close.
    Hold& hold = *hold_.load();
    if (fence_holder_.may_hold_any()) {
      Process::if_any()->streams.guard.drop_fences(fence_holder_);
    }
    // The guard's references would keep the name taken for a while, and it may be wanted again.
    if ((hold.ring->notes.load() & shm::kHasName) != 0) [[unlikely]] {
      Process::if_any()->streams.guard.let_go_of(hold);
    }
    hold.session->holds.release(hold);
  }
  delete this;
}

void Event::drop_fence(std::uint64_t sequence) noexcept {
  if (held_in_.load() == base::Generation::current() && fence_holder_.may_hold_any()) {
    Process::if_any()->streams.guard.drop_fence(fence_holder_, base_ + sequence);
  }
}

void Event::close(Code departure) noexcept {
  stop_producing(departure);
  release();
}

void Event::stop_producing(Code departure) noexcept {
  if (producer_in_.load() == base::Generation::current() && producer_in_.exchange(0) != 0) {
    Hold& hold = *hold_.load();
    hold.session->holds.remove_producer(hold, departure);
  }
}

void Event::become_mirror() {
  declare_producer();
  prepare_host_record();
  flags_ |= shm::kIsMirror;
  ring_->refreshes_asked.store(0);
  ring_->refreshes_done.store(0);
  ring_->flags.store(flags_);
}

void Event::declare_producer() {
  Hold& hold = require_live();
  if (has_flag(shm::kIsMirror)) {
    shm::require_recordable(hold.ring);
  }
  if (hold.ring->cause.load() != 0) {
    fail_broken(last_made() + 1);
  }
  if (producer_in_.exchange(base::Generation::current()) != base::Generation::current()) {
    hold.session->holds.add_producer(hold);
  }
}

void Event::abort(const std::string& reason, base::Nanos patience) {
  const Hold& hold = require_live();
  hold.session->request_break(hold, Code::kAborted, reason);
  await_break(hold.ring, base::Deadline::after(patience));
}

shm::Handle Event::handle() const noexcept {
  const shm::RingRef& ring = hold_.load()->ring;
  return {ring.arena().id(), ring.index(), flags_, base_};
}

void Event::require_exportable() const {
  if (has_flag(shm::kLocal)) {
    base::fail(Code::kInvalidArgument,
               "the event was created for this process alone, so it can have no handle or name");
  }
}

shm::Handle Event::handle_of(std::uint64_t sequence) {
  const bool is_on_ring = live_for(sequence) != nullptr;
  shm::Handle fence = handle();
  fence.sequence = sequence;
  fence.made = !is_on_ring || sequence <= last_made();
  return fence;
}

std::optional<shm::DeviceId> Event::describe(evring_event_info& info) {
  const Hold* hold = live();
  info.sequence = last_made();
  info.wait_policy = wait_policy();
  info.finished = hold == nullptr;
  info.flags = (producer_in_.load() == base::Generation::current() ? EVRING_EVENT_PRODUCER : 0) |
               (has_flag(shm::kTimed) ? EVRING_EVENT_TIMED : 0) |
               (has_flag(shm::kExternal) ? EVRING_EVENT_EXTERNAL : 0) |
               (has_flag(shm::kLocal) ? EVRING_EVENT_LOCAL : 0) |
               (has_flag(shm::kIsMirror) ? EVRING_EVENT_REMOTE : 0);
  std::optional<shm::DeviceId> device;
  if (hold != nullptr) {
    if (hold->ring->phase.load() == shm::kReleased) {
      info.broken = static_cast<evring_status>(shm::report_of(hold->ring).cause);
    }
    const shm::Labels labels = shm::labels_of(hold->ring);
    copy_text(info.name, shm::name_of(hold->ring));
    copy_text(info.group, labels.group);
    copy_text(info.label, labels.label);
    device = shm::device_of(*hold->ring);
  }
  if (const gpu::Device* bound = device_.load()) {
    device = bound->id;
  }
  return device;
}

}  // namespace evring::client
