#include "client/event/many.hpp"

#include <numeric>
#include <vector>

#include "base/text.hpp"
#include "client/wait/nvtx.hpp"
#include "client/wait/reported_wait.hpp"

namespace evring::client {
namespace {

using Who = WaitReport::Who;

// Waits until `needed` records have completed. Each round looks at all that are left, so a failure
// is seen at once wherever it stands in the list.
void wait_until(std::span<const Fence> fences, base::Nanos timeout, std::size_t& index,
                std::size_t needed) {
  const base::Deadline deadline = base::Deadline::after(timeout);
  std::vector<std::size_t> pending(fences.size());
  std::iota(pending.begin(), pending.end(), 0);
  std::vector<Record> records;
  std::vector<std::optional<ReportedWait>> visible(fences.size());
  const auto show = [&, since = base::coarse_now()] {
    const bool needs_all = needed == fences.size();
    visible[pending.front()]->report(since, needs_all ? Who::kThread : Who::kThreadOr);
    for (const std::size_t each : pending) {
      visible[each]->report(since, needs_all ? Who::kThreadAlso : Who::kAlternative);
    }
  };
  for (;;) {
    std::optional<std::size_t> first_completed;
    records.clear();
    std::erase_if(pending, [&](std::size_t each) {
      const auto& [event, sequence] = fences[index = each];
      const std::optional<Record> record = event->locate(sequence);
      if (record && !visible[each]) {
        visible[each].emplace(*record);
      }
      if (record && !event->query(sequence)) {
        records.push_back(*record);
        return false;
      }
      visible[each].reset();
      first_completed = first_completed.value_or(each);
      return true;
    });
    if (fences.size() - pending.size() >= needed) {
      index = first_completed.value_or(0);
      return;
    }
    const NvtxRange range("evring wait for many");
    if (!await_any(records, deadline, show)) {
      index = pending.front();
      base::fail(base::Code::kTimeout, pending.size(), " of ", fences.size(),
                 " records have not completed after ", base::seconds_text(timeout),
                 "; the first is record ", fences[index].sequence, " of ",
                 shm::describe(records.front().ring()));
    }
  }
}

}  // namespace

void wait_all(std::span<const Fence> fences, base::Nanos timeout, std::size_t& index) {
  if (fences.size() == 1) {
    fences[index = 0].event->synchronize(fences[0].sequence, timeout);
  } else {
    wait_until(fences, timeout, index, fences.size());
  }
}

void wait_any(std::span<const Fence> fences, base::Nanos timeout, std::size_t& index) {
  if (fences.empty()) {
    base::fail(base::Code::kInvalidArgument, "a wait for any of no records would never end");
  }
  wait_until(fences, timeout, index, 1);
}

}  // namespace evring::client
