#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

namespace evring::sim {

// The value of an opaque pointer. Dereferencing one crashes.
using Handle = std::uintptr_t;

// Hands out the lowest free handle, so that addresses repeat as soon as they can. Not thread-safe.
template <class T>
class HandleTable {
 public:
  using Entries = std::map<Handle, std::shared_ptr<T>>;

  Handle insert(std::shared_ptr<T> object) {
    Handle handle = 0x100;  // Above the drivers' special streams.
    while (entries_.contains(handle)) {
      handle += 0x10;
    }
    entries_.emplace(handle, std::move(object));
    return handle;
  }

  // Null if there is none.
  [[nodiscard]] std::shared_ptr<T> find(Handle handle) const {
    const auto found = entries_.find(handle);
    return found != entries_.end() ? found->second : nullptr;
  }

  bool erase(Handle handle) { return entries_.erase(handle) == 1; }

  // A copy, so that a loop over it may erase.
  [[nodiscard]] Entries entries() const { return entries_; }

 private:
  Entries entries_;
};

}  // namespace evring::sim
