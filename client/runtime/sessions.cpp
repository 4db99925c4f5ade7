#include "client/runtime/sessions.hpp"

#include <cerrno>
#include <cstring>
#include <memory>

#include "base/environment.hpp"
#include "base/pid_namespace.hpp"
#include "base/text.hpp"

namespace evring::client {
namespace {

// setproctitle() overwrites argv[0], and the short name then points into the title or past its end.
const char* own_command() noexcept {
  const char* whole = program_invocation_name;
  const char* last_slash = std::strrchr(whole, '/');
  return last_slash != nullptr && last_slash + 1 == program_invocation_short_name ? last_slash + 1
                                                                                  : whole;
}

}  // namespace

Sessions::Sessions(WatcherThread& watcher)
    : watcher_(watcher), pid_(getpid()), label_(base::environment("EVRING_LABEL")) {
  base::read_time_namespace();
}

Session& Sessions::in_arena(const shm::ArenaId& id) {
  Session* known = all_.find([&](const Session& each) {
    const shm::ArenaId& own = each.slot.arena.id();
    return own[0] == id[0] && own[1] == id[1];  // Its == would call memcmp().
  });
  return known != nullptr && known->has_first_leases() ? *known : attach(id);
}

DaemonClient& Sessions::daemon() {
  const std::scoped_lock lock(mutex_);
  if (daemon_.load() == nullptr) {
    daemon_.store(new DaemonClient);
  }
  return *daemon_.load();
}

void Sessions::bind_name(const Session& session, const std::string& name,
                         const shm::Handle& handle) {
  liveness_.load()->require_accepted(session.slot.arena);
  daemon().bind_name(name, handle);
}

Session* Sessions::find(const std::optional<shm::ArenaId>& id) const noexcept {
  Session* home = id ? nullptr : home_.load();
  return home != nullptr
             ? home
             : all_.find([&](const Session& each) { return !id || each.slot.arena.id() == *id; });
}

Session& Sessions::attach(const std::optional<shm::ArenaId>& id) {
  const std::unique_lock lock(attaching_, daemon().timeout());
  if (!lock) {
    base::fail(base::Code::kUnavailable, "another thread is still waiting for the daemon");
  }
  // The daemon's ticket to a slot expires if this process is stopped for long just after getting
  // it.
  for (int attempt = 0; attempt < 3 && find(id) == nullptr; ++attempt) {
    enter(daemon().attach(id));
  }
  Session* session = find(id);
  if (session == nullptr) {
    base::fail(base::Code::kUnavailable, "the daemon keeps withdrawing this process's client slot");
  }
  session->take_first_leases();
  if (home_.load() == nullptr) {
    home_.store(session);
  }
  return *session;
}

void Sessions::enter(DaemonClient::Admission admission) {
  DaemonClient& client = daemon();
  watcher_.start();
  if (liveness_.load() == nullptr) {
    liveness_.store(new LivenessThread(client));
  }
  LivenessThread& liveness = *liveness_.load();
  const auto lessor = [&client, &liveness](const ClientSlot& slot, shm::Resource resource,
                                           std::uint32_t blocks) {
    liveness.require_accepted(slot.arena);
    return client.lease(slot.arena, slot.client, resource, blocks);
  };
  auto node = std::make_unique<base::AppendList<Session>::Node>(
      ClientSlot{std::move(admission.arena), admission.client, lessor});
  const ClientSlot& slot = node->value.slot;
  const std::scoped_lock lock(mutex_);
  if (!liveness.enter(slot.arena, admission.client, admission.ticket)) {
    return;
  }
  all_.add(std::move(node));
  const std::uint32_t seen_by_daemon = slot.shared().identity.pid.load();
  shm::store(slot.shared().identity,
             {static_cast<std::int32_t>(seen_by_daemon != 0 ? seen_by_daemon : pid_), own_command(),
              label_});
  slot.shared().pid_namespace.store(base::own_pid_namespace());
}

void Sessions::set_label(const std::string& label) {
  const std::scoped_lock lock(mutex_);
  label_ = label;
  all_.for_each([&](const Session& session) {
    shm::store_text(session.slot.shared().identity.label.words, label);
  });
}

shm::ProcessInfo Sessions::identity() {
  if (const Session* home = home_.load()) {
    return shm::load(home->slot.shared().identity);
  }
  const std::scoped_lock lock(mutex_);
  return {static_cast<std::int32_t>(pid_), base::make_plain(own_command(), shm::Label::kMaxLength),
          base::make_plain(label_, shm::Label::kMaxLength)};
}

void Sessions::note_exit(int status) const noexcept {
  all_.for_each([status](const Session& session) {
    session.slot.shared().exited_cleanly.store(status == 0 ? 1 : 0);
  });
}

void Sessions::close_inherited_descriptors() noexcept {
  if (LivenessThread* liveness = liveness_.load()) {
    liveness->close_inherited_descriptors();
  }
}

}  // namespace evring::client
