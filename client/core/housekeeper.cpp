#include "client/core/housekeeper.hpp"

#include <thread>

#include "base/thread.hpp"

namespace evring::client {

using namespace std::chrono_literals;

Housekeeper::Housekeeper(const base::AppendList<Attachment>& attachments)
    : attachments_(attachments) {
  base::start_background_thread("evring-house", [this] { run(); });
}

void Housekeeper::stop() {
  stopped_.store(true);
  const std::unique_lock round_is_over(working_, 1s);
}

void Housekeeper::run() {
  for (base::Nanos took{};;) {
    // With very many events a round is long, and still gets a fiftieth of a core at most.
    std::this_thread::sleep_for(std::clamp<base::Nanos>(50 * took, 100ms, 5s));
    const std::scoped_lock lock(working_);
    if (stopped_.load()) {
      return;
    }
    const base::Instant start = base::Clock::now();
    try {
      attachments_.for_each([](Attachment& attachment) { attachment.waits_ahead.sweep(); });
      probe_contexts();
    } catch (const std::exception&) {
      has_news_.store(true);  // Out of memory: try again next round.
    }
    took = base::Clock::now() - start;
  }
}

// Only a context that has owed records two rounds in a row is asked, so most never are.
void Housekeeper::probe_contexts() {
  if (!has_news_.exchange(false) && had_debts_.empty()) {
    return;
  }
  std::set<gpu::Context*> have_debts;
  attachments_.for_each([&](Attachment& attachment) {
    for (const Ledgers::Debt& debt : attachment.ledgers.stream_debts()) {
      have_debts.insert(debt.context);
    }
  });
  for (gpu::Context* context : have_debts) {
    if (const auto fault = had_debts_.contains(context) ? context->find_fault() : std::nullopt) {
      attachments_.for_each([&](Attachment& attachment) {
        attachment.break_debts_of(*context, "a record was pending when " + *fault);
      });
    }
  }
  had_debts_ = std::move(have_debts);
}

}  // namespace evring::client
