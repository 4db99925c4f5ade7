// Opening a handle, and reopening what a fork has left. Either may have to wait for the daemon.
#pragma once

#include <memory>
#include <string>

#include "python/binding/arguments.hpp"
#include "python/binding/gil.hpp"

namespace evring::python {

// A pickled event or fence that did not open. A process pool would hang if unpickling raised.
struct Unopened {
  static std::shared_ptr<const Unopened> from_last_error(const evring_handle& handle);
  [[noreturn]] void raise() const;

  evring_handle handle;
  evring_status status;
  std::string message;
};

// The GIL guards it all.
class Opening {
 public:
  static void after_fork() noexcept;

  // Runs `call`, which imports the handle. The first of an arena asks the daemon for it. Later ones
  // take less time than handing the GIL over would.
  static evring_status import(const evring_handle& handle, const auto& call) {
    if (is_of_known_arena(handle)) [[likely]] {
      return call();
    }
    note_use();
    const evring_status status = without_gil(call);
    if (status == EVRING_OK) {
      last_opened_ = handle;
    }
    return status;
  }

  // Whether the next use of the event may attach this process.
  static bool may_be_inherited(const evring_event* event) noexcept {
    return is_forked_ && evring_readable_head(event) == nullptr;
  }

  // Does that now, without the GIL.
  static void reopen(evring_event* event);

 private:
  static bool is_of_known_arena(const evring_handle& handle) noexcept;

  static inline std::optional<evring_handle> last_opened_;
  static inline bool is_forked_ = false;
};

}  // namespace evring::python
