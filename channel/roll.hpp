#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "channel/access.hpp"
#include "channel/control.hpp"

namespace evring::channel {

constexpr const char* noun_for(shm::Side side) noexcept {
  return shm::BySide<const char*>{"writer", "reader", "holder"}[side];
}

// Otherwise only this member is lost, and its process lives on.
inline bool has_died(const shm::Member& lost) noexcept {
  return lost.was_dropped.load() == 0 && lost.cause.load() != EVRING_ABORTED;
}

// A channel's members (shm/channel.hpp): joining, leaving, and reaping those whose life has broken.
// It keeps a copy of who is present. One thread at a time.
class Roll {
 public:
  struct Present {
    std::uint32_t index;
    std::uint64_t ticket;
    std::optional<Fence> life;  // Its first record, which is never made. Nothing if it is gone.
  };
  struct Departed {
    std::uint32_t index;
    shm::MemberState state;
  };
  struct Departure {
    shm::Side side;
    shm::MemberState state;
  };
  // A member that this process is.
  struct Own {
    shm::Side side;
    std::uint32_t index;
    std::uint64_t ticket;
    std::int32_t pid;  // As errors show it.
    Event life;
  };

  explicit Roll(const Control& control) : control_(control) {}

  // Brings the copy up to date, and reaps.
  void refresh();

  [[nodiscard]] const std::vector<Present>& present(shm::Side side) const noexcept {
    return present_[side];
  }
  // Those whose entries have not been reused, oldest first.
  [[nodiscard]] const std::vector<Departed>& lost_writers() const noexcept {
    return lost_[shm::kWriters];
  }
  // The one that has left the writers or the readers with nobody, if that is so.
  [[nodiscard]] std::optional<Departure> desertion(shm::Side side) const noexcept;
  // Changes whenever any of those may have.
  [[nodiscard]] std::uint64_t version() const noexcept { return changes_seen_; }

  [[nodiscard]] bool is_current() const noexcept {
    return control_.header().member_changes.load() == changes_seen_;
  }

  [[nodiscard]] bool is_present(const Own& own) const noexcept;

  Own join(shm::Side side);
  // With kVacant, as if it had never joined.
  void leave(Own own, shm::Standing standing);

  // For the writers or the undecided.
  void expect(shm::Side side, std::int32_t pid);
  // Ends those of the expectations that are for this process.
  void meet_expectations(shm::Side side, shm::Standing standing);

 private:
  [[nodiscard]] shm::MemberState state_of(shm::Side side, std::uint32_t index) const noexcept {
    return {control_.member(side, index).state.load()};
  }

  [[nodiscard]] std::optional<Departure> desertion_by_undecided() const noexcept;
  void read(shm::Side side);
  void reap(shm::Side side, const Present& member, evring_status cause);
  void end_met_expectations(std::uint64_t pid_namespace, std::uint32_t pid);
  void depart(shm::Side side, const Present& member, shm::Standing standing);
  Present enter(shm::Side side, const Event& life, const shm::ProcessInfo& who, bool is_expected);
  std::optional<std::uint32_t> take_entry(shm::Side side, std::uint64_t ticket);
  bool has_no_access(std::uint32_t reader);
  bool has_met(shm::Side expected, std::uint64_t pid_namespace, std::int32_t pid);

  const Control& control_;
  shm::BySide<std::vector<Present>> present_;
  shm::BySide<std::vector<Departed>> lost_;
  shm::BySide<shm::MemberState> last_departure_{};
  std::uint64_t changes_seen_ = 0;
};

}  // namespace evring::channel
