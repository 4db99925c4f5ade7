#include "tests/support/sim/memory.hpp"

#include <algorithm>

#include "tests/support/sim/refusal.hpp"

namespace evring::sim {

constexpr DeviceAddress kSpacing = DeviceAddress{1} << 36;

DeviceAddress Memory::reserve() {
  const std::lock_guard lock(mutex_);
  return (next_device_address_ += kSpacing) - kSpacing;
}

void Memory::add_at(DeviceAddress address, void* host, std::size_t size) {
  const std::lock_guard lock(mutex_);
  registrations_.push_back({reinterpret_cast<std::uintptr_t>(host), address, size, 0, true});
}

void Memory::add(const Context& context, void* host, std::size_t size, bool portable) {
  const auto start = reinterpret_cast<std::uintptr_t>(host);
  require(host != nullptr && size > 0 && size < kSpacing, Refusal::kInvalidValue);
  context.require_healthy();

  const std::lock_guard lock(mutex_);
  const Registration added{start, next_device_address_ + start % 4096, size, context.id(),
                           portable};
  const auto overlaps = [&](const Registration& other) {
    return other.has_host(added.host) || added.has_host(other.host);
  };
  require(std::ranges::none_of(registrations_, overlaps), Refusal::kAlreadyRegistered);
  registrations_.push_back(added);
  next_device_address_ += kSpacing;
}

void Memory::remove(const void* host) {
  const std::lock_guard lock(mutex_);
  const auto removed = std::erase_if(registrations_, [&](const Registration& registration) {
    return registration.host == reinterpret_cast<std::uintptr_t>(host);
  });
  require(removed == 1, Refusal::kNotRegistered);
}

void Memory::remove_all_of(const Context& context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(registrations_, [&](const Registration& registration) {
    return registration.context_id == context.id();
  });
}

DeviceAddress Memory::device_address(const Context& context, const void* host) const {
  const auto address = reinterpret_cast<std::uintptr_t>(host);
  const Registration found = find(address);
  require(found.has_host(address) && found.serves(context), Refusal::kInvalidValue);
  return found.device + (address - found.host);
}

std::uint64_t Memory::owner_of(std::uint64_t address) const { return find(address).context_id; }

Memory::Registration Memory::find(std::uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(registrations_, [&](const Registration& registration) {
    return registration.has_host(address) || registration.has_device(address);
  });
  require(found != registrations_.end(), Refusal::kInvalidValue);
  return *found;
}

void* Memory::resolve(const Context& context, DeviceAddress address, std::size_t size,
                      std::size_t alignment) const {
  const Registration found = find(address);
  require(found.has_device(address) && found.has_device(address + size - 1) &&
              found.serves(context) && address % alignment == 0,
          Refusal::kInvalidValue);
  return reinterpret_cast<void*>(found.host + (address - found.device));
}

}  // namespace evring::sim
