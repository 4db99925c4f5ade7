#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "client/guard/guarded_steps.hpp"

namespace evring::client {

// One stream's waits that may be pending, and the records behind them, in order. It holds their
// events. Adding a step is on the fast path, so finished steps stay until the log is full.
class StreamLog {
 public:
  explicit StreamLog(std::uint32_t its_gate) noexcept : gate(its_gate) {}

  // These fill the step in where it lies: copying one that has just been written stalls the CPU.
  [[gnu::always_inline]] GuardedWait& add_wait(Record record, std::uint64_t number,
                                               Responsibility responsibility) {
    GuardedWait& wait = add_to(waits, record, number);
    wait.responsibility.owner = responsibility.owner;
    wait.responsibility.is_checked = responsibility.is_checked;
    responsibility.note_held();
    return wait;
  }
  void add_record(Record record, std::uint64_t number, Predecessor predecessor) {
    add_to(records, record, number).predecessor = predecessor;
  }

  // Forgets the waits that have completed and the records that are over or behind no other wait,
  // and lets go of the events that no step needs.
  void sweep();

  const std::uint32_t gate;
  std::vector<GuardedWait> waits;
  std::vector<GuardedRecord> records;

 private:
  static constexpr std::size_t kShortest = 256;

  template <class Step>
  [[gnu::always_inline]] Step& add_to(std::vector<Step>& steps, Record record,
                                      std::uint64_t number) {
    if (steps.size() == steps.capacity()) [[unlikely]] {
      sweep();
      steps.reserve(std::max(2 * steps.size(), kShortest));
    }
    hold(record);
    Step& step = steps.emplace_back();
    step.record = {record.hold, record.position};
    step.number = number;
    return step;
  }

  [[gnu::always_inline]] void hold(Record record) {
    if (held_.empty() || held_.back().hold != record.hold) [[unlikely]] {
      hold_unless_recent(record);
    }
  }
  void hold_unless_recent(Record record);

  std::vector<HeldRecord> held_;
};

}  // namespace evring::client
