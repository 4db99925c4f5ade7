// Importing a handle, and reopening an event that a forked child has inherited. Either may have to
// wait for the daemon, and must then let go of the GIL.
#pragma once

#include <memory>
#include <string>

#include "python/binding/arguments.hpp"
#include "python/binding/gil.hpp"
#include "shm/handle.hpp"

namespace evring::python {

// Why a pickled event or fence did not open. The error is raised when the object is used, because a
// process pool would hang if unpickling raised it.
struct FailedImport {
  static std::shared_ptr<const FailedImport> from_last_error(const evring_handle& handle);
  [[noreturn]] void raise() const;

  evring_handle handle;
  evring_status status;
  std::string message;
};

// Knows which of those calls could wait for the daemon. The GIL guards its state.
class Importer {
 public:
  static void after_fork() noexcept;

  // Runs `call`, which imports the handle. The first handle of an arena asks the daemon for that
  // arena. Later ones keep the GIL, since they take less time than handing it over would.
  static evring_status import(const evring_handle& handle, const auto& call) {
    const shm::ArenaId arena = shm::unchecked_arena_of(std::as_bytes(std::span(handle.bytes)));
    if (arena == last_arena_) [[likely]] {
      return call();
    }
    start_protecting_tensors();
    const evring_status status = without_gil(call);
    if (status == EVRING_OK) {
      last_arena_ = arena;
    }
    return status;
  }

  // The first use of an event that a forked child has inherited attaches to the daemon. This makes
  // that use now, without the GIL.
  static void reopen_if_inherited(evring_event* event) {
    if (is_forked_ && evring_readable_head(event) == nullptr) [[unlikely]] {
      reopen(event);
    }
  }

 private:
  static void reopen(evring_event* event);

  static inline std::optional<shm::ArenaId> last_arena_;
  static inline bool is_forked_ = false;
};

}  // namespace evring::python
