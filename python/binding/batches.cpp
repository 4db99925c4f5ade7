// Many records or waits in one call.
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <vector>

#include "python/binding/errors.hpp"
#include "python/binding/wait.hpp"
#include "python/binding/waitable.hpp"

namespace evring::python {
namespace {

using Items = nb::typed<nb::iterable, Waitable>;

nb::tuple tuple_of(nb::handle iterable) {
  return run_python([&] { return nb::tuple(iterable); });
}

// The items' fences. One that was given as a Fence is that very object, so that the program holds
// it after a stream wait whether it keeps what it passed or what it got back.
struct Batch {
  explicit Batch(const Items& items) {
    for (const nb::handle item : tuple_of(items)) {
      const nb::object object =
          nb::isinstance<Fence>(item) ? nb::borrow(item) : nb::object(fence_of(item).into_object());
      objects.append(object);
      natives.push_back(fences.emplace_back(&nb::cast<Fence&>(object))->get());
    }
  }

  nb::typed<nb::list, Fence> objects;
  std::vector<Fence*> fences;
  std::vector<evring_fence> natives;
};

// `is_over` is std::ranges::all_of or any_of. A wait that is over already keeps the GIL.
std::size_t wait_on_host(decltype(evring_wait_all)& wait, const auto& is_over, const Items& items,
                         Seconds timeout) {
  const std::int64_t timeout_ns = nanoseconds_of(timeout);
  const Batch batch(items);
  std::size_t index = 0;
  const auto call = [&] {
    return wait(batch.natives.data(), batch.natives.size(), timeout_ns, &index);
  };
  const evring_status status =
      is_over(batch.fences, &Fence::is_known_complete) ? call() : without_gil(call);
  check(status, index < batch.natives.size() ? batch.natives[index].event : nullptr);
  return index;
}

void wait_for_all(const Items& items, Seconds timeout) {
  wait_on_host(evring_wait_all, std::ranges::all_of, items, timeout);
}

std::size_t wait_for_any(const Items& items, Seconds timeout) {
  return wait_on_host(evring_wait_any, std::ranges::any_of, items, timeout);
}

nb::typed<nb::list, Fence> wait_on_stream(const Items& items, const StreamLike& where,
                                          Seconds timeout, const Flag& ahead,
                                          const BreakAfter& break_after,
                                          const StatusWord& status_word, const Flag& checked) {
  const Wait how(where, timeout, ahead, break_after, status_word, checked);
  const Batch batch(items);
  const evring_status status =
      how.run(batch.fences, [&](evring_stream on, const evring_wait_options* options) {
        return evring_stream_wait_all(batch.natives.data(), batch.natives.size(), on, options);
      });
  if (is_break(status)) {  // Raise it with the fence that failed.
    for (const Fence* fence : batch.fences) {
      static_cast<void>(fence->query());
    }
  }
  check(status);
  return batch.objects;
}

std::vector<Fence> record_together(const nb::typed<nb::iterable, Event>& given,
                                   const StreamLike& where, const Arrays& after) {
  const nb::tuple objects =
      tuple_of(given);  // Before the stream is chosen: a generator may enqueue work.
  const Stream stream = Stream::for_record(where, after);
  std::vector<Fence> fences;
  std::vector<evring_event*> events;
  for (const nb::handle object : objects) {
    if (!nb::isinstance<Event>(object)) {
      raise_wrong_type("an evring.Event", object);
    }
    events.push_back(fences.emplace_back(nb::cast<Event&>(object).get(), 0).native.event);
  }
  std::vector<std::uint64_t> sequences(events.size());
  const evring_status status = stream.call_without_gil([&](evring_stream on) {
    return evring_stream_record_all(events.data(), events.size(), on, sequences.data());
  });
  const auto refused =
      static_cast<std::size_t>(std::ranges::find(sequences, 0) - sequences.begin());
  check(status, refused < events.size() ? events[refused] : nullptr);
  for (std::size_t i = 0; i < fences.size(); ++i) {
    fences[i].set_recorded_sequence(sequences[i]);
    nb::cast<Event&>(objects[i]).note_record(sequences[i]);
  }
  return fences;
}

}  // namespace

void bind_batches(nb::module_& module) {
  module.def("wait_all", wait_for_all, "items"_a, "timeout"_a = nb::none(),
             R"(Block until all the fences, and the events' latest records, have completed.

A failed one raises at once, wherever it stands among them.)");
  module.def("wait_any", wait_for_any, "items"_a, "timeout"_a = nb::none(),
             "Block until one of them has completed, and return its index. A failed one raises.");
  module.def("record_all", record_together, "events"_a, "stream"_a = nb::none(), nb::kw_only(),
             "after"_a = nb::none(),
             R"(Record on each event in one call to the driver, and return the fences.

If some are broken or full, the rest are still recorded, and the first error is raised.)");
  module.def("stream_wait_all", wait_on_stream, "items"_a, "stream"_a = nb::none(),
             "timeout"_a = nb::none(), "ahead"_a = false,
             "break_after"_a.none().sig("...") = nb::ellipsis(), "status"_a = nb::none(),
             nb::kw_only(), "checked"_a = false,
             R"(Fence.wait() for many in one call to the driver. Return the fences to check.

A fence among the items is returned as itself. A status word tells whether any failed.)");
}

}  // namespace evring::python
