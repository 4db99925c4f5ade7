#include "daemon/events/buffers.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <string_view>

#include "daemon/arena/pin.hpp"
#include "shm/sealed_file.hpp"

namespace evring::daemon {
namespace {

// How long after an arena has come back its running clients have offered their memory too.
constexpr auto kTimeToOffer = std::chrono::seconds(2);

void require_as_claimed(const BufferTable::Kept& offered) {
  const shm::MemoryPart& part = offered.part;
  const int fd = offered.fd.get();
  const char* flaw = nullptr;
  if (part.bytes == 0 || part.bytes > shm::kMaxBufferBytes) {
    flaw = "no buffer has that size";
  } else if (!part.is_on_gpu() || !is_gpu_descriptor(fd)) {
    // Only a GPU's driver can judge its own descriptors, and it does so when they are mapped.
    flaw = shm::flaw_of_sealed_file(fd, part.bytes);
  }
  if (flaw != nullptr) {
    base::fail(base::Code::kInvalidArgument, "the descriptor is not ", part.bytes,
               " bytes of shared memory: ", flaw);
  }
}

void require_room(const Limits& limits, const BufferTable::Usage& others, std::uint64_t bytes) {
  if (others.descriptors >= limits.buffers_per_domain) {
    base::fail(base::Code::kQuotaExceeded, "the domain has its limit of ",
               limits.buffers_per_domain, " buffers (limits.buffers_per_domain); close some");
  }
  if (others.bytes + bytes > std::uint64_t{limits.buffer_mib_per_domain} << 20) {
    base::fail(base::Code::kQuotaExceeded, "the domain's buffers have ", others.bytes,
               " bytes, and ", bytes, " more would pass their limit of ",
               limits.buffer_mib_per_domain, " MiB (limits.buffer_mib_per_domain)");
  }
}

}  // namespace

bool is_gpu_descriptor(int fd) noexcept {
  constexpr std::uint32_t kNvidiaMajor = 195;
  if (struct statx file{};
      statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &file) == 0 &&
      S_ISCHR(file.stx_mode)) {
    return file.stx_rdev_major == kNvidiaMajor;
  }
  // AMD's are dma-bufs. Only those have this line, which the kernel writes without asking a driver.
  std::array<char, 512> text{};
  const base::UniqueFd info(
      open(base::concat("/proc/self/fdinfo/", fd).c_str(), O_RDONLY | O_CLOEXEC));
  return read(info.get(), text.data(), text.size() - 1) > 0 &&
         std::string_view(text.data()).find("\nexp_name:") != std::string_view::npos;
}

void keep_memory(const DomainEnvironment& environment, Arenas& arenas, BufferTable::Kept offered) {
  require_as_claimed(offered);
  const shm::MemoryPart& part = offered.part;
  HostedArena& arena = arenas.require(part.anchor.arena);
  const std::optional<Pin> anchor = Pin::exactly(arena, part.anchor.ring, part.anchor.base);
  if (!anchor || anchor->ring().holders().empty() ||
      (anchor->handle().event_flags & shm::kHasMemory) == 0) {
    base::fail(base::Code::kExpired, "the memory belongs to no buffer or channel that is open");
  }
  BufferTable::Usage others = buffer_usage(arenas);
  if (const BufferTable::Kept* old = arena.buffers.find(part.anchor, part.index)) {
    if (old->part.version >= part.version) {
      return;
    }
    --others.descriptors;
    others.bytes -= old->part.bytes;
  }
  require_room(environment.limits, others, part.bytes);
  arena.buffers.keep(std::move(offered));
  arena.buffers.drop_if_unheld(anchor->ring().index());
}

const BufferTable::Kept& find_memory(const DomainEnvironment& environment, Arenas& arenas,
                                     const shm::MemoryPart& wanted) {
  HostedArena& arena = arenas.require(wanted.anchor.arena);
  const BufferTable::Kept* kept = arena.buffers.find(wanted.anchor, wanted.index);
  if (kept != nullptr && kept->part.version == wanted.version) {
    return *kept;
  }
  // Every holder has part 0, but a later part may have died with the process that made it.
  const std::optional<Pin> anchor = Pin::exactly(arena, wanted.anchor.ring, wanted.anchor.base);
  if (anchor && arena.adopted_at && (kept == nullptr || kept->part.version < wanted.version) &&
      anchor->ring().holders().size() > 1 &&
      (wanted.index == 0 || environment.now() < *arena.adopted_at + kTimeToOffer)) {
    base::fail(base::Code::kUnavailable,
               "the daemon has restarted, and no holder has handed the memory back yet");
  }
  base::fail(base::Code::kExpired, "the memory is gone: all its holders have closed it or died");
}

BufferTable::Usage buffer_usage(Arenas& arenas) noexcept {
  BufferTable::Usage usage;
  for (const HostedArena& arena : arenas) {
    usage += arena.buffers.usage();
  }
  return usage;
}

}  // namespace evring::daemon
