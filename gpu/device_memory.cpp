#include "gpu/device_memory.hpp"

#include <fcntl.h>

#include <array>
#include <utility>

#include "shm/mapping.hpp"

namespace evring::gpu {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kPinned = 1;
constexpr int kFileDescriptor = 1;
constexpr int kOnDevice = 1;
constexpr int kReadWrite = 3;

// 2 MiB is a multiple of every GPU's granularity.
std::uint64_t whole_pages(std::uint64_t bytes) noexcept {
  return shm::round_up(bytes, shm::kHugePageBytes);
}

}  // namespace

// CUmemAllocationProp
struct DeviceMemory::Properties {
  int type = kPinned;
  int handle_types = kFileDescriptor;
  int location_type = kOnDevice;
  int device;
  void* for_windows = nullptr;
  std::array<std::uint8_t, 8> flags{};
};

// CUmemAccessDesc
struct DeviceMemory::Permission {
  int location_type = kOnDevice;
  int device;
  int flags = kReadWrite;
};

DeviceMemory::DeviceMemory(const Library& library, std::string prefix, bool imports_by_pointer)
    : library_(library), prefix_(std::move(prefix)), imports_by_pointer_(imports_by_pointer) {}

Library::Symbol DeviceMemory::find(const char* call) const {
  return library_[(prefix_ + call).c_str()];
}

void DeviceMemory::check(int result, const char* call) const {
  if (result != 0) {
    base::fail(base::Code::kDeviceError, prefix_, call, " returned error ", result);
  }
}

base::UniqueFd DeviceMemory::allocate(int device, std::uint64_t bytes) const {
  const Properties properties{.device = device};
  Allocation allocation = 0;
  const int created = create_(&allocation, whole_pages(bytes), &properties, 0);
  if (created == kOutOfMemory) {
    base::fail(base::Code::kQuotaExceeded, "GPU ", device, " has no room for ", bytes, " bytes");
  }
  check(created, "MemCreate");
  int fd = -1;
  const int exported = export_(&fd, allocation, kFileDescriptor, 0);
  release_(allocation);
  check(exported, "MemExportToShareableHandle");
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return base::UniqueFd(fd);
}

std::byte* DeviceMemory::map(int fd, std::uint64_t bytes) const {
  Allocation allocation = 0;
  void* given = imports_by_pointer_ ? &fd : reinterpret_cast<void*>(std::intptr_t{fd});
  check(import_(&allocation, given, kFileDescriptor), "MemImportFromShareableHandle");
  std::byte* address = nullptr;
  const int reserved = reserve_(&address, whole_pages(bytes), 0, nullptr, 0);
  const int mapped = reserved == 0 ? map_(address, whole_pages(bytes), 0, allocation, 0) : 0;
  release_(allocation);
  if (mapped != 0) {
    free_(address, whole_pages(bytes));
  }
  check(reserved, "MemAddressReserve");
  check(mapped, "MemMap");
  return address;
}

void DeviceMemory::allow(std::byte* address, std::uint64_t bytes, int device) const {
  const Permission permission{.device = device};
  if (const int result = set_access_(address, whole_pages(bytes), &permission, 1); result != 0) {
    base::fail(base::Code::kUnsupported, "GPU ", device, " cannot reach the memory: ", prefix_,
               "MemSetAccess returned error ", result);
  }
}

void DeviceMemory::unmap(std::byte* address, std::uint64_t bytes) const noexcept {
  unmap_(address, whole_pages(bytes));
  free_(address, whole_pages(bytes));
}

}  // namespace evring::gpu
