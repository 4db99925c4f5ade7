#include "client/runtime/maintenance_thread.hpp"

#include "base/thread.hpp"

namespace evring::client {

using namespace std::chrono_literals;

MaintenanceThread::MaintenanceThread(const base::AppendList<Session>& sessions)
    : sessions_(sessions) {
  base::start_background_thread("evring-house", [this] { run(); });
}

void MaintenanceThread::post(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  callbacks_.push_back(std::move(callback));
  lock.unlock();
  base::futex_ring(posted_);
}

void MaintenanceThread::add_dependent(gpu::Context& context, std::weak_ptr<Dependent> dependent) {
  const std::scoped_lock lock(mutex_);
  dependents_.emplace(&context, std::move(dependent));
}

void MaintenanceThread::stop() {
  stopped_.store(true);
  const std::unique_lock round_is_over(doing_chores_, 1s);
}

void MaintenanceThread::run() {
  for (base::Instant next_chores; !stopped_.load();) {
    const std::uint32_t posted = posted_.load();
    run_callbacks();
    if (const base::Instant start = base::Clock::now(); start >= next_chores) {
      do_chores();
      // With very many events a round is long, and still gets a fiftieth of a core at most.
      next_chores = start + std::clamp<base::Nanos>(50 * (base::Clock::now() - start), 100ms, 1s);
    }
    base::futex_wait(posted_, posted, next_chores);
  }
}

void MaintenanceThread::run_callbacks() {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> due = std::exchange(callbacks_, {});
  lock.unlock();
  for (const auto& callback : due) {
    callback();
  }
}

void MaintenanceThread::do_chores() {
  const std::scoped_lock lock(doing_chores_);
  if (stopped_.load()) {
    return;
  }
  try {
    sessions_.for_each([](Session& session) {
      session.deadlines.sweep();
      session.wait_report.show_stream_waits();
    });
    probe_contexts();
    probe_for_dependents();
  } catch (const std::exception&) {
    return;  // Out of memory: try again next round.
  }
}

void MaintenanceThread::probe_for_dependents() {
  std::unique_lock lock(mutex_);
  std::erase_if(dependents_, [](const auto& entry) { return entry.second.expired(); });
  const auto dependents = dependents_;
  lock.unlock();
  const gpu::Context* probed = nullptr;
  std::optional<std::string> fault;
  for (const auto& [context, weak] : dependents) {
    if (std::exchange(probed, context) != context) {
      fault = context->find_fault();
    }
    if (const auto dependent = fault ? weak.lock() : nullptr) {
      dependent->on_fault(*fault);
    }
  }
}

// Only a context that has owed records two rounds in a row is asked, so most never are.
void MaintenanceThread::probe_contexts() {
  std::set<gpu::Context*> have_debts;
  sessions_.for_each([&](Session& session) {
    for (const Ledgers::Debt& debt : session.ledgers.stream_debts()) {
      have_debts.insert(debt.context);
    }
  });
  for (gpu::Context* context : have_debts) {
    if (const auto fault = had_debts_.contains(context) ? context->find_fault() : std::nullopt) {
      sessions_.for_each([&](Session& session) {
        session.break_debts_of(*context, "a record was pending when " + *fault);
      });
    }
  }
  had_debts_ = std::move(have_debts);
}

}  // namespace evring::client
