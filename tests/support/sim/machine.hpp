// All that a simulated driver with two devices knows in one process. Nothing here knows a vendor.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "tests/support/sim/context.hpp"
#include "tests/support/sim/handle_table.hpp"
#include "tests/support/sim/memory.hpp"

namespace evring::sim {

using Uuid = std::array<char, 16>;

// A stream, and the context that it must not outlive.
struct StreamRef {
  std::shared_ptr<Context> context;
  std::shared_ptr<Stream> stream;

  Stream* operator->() const { return stream.get(); }
};

class Machine {
 public:
  // `visible_devices` is a list such as "1,0", or null for all. Only the first call counts.
  static void initialize(const char* visible_devices);
  // Refuses before initialize(), and in a child forked after it.
  static Machine& get();

  // A real GPU goes on with a dead process's work while a forked child of it lives. Here that
  // child makes it happen by this call. The streams must have been idle or waiting at the fork.
  static void run_orphaned_work();

  [[nodiscard]] int device_count() const { return static_cast<int>(devices_.size()); }
  void require_device(int ordinal) const;
  [[nodiscard]] Uuid uuid(int ordinal) const;
  // A device's clock. All processes see the same one, far from the host's and drifting from it.
  [[nodiscard]] std::int64_t clock_ns(int ordinal) const;

  [[nodiscard]] Memory& memory() { return memory_; }

  Handle create_context(int ordinal);
  // Drops the work that has not run, and the context's registrations.
  void destroy_context(Handle handle);
  [[nodiscard]] std::shared_ptr<Context> context(Handle handle) const;
  [[nodiscard]] Handle handle_of_context(std::uint64_t id) const;

  Handle retain_primary_context(int ordinal);
  void release_primary_context(int ordinal);
  [[nodiscard]] bool has_primary_context(int ordinal) const;

  Handle create_stream(const std::shared_ptr<Context>& context);
  void destroy_stream(Handle handle);
  [[nodiscard]] StreamRef stream(Handle handle) const;

  // For a call that any capture in the process forbids: spoils one and refuses, if there is one.
  void forbid_captures() const;

 private:
  struct Device {
    int physical = 0;
    Handle primary_context = 0;
    int primary_references = 0;
  };

  explicit Machine(const char* visible_devices);

  mutable std::recursive_mutex mutex_;
  std::vector<Device> devices_;
  HandleTable<Context> contexts_;
  HandleTable<StreamRef> streams_;
  Memory memory_;
};

}  // namespace evring::sim
