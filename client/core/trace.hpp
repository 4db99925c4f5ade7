#pragma once

namespace evring::client {

// An NVTX range in the domain "evring", for calls that block. With no profiler it is one branch.
class TraceRange {
 public:
  explicit TraceRange(const char* name) noexcept {
    if (kIsProfiled) [[unlikely]] {
      push(name);
    }
  }
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange() {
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
