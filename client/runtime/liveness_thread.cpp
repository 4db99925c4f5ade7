#include "client/runtime/liveness_thread.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/linux.hpp"
#include "base/thread.hpp"

namespace evring::client {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kNoRobustFutexes = ~std::uint32_t{0};

}  // namespace

// The kernel walks the list late in a process's death. By then the OOM reaper, or a killer's
// process_mrelease(), may have taken all private memory, and a list whose head is gone marks
// nothing. Shared pages are spared, so the head gets one, as the entries have in their arenas.
LivenessThread::RobustList LivenessThread::make_robust_list() {
  void* page = mmap(nullptr, sizeof(robust_list_head), PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) {
    base::fail_system(errno, "map a page for the robust futex list");
  }
  // A forked child makes a list of its own, and must have no way to write to this one.
  madvise(page, sizeof(robust_list_head), MADV_DONTFORK);
  RobustList head(new (page) robust_list_head{});
  head->list.next = &head->list;
  head->futex_offset = std::ptrdiff_t{offsetof(shm::Client, life)} -
                       std::ptrdiff_t{offsetof(shm::Client, robust_link)};
  return head;
}

void LivenessThread::Unmap::operator()(robust_list_head* head) const noexcept {
  munmap(head, sizeof *head);
}

LivenessThread::LivenessThread(DaemonClient& daemon)
    : daemon_(daemon), news_(base::open_eventfd()) {
  base::start_background_thread("evring-keeper", [this] { run(); });
  while (thread_id_.load() == 0) {
    base::futex_wait(thread_id_, 0, base::kNever);
  }
}

bool LivenessThread::enter(const shm::Arena& arena, std::uint32_t client, std::uint32_t ticket) {
  if (thread_id_.load() == kNoRobustFutexes) {
    base::fail(base::Code::kUnsupported,
               "set_robust_list is refused here, so this process's death would go unnoticed");
  }
  const std::scoped_lock lock(mutex_);
  kept_.reserve(kept_.size() + 1);
  // The list entry is in the slot, which is not ours until the CAS. Until it is linked, the kernel
  // finds it through list_op_pending.
  shm::Client& slot = arena.client(client);
  auto* entry = reinterpret_cast<robust_list*>(&slot.robust_link);
  std::atomic_ref(robust_list_->list_op_pending).store(entry);
  const bool entered = slot.life.compare_exchange_strong(ticket, thread_id_.load() | FUTEX_WAITERS);
  if (entered) {
    slot.robust_link.store(reinterpret_cast<std::uintptr_t>(robust_list_->list.next));
    std::atomic_ref(robust_list_->list.next).store(entry);
    kept_.push_back({&arena, client});
    has_news_.store(true);
    eventfd_write(news_.get(), 1);
  }
  std::atomic_ref(robust_list_->list_op_pending).store(nullptr);
  return entered;
}

void LivenessThread::keep(std::weak_ptr<const HeldMemory> memory) {
  const std::scoped_lock lock(mutex_);
  unoffered_.push_back(std::move(memory));
  has_news_.store(true);
  eventfd_write(news_.get(), 1);
}

void LivenessThread::require_accepted(const shm::Arena& arena) {
  const std::scoped_lock lock(mutex_);
  for (const Kept& kept : kept_) {
    if (kept.arena == &arena && kept.refusal) {
      base::fail(kept.refusal->code(),
                 "the daemon refuses this process's arena: ", kept.refusal->what());
    }
  }
}

void LivenessThread::close_inherited_descriptors() noexcept {
  news_.reset();
  if (const int link = link_fd_.exchange(-1); link >= 0) {
    close(link);
  }
}

void LivenessThread::run() noexcept {
  // This replaces glibc's list for the thread, which uses no robust pthread mutex.
  const bool robust = syscall(SYS_set_robust_list, robust_list_.get(), sizeof *robust_list_) == 0;
  thread_id_.store(robust ? static_cast<pid_t>(base::thread_id()) : kNoRobustFutexes);
  base::futex_wake_all(thread_id_);
  for (base::Nanos pause = 1ms;; pause = std::min<base::Nanos>(2 * pause, 100ms)) {
    try {
      serve_link(pause);
    } catch (const CannotStart&) {
      pause = 1s;
    } catch (const std::exception&) {  // The daemon is away.
    }
    std::this_thread::sleep_for(pause);
  }
}

// Returns when the daemon has gone.
void LivenessThread::serve_link(base::Nanos& pause) {
  const base::Connection link = daemon_.open_link();
  freezer_ = daemon_.freezer_of(link);
  link_fd_.store(link.fd());
  // Reset before the descriptor is closed, or a child could close whatever took its number.
  const std::unique_ptr<std::atomic<int>, decltype([](auto* fd) { fd->store(-1); })> reset(
      &link_fd_);
  std::unique_lock lock(mutex_);
  unoffered_.insert(unoffered_.end(), offered_.begin(), offered_.end());
  offered_.clear();
  lock.unlock();
  for (;;) {
    const bool accepted = offer_arenas(link);
    if (accepted) {
      offer_memory(link);
    }
    pause = accepted ? 1ms : pause;
    const base::Deadline again = accepted ? base::Deadline::never() : base::Deadline::after(1s);
    while (!has_news_.exchange(false) && !again.passed()) {
      if (await_readable(link.fd(), again.at())) {
        return;
      }
    }
  }
}

// Returns false at `until`, or sooner. Throws if the daemon has been suspended: the next link then
// replaces it.
bool LivenessThread::await_readable(int fd, base::Instant until) const {
  std::array<pollfd, 3> polled = {
      {{fd, POLLIN, 0}, {news_.get(), POLLIN, 0}, {freezer_.fd(), POLLPRI, 0}}};
  if (freezer_.is_frozen()) {
    base::fail(base::Code::kUnavailable, "the daemon is suspended");
  }
  if (freezer_.must_be_polled()) {
    until = std::min(until, base::Clock::now() + 1s);
  }
  const timespec left = base::to_timespec(base::Deadline(until).left());
  ppoll(polled.data(), polled.size(), until == base::kNever ? nullptr : &left, nullptr);
  if (polled[1].revents != 0) {
    base::reset_eventfd(news_.get());
  }
  return polled[0].revents != 0;
}

bool LivenessThread::offer_arenas(const base::Connection& link) {
  bool accepted = true;
  std::unique_lock lock(mutex_);
  for (std::size_t i = 0; i < kept_.size(); ++i) {  // NOLINT(modernize-loop-convert): it may grow.
    const Kept kept = kept_[i];
    lock.unlock();
    DaemonClient::offer(link, *kept.arena, kept.client);
    std::optional<base::Error> refusal = await_refusal(link);
    lock.lock();
    accepted = accepted && !refusal;
    kept_[i].refusal = std::move(refusal);
  }
  return accepted;
}

void LivenessThread::offer_memory(const base::Connection& link) {
  std::unique_lock lock(mutex_);
  while (!unoffered_.empty()) {
    if (offered_.size() == offered_.capacity()) {
      std::erase_if(offered_, [](const auto& each) { return each.expired(); });
      offered_.reserve(2 * offered_.size());
    }
    auto memory = offered_.emplace_back(std::move(unoffered_.back())).lock();
    unoffered_.pop_back();
    lock.unlock();
    if (memory) {
      DaemonClient::offer(link, *memory);
      memory.reset();       // So that a stopped daemon does not keep this process from closing it.
      await_refusal(link);  // If there is one, later openers learn that the memory is missing.
    }
    lock.lock();
  }
}

std::optional<base::Error> LivenessThread::await_refusal(const base::Connection& link) const {
  while (!await_readable(link.fd(), base::kNever)) {
  }
  return DaemonClient::refusal_of_offer(link);
}

}  // namespace evring::client
