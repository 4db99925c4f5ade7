// The channel functions of the C ABI.
#include <algorithm>
#include <cstring>

#include "base/generation.hpp"
#include "base/text.hpp"
#include "channel/port.hpp"
#include "shm/buffer.hpp"
#include "shm/sized_structs.hpp"

using namespace evring;
using namespace evring::channel;
using base::Code;

// A forked child leaves its parent's Port as it is, since its lock may be held, and opens its own.
struct evring_channel {
  struct Opening {
    Opening(OwnedBuffer control, Opening* inherited)
        : port(std::move(control)), parent(inherited) {}

    Port port;
    const std::uint32_t generation = base::Generation::current();
    Opening* const parent;
  };

  explicit evring_channel(OwnedBuffer control)
      : opening(new Opening(std::move(control), nullptr)) {}
  evring_channel(const evring_channel&) = delete;
  evring_channel& operator=(const evring_channel&) = delete;
  ~evring_channel() {
    if (Opening* own = opening.load(); own->generation == base::Generation::current()) {
      delete own;
    }
  }

  [[nodiscard]] Port* port_if_own() const noexcept {
    Opening* known = opening.load(std::memory_order_acquire);
    return known->generation == base::Generation::current() ? &known->port : nullptr;
  }

  [[nodiscard]] evring_handle handle() const {
    evring_handle handle;
    check(evring_buffer_export(opening.load()->port.control().buffer(), &handle));
    return handle;
  }

  Port& port() {
    if (Port* own = port_if_own()) [[likely]] {
      return *own;
    }
    Opening* inherited = opening.load();
    const evring_handle again = handle();
    evring_buffer* control = nullptr;
    check(evring_control_import(&again, sizeof again, &control));
    auto made = std::make_unique<Opening>(OwnedBuffer(control), inherited);
    made->port.open_memory();
    if (inherited->generation != made->generation &&
        opening.compare_exchange_strong(inherited, made.get())) {
      return made.release()->port;
    }
    return opening.load()->port;
  }

  std::atomic<std::uint32_t> references = 1;
  std::atomic<Opening*> opening;
};

namespace {

struct LentSlot : evring_slot {
  LentSlot(evring_channel& owner, Loan taken)
      : evring_slot{}, channel(&owner), loan(std::move(taken)) {
    evring_channel_retain(&owner);
  }

  [[nodiscard]] Port& port() const {
    if (generation != base::Generation::current()) {
      base::fail(Code::kInvalidArgument,
                 "the slot belongs to the process that this one was forked from");
    }
    return channel->port();
  }

  std::unique_ptr<evring_channel, detail::Deleter<evring_channel_release>> channel;
  const std::uint32_t generation = base::Generation::current();
  Loan loan;
};

evring_status raise(evring_status status, const char* message) noexcept {
  const evring_error error{status, message, 0, {0, "", ""}, "", ""};
  return evring_raise(&error);
}

evring_status reported(const auto& work) noexcept {
  try {
    work();
    return EVRING_OK;
  } catch (const Broken& broken) {
    const Culprit& culprit = broken.culprit();
    const evring_error error{
        broken.status(),         broken.what(),
        broken.sequence(),       {culprit.pid, culprit.command.c_str(), culprit.label.c_str()},
        broken.reason().c_str(), culprit.host.c_str()};
    return evring_raise(&error);
  } catch (const Error& error) {
    return raise(error.status(), error.what());
  } catch (const base::Error& error) {
    return raise(static_cast<evring_status>(error.code()), error.what());
  } catch (const std::exception& error) {
    return raise(EVRING_UNAVAILABLE, error.what());
  }
}

template <class T>
T& given(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    base::fail(Code::kInvalidArgument, "the ", name, " is null, closed or moved from");
  }
  return *pointer;
}

shm::ChannelShape shape_of(const evring_channel_options& options) {
  if (options.mode > EVRING_CHANNEL_LATEST) {
    base::fail(Code::kInvalidArgument, std::uint32_t{options.mode},
               " is not an evring_channel_mode");
  }
  if (options.slots == 0 || options.slots > shm::kMaxChannelSlots) {
    base::fail(Code::kInvalidArgument, "a channel has 1 to ", shm::kMaxChannelSlots, " slots, not ",
               options.slots);
  }
  // The newest message keeps its slot while the next is written.
  const std::uint32_t slots =
      std::max(options.slots, options.mode == EVRING_CHANNEL_LATEST ? 2U : 1U);
  if (options.slot_bytes == 0 || options.slot_bytes > shm::kMaxBufferBytes / slots) {
    base::fail(Code::kInvalidArgument, "each of ", slots, " slots has 1 to ",
               shm::kMaxBufferBytes / slots, " bytes, not ", options.slot_bytes);
  }
  return {shm::kChannelMagic, static_cast<shm::ChannelMode>(options.mode), slots,
          options.slot_bytes};
}

evring_status open_channel(evring_channel** place, const auto& open_control) {
  return reported([&] {
    evring_channel*& result = given(place, "place for the channel");
    evring_buffer* control = nullptr;
    check(open_control(&control));
    auto channel = std::make_unique<evring_channel>(OwnedBuffer(control));
    channel->port().open_memory();
    result = channel.release();
  });
}

evring_status lend(evring_channel* channel, const evring_slot_options* options, evring_slot** place,
                   shm::Side side) {
  bool is_lent = true;
  const evring_status status = reported([&] {
    evring_slot*& result = given(place, "place for the slot");
    const auto asked = shm::read_options<evring_slot_options>(options, EVRING_SLOT_OPTIONS_INIT,
                                                              EVRING_SLOT_FINISHED);
    if (asked.timeout_ns < 0) {
      base::fail(Code::kInvalidArgument, "the timeout is negative; use EVRING_FOREVER for none");
    }
    Port& port = given(channel, "channel").port();
    std::optional<Loan> loan = side == shm::kWriters ? port.write(asked) : port.read(asked);
    is_lent = loan.has_value();
    if (!loan) {
      return;
    }
    auto* lent = new LentSlot(*channel, std::move(*loan));
    const Control& control = port.control();
    const Loan& kept = lent->loan;
    lent->data = kept.place.data;
    lent->size = control.shape().slot_bytes;
    lent->note = control.note(kept.index);
    lent->device = kept.place.device;
    lent->memory = kept.place.part.get();
    if (side == shm::kReaders) {
      const shm::Slot& slot = control.slot(kept.index);
      lent->size = std::min<std::uint64_t>(slot.size.load(), lent->size);
      lent->note_size = std::min(slot.note_size.load(), shm::kNoteBytes);
      lent->flags = slot.flags.load();
      lent->sequence = kept.state.number();
    }
    result = lent;
  });
  return is_lent ? status : raise(EVRING_NOT_READY, "the call would block");
}

void end(evring_channel* channel, bool is_abandoned) noexcept {
  if (channel == nullptr) {
    return;
  }
  // A forked child that closes the channel may have been expected to write to it.
  if (channel->port_if_own() != nullptr || !is_abandoned) {
    reported([&] { channel->port().close(is_abandoned); });
  }
  evring_channel_release(channel);
}

}  // namespace

evring_status evring_channel_create(const evring_channel_options* options,
                                    evring_channel** channel) {
  return reported([&] {
    evring_channel*& result = given(channel, "place for the channel");
    const auto asked =
        shm::read_options<evring_channel_options>(options, EVRING_CHANNEL_OPTIONS_INIT, 0);
    const shm::ChannelShape shape = shape_of(asked);
    if (asked.name != nullptr) {
      base::require_name("name", asked.name, EVRING_NAME_SIZE - 1);
    }
    evring_buffer* control = nullptr;
    check(evring_control_create(shape.bytes(), &control));
    OwnedBuffer owned(control);
    auto& header = *reinterpret_cast<shm::ChannelHeader*>(map(control, evring_host_stream()));
    header.shape = shape;
    header.slots_used.store(shape.slots);
    header.has_strangers.store(asked.name != nullptr ? 1 : 0);
    auto made = std::make_unique<evring_channel>(std::move(owned));
    made->port().allocate_memory(asked.device);
    if (asked.name != nullptr) {
      check(evring_control_set_name(control, asked.name));
    }
    result = made.release();
  });
}

evring_status evring_channel_open(const char* name, int64_t timeout_ns, evring_channel** channel) {
  return open_channel(channel, [&](evring_buffer** control) {
    return evring_control_open(name, timeout_ns, control);
  });
}

evring_status evring_channel_import(const void* handle, size_t size, evring_channel** channel) {
  return open_channel(channel, [&](evring_buffer** control) {
    return evring_control_import(handle, size, control);
  });
}

evring_status evring_channel_export(evring_channel* channel, evring_handle* handle) {
  return reported([&] {
    given(handle, "handle") = given(channel, "channel").handle();
    channel->opening.load()->port.control().header().has_strangers.store(1);
  });
}

evring_status evring_channel_export_to_child(evring_channel* channel, evring_handle* handle) {
  return reported([&] {
    given(handle, "handle") = given(channel, "channel").handle();
    channel->port().expect(shm::kUndecided, getpid());
  });
}

evring_status evring_channel_expect_child(evring_channel* channel, int32_t pid) {
  return reported([&] { given(channel, "channel").port().expect(shm::kUndecided, pid); });
}

void evring_channel_close(evring_channel* channel) { end(channel, /*is_abandoned=*/false); }
void evring_channel_abandon(evring_channel* channel) { end(channel, /*is_abandoned=*/true); }

void evring_channel_retain(evring_channel* channel) {
  if (channel != nullptr) {
    channel->references.fetch_add(1, std::memory_order_relaxed);
  }
}

void evring_channel_release(evring_channel* channel) {
  if (channel != nullptr && channel->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete channel;
  }
}

evring_status evring_channel_expect_producer(evring_channel* channel, int32_t pid) {
  return reported([&] { given(channel, "channel").port().expect(shm::kWriters, pid); });
}

evring_status evring_channel_get_info(evring_channel* channel, evring_channel_info* info) {
  return reported([&] {
    Port& port = given(channel, "channel").port();
    const Control& control = port.control();
    const shm::ChannelShape& shape = control.shape();
    evring_channel_info known{0,
                              static_cast<evring_channel_mode>(shape.mode),
                              shape.slots,
                              port.device(),
                              shape.slot_bytes,
                              control.finish_publishing().sequence(),
                              port.count(shm::kWriters),
                              port.count(shm::kReaders),
                              {}};
    std::memcpy(known.name, info_of(control.buffer()).name, sizeof known.name);
    shm::write_info(known, given(info, "info"));
  });
}

evring_status evring_channel_write(evring_channel* channel, const evring_slot_options* options,
                                   evring_slot** slot) {
  return lend(channel, options, slot, shm::kWriters);
}

evring_status evring_channel_read(evring_channel* channel, const evring_slot_options* options,
                                  evring_slot** slot) {
  return lend(channel, options, slot, shm::kReaders);
}

evring_status evring_slot_use(evring_slot* slot, evring_stream stream) {
  return reported([&] {
    const auto& lent = static_cast<LentSlot&>(given(slot, "slot"));
    lent.port().use(lent.loan, stream);
  });
}

evring_status evring_slot_commit(evring_slot* slot, evring_stream stream, uint64_t* sequence) {
  return reported([&] {
    const std::unique_ptr<LentSlot> lent(static_cast<LentSlot*>(&given(slot, "slot")));
    if (lent->loan.side == shm::kReaders) {
      lent->port().release(lent->loan, stream);
      base::fail(Code::kInvalidArgument, "a reader's slot cannot be committed");
    }
    const std::uint64_t made = lent->port().commit(lent->loan, *lent, stream);
    if (sequence != nullptr) {
      *sequence = made;
    }
  });
}

evring_status evring_slot_release(evring_slot* slot, evring_stream stream) {
  return reported([&] {
    const std::unique_ptr<LentSlot> lent(static_cast<LentSlot*>(&given(slot, "slot")));
    if (lent->loan.side == shm::kReaders) {
      lent->port().release(lent->loan, stream);
    } else {
      lent->port().withdraw(lent->loan, stream);
    }
  });
}
