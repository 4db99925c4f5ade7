#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <new>
#include <type_traits>

#include "tests/support/posix.hpp"

namespace evring::test {

// A value-initialised T in page-aligned memory that is shared with every process forked later.
template <class T>
class Shared {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  Shared() : fd_(checked(memfd_create("test-memory", MFD_CLOEXEC), "memfd_create")) {
    checked(ftruncate(fd_, sizeof(T)), "ftruncate");
    value_ = new (map_again()) T();
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() {
    munmap(value_, sizeof(T));
    close(fd_);
  }

  [[nodiscard]] T* get() const { return value_; }
  T& operator*() const { return *value_; }
  T* operator->() const { return value_; }

  // The same memory at a new address, which is the caller's to unmap.
  [[nodiscard]] void* map_again() const {
    void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, fd_, 0);
    checked(memory == MAP_FAILED ? -1 : 0, "mmap");
    return memory;
  }

 private:
  int fd_;
  T* value_ = nullptr;
};

}  // namespace evring::test
