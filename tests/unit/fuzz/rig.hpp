// A domain with no socket and no thread, and arenas to give it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "daemon/runtime/domain.hpp"
#include "tests/unit/fuzz/fuzzer.hpp"

namespace evring::fuzz {

void require_plain(const daemon::EventView& event);

// A call that the domain answers later. It must do so once at most.
class Call final : public daemon::WatchSink {
 public:
  explicit Call(daemon::CallId number) : id(number) {}

  daemon::Answer answer();
  void cancel(daemon::Domain& domain);

  const daemon::CallId id;

 private:
  std::size_t backlog() override { return sent_; }
  void send(daemon::Change change, const daemon::EventView& event,
            const std::string& domain) override;
  void finish(const std::optional<base::Error>& error) override;

  std::size_t sent_ = 0;
  bool is_over_ = false;
};

// Its limits are small, so that a short input can reach each.
class Rig final : daemon::ArenaStore {
 public:
  Rig() { restart(); }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() override;

  daemon::Domain& domain() { return *domain_; }
  void restart();

  // Moves the clock on by up to a minute. A tick must not throw.
  void tick(std::uint8_t time);

  Call& new_call() { return calls_.emplace_back(calls_.size()); }
  void cancel(std::uint8_t call);

 private:
  void remember(const std::string& /*domain*/, const shm::Arena& /*arena*/) override {}
  void forget(const std::string& /*domain*/, const shm::ArenaId& /*id*/) override {}

  static constexpr std::uint64_t kBudget = 2 << 20;

  base::Instant now_{std::chrono::hours(1)};
  daemon::MemoryBudget memory_{kBudget};
  std::deque<Call> calls_;
  std::optional<daemon::Domain> domain_;
};

// The words of a file that are not zero.
struct Word {
  std::uint32_t index;
  std::uint64_t value;
};
using Image = std::vector<Word>;

inline constexpr std::uint32_t kFileWords = 10 << 13;
inline constexpr std::size_t kFileBytes = sizeof(std::uint64_t) * kFileWords;

// A sealed memfd of kFileBytes.
base::UniqueFd file_of(const Image& image);

// An arena as a daemon that died might leave it. Each of these rings has its first event.
inline constexpr shm::ArenaId kSampleId = {1, 2};
enum SampleRing : std::uint8_t { kNamed, kOwed, kGroupMate, kAwaited, kOrphan, kAborted };
// This one has its third, after one that completed and one that failed.
inline constexpr std::uint8_t kReused = kAborted + 1;
inline constexpr std::uint32_t kLiveClient = 0;
const Image& sample_arena();

}  // namespace evring::fuzz
