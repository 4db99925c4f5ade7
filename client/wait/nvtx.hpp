#pragma once

namespace evring::client {

// An NVTX range in the domain "evring", for calls that block. With no profiler it is one branch.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name) noexcept {
    if (kIsProfiled) [[unlikely]] {
      push(name);
    }
  }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() {
    if (kIsProfiled) [[unlikely]] {
      pop();
    }
  }

 private:
  static void push(const char* name) noexcept;
  static void pop() noexcept;

  static const bool kIsProfiled;
};

}  // namespace evring::client
