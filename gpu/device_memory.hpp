#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "gpu/vendor/library.hpp"

namespace evring::gpu {

// GPU memory that a descriptor keeps alive. CUDA and HIP 6 have the same calls for it, with the
// same structs and constants, so one class serves both. None of them needs a context.
class DeviceMemory {
 public:
  // `prefix` is "cu" or "hip". Throws kUnsupported if the library lacks a call.
  DeviceMemory(const Library& library, std::string prefix, bool imports_by_pointer);

  // Throws kQuotaExceeded if the device has no room.
  [[nodiscard]] base::UniqueFd allocate(int device, std::uint64_t bytes) const;

  // No device can use the memory until allow() has been called for it.
  [[nodiscard]] std::byte* map(int fd, std::uint64_t bytes) const;
  void allow(std::byte* address, std::uint64_t bytes, int device) const;
  // No work that uses it may be pending.
  void unmap(std::byte* address, std::uint64_t bytes) const noexcept;

 private:
  struct Properties;
  struct Permission;
  using Allocation = std::uint64_t;

  [[nodiscard]] Library::Symbol find(const char* call) const;
  void check(int result, const char* call) const;

  const Library& library_;
  const std::string prefix_;
  const bool imports_by_pointer_;
  int (*create_)(Allocation*, std::size_t, const Properties*, std::uint64_t) = find("MemCreate");
  int (*release_)(Allocation) = find("MemRelease");
  int (*export_)(void*, Allocation, int, std::uint64_t) = find("MemExportToShareableHandle");
  int (*import_)(Allocation*, void*, int) = find("MemImportFromShareableHandle");
  int (*reserve_)(std::byte**, std::size_t, std::size_t, void*,
                  std::uint64_t) = find("MemAddressReserve");
  int (*free_)(std::byte*, std::size_t) = find("MemAddressFree");
  int (*map_)(std::byte*, std::size_t, std::size_t, Allocation, std::uint64_t) = find("MemMap");
  int (*unmap_)(std::byte*, std::size_t) = find("MemUnmap");
  int (*set_access_)(std::byte*, std::size_t, const Permission*,
                     std::size_t) = find("MemSetAccess");
};

}  // namespace evring::gpu
