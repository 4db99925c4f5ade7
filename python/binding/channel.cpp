#include <memory>

#include "python/binding/exit_obligations.hpp"
#include "python/binding/keep_alive.hpp"
#include "python/binding/poller.hpp"
#include "python/binding/shared.hpp"
#include "python/binding/slot.hpp"

namespace evring::python {
namespace {

constinit PythonFunction stream_for_slot("evring._unnamed", "stream_for_slot");

using ChannelRef = std::unique_ptr<evring_channel, detail::Deleter<evring_channel_release>>;

// Its writer and its reader end as an Event's producer does: see exit_obligations.hpp.
class Channel {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    if (forks_at_joining_ && is_dropped_by_exit()) {
      orphan_obligation(channel_.get());
    } else {
      remove_obligation(channel_.get());
      evring_channel_abandon(*channel_);
    }
  }

  void open(const auto& call) {
    *channel_ = obtain<evring_channel, evring_channel_abandon>(call);
    is_shared_by_readers_ = info().mode != EVRING_CHANNEL_QUEUE;
  }

  void close(bool is_failing) {
    remove_obligation(channel_.get());
    evring_channel* channel = std::exchange(*channel_, nullptr);
    without_gil([&] {
      (is_failing ? evring_channel_abandon : evring_channel_close)(channel);
      return EVRING_OK;
    });
  }

  [[nodiscard]] evring_channel* get() const {
    if (*channel_ == nullptr) [[unlikely]] {
      absence.raise("channel");
    }
    return *channel_;
  }

  [[nodiscard]] ChannelRef hold() const {
    evring_channel_retain(get());
    return ChannelRef(get());
  }

  [[nodiscard]] evring_channel_info info() const {
    evring_channel_info info{};
    info.size = sizeof info;
    const ChannelRef held = hold();
    check(without_gil([&] { return evring_channel_get_info(held.get(), &info); }));
    return info;
  }

  // Nothing if the options have a poller, and the call would block.
  std::optional<Slot> take(bool is_for_writing, const StreamLike& where,
                           evring_slot_options options) {
    const std::optional<Stream> found = Stream::find(where);
    const Stream stream = found ? *found : nb::cast<Stream>(stream_for_slot());
    const ChannelRef held = hold();
    note_member();
    evring_slot* taken = nullptr;
    std::optional<Slot> slot;
    const evring_status status = stream.call_without_gil([&](evring_stream on) {
      options.stream = on;
      const evring_status result = (is_for_writing ? evring_channel_write : evring_channel_read)(
          held.get(), &options, &taken);
      if (taken != nullptr) {
        slot.emplace(taken,
                     Slot::Terms{is_for_writing, !is_for_writing && is_shared_by_readers_, stream,
                                 !where.is_none(), where.is_none() && found && !stream.is_host()});
      }
      return result;
    });
    check(status == EVRING_NOT_READY && options.poller != nullptr ? EVRING_OK : status);
    return slot;
  }

  void expect_producer(std::int32_t pid) {
    const ChannelRef held = hold();
    note_member();
    check(without_gil([&] { return evring_channel_expect_producer(held.get(), pid); }));
  }

  nb::bytes export_to_child() {
    const ChannelRef held = hold();
    note_member();
    evring_handle handle;
    check(without_gil([&] { return evring_channel_export_to_child(held.get(), &handle); }));
    return bytes_of(handle);
  }

  void expect_child(std::int32_t pid) const {
    const ChannelRef held = hold();
    check(without_gil([&] { return evring_channel_expect_child(held.get(), pid); }));
  }

  Absence absence;

 private:
  void note_member() {
    if (forks_at_joining_ != KeepAlive::forks()) [[unlikely]] {
      forks_at_joining_ = KeepAlive::forks();
      hold_target_frame();
      add_obligation(channel_.get(), [channel = channel_](bool is_failing) {
        (is_failing ? evring_channel_abandon
                    : evring_channel_close)(std::exchange(*channel, nullptr));
      });
    }
  }

  // Shared with the obligation, which may outlive this object.
  const std::shared_ptr<evring_channel*> channel_ = std::make_shared<evring_channel*>();
  std::optional<std::uint64_t> forks_at_joining_;
  bool is_shared_by_readers_ = false;
};

evring_slot_options options_for(Seconds timeout, bool finished) {
  evring_slot_options options = EVRING_SLOT_OPTIONS_INIT;
  options.timeout_ns = nanoseconds_of(timeout);
  options.flags = finished ? EVRING_SLOT_FINISHED : 0;
  return options;
}

void create_channel(Channel& self, const nb::int_& slots, const nb::int_& slot_bytes,
                    const DeviceLike& device, std::uint32_t mode, const Text& name) {
  const evring_channel_options options{
      sizeof options,
      0,
      static_cast<evring_channel_mode>(mode),
      static_cast<std::uint32_t>(std::min<std::uint64_t>(count_of(slots, "slots"), UINT32_MAX)),
      count_of(slot_bytes, "slot_bytes"),
      device_of(device),
      c_string_of(name, "name")};
  self.open([&](evring_channel** made) { return evring_channel_create(&options, made); });
}

}  // namespace

void bind_channel(nb::module_& module) {
  nb::class_<Channel> type(module, "ChannelBase", "The compiled half of evring.Channel.");
  bind_sharing<evring_channel_open, evring_channel_import, evring_channel_export>(type);
  type.def("_create", create_channel, "slots"_a, "slot_bytes"_a, "device"_a.none(), "mode"_a,
           "name"_a.none())
      .def(
          "write",
          [](Channel& self, Seconds timeout, const StreamLike& stream) {
            return self.take(true, stream, options_for(timeout, false)).value();
          },
          "timeout"_a = nb::none(), "stream"_a = nb::none(),
          "Wait for a free slot, to fill in a `with` block.")
      .def(
          "read",
          [](Channel& self, Seconds timeout, const StreamLike& stream, bool finished) {
            return self.take(false, stream, options_for(timeout, finished)).value();
          },
          "timeout"_a = nb::none(), "stream"_a = nb::none(), nb::kw_only(), "finished"_a = false,
          R"(Wait for a message, to use in a `with` block. The stream waits for the writer's GPU.

With `finished` the host waits for that instead, so the message cannot turn out to have failed.)")
      .def(
          "_poll",
          [](Channel& self, bool is_for_writing, const StreamLike& stream, bool finished,
             const Poller& poller, std::uint64_t tag) {
            evring_slot_options options = options_for(std::nullopt, finished);
            options.poller = poller.native.get();
            options.tag = tag;
            return self.take(is_for_writing, stream, options);
          },
          "is_for_writing"_a, "stream"_a.none(), "finished"_a, "poller"_a, "tag"_a)
      .def("_expect_producer", &Channel::expect_producer, "pid"_a)
      .def("_export_to_child", &Channel::export_to_child)
      .def("_expect_child", &Channel::expect_child, "pid"_a)
      .def("_shape",
           [](const Channel& self) -> nb::typed<nb::tuple, int, int, int, Kind> {
             const evring_channel_info info = self.info();
             return nb::make_tuple(static_cast<int>(info.mode), info.slots, info.slot_bytes,
                                   name_of(info.device.kind));
           })
      .def_prop_ro(
          "writers", [](const Channel& self) { return self.info().writers; },
          "How many writers it has now, with those that are expected.")
      .def_prop_ro(
          "readers", [](const Channel& self) { return self.info().readers; },
          "How many readers it has now.")
      .def_prop_ro(
          "sequence", [](const Channel& self) { return self.info().sequence; },
          "The number of the latest message; 0 if there is none.")
      .def_prop_ro(
          "device",
          [](const Channel& self) {
            return nb::typed<nb::object, nb::any>(present(self.info().device));
          },
          "Its GPU. None for the host, and until this process has started the GPU's driver.");
}

}  // namespace evring::python
