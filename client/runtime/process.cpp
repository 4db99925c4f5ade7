#include "client/runtime/process.hpp"

#include <pthread.h>

#include <cerrno>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/interruption.hpp"
#include "base/pid_namespace.hpp"
#include "base/text.hpp"

namespace evring::client {
namespace {

constexpr auto kExitFlushTime = std::chrono::seconds(5);

}  // namespace

// At load time: both calls take locks of glibc's, which a forked child could find held.
const bool Process::kHandlersInstalled =
    pthread_atfork(nullptr, nullptr, after_fork_in_child) == 0 && on_exit(at_exit, nullptr) == 0;

Process::Process()
    : may_wait_ahead(!base::environment_switch("EVRING_NO_WAIT_AHEAD")),
      pid_(getpid()),
      label_(base::environment("EVRING_LABEL")) {}

Process& Process::make_current() {
  if (!kHandlersInstalled) {
    base::fail(base::Code::kUnavailable, "libevring could not register its fork and exit handlers");
  }
  std::unique_ptr<Process> made(new Process);
  Process* first = nullptr;
  return current_.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
}

void Process::after_fork_in_child() noexcept {
  ++generation_;
  if (Process* parent = current_.exchange(nullptr)) {
    abandoned_ = parent;
    if (LivenessThread* keeper = parent->keeper_.load()) {
      keeper->close_inherited_descriptors();
    }
  }
}

void Process::at_exit(int status, void* /*argument*/) noexcept {
  base::Interruption::set_check(nullptr);  // Its runtime has gone by now.
  prepare_exit(status);
}

void Process::prepare_exit(int status) noexcept {
  // The pid tells a child made by a bare clone(), which runs no fork handler.
  Process* process = current_.load();
  if (process == nullptr || process->pid_ != static_cast<std::uint32_t>(getpid())) {
    return;
  }
  try {
    MaintenanceThread* maintenance = process->maintenance_.load();
    if (maintenance != nullptr && !process->is_exiting_.exchange(true)) {
      static_cast<void>(process->flush(base::Deadline::after(kExitFlushTime)));
      maintenance->stop();
    }
  } catch (const std::exception&) {
    return;  // The daemon treats it as a death.
  }
  process->guard_.check_at_exit(status);
  if (LivenessThread* keeper = process->keeper_.load()) {
    keeper->expected_producers().abandon();
  }
  process->sessions_.for_each([status](const Session& session) {
    session.slot.shared().exited_cleanly.store(status == 0 ? 1 : 0);
  });
}

template <class T>
T& Process::lazily(std::atomic<T*>& member, const auto& make) {
  if (T* made = member.load(std::memory_order_acquire)) [[likely]] {
    return *made;
  }
  const std::scoped_lock lock(setup_mutex_);
  if (member.load() == nullptr) {
    member.store(make().release());
  }
  return *member.load();
}

DaemonClient& Process::daemon() {
  return lazily(daemon_, [] { return std::make_unique<DaemonClient>(); });
}

gpu::Driver& Process::load_driver(evring_backend kind, gpu::Loading loading) {
  if (kind != EVRING_BACKEND_CUDA && kind != EVRING_BACKEND_HIP) [[unlikely]] {
    base::fail(base::Code::kInvalidArgument, "kind ", static_cast<int>(kind),
               " is not one that can be used here; see evring_backend");
  }
  return lazily(drivers_[kind - EVRING_BACKEND_CUDA],
                [=] { return gpu::load_driver(kind, loading); });
}

MaintenanceThread& Process::maintenance() {
  return lazily(maintenance_, [this] { return std::make_unique<MaintenanceThread>(sessions_); });
}

MaintenanceThread& Process::start_first_gpu_work() {
  MaintenanceThread& started = maintenance();
  // Again, now that the GPU's runtime has registered its own: the later handler runs first.
  if (!has_gpu_work_.exchange(true)) {
    on_exit(at_exit, nullptr);
  }
  return started;
}

Session* Process::find_session(const std::optional<shm::ArenaId>& id) const noexcept {
  Session* home = id ? nullptr : home_.load();
  return home != nullptr ? home : sessions_.find([&](const Session& each) {
    return !id || each.slot.arena.id() == *id;
  });
}

Session& Process::session_in(const shm::ArenaId& id) {
  Session* known = sessions_.find(
      [&](const Session& each) { return each.slot.arena.id() == id && each.is_equipped(); });
  return known != nullptr ? *known : attach(id);
}

Session& Process::attach(const std::optional<shm::ArenaId>& id) {
  const std::unique_lock lock(attach_mutex_, daemon().timeout());
  if (!lock) {
    base::fail(base::Code::kUnavailable, "another thread is still waiting for the daemon");
  }
  // A ticket expires if the process is stopped for long just after getting it.
  for (int attempt = 0; attempt < 3 && find_session(id) == nullptr; ++attempt) {
    enter(daemon().attach(id));
  }
  Session* session = find_session(id);
  if (session == nullptr) {
    base::fail(base::Code::kUnavailable, "the daemon keeps withdrawing this process's client slot");
  }
  session->equip();
  if (home_.load() == nullptr) {
    home_.store(session);
  }
  return *session;
}

void Process::enter(DaemonClient::Admission admission) {
  LivenessThread& keeper =
      lazily(keeper_, [&client = daemon()] { return std::make_unique<LivenessThread>(client); });
  auto node = std::make_unique<base::AppendList<Session>::Node>(
      ClientSlot{daemon(), keeper, std::move(admission.arena), admission.client});
  Session& session = node->value;
  const std::scoped_lock lock(setup_mutex_);
  if (!keeper.enter(session.slot.arena, admission.client, admission.ticket)) {
    return;
  }
  sessions_.add(std::move(node));
  shm::Identity& identity = session.slot.shared().identity;
  const std::uint32_t seen_by_daemon = identity.pid.load();
  shm::store(identity, {static_cast<std::int32_t>(seen_by_daemon != 0 ? seen_by_daemon : pid_),
                        program_invocation_short_name, label_});
  session.slot.shared().pid_namespace.store(base::own_pid_namespace());
}

void Process::set_label(const std::string& label) {
  const std::scoped_lock lock(setup_mutex_);
  label_ = label;
  sessions_.for_each([&](const Session& session) {
    shm::store_text(session.slot.shared().identity.label.words, label);
  });
}

shm::ProcessInfo Process::identity() {
  if (const Session* home = home_.load()) {
    return shm::load(home->slot.shared().identity);
  }
  const std::scoped_lock lock(setup_mutex_);
  return {static_cast<std::int32_t>(pid_),
          base::make_plain(program_invocation_short_name, shm::Label::kMaxLength),
          base::make_plain(label_, shm::Label::kMaxLength)};
}

bool Process::flush(base::Deadline deadline) {
  return sessions_.find([&](Session& each) { return !each.flush(deadline); }) == nullptr;
}

}  // namespace evring::client
