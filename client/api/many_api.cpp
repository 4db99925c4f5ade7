#include <set>
#include <vector>

#include "client/api/boundary.hpp"
#include "client/event/many.hpp"
#include "client/event/poller.hpp"
#include "shm/breaking.hpp"

using namespace evring;
using namespace evring::client;

struct evring_poller {
  std::shared_ptr<Poller> poller;
};

namespace {

template <class T>
std::span<T> array_of(T* first, std::size_t count, const char* name) {
  return {count != 0 ? &required(first, name) : nullptr, count};
}

std::vector<Fence> fences_of(const evring_fence* given, std::size_t count) {
  std::vector<Fence> fences;
  fences.reserve(count);
  for (const evring_fence& fence : array_of(given, count, "array of fences")) {
    fences.push_back(fence_of(fence));
  }
  return fences;
}

// The error names one failure, but the program has checked all of these fences, and is likely to
// drop them all, pending or not.
void note_all_checked(std::span<const Fence> fences) {
  std::set<const Hold*> told;
  for (const auto& [event, sequence] : fences) {
    const std::optional<Record> record = event->locate(sequence);
    const shm::Outcome outcome = record ? record->outcome() : shm::Outcome::kCompleted;
    if (outcome == shm::Outcome::kPending && event->fence_holder().may_hold_any()) {
      streams().guard.excuse_fence(event->fence_holder(), record->position);
    } else if (outcome == shm::Outcome::kFailed && told.insert(record->hold).second) {
      streams().guard.note_told(shm::report_of(record->ring()));
    }
  }
}

evring_status wait_for_many(decltype(wait_all)& wait, const evring_fence* fences, size_t count,
                            int64_t timeout_ns, size_t* index) noexcept {
  std::size_t unwanted = 0;
  return as_status([&] {
    const std::vector<Fence> all = fences_of(fences, count);
    try {
      wait(all, duration_of(timeout_ns, "timeout"), index != nullptr ? *index : unwanted);
    } catch (const shm::BrokenError&) {
      note_all_checked(all);
      throw;
    }
  });
}

void create_poller(Watcher* watcher, evring_poller** poller) {
  evring_poller*& result = required(poller, "place for the poller");
  result = new evring_poller{std::make_shared<Poller>(watcher, streams().guard)};
}

Poller& poller_of(const evring_poller* given) {
  Poller& poller = *required(given, "poller").poller;
  if (poller.is_inherited()) {
    base::fail(base::Code::kInvalidArgument,
               "the poller belongs to the process that this one was forked from");
  }
  return poller;
}

}  // namespace

evring_status evring_wait_all(const evring_fence* fences, size_t count, int64_t timeout_ns,
                              size_t* index) {
  return wait_for_many(wait_all, fences, count, timeout_ns, index);
}

evring_status evring_wait_any(const evring_fence* fences, size_t count, int64_t timeout_ns,
                              size_t* index) {
  return wait_for_many(wait_any, fences, count, timeout_ns, index);
}

evring_status evring_stream_record_all(evring_event* const* events, size_t count,
                                       evring_stream stream, uint64_t* sequences) {
  return as_status([&] {
    SmallVector<std::uint64_t> unwanted(sequences == nullptr ? count : 0);
    std::uint64_t* results = sequences != nullptr ? sequences : unwanted.data();
    std::fill_n(results, count, 0);
    const auto given = array_of(events, count, "array of events");
    SmallVector<Event*> all(count, boost::container::default_init);
    std::ranges::transform(given, all.data(), [](evring_event* each) { return &event_of(each); });
    record_all(streams(), {all.data(), count}, stream, results);
  });
}

evring_status evring_stream_wait_all(const evring_fence* fences, size_t count, evring_stream stream,
                                     const evring_wait_options* options) {
  return as_status(
      [&] { wait(streams(), fences_of(fences, count), stream, wait_options_of(options)); });
}

evring_status evring_fence_on_done(evring_fence fence, evring_callback callback, void* argument) {
  return as_status([&] {
    required(callback, "callback");
    Process& process = Process::current();
    process.callbacks.start();
    // Asking again on the thread that calls back sets that thread's last error.
    when_done(process.callbacks, fence_of(fence), {}, IfOver::kLeaveToWatcher,
              [=, event = event_of(fence.event).share()](const std::optional<shm::Report>&) {
                callback(as_status([&] { event->query(fence.sequence); }), argument);
              });
  });
}

evring_status evring_poller_create(evring_poller** poller) {
  return as_status([&] { create_poller(&Process::current().watcher, poller); });
}

evring_status evring_poller_create_blocking(evring_poller** poller) {
  return as_status([&] { create_poller(nullptr, poller); });
}

evring_status evring_poller_wait(evring_poller* poller) {
  return as_status([&] { poller_of(poller).wait(); });
}

evring_status evring_poller_wake(evring_poller* poller) {
  return as_status([&] { poller_of(poller).wake(); });
}

void evring_poller_destroy(evring_poller* poller) {
  if (poller != nullptr && !poller->poller->is_inherited()) {
    poller->poller->remove(std::nullopt);
  }
  delete poller;
}

int evring_poller_fd(const evring_poller* poller) {
  return poller != nullptr && !poller->poller->is_inherited() ? poller->poller->fd() : -1;
}

evring_status evring_poller_add(evring_poller* poller, evring_fence fence, uint64_t tag) {
  return as_status([&] { poller_of(poller).add(fence_of(fence), tag); });
}

evring_status evring_poller_remove(evring_poller* poller, uint64_t tag) {
  return as_status([&] { poller_of(poller).remove(tag); });
}

evring_status evring_poller_take(evring_poller* poller, evring_completion* completions,
                                 size_t capacity, size_t* count) {
  return as_status([&] {
    std::size_t& result = required(count, "place for the count");
    result = poller_of(poller).take(array_of(completions, capacity, "array of completions"));
  });
}
