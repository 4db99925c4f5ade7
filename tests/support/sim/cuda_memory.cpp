// The simulated CUDA driver: allocations, which last as long as the process, and copies.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "tests/support/sim/cuda_entry.hpp"

using namespace evring::sim;

namespace {

// Device memory is a memfd, which other processes open through /proc.
struct Allocation {
  pid_t owner;
  int fd;
  std::size_t size;
};

std::mutex allocations_mutex;
std::map<CUdeviceptr, Allocation> allocations;

// Returns the host's address. With no descriptor the memory is new.
void* map_for_device(int fd, std::size_t size) {
  forbid_captures();
  void* host =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
  require(host != MAP_FAILED, Refusal::kInvalidValue);
  Machine::get().memory().add(*current_context(), host, size, false);
  return host;
}

CUdeviceptr device_address(const void* host) {
  return Machine::get().memory().device_address(*current_context(), host);
}

CUresult copy(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  return entry([&](Machine& machine) {
    const StreamRef found = stream_for_work(stream);
    found->submit([target = machine.memory().bytes_at(*found.context, to, size),
                   source = machine.memory().bytes_at(*found.context, from, size)] {
      std::ranges::copy(source, target.begin());
      return true;
    });
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return entry([&](Machine&) {
    const int fd = memfd_create("simulated-gpu-memory", MFD_CLOEXEC);
    require(ftruncate(fd, static_cast<off_t>(size)) == 0, Refusal::kInvalidValue);
    *address = device_address(map_for_device(fd, size));
    const std::lock_guard lock(allocations_mutex);
    allocations[*address] = {getpid(), fd, size};
  });
}

CUresult cuMemAllocHost(void** host, size_t size) {
  return entry([&](Machine&) { *host = map_for_device(-1, size); });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return entry([&](Machine&) {
    const std::lock_guard lock(allocations_mutex);
    require(allocations.contains(address), Refusal::kInvalidValue);
    *handle = {};
    std::memcpy(handle, &allocations[address], sizeof(Allocation));
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned int) {
  return entry([&](Machine&) {
    Allocation theirs{};
    std::memcpy(&theirs, &handle, sizeof theirs);
    require(theirs.owner != getpid(), Refusal::kInvalidContext);
    const std::string path =
        "/proc/" + std::to_string(theirs.owner) + "/fd/" + std::to_string(theirs.fd);
    const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
    require(fd >= 0, Refusal::kInvalidValue);
    *address = device_address(map_for_device(fd, theirs.size));
  });
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned int value, size_t count, CUstream stream) {
  return entry([&](Machine& machine) {
    const StreamRef found = stream_for_work(stream);
    found->submit(
        [words = machine.memory().array_at<std::uint32_t>(*found.context, address, count), value] {
          std::ranges::fill(words, value);
          return true;
        });
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(to, from, size, stream);
}

// Only to pinned memory, as any other copy is not asynchronous.
CUresult cuMemcpyDtoHAsync(void* host, CUdeviceptr from, size_t size, CUstream stream) {
  CUdeviceptr to = 0;
  const CUresult found = entry([&](Machine&) { to = device_address(host); });
  return found == CUDA_SUCCESS ? copy(to, from, size, stream) : found;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
