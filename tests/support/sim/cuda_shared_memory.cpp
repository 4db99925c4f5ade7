// The simulated CUDA driver: memory that is shared by descriptor. An allocation is a sealed memfd,
// and its handle is a descriptor of that.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "tests/support/sim/cuda_entry.hpp"

using namespace evring::sim;

namespace {

constexpr std::size_t kGranularity = std::size_t{2} << 20;
constexpr std::size_t kDeviceBytes = std::size_t{1} << 32;

struct Mapped {
  void* host;
  bool is_accessible = false;
};

// Never destroyed, since memory is unmapped on background threads.
auto& mapped_mutex = *new std::mutex;
auto& mapped = *new std::map<CUdeviceptr, Mapped>;

int duplicate(std::uint64_t fd) {
  const int copy = fcntl(static_cast<int>(fd), F_DUPFD_CLOEXEC, 0);
  require(copy >= 0 && fcntl(copy, F_GET_SEALS) >= 0, Refusal::kInvalidValue);
  return copy;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long) {
  if (size > kDeviceBytes) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  return entry([&](Machine& machine) {
    machine.require_device(properties->location.id);
    require(size % kGranularity == 0 && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            Refusal::kInvalidValue);
    const int fd = memfd_create("simulated-gpu-memory", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    require(ftruncate(fd, static_cast<off_t>(size)) == 0 &&
                fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0,
            Refusal::kInvalidValue);
    *handle = fd;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return entry([&](Machine&) { close(static_cast<int>(handle)); });
}

CUresult cuMemExportToShareableHandle(void* fd, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType, unsigned long long) {
  return entry([&](Machine&) { *static_cast<int*>(fd) = duplicate(handle); });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* fd,
                                        CUmemAllocationHandleType) {
  return entry([&](Machine&) { *handle = duplicate(handle_of(fd)); });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t, size_t, CUdeviceptr,
                             unsigned long long) {
  return entry([&](Machine& machine) { *address = machine.memory().reserve(); });
}

CUresult cuMemAddressFree(CUdeviceptr, size_t) {
  return entry([](Machine&) {});
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  return entry([&](Machine&) {
    struct stat file{};
    require(
        fstat(static_cast<int>(handle), &file) == 0 && size == static_cast<size_t>(file.st_size),
        Refusal::kInvalidValue);
    void* host =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, static_cast<int>(handle), 0);
    require(host != MAP_FAILED, Refusal::kInvalidValue);
    const std::lock_guard lock(mapped_mutex);
    mapped[address] = {host};
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access, size_t) {
  return entry([&](Machine& machine) {
    machine.require_device(access->location.id);
    const std::lock_guard lock(mapped_mutex);
    require(mapped.contains(address) && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            Refusal::kInvalidValue);
    if (!std::exchange(mapped[address].is_accessible, true)) {
      machine.memory().add_at(address, mapped[address].host, size);
    }
  });
}

// It does not wait for work that uses the memory, which then crashes.
CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return entry([&](Machine& machine) {
    const std::lock_guard lock(mapped_mutex);
    const auto found = mapped.extract(address);
    require(!found.empty(), Refusal::kInvalidValue);
    if (found.mapped().is_accessible) {
      machine.memory().remove(found.mapped().host);
    }
    munmap(found.mapped().host, size);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
