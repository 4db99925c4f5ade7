#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "base/append_list.hpp"
#include "base/futex.hpp"
#include "base/light_mutex.hpp"
#include "base/thread.hpp"
#include "client/guard/failed_waits.hpp"
#include "client/guard/stream_log.hpp"
#include "client/wait/watcher.hpp"

namespace evring::client {

// Keeps a failure from passing unnoticed through this process's streams.
//
// Each stream wait is followed by a wait at a gate, which a break shuts (shm/layout.hpp). The guard
// logs each stream's waits and the records made behind them. When the gates are shut its thread
// reviews the logs, hands the waits that have failed to FailedWaits, and lets all else pass.
//
// It calls no driver and no application code under its mutex.
class StreamGuard {
 public:
  // What a stream must wait for after the signals: its gate, in each of their arenas.
  struct GateWait {
    std::uint64_t number;
    std::uint32_t gate;
  };

  struct NewWait {
    Record record;
    Responsibility responsibility;
    bool is_reported = false;
  };

  // Never destroyed once it has logged a wait.
  StreamGuard(const base::AppendList<Session>& sessions, Watcher& watcher)
      : sessions_(sessions), watcher_(watcher) {}

  // Before the waits are enqueued. These throw kUnsupported if the daemon would not shut the gates.
  GateWait log_waits(StreamKey stream, std::span<const NewWait> waits, gpu::Verdict verdict);
  [[gnu::always_inline]] GateWait log_wait(StreamKey stream, Record record,
                                           Responsibility responsibility) {
    Lock lock(mutex_);
    guard(*record.hold->session);
    StreamLog& log = log_of(stream);
    const GateWait at_gate{next_number(), log.gate};
    log.add_wait(record, at_gate.number, responsibility);
    if (is_breaking(record)) [[unlikely]] {
      review_now(lock);
    }
    return at_gate;
  }
  // Once they have been. Of two threads at one gate the earlier may win, which errs on the safe
  // side.
  void note_enqueued(GateWait at_gate) noexcept {
    enqueued_[at_gate.gate].store(at_gate.number, std::memory_order_relaxed);
  }
  // For waits that could not be enqueued.
  void withdraw(const StreamKey& stream, GateWait at_gate) noexcept;

  // Between a record's claim and its enqueue. False if the record is behind a failure already: it
  // must then not be enqueued, and its event will break.
  [[nodiscard]] bool log_record(StreamKey stream, Record record, Predecessor predecessor) {
    return is_idle_.load() || log_record_behind_waits(stream, record, predecessor);
  }

  [[nodiscard]] bool is_idle() const noexcept { return is_idle_.load(); }

  // The counter of guarded_steps.hpp.
  [[nodiscard]] std::uint64_t last_number() const noexcept {
    return last_number_.load(std::memory_order_relaxed);
  }

  // A wait in a graph, whose replays stop at a latch of their own.
  struct CapturedWait {
    gpu::Context* context;
    std::uint64_t number;
    std::shared_ptr<const Responsibility> responsibility;
  };
  CapturedWait capture_wait(gpu::Context& context, const Record& first,
                            Responsibility responsibility);
  // Calls `let_pass`, on any thread, once the replay may go on.
  void note_failed_replay(const CapturedWait& wait, const Record& record,
                          std::function<void()> let_pass);

  // For as long as a graph records the event.
  void add_replayed(gpu::Context& context, const Hold& event);
  void remove_replayed(gpu::Context& context, const Hold& event) noexcept;

  // An error of the library is about to tell the program of this failure.
  void note_told(const shm::Report& report) noexcept;

  // The program has let go of the fence of one wait for this position, or of all its fences.
  void drop_fence(FenceOwner& owner, std::uint64_t position) noexcept;
  void drop_fences(FenceOwner& owner) noexcept;

  // The program has given up on the fence's work, so what becomes of its waits no longer matters.
  void excuse_fence(const FenceOwner& owner, std::uint64_t position) noexcept;

  // Gives up its references to the event as soon as it can, and not at its leisure.
  void let_go_of(const Hold& event) noexcept;

  // Changes a status of 0, by ending the process, if a failed wait has been left unchecked.
  void check_at_exit(int status) noexcept;

 private:
  // That of a wait that is on no log: a failed one, or a graph's.
  struct SharedResponsibility {
    std::weak_ptr<Responsibility> responsibility;
    std::uint64_t position;
  };

  using Lock = std::unique_lock<base::LightMutex>;

  // Asked after logging, as the gates may have been shut for this break and opened again already.
  static bool is_breaking(Record record) noexcept {
    return record.ring()->phase.load() != shm::kIntact;
  }

  void guard(Session& session) {
    if (&session != last_guarded_) [[unlikely]] {
      start_guarding(session);
    }
  }
  StreamLog* find_log(StreamKey stream) noexcept {
    return last_log_ != nullptr && last_log_->first == stream ? &last_log_->second
                                                              : look_up_log(stream);
  }
  StreamLog& log_of(StreamKey stream) {
    StreamLog* log = find_log(stream);
    return log != nullptr ? *log : start_log(stream);
  }
  std::uint64_t next_number() noexcept {
    const std::uint64_t number = last_number() + 1;
    last_number_.store(number, std::memory_order_relaxed);
    return number;
  }

  bool log_record_behind_waits(StreamKey stream, Record record, Predecessor predecessor);
  StreamLog* look_up_log(StreamKey stream) noexcept;
  StreamLog& start_log(StreamKey stream);
  void start_guarding(Session& session);
  void note_busy() noexcept;
  std::shared_ptr<Responsibility> share(Responsibility responsibility, std::uint64_t position);
  void visit_responsibilities(const auto& visit) noexcept;

  bool review(Lock& lock);
  void review_now(Lock& lock);
  void take_failures(const StreamKey& stream, StreamLog& log, FailedWaits::Decisions& decisions);
  [[nodiscard]] std::vector<HeldRecord> next_replayed_records(const gpu::Context& context) const;
  void tidy();
  void review_after_drop(Lock& lock) noexcept;
  void stop_unchecked_work();

  void review_and_sleep();

  const base::AppendList<Session>& sessions_;
  Watcher& watcher_;
  std::mutex stopping_;
  base::LightMutex mutex_;
  std::atomic<bool> is_idle_ = true;  // No stream has a log, and no wait has failed.
  std::atomic<std::uint64_t> last_number_ = shm::kFirstWaitNumber;
  std::array<std::atomic<std::uint64_t>, shm::kGates> enqueued_{};
  std::vector<Session*> guarded_;  // Those whose gates are in use.
  const Session* last_guarded_ = nullptr;
  std::map<StreamKey, StreamLog> logs_;
  std::pair<const StreamKey, StreamLog>* last_log_ = nullptr;
  std::array<std::size_t, shm::kGates> logs_at_gate_{};
  std::vector<SharedResponsibility> shared_responsibilities_;
  std::multiset<std::pair<const gpu::Context*, const Hold*>> replayed_;
  FailedWaits failed_;
  bool has_run_unchecked_ = false;  // Work has run behind a failed wait whose fence was dropped.
  bool has_reported_ = false;       // At exit, whose handler runs more than once.
  bool is_dormant_ = false;         // The thread sleeps until its bell rings.

  // For the thread alone.
  base::Instant last_busy_;
  base::Instant next_tidying_;
  base::Instant last_rung_;
  base::RepeatingThread thread_{"evring-guard", [this] { review_and_sleep(); }};
};

}  // namespace evring::client
