// evring.Event as Python sees it.
#include "python/binding/errors.hpp"
#include "python/binding/event_ref.hpp"
#include "python/binding/pickling.hpp"
#include "python/binding/promise.hpp"
#include "python/binding/waitable.hpp"

namespace evring::python {
namespace {

EVRING_ANNOTATED(EventDevice, "typing.Any");
EVRING_ANNOTATED(ProcessLike, "evring._types.ProcessLike");

constinit PythonFunction present_device("evring._devices", "present");
constinit PythonFunction describe_event("evring._repr", "of_event");
constinit PythonFunction is_failure("evring._errors", "is_failure");
constinit PythonFunction pid_of_process("evring._processes", "pid_of");
constinit PythonFunction state_of_event("evring._pickling", "state_of");

evring_event_options opening_options(const DeviceLike& device, const Flag& producer,
                                     const WaitPolicy& policy, bool blocking = false) {
  start_protecting_tensors();
  evring_event_options options = EVRING_EVENT_OPTIONS_INIT;
  options.flags = is_set(producer) ? EVRING_EVENT_PRODUCER : 0;
  options.wait_policy = policy_of(policy, blocking);
  options.device = device_of(device);
  return options;
}

Self make_instance(nb::handle type, const auto&... arguments) {
  nb::object instance = nb::inst_alloc(type);
  new (nb::inst_ptr<Event>(instance)) Event(arguments...);
  nb::inst_mark_ready(instance);
  return Self(std::move(instance));
}

// Closes the event if an exception, such as a signal handler's, comes before it has an owner.
struct Opened {
  Opened() = default;
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() { evring_event_abandon(event); }

  Self to_instance(nb::handle type, const evring_event_options& options) {
    Self instance = make_instance(type, event, (options.flags & EVRING_EVENT_PRODUCER) != 0);
    event = nullptr;
    return instance;
  }

  evring_status import(const evring_handle& handle, const evring_event_options& options) {
    return Importer::import(handle, [&] {
      return evring_event_import(handle.bytes, sizeof handle.bytes, &options, &event);
    });
  }

  evring_event* event = nullptr;
};

void create_event(Event* self, const Flag& enable_timing, const Flag& blocking,
                  const Flag& interprocess, const Flag& external, const DeviceLike& device,
                  const Text& name, const Text& group, const Flag& producer, const Text& label,
                  const WaitPolicy& policy) {
  evring_event_options options = opening_options(device, producer, policy, is_set(blocking));
  options.flags |= (is_set(enable_timing) ? EVRING_EVENT_TIMED : 0) |
                   (is_set(interprocess) ? 0 : EVRING_EVENT_LOCAL) |
                   (is_set(external) ? EVRING_EVENT_EXTERNAL : 0);
  options.name = c_string_of(name, "name");
  options.group = c_string_of(group, "group");
  options.label = c_string_of(label, "label");
  Opened opened;
  const auto create = [&] { return evring_event_create(&options, &opened.event); };
  evring_status status = without_gil(create);  // It may have to ask the daemon for more rings.
  // An event that is only kept alive for a receiver must not stand in the way of a new one.
  if ((status == EVRING_ALREADY_EXISTS && KeepAlive::give_up(options.name)) ||
      (status == EVRING_QUOTA_EXCEEDED && KeepAlive::give_up(nullptr))) [[unlikely]] {
    status = without_gil(create);
  }
  check(status);
  new (self) Event(opened.event, (options.flags & EVRING_EVENT_PRODUCER) != 0);
  opened.event = nullptr;
}

Self open_event(nb::type_object_t<Event> type, const std::string& name, Seconds timeout,
                const Flag& create, const DeviceLike& device, const Flag& producer,
                const WaitPolicy& policy) {
  evring_event_options options = opening_options(device, producer, policy);
  options.flags |= is_set(create) ? EVRING_EVENT_CREATE : 0;
  const char* text = c_string_of(name, "name");
  const std::int64_t timeout_ns = nanoseconds_of(timeout);
  Opened opened;
  check(without_gil([&] { return evring_event_open(text, timeout_ns, &options, &opened.event); }));
  return opened.to_instance(type, options);
}

Self import_event(nb::type_object_t<Event> type, const DeviceLike& device, const HandleLike& given,
                  const Flag& producer, const WaitPolicy& policy) {
  const evring_handle handle = handle_of(given);
  const evring_event_options options = opening_options(device, producer, policy);
  Opened opened;
  check(opened.import(handle, options));
  return opened.to_instance(type, options);
}

Self unpickle_event(nb::type_object_t<Event> type, const HandleLike& given) {
  const evring_handle handle = handle_of(given);
  const evring_event_options options = EVRING_EVENT_OPTIONS_INIT;
  if (Opened opened; opened.import(handle, options) == EVRING_OK) {
    return opened.to_instance(type, options);
  }
  return make_instance(type, FailedImport::from_last_error(handle));
}

Promise* begin_record(Event& self, Sequence sequence) { return new Promise(self.begin(sequence)); }

Fence fence_of_event(const Event& self, Sequence sequence) {
  if (sequence && *sequence < 0) {
    raise_invalid("records are numbered from 1, so there is no " + std::to_string(*sequence));
  }
  return sequence ? Fence(self.get(), *sequence) : self.latest();
}

bool query_event(const Event& self) {
  bool completed = false;
  evring_event* event = self.get();
  if (self.may_block()) [[unlikely]] {
    const EventRef held(event);
    check(without_gil([&] { return evring_event_query(held, &completed); }), held);
  } else {
    check(evring_event_query_inline(event, &completed), event);
  }
  return completed;
}

void abort_event(const Event& self, const Text& reason) {
  const char* text = c_string_of(reason, "reason");
  const EventRef held(self.get());
  check(without_gil([&] { return evring_event_abort(held, text); }));
}

double time_between(const Event& self, const Waitable& end) {
  return self.latest().elapsed_time(fence_of(end));
}

Reduction reduce_event(nb::pointer_and_handle<Event> self) {
  return reduction_of(self.h.type(), self.p->handle_for_pickle(), state_of_event(self.h));
}

// For a property that evring_event_get_info() answers.
auto from_info(auto read) {
  return [read](const Event& self) { return read(info_of(self.get())); };
}

auto has_flag(std::uint32_t flag, bool wanted = true) {
  return from_info([=](const auto& info) { return ((info.flags & flag) != 0) == wanted; });
}

template <std::size_t kSize>
auto text_in(char (evring_event_info::*field)[kSize]) {
  return from_info([=](const auto& info) {
    return (info.*field)[0] != '\0' ? std::optional(str_of(info.*field)) : std::nullopt;
  });
}

void bind_lifecycle(nb::class_<Event>& type) {
  type.def("__init__", create_event, "enable_timing"_a = false, "blocking"_a = false,
           "interprocess"_a = true, "external"_a = false, nb::kw_only(), "device"_a = nb::none(),
           "name"_a = nb::none(), "group"_a = nb::none(), "producer"_a = false,
           "label"_a = nb::none(), "wait_policy"_a = nb::none(),
           R"(Create an event. The first four arguments are torch.cuda.Event's.

device: the GPU that this object records on; by default, that of its first stream record.
name: lets other processes find it with Event.open().
group: events of one group break together.
producer: as declare_producer().
label: shown beside the event by the `evring` command; need not be unique.
wait_policy: how host waits pass the time. `blocking` is short for 'blocking'.)");
  def_class_method(type, "open", open_event, "name"_a, "timeout"_a.none() = 0.0, nb::kw_only(),
                   "create"_a = false, "device"_a = nb::none(), "producer"_a = false,
                   "wait_policy"_a = nb::none(),
                   R"(Open a named event, or raise NotFound if none appears in `timeout` seconds.

create: create it if there is none. Any number of processes may do so at once.)");
  def_class_method(type, "from_ipc_handle", import_event, "device"_a.none(), "handle"_a,
                   nb::kw_only(), "producer"_a = false, "wait_policy"_a = nb::none(),
                   "Open the bytes of ipc_handle(), or their text. `device` may be None.");
  def_class_method(type, "_unpickle", unpickle_event, "handle"_a);
  type.def(
          "ipc_handle",
          [](const Event& self) { return export_event(self.get_without_reopening()); },
          "Return 64 bytes that name the event to another process.")
      .def(
          "close", [](Event& self) { self.close(false); },
          "End the producer role and let go of the event. Pending records and fences go on.")
      .def(
          "abandon", [](Event& self) { self.close(true); },
          "Close as one that is failing: the last producer counts as lost.")
      .def("__enter__", [](nb::handle self) { return Self(nb::borrow(self)); })
      .def(
          "__exit__",
          [](Event& self, nb::handle /*type*/, nb::handle error, nb::handle /*traceback*/) {
            self.close(!error.is_none() && nb::cast<bool>(is_failure(error)));
          },
          nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("__reduce__", reduce_event);
  forbid_deep_copies(type);
}

void bind_records(nb::class_<Event>& type) {
  type.def("record", &Event::record, "stream"_a = nb::none(), "sequence"_a = nb::none(),
           nb::kw_only(), "after"_a = nb::none(),
           R"(Make the next record, behind the stream's work, and return its fence.

On evring.HOST it completes at once. If `sequence` is not the one it would get, it is refused.
`after` is an array, or lists, tuples and dicts of them, whose computation the record must also
follow. JAX needs that, and its arrays block the host until they are ready.)")
      .def("begin", begin_record, "sequence"_a = nb::none(),
           "Make the next record now, and return the promise that completes it.")
      .def("wait", &Event::wait, "stream"_a = nb::none(), nb::kw_only(), "checked"_a = false,
           R"(Make a stream wait for the latest record, and return its fence. evring.HOST blocks.

If the record fails, the work behind the wait runs only if the program keeps that fence and checks
it, or says `checked`. Otherwise the GPU context fails or the process ends.

With no stream named, another process's pending promise blocks the host too.)")
      .def("query", query_event,
           "Return whether the latest record, if any, has completed. Raise if it failed.")
      .def(
          "synchronize",
          [](const Event& self, Seconds timeout) {
            if (self.may_block()) [[unlikely]] {
              const EventRef held(self.get());
              const std::int64_t limit = nanoseconds_of(timeout);
              check(without_gil([&] { return evring_event_synchronize(held, limit); }), held);
            } else {
              self.latest().synchronize(timeout);
            }
          },
          "timeout"_a = nb::none(),
          "Block until the latest record has completed, or raise Timeout after `timeout` seconds.")
      .def("fence", fence_of_event, "sequence"_a = nb::none(),
           "Return the fence of a record, made yet or not; by default, of the latest.")
      .def("elapsed_time", time_between, "other"_a,
           "Return the milliseconds from the latest record to another. Both need enable_timing.")
      .def("elapsed_time", time_between, "end_event"_a, "The same, with PyTorch's keyword.")
      .def("declare_producer", &Event::declare_producer,
           "Say that records will come from here. The event breaks when its last producer goes.")
      .def(
          "expect_producer",
          [](Event& self, const ProcessLike& process) {
            self.expect_producer(nb::cast<std::int32_t>(pid_of_process(process)));
          },
          "process"_a,
          R"(Count a process as a producer from now on, even if it never gets to say so itself.

`process` is a pid, a started multiprocessing.Process or a subprocess.Popen.)")
      .def("abort", abort_event, "reason"_a = nb::none(),
           "Break the event and its group. Their waiters get Aborted, with the reason.")
      .def("__await__", [](const Event& self) { return awaiter_of(self.latest().into_object()); });
}

void bind_properties(nb::class_<Event>& type) {
  type.def_prop_ro(
          "device", from_info([](const evring_event_info& info) {
            return EventDevice(
                info.device.kind == EVRING_BACKEND_NONE
                    ? nb::none()
                    : present_device(name_of(info.device.kind), info.device.ordinal));
          }),
          R"(The GPU that the event records on; None if there is none that this process sees.

It is a torch.device if PyTorch has been imported, and else an evring.Device.)")
      .def_prop_ro("is_recorded", from_info([](const evring_event_info& info) {
                     return info.sequence != 0 || info.finished;
                   }),
                   "Whether any holder has recorded on it.")
      .def_prop_ro("is_broken", from_info([](const evring_event_info& info) {
                     return info.broken != EVRING_OK;
                   }),
                   "Whether it has broken, even if its latest record had completed by then.")
      .def_prop_ro("is_producer", has_flag(EVRING_EVENT_PRODUCER), "Whether this object is one.")
      .def_prop_ro("is_closed", &Event::is_closed, "Whether this object has been closed.")
      .def_prop_ro("enable_timing", has_flag(EVRING_EVENT_TIMED), "Whether records are timed.")
      .def_prop_ro("blocking", from_info([](const evring_event_info& info) {
                     return info.wait_policy == EVRING_WAIT_BLOCKING;
                   }),
                   "Whether host waits sleep at once.")
      .def_prop_ro("interprocess", has_flag(EVRING_EVENT_LOCAL, false), "Whether it can be shared.")
      .def_prop_ro("external", has_flag(EVRING_EVENT_EXTERNAL),
                   "Whether CUDA graphs can capture its records and waits.")
      .def_prop_ro("name", text_in(&evring_event_info::name), "Its name, until it breaks.")
      .def_prop_ro("group", text_in(&evring_event_info::group), "The group that it breaks with.")
      .def_prop_rw(
          "label", text_in(&evring_event_info::label),
          [](const Event& self, const Text& label) {
            check(evring_event_set_label(self.get(), label ? c_string_of(label, "label") : ""));
          },
          nb::for_setter(nb::arg("label").none()), "What all its holders and tools show beside it.")
      .def("__repr__", [](nb::pointer_and_handle<Event> self) {
        return nb::str(describe_event(self.h, title_of(self.p->get_or_null())));
      });
}

}  // namespace

void bind_event(nb::module_& module) {
  nb::class_<Event> type(module, "Event", nb::dynamic_attr(), nb::is_weak_referenceable(),
                         nb::pooled(),
                         R"(An event that processes and GPUs share, in place of torch.cuda.Event.

Any holder may record on it, wait for it and query it. It pickles, and can be awaited. A `with`
block closes it, or abandons it on an exception. A producer that is merely dropped counts as lost.

A call that names no stream covers all of the caller's work: the current streams of PyTorch and
CuPy, once they use a GPU, and the host in a process that uses none.)");
  bind_lifecycle(type);
  bind_records(type);
  bind_properties(type);
}

}  // namespace evring::python
