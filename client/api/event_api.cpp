#include "base/text.hpp"
#include "client/api/boundary.hpp"

using namespace evring;
using namespace evring::client;

struct evring_promise {
  Event* event;
  std::uint64_t sequence;
  std::uint32_t generation;
};

namespace {

using base::Code;
using base::fail;

// How long an abort waits to see its effect. A running daemon takes well under a millisecond.
constexpr auto kAbortPatience = std::chrono::seconds(1);

// Usually the caller's own struct, since a copy of fields that have just been written stalls the
// CPU.
class GivenOptions {
 public:
  explicit GivenOptions(const evring_event_options* given, std::uint32_t more_flags = 0)
      : options_(given) {
    const std::uint32_t known_flags = EVRING_EVENT_PRODUCER | EVRING_EVENT_TIMED |
                                      EVRING_EVENT_EXTERNAL | EVRING_EVENT_LOCAL | more_flags;
    if (given == nullptr) {
      options_ = &kDefaults;
    } else if (given->size != sizeof *given || (given->flags & ~known_flags) != 0) [[unlikely]] {
      options_ = &copy_.emplace(read_options(given, kDefaults, known_flags));
    }
  }
  GivenOptions(const GivenOptions&) = delete;
  GivenOptions& operator=(const GivenOptions&) = delete;

  const evring_event_options& operator*() const noexcept { return *options_; }
  const evring_event_options* operator->() const noexcept { return options_; }

 private:
  static constexpr evring_event_options kDefaults = EVRING_EVENT_OPTIONS_INIT;

  const evring_event_options* options_;
  std::optional<evring_event_options> copy_;
};

OpenOptions common_options(const evring_event_options& options) {
  return {policy_of(options.wait_policy), device_of(options.device),
          (options.flags & EVRING_EVENT_PRODUCER) != 0};
}

OpenOptions open_options(const evring_event_options& options) {
  if (options.name != nullptr || options.group != nullptr || options.label != nullptr ||
      ring_flags_of(options.flags) != 0) {
    fail(Code::kInvalidArgument,
         "only an event's creator can give it a name, group, label or kind");
  }
  return common_options(options);
}

std::string_view checked_text(const char* what, const char* text, std::size_t size) {
  if (text == nullptr) {
    return {};
  }
  base::require_name(what, text, size - 1);
  return text;
}

// Frees the promise once `act` has had it, unless it is a parent's, which only the parent may end.
evring_status end_promise(evring_promise* promise, const auto& act) noexcept {
  const evring_status status = as_status([&] {
    if (promise == nullptr) {
      fail(Code::kInvalidArgument, "the promise is null, or has been completed or failed already");
    }
    if (promise->generation != base::Generation::current()) {
      fail(Code::kInvalidArgument,
           "the promise belongs to the process that this one was forked from");
    }
    act(*promise->event);
  });
  if (promise != nullptr) {
    promise->event->release();
    delete promise;
  }
  return status;
}

}  // namespace

evring_status evring_event_create(const evring_event_options* options, evring_event** event) {
  return as_status([&] {
    evring_event*& result = required(event, "place for the event");
    const GivenOptions given(options);
    result =
        to_c(Event::create(sessions(), {common_options(*given), ring_flags_of(given->flags),
                                        checked_text("name", given->name, EVRING_NAME_SIZE),
                                        checked_text("group", given->group, EVRING_LABEL_SIZE),
                                        checked_text("label", given->label, EVRING_LABEL_SIZE)})
                 .release());
  });
}

evring_status evring_event_open(const char* name, int64_t timeout_ns,
                                const evring_event_options* options, evring_event** event) {
  return as_status([&] {
    evring_event*& result = required(event, "place for the event");
    const std::string text(checked_text("name", &required(name, "name"), EVRING_NAME_SIZE));
    const base::Nanos timeout = duration_of(timeout_ns, "timeout");
    const GivenOptions given(options, EVRING_EVENT_CREATE);
    result = to_c(((given->flags & EVRING_EVENT_CREATE) != 0
                       ? Event::open_or_create(sessions(), text, open_options(*given))
                       : Event::open(sessions(), text, timeout, open_options(*given)))
                      .release());
  });
}

evring_status evring_list_events(const char* prefix, void (*visit)(const char*, void*),
                                 void* argument) {
  return as_status([&] {
    if (visit == nullptr) {
      fail(Code::kInvalidArgument, "the function to call is null");
    }
    const std::string text(&required(prefix, "prefix"));
    if (!text.empty()) {
      checked_text("prefix", prefix, EVRING_NAME_SIZE);
    }
    for (const std::string& name : sessions().daemon().list_names(text)) {
      visit(name.c_str(), argument);
    }
  });
}

evring_status evring_event_import(const void* handle, size_t size,
                                  const evring_event_options* options, evring_event** event) {
  return as_status([&] {
    evring_event*& result = required(event, "place for the event");
    result =
        to_c(import_event(handle_of(handle, size), open_options(*GivenOptions(options))).release());
  });
}

evring_status evring_event_export(evring_event* event, evring_handle* handle) {
  return as_status([&] {
    event_of(event).require_exportable();
    store(handle, event_of(event).handle());
  });
}

void evring_event_close(evring_event* event) {
  if (event != nullptr) {
    from_c(event)->close();
  }
}

void evring_event_abandon(evring_event* event) {
  if (event != nullptr) {
    from_c(event)->close(Code::kProducerLost);
  }
}

void evring_event_retain(evring_event* event) {
  if (event != nullptr) {
    from_c(event)->retain();
  }
}

void evring_event_release(evring_event* event) {
  if (event != nullptr) {
    from_c(event)->release();
  }
}

evring_status evring_event_record(evring_event* event, evring_stream stream, uint64_t expected,
                                  uint64_t* sequence) {
  return as_status([&] {
    const std::uint64_t made = record(streams(), event_of(event), stream, expected);
    if (sequence != nullptr) {
      *sequence = made;
    }
  });
}

evring_status evring_event_declare_producer(evring_event* event) {
  return as_status([&] { event_of(event).declare_producer(); });
}

evring_status evring_event_expect_producer(evring_event* event, int32_t pid) {
  return as_status([&] {
    Event& expecting = event_of(event);
    if (pid == getpid()) {
      expecting.declare_producer();
      return;
    }
    expecting.require_exportable();
    Hold& hold = expecting.require_live();
    Process::current().expected_producers.add(hold, pid);
  });
}

evring_status evring_event_abort(evring_event* event, const char* reason) {
  return as_status([&] {
    event_of(event).abort(reason != nullptr && *reason != '\0' ? reason : "it was aborted",
                          kAbortPatience);
  });
}

evring_status evring_event_set_label(evring_event* event, const char* label) {
  return as_status([&] {
    base::require_plain("label", &required(label, "label"), EVRING_LABEL_SIZE - 1);
    event_of(event).set_label(label);
  });
}

evring_status evring_event_get_info(evring_event* event, evring_event_info* info) {
  return as_status([&] {
    evring_event_info known{};
    if (const auto device = event_of(event).describe(known);
        device && (device->kind == EVRING_BACKEND_CUDA || device->kind == EVRING_BACKEND_HIP)) {
      known.device = {static_cast<evring_backend>(device->kind), ordinal_of(*device)};
      std::memcpy(known.device_uuid, device->uuid.data(), sizeof known.device_uuid);
    }
    write_info(known, required(info, "info"));
  });
}

evring_status evring_event_begin(evring_event* event, uint64_t expected, evring_promise** promise) {
  return as_status([&] {
    evring_promise*& result = required(promise, "place for the promise");
    auto made = std::make_unique<evring_promise>(
        evring_promise{&event_of(event), 0, base::Generation::current()});
    made->sequence = made->event->begin(expected);
    made->event->retain();
    result = made.release();
  });
}

evring_fence evring_promise_fence(const evring_promise* promise) {
  return promise != nullptr ? evring_fence{to_c(promise->event), promise->sequence}
                            : evring_fence{};
}

evring_status evring_promise_complete(evring_promise* promise) {
  return end_promise(promise, [&](Event& event) { event.complete(promise->sequence); });
}

evring_status evring_promise_fail(evring_promise* promise, const char* reason) {
  return end_promise(promise, [&](Event& event) {
    event.abort(reason != nullptr && *reason != '\0' ? reason : "a promise failed", kAbortPatience);
  });
}

void evring_promise_drop(evring_promise* promise) {
  if (promise != nullptr) {
    end_promise(promise, [&](Event& event) {
      event.abort(base::concat("the promise of record ", promise->sequence, " was dropped"), {});
    });
  }
}
