#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "tests/support/sim/context.hpp"

namespace evring::sim {

using DeviceAddress = std::uint64_t;

// The host memory that a process has registered. Device addresses crash the host, and are valid
// only in the registering context unless the registration is portable.
class Memory {
 public:
  void add(const Context& context, void* host, std::size_t size, bool portable);
  // Memory that belongs to no context, at an address from reserve().
  DeviceAddress reserve();
  void add_at(DeviceAddress address, void* host, std::size_t size);
  void remove(const void* host);
  void remove_all_of(const Context& context);

  [[nodiscard]] DeviceAddress device_address(const Context& context, const void* host) const;

  // Any address that is not a device's is taken to be the host's.
  [[nodiscard]] std::span<char> bytes_at(const Context& context, std::uint64_t address,
                                         std::size_t size) const {
    return address >> 48 != 0 ? array_at<char>(context, address, size)
                              : std::span(reinterpret_cast<char*>(address), size);
  }

  // The id of the context that registered a host or device address.
  [[nodiscard]] std::uint64_t owner_of(std::uint64_t address) const;

  template <class T>
  [[nodiscard]] T& at(const Context& context, DeviceAddress address) const {
    return *static_cast<T*>(resolve(context, address, sizeof(T), alignof(T)));
  }

  template <class T>
  [[nodiscard]] std::span<T> array_at(const Context& context, DeviceAddress address,
                                      std::size_t count) const {
    return {static_cast<T*>(resolve(context, address, count * sizeof(T), alignof(T))), count};
  }

 private:
  struct Registration {
    std::uintptr_t host;
    DeviceAddress device;
    std::size_t size;
    std::uint64_t context_id;
    bool portable;

    [[nodiscard]] bool has_host(std::uintptr_t address) const { return address - host < size; }
    [[nodiscard]] bool has_device(DeviceAddress address) const { return address - device < size; }
    [[nodiscard]] bool serves(const Context& context) const {
      return portable || context_id == context.id();
    }
  };

  // The registration that holds a host or device address.
  [[nodiscard]] Registration find(std::uint64_t address) const;
  [[nodiscard]] void* resolve(const Context& context, DeviceAddress address, std::size_t size,
                              std::size_t alignment) const;

  mutable std::mutex mutex_;
  std::vector<Registration> registrations_;
  DeviceAddress next_device_address_ = DeviceAddress{0xde} << 48;
};

}  // namespace evring::sim
