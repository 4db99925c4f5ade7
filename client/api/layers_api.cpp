// The functions of layers.h that have nothing to do with memory.
#include <evring/layers.h>

#include <array>
#include <boost/container/small_vector.hpp>

#include "client/api/boundary.hpp"
#include "client/event/many.hpp"
#include "client/runtime/watched_process.hpp"
#include "shm/bell.hpp"
#include "shm/breaking.hpp"

using namespace evring;
using namespace evring::client;

evring_status evring_raise(const evring_error* error) {
  return as_status([&] {
    const auto code = static_cast<base::Code>(error->status);
    if (!base::is_break(code)) {
      throw base::Error(code, error->message);
    }
    const evring_culprit& culprit = error->culprit;
    throw shm::BrokenError(
        error->message,
        {code, error->reason, {culprit.pid, culprit.command, culprit.label, error->culprit_host}},
        error->sequence);
  });
}

evring_status evring_fence_inspect(evring_fence fence) {
  try {
    return event_of(fence.event).query(fence.sequence) ? EVRING_OK : EVRING_NOT_READY;
  } catch (...) {
    return remember_current_exception(/*tells_program=*/false);
  }
}

evring_status evring_await_any(const evring_fence* fences, size_t count, int64_t timeout_ns) {
  return as_status([&] {
    boost::container::small_vector<Fence, 8> awaited;
    for (const evring_fence& fence : std::span(fences, count)) {
      awaited.push_back(fence_of(fence));
    }
    try {
      std::size_t index = 0;
      wait_any({awaited.data(), count}, duration_of(timeout_ns, "timeout"), index);
    } catch (const shm::BrokenError&) {
      return;
    }
  });
}

evring_status evring_bell_ring(evring_event* bell) {
  return as_status([&] { shm::ring_bell(event_of(bell).require_live().ring); });
}

evring_status evring_bell_next(evring_event* bell, uint64_t* sequence) {
  return as_status([&] {
    Event& event = event_of(bell);
    *sequence = shm::next_ringing(*event.require_live().ring) - event.base();
  });
}

evring_status evring_event_create_hidden(evring_event** event) {
  return as_status([&] {
    *event = to_c(Event::create(sessions(), {.open = {}, .flags = shm::kIsHidden}).release());
  });
}

evring_status evring_own_identity(evring_culprit* identity) {
  return as_status([&] {
    static thread_local constinit std::array<std::array<char, EVRING_LABEL_SIZE>, 2> texts{};
    const shm::ProcessInfo own = sessions().identity();
    texts = {};
    own.command.copy(texts[0].data(), EVRING_LABEL_SIZE - 1);
    own.label.copy(texts[1].data(), EVRING_LABEL_SIZE - 1);
    *identity = {own.pid, texts[0].data(), texts[1].data()};
  });
}

bool evring_is_or_started(int32_t process, int32_t other) {
  bool is_so = false;
  as_status([&] { is_so = is_or_started(process, other); });
  return is_so;
}

void evring_set_exit_hook(void (*hook)(int)) { Process::set_exit_hook(hook); }
