#include "client/core/process.hpp"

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
    if (Keeper* keeper = parent->keeper_.load()) {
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
    Housekeeper* housekeeper = process->housekeeper_.load();
    if (housekeeper != nullptr && !process->is_exiting_.exchange(true)) {
      static_cast<void>(process->flush(base::Deadline::after(kExitFlushTime)));
      housekeeper->stop();
    }
  } catch (const std::exception&) {
    return;  // The daemon treats it as a death.
  }
  process->guard_.check_at_exit(status);
  if (Keeper* keeper = process->keeper_.load()) {
    keeper->expected_producers().abandon();
  }
  process->attachments_.for_each([status](const Attachment& attachment) {
    attachment.seat.slot().exited_cleanly.store(status == 0 ? 1 : 0);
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

Housekeeper& Process::housekeeper() {
  return lazily(housekeeper_, [this] { return std::make_unique<Housekeeper>(attachments_); });
}

Housekeeper& Process::start_first_gpu_work() {
  Housekeeper& started = housekeeper();
  // Again, now that the GPU's runtime has registered its own: the later handler runs first.
  if (!has_gpu_work_.exchange(true)) {
    on_exit(at_exit, nullptr);
  }
  return started;
}

Attachment* Process::find_attachment(const std::optional<shm::ArenaId>& id) const noexcept {
  Attachment* home = id ? nullptr : home_.load();
  return home != nullptr ? home : attachments_.find([&](const Attachment& each) {
    return !id || each.seat.arena.id() == *id;
  });
}

Attachment& Process::attachment_to(const shm::ArenaId& id) {
  Attachment* known = attachments_.find(
      [&](const Attachment& each) { return each.seat.arena.id() == id && each.is_equipped(); });
  return known != nullptr ? *known : attach(id);
}

Attachment& Process::attach(const std::optional<shm::ArenaId>& id) {
  const std::unique_lock lock(attach_mutex_, daemon().timeout());
  if (!lock) {
    base::fail(base::Code::kUnavailable, "another thread is still waiting for the daemon");
  }
  // A ticket expires if the process is stopped for long just after getting it.
  for (int attempt = 0; attempt < 3 && find_attachment(id) == nullptr; ++attempt) {
    enter(daemon().attach(id));
  }
  Attachment* attachment = find_attachment(id);
  if (attachment == nullptr) {
    base::fail(base::Code::kUnavailable, "the daemon keeps withdrawing this process's client slot");
  }
  attachment->equip();
  if (home_.load() == nullptr) {
    home_.store(attachment);
  }
  return *attachment;
}

void Process::enter(DaemonClient::Admission admission) {
  Keeper& keeper =
      lazily(keeper_, [&client = daemon()] { return std::make_unique<Keeper>(client); });
  auto node = std::make_unique<base::AppendList<Attachment>::Node>(
      Seat{daemon(), keeper, std::move(admission.arena), admission.client});
  Attachment& attachment = node->value;
  const std::scoped_lock lock(setup_mutex_);
  if (!keeper.enter(attachment.seat.arena, admission.client, admission.ticket)) {
    return;
  }
  attachments_.add(std::move(node));
  shm::Identity& identity = attachment.seat.slot().identity;
  const std::uint32_t seen_by_daemon = identity.pid.load();
  shm::store(identity, {static_cast<std::int32_t>(seen_by_daemon != 0 ? seen_by_daemon : pid_),
                        program_invocation_short_name, label_});
  attachment.seat.slot().pid_namespace.store(base::own_pid_namespace());
}

void Process::set_label(const std::string& label) {
  const std::scoped_lock lock(setup_mutex_);
  label_ = label;
  attachments_.for_each([&](const Attachment& attachment) {
    shm::store_text(attachment.seat.slot().identity.label.words, label);
  });
}

shm::ProcessInfo Process::identity() {
  if (const Attachment* home = home_.load()) {
    return shm::load(home->seat.slot().identity);
  }
  const std::scoped_lock lock(setup_mutex_);
  return {static_cast<std::int32_t>(pid_),
          base::make_plain(program_invocation_short_name, shm::Label::kMaxLength),
          base::make_plain(label_, shm::Label::kMaxLength)};
}

bool Process::flush(base::Deadline deadline) {
  return attachments_.find([&](Attachment& each) { return !each.flush(deadline); }) == nullptr;
}

}  // namespace evring::client
