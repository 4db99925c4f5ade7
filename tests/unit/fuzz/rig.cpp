#include "tests/unit/fuzz/rig.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include <span>

#include "shm/losses.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"

namespace evring::fuzz {
namespace {

using base::checked;
using namespace std::chrono_literals;

constexpr shm::Capacity kCapacity{.events = shm::kBlockSize, .clients = 4, .losses = 4};
constexpr std::uint32_t kDeadClient = 1;

std::span<std::uint64_t> words_of(const shm::Mapping& mapping) {
  return {reinterpret_cast<std::uint64_t*>(mapping.data()), mapping.size() / sizeof(std::uint64_t)};
}

void populate(const shm::Arena& arena) {
  using shm::Resource;
  const auto ring = [&](std::uint32_t index) { return shm::RingRef(arena, index); };
  for (const Resource resource : shm::kResources) {
    arena.blocks_used(resource).store(1);
    arena.block(resource, 0)
        .lessee.store(1 + (resource == Resource::kLedgers ? kDeadClient : kLiveClient));
  }
  arena.client(kLiveClient).life.store(FUTEX_WAITERS | 1);
  arena.client(kDeadClient).life.store(FUTEX_WAITERS | FUTEX_OWNER_DIED);
  shm::store(arena.client(kDeadClient).identity, {12, "python", "rank 3"});

  for (std::uint32_t index = kNamed; index <= kAborted; ++index) {
    const std::string group = index == kOwed || index == kGroupMate ? "job" : "";
    ring(index).holders().add(kLiveClient);
    shm::try_create(ring(index), kLiveClient, {.group = shm::hash_group(group)});
    shm::write_labels(ring(index), {group, ""});
  }

  shm::write_notes(ring(kNamed), shm::kHasName,
                   [](shm::Notes& notes) { shm::store_text(notes.name.words, "named"); });
  shm::offer_device(*ring(kNamed), {2, {3, 4}});
  ring(kNamed)->flags.store(shm::kTimed);
  ring(kNamed)->daemon_holds.store(shm::kKept | shm::kPinned);

  shm::assign(arena.ledger(0), kOwed);
  shm::publish(*ring(kOwed),
               shm::claim(*ring(kOwed), 1, arena.ledger(0), shm::Recorder::kGpu).position);

  const base::Instant now(1h);
  shm::post_wait(arena, arena.waiter(0), {shm::kStreamWaiter, kAwaited, 1, 2, now, now + 1s});
  shm::post_wait(arena, arena.waiter(1),
                 {shm::kHostWaiter, kAwaited, 1, 3, now, now + 1s, shm::kOnlyIfDeserted});

  ring(kOrphan).holders().add(kDeadClient);
  ring(kOrphan).producers().add(kDeadClient);

  shm::request_break(ring(kAborted), {base::Code::kAborted, "why", {}});
  shm::wake_daemon(ring(kAborted));

  shm::try_create(ring(kReused), shm::kNoClient, {});
  const std::uint64_t lost = shm::try_create(ring(kReused), shm::kNoClient, {});
  shm::claim(*ring(kReused), lost, arena.ledger(1), shm::Recorder::kHost);
  shm::mark_broken(*ring(kReused), lost);
  shm::log_loss(ring(kReused), lost, arena.header().losses_next++);
  shm::release_waiters(ring(kReused));
  shm::try_create(ring(kReused), shm::kNoClient, {});
}

}  // namespace

void require_plain(const daemon::EventView& event) {
  for (const std::string& text : {event.name, event.labels.group, event.labels.label,
                                  event.device ? shm::describe(*event.device) : "",
                                  event.failure ? shm::describe(*event.failure) : ""}) {
    require_plain(text);
  }
}

daemon::Answer Call::answer() {
  return {[this](const shm::Handle&) { finish(std::nullopt); },
          [this](const base::Error& error) { finish(error); }};
}

void Call::cancel(daemon::Domain& domain) {
  if (domain.events().cancel(id)) {
    finish(std::nullopt);
  }
}

void Call::send(daemon::Change /*change*/, const daemon::EventView& event,
                const std::string& /*domain*/) {
  require(!is_over_, "a watch that has ended gets no more");
  require_plain(event);
  ++sent_;
}

void Call::finish(const std::optional<base::Error>& error) {
  require(!std::exchange(is_over_, true), "a call ends once");
  require_plain(error ? error->what() : "");
}

Rig::~Rig() {
  domain_.reset();
  require(memory_.try_take(kBudget) && !memory_.try_take(1), "a domain gives back what it took");
}

void Rig::restart() {
  const daemon::Limits limits{.events_per_domain = kCapacity.events,
                              .clients_per_domain = kCapacity.clients,
                              .waits_per_domain = 4,
                              .watch_queue = 4,
                              .name_bytes = 32};
  domain_.emplace(daemon::DomainEnvironment{
      .domain = "fuzz", .limits = limits, .memory = memory_, .store = *this, .now = [this] {
        return now_;
      }});
}

void Rig::tick(std::uint8_t time) {
  now_ += time * time * 1ms;
  require(domain().tick() > now_, "the daemon can sleep after a tick");
}

void Rig::cancel(std::uint8_t call) {
  if (call < calls_.size()) {
    calls_[call].cancel(domain());
  }
}

base::UniqueFd file_of(const Image& image) {
  base::UniqueFd fd(checked(memfd_create("fuzz", MFD_ALLOW_SEALING), "memfd_create"));
  checked(ftruncate(fd.get(), kFileBytes), "ftruncate");
  checked(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "seal");
  const shm::Mapping mapping(fd.get(), 0, kFileBytes);
  for (const Word& word : image) {
    words_of(mapping)[word.index] = word.value;
  }
  return fd;
}

const Image& sample_arena() {
  static const Image image = [] {
    const shm::Arena arena = shm::Arena::create(kCapacity);
    require(arena.mapped_bytes() <= kFileBytes, "an Image can hold the smallest arena");
    arena.header().geometry.id = kSampleId;
    arena.header().geometry.created_at = 1;
    populate(arena);
    Image found;
    const shm::Mapping mapping(arena.fd(), 0, arena.mapped_bytes());
    for (std::size_t index = 0; index < words_of(mapping).size(); ++index) {
      if (const std::uint64_t value = words_of(mapping)[index]; value != 0) {
        found.push_back({static_cast<std::uint32_t>(index), value});
      }
    }
    return found;
  }();
  return image;
}

}  // namespace evring::fuzz
