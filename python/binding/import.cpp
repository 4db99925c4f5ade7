#include "python/binding/import.hpp"

#include "python/binding/errors.hpp"
#include "python/binding/event_ref.hpp"

namespace evring::python {

std::shared_ptr<const FailedImport> FailedImport::from_last_error(const evring_handle& handle) {
  const evring_error* last = evring_last_error();
  return std::make_shared<const FailedImport>(FailedImport{handle, last->status, last->message});
}

void FailedImport::raise() const { raise_error(status, message); }

void Importer::after_fork() noexcept {
  last_arena_.reset();
  is_forked_ = true;
}

void Importer::reopen(evring_event* event) {
  const EventRef held(event);
  bool completed = false;
  check(without_gil([&] { return evring_fence_query({held, 0}, &completed); }));
}

}  // namespace evring::python
