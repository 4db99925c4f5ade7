#include "shm/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <boost/interprocess/mapped_region.hpp>

#include "base/error.hpp"
#include "base/linux.hpp"

namespace evring::shm {
namespace {

namespace ipc = boost::interprocess;

// Boost.Interprocess's MemoryMappable concept, over a descriptor that somebody else owns.
struct Mappable {
  int fd;
  [[nodiscard]] ipc::mapping_handle_t get_mapping_handle() const noexcept { return {fd, false}; }
};

// Addresses for the caller to map over, starting on a huge page. Null if there are none.
void* reserve_aligned(std::size_t size) noexcept {
  const std::size_t kept = round_up(size, getpagesize());
  void* found = mmap(nullptr, kept + kHugePageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (found == MAP_FAILED) {
    return nullptr;
  }
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(found) % kHugePageBytes;
  std::byte* start = static_cast<std::byte*>(found) + before;
  munmap(found, before);
  munmap(start + kept, kHugePageBytes - before);
  return start;
}

std::unique_ptr<ipc::mapped_region> map_region(int fd, std::uint64_t offset, std::size_t size) {
  void* address = size >= kHugePageBytes ? reserve_aligned(size) : nullptr;
  try {
    return std::make_unique<ipc::mapped_region>(Mappable{fd}, ipc::read_write,
                                                static_cast<ipc::offset_t>(offset), size, address,
                                                address != nullptr ? MAP_FIXED : 0);
  } catch (const ipc::interprocess_exception& error) {
    if (address != nullptr) {
      munmap(address, size);
    }
    if (error.get_native_error() == ENOMEM) {
      base::fail(base::Code::kQuotaExceeded, "there is no address space left to map ", size >> 20,
                 " MiB of the arena; see `ulimit -v`");
    }
    base::fail(base::Code::kUnavailable, "map ", size, " bytes of the arena: ", error.what());
  }
}

}  // namespace

Mapping::Mapping(int fd, std::uint64_t offset, std::size_t size)
    : region_(map_region(fd, offset, size)),
      bytes_(static_cast<std::byte*>(region_->get_address()), size) {
  // A core dump would read the holes, and reading a hole allocates it.
  madvise(bytes_.data(), size, MADV_DONTDUMP);
}

Mapping::Mapping(Mapping&&) noexcept = default;
Mapping& Mapping::operator=(Mapping&&) noexcept = default;
Mapping::~Mapping() = default;

bool Mapping::make_huge(std::uint64_t offset) const noexcept {
  return madvise(data() + offset, kHugePageBytes, base::kMadviseCollapse) == 0;
}

}  // namespace evring::shm
