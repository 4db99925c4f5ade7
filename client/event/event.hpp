#pragma once

#include <evring/evring.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/generation.hpp"
#include "client/guard/guarded_steps.hpp"
#include "client/runtime/sessions.hpp"
#include "client/wait/host_wait.hpp"
#include "shm/handle.hpp"
#include "shm/journal.hpp"
#include "shm/ring.hpp"

namespace evring::client {

struct OpenOptions {
  evring_wait_policy wait_policy = EVRING_WAIT_DEFAULT;
  const gpu::Device* device = nullptr;
  bool producer = false;
};

struct CreateOptions {
  OpenOptions open;
  std::uint32_t flags = 0;  // Of shm::Ring::flags.
  std::string_view name{};
  std::string_view group{};
  std::string_view label{};
};

struct WaitOptions {
  base::Nanos timeout = base::Nanos::max();
  bool ahead = false;
  std::optional<base::Nanos> break_after{};  // Nothing for the default.
  std::uint32_t* status = nullptr;
  bool is_checked = false;
  bool is_fence_held = true;
};

// What an evring_event is: one opening of an event, shared by the fences and promises made from it.
// It is live while it holds the event's ring, and finished if the event was gone when it was
// opened.
class Event {
 public:
  struct Closer {
    void operator()(Event* event) const noexcept { event->close(); }
  };
  using Owned = std::unique_ptr<Event, Closer>;
  // A further reference, which has no part in the producer role.
  using Shared = std::shared_ptr<Event>;

  static Owned create(Sessions& sessions, const CreateOptions& options);
  static Owned import(Session& session, const shm::Handle& handle, const OpenOptions& options);
  static Owned open(Sessions& sessions, const std::string& name, base::Nanos timeout,
                    const OpenOptions& options);
  static Owned open_or_create(Sessions& sessions, const std::string& name,
                              const OpenOptions& options);

  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept;
  void close(base::Code departure = base::Code::kProducerClosed) noexcept;
  Shared share();

  [[nodiscard]] shm::Handle handle() const noexcept;
  shm::Handle handle_of(std::uint64_t sequence);
  void require_exportable() const;
  // Fills in all but the device, which it returns.
  std::optional<shm::DeviceId> describe(evring_event_info& info);

  [[nodiscard]] std::uint64_t base() const noexcept { return base_; }
  [[nodiscard]] bool has_flag(std::uint32_t flag) const noexcept { return (flags_ & flag) != 0; }

  // Leases now what a later record on the host will need.
  void prepare_host_record();
  // A host record that takes no lock. Only one thread at a time may use the ledger.
  void record_on_host_with(shm::Ledger& ledger);

  // These return the record's sequence.
  std::uint64_t record_on_host(std::uint64_t expected);
  std::uint64_t begin(std::uint64_t expected);
  // Completes a record that begin() made in this process.
  void complete(std::uint64_t sequence);

  // Ties this object's stream records to one device. Throws if that is another already.
  void bind(const gpu::Device& device) {
    if (device_.load(std::memory_order_relaxed) != &device) [[unlikely]] {
      bind_first(device);
    }
  }

  [[gnu::always_inline]] std::uint64_t last_made() {
    return live() != nullptr ? note_made(ring_->read.load() - base_) : 0;
  }

  // What a call that names no record binds to.
  std::uint64_t latest(base::Nanos timeout = base::Nanos::max()) {
    if (has_flag(shm::kExternal | shm::kIsMirror)) [[unlikely]] {
      catch_up(timeout);
    }
    return live() != nullptr ? last_made() : latest_of_finished();
  }

  bool query(std::uint64_t sequence) {
    return live_for(sequence) == nullptr || is_complete(sequence);
  }

  // For a record that locate() has found. Throws if it has failed.
  [[nodiscard]] bool is_complete(std::uint64_t sequence) const {
    return is_complete(sequence, shm::outcome_of(*ring_, base_ + sequence));
  }

  void synchronize(std::uint64_t sequence, base::Nanos timeout);
  void synchronize_made(std::uint64_t sequence, base::Deadline deadline, base::Nanos timeout);

  // The record on its ring. Nothing for sequence 0 and for a finished event, which are complete.
  std::optional<Record> locate(std::uint64_t sequence) {
    const Hold* hold = live_for(sequence);
    return hold != nullptr ? std::optional(Record{hold, base_ + sequence}) : std::nullopt;
  }

  // Whether a record of this external event has been waited for through this object.
  [[nodiscard]] bool has_waited() const noexcept { return has_waited_.load(); }
  void note_wait(std::uint64_t sequence) noexcept {
    if (has_flag(shm::kExternal) && sequence != 0) [[unlikely]] {
      has_waited_.store(true);
    }
  }

  // Whether the record is a promise that another process has yet to keep.
  bool guards_host(std::uint64_t sequence);

  // How a stream's wait through this object starts out.
  Responsibility responsibility_for(const WaitOptions& options) noexcept {
    return {options.is_fence_held ? &fence_holder_ : nullptr,
            options.is_checked || options.status != nullptr};
  }
  [[nodiscard]] const FenceOwner& fence_holder() const noexcept { return fence_holder_; }
  void drop_fence(std::uint64_t sequence) noexcept;

  void set_label(const std::string& label) { shm::relabel(require_live().ring, label); }
  void declare_producer();
  // For a new event: its holder becomes the producer, and the only one that can advance it.
  void become_mirror();
  // Returns once the daemon has broken the event, or after `patience`.
  void abort(const std::string& reason, base::Nanos patience);

  bool is_live() { return live() != nullptr; }

  // Throws kExpired if the event is finished.
  Hold& require_live() {
    Hold* hold = live();
    if (hold == nullptr) [[unlikely]] {
      shm::fail_finished();
    }
    return *hold;
  }

  std::uint64_t note_made(std::uint64_t sequence) noexcept {
    if (sequence > known_made_.load(std::memory_order_relaxed)) {
      known_made_.store(sequence, std::memory_order_relaxed);
    }
    return sequence;
  }

 private:
  Event() = default;
  ~Event() = default;

  void adopt(Holds::Opened opened, std::uint64_t base, std::uint32_t flags) noexcept;
  void apply(const OpenOptions& options);

  [[nodiscard]] evring_wait_policy wait_policy() const noexcept {
    return static_cast<evring_wait_policy>(wait_policy_);
  }

  void bind_first(const gpu::Device& device);
  void catch_up(base::Nanos timeout);
  void stop_producing(base::Code departure) noexcept;

  // Null if the event is finished.
  Hold* live() {
    return held_in_.load(std::memory_order_acquire) == base::Generation::current()
               ? hold_.load(std::memory_order_relaxed)
               : reopen();
  }
  [[gnu::cold, gnu::noinline]] Hold* reopen();

  // Null for sequence 0, and for a record of a finished event: both are complete.
  Hold* live_for(std::uint64_t sequence) {
    Hold* hold = live();
    if (hold != nullptr && sequence - 1 < shm::kMaxPosition - 1) [[likely]] {
      return hold;
    }
    require_known(sequence);
    return nullptr;
  }
  void require_known(std::uint64_t sequence) const;
  [[nodiscard, gnu::cold]] std::uint64_t latest_of_finished() const;

  [[nodiscard]] bool is_complete(std::uint64_t sequence, shm::Outcome outcome) const {
    if (outcome == shm::Outcome::kFailed) [[unlikely]] {
      fail_broken(sequence);
    }
    return outcome == shm::Outcome::kCompleted;
  }
  [[noreturn]] void fail_broken(std::uint64_t sequence) const;

  std::uint64_t claim_on_host(Hold& hold, std::uint64_t expected, shm::JournalStep step) const;

  // These four are the evring_event_head that the inline queries read. They use the ring only while
  // `held_in_`, the generation in which this took its reference to the hold, is the current one.
  const std::uint32_t* generation_ = &base::Generation::current();
  shm::Ring* ring_ = nullptr;  // The same as the hold's, without a cache miss to get it.
  std::uint64_t base_ = 0;
  std::atomic<std::uint32_t> held_in_ = 0;  // 0 if the event is finished.

  std::atomic<std::uint32_t> producer_in_ = 0;  // The generation in which it is a producer, or 0.
  std::atomic<Hold*> hold_ = nullptr;
  // Some record that is known to have been made. Once the event is finished, so are all up to it.
  std::atomic<std::uint64_t> known_made_ = 0;
  std::atomic<const gpu::Device*> device_ = nullptr;
  std::atomic<std::uint32_t> references_ = 1;
  std::uint32_t flags_ = 0;
  FenceOwner fence_holder_;
  std::uint8_t wait_policy_ = EVRING_WAIT_ADAPTIVE;
  std::atomic<bool> has_waited_ = false;
  bool has_failed_since_ = false;  // See Holds::Opened.
};

// One record of one event.
struct Fence {
  Event* event;
  std::uint64_t sequence;
};

}  // namespace evring::client
