#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "client/guard/guarded_steps.hpp"
#include "shm/breaking.hpp"

namespace evring::client {

// The stream waits whose records have failed, until the program has been told. It breaks the events
// that were recorded behind them, and decides when each stream may go on. The StreamGuard's mutex
// covers it.
class FailedWaits {
 public:
  struct Wait {
    StreamKey stream;
    std::uint64_t number;
    std::shared_ptr<const Responsibility>
        responsibility;                // Shared, as the program may still drop the fence.
    std::uint32_t gate = 0;            // Where its stream stands, unless it is a graph's,
    std::function<void()> let_pass{};  // whose replay stands still until this is called.
  };

  // A wait that nobody has taken charge of.
  struct Unchecked {
    gpu::Context* context;
    std::string error;
    bool has_passed;  // The work behind it may have run.
  };

  using ByGate = std::array<std::uint64_t, shm::kGates>;

  struct Decisions {
    ByGate limits;  // The last wait that may pass.
    std::vector<std::function<void()>> passing_replays{};
    bool is_waiting = false;  // For something that will ring no bell.
  };

  [[nodiscard]] bool empty() const noexcept { return failures_.empty(); }
  [[nodiscard]] bool holds_back(const StreamKey& stream) const noexcept;

  // `also_behind` are records that may be behind it although they are not on its stream's log.
  void add(Wait wait, const Record& awaited, std::span<const HeldRecord> also_behind);

  // If the record is behind a failure that the program had not been told of, takes it and returns
  // true. It will never complete, provided that its stream is kept from writing its signal.
  bool take_if_behind(const StreamKey& stream, const GuardedRecord& record);

  void note_told(const shm::Report& report, std::uint64_t number);

  // Asks for the breaks that are due, and lowers the limits for the streams that must stand still.
  // `enqueued` has the last waits whose calls have returned.
  void decide(const ByGate& enqueued, Decisions& decisions);

  // One that has had its time, or whose fence was dropped after its stream had gone on. The breaks
  // behind it wait for nothing any more.
  std::optional<Unchecked> find_unchecked();
  // At exit, when holding a fence no longer promises a check.
  std::optional<Unchecked> find_untold();

  // Once the context has been failed. The result must be destroyed outside the lock.
  std::vector<std::function<void()>> forget(const gpu::Context& context);

 private:
  // Equal for the events that one failure has broken.
  using Identity = std::pair<base::Code, std::uint64_t>;
  // A record's event and position. Only ever compared.
  using Place = std::pair<const Hold*, std::uint64_t>;

  static constexpr std::uint64_t kNotTold = UINT64_MAX;

  struct Telling {
    Identity identity;
    std::uint64_t number;
  };

  struct Behind {
    HeldRecord record;
    Predecessor predecessor;
  };

  struct Failure {
    Wait wait;
    shm::Report report;
    std::string error;
    Place awaited;
    base::Instant noticed_at;
    std::uint64_t told_at = kNotTold;
    std::optional<base::Instant> unchecked_since{};
    bool is_excused = false;           // The program has taken charge, and need never be told.
    bool has_passed = false;           // Its stream has been let go.
    std::map<Place, Behind> behind{};  // Until their events have broken.

    [[nodiscard]] bool is_told() const noexcept { return told_at != kNotTold; }
    [[nodiscard]] bool is_settled() const noexcept { return behind.empty() && !unchecked_since; }
    void put_behind(const GuardedRecord& made);
    [[nodiscard]] bool must_let_finish(const Behind& record, base::Instant now) const;
    void break_event_of(const Record& record) const;
    void break_due_events(base::Instant now);
  };

  // The failures that the program has taken charge of in one way.
  struct Cover {
    std::set<std::pair<StreamKey, Identity>> streams;
    std::set<Place> fences;

    void add(const Failure& failure);
    [[nodiscard]] bool covers(const Failure& failure) const;
  };

  static Identity identity_of(const shm::Report& report) noexcept;
  void update_unchecked(const ByGate& enqueued, base::Instant now);
  Unchecked give_up_on(const Failure& unchecked);
  void forget_surplus();

  std::list<Failure> failures_;
  // The latest ones. A failure can be told on one event before it has reached another.
  std::deque<Telling> tellings_;
  std::uint64_t last_told_ = 0;
};

}  // namespace evring::client
