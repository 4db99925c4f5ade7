#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "channel/access.hpp"
#include "channel/control.hpp"
#include "channel/roll.hpp"
#include "channel/slot_memory.hpp"

namespace evring::channel {

// A slot that a writer or a reader has.
struct Loan {
  shm::Side side;
  std::uint32_t member;
  std::uint64_t ticket;
  std::int32_t pid;
  std::uint32_t index;
  shm::SlotState state;  // As it was when the slot was taken.
  SlotMemory::Place place;
  std::optional<Fence> written{};  // For a reader whose stream must wait.
};

// One opening of a channel in one process: at most one writer and one reader. Thread-safe. It holds
// its lock only to look at the channel, and never while it waits.
class Port {
 public:
  explicit Port(OwnedBuffer control) : control_(std::move(control)) {}
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  [[nodiscard]] const Control& control() const noexcept { return control_; }

  // Its creator calls the first, and anybody else the second.
  void allocate_memory(evring_device device) { memory_.allocate(device); }
  void open_memory() { memory_.keep_up(); }
  evring_device device();
  std::uint32_t count(shm::Side side);

  // As a writer, or as undecided.
  void expect(shm::Side side, std::int32_t pid);
  void close(bool is_abandoned) noexcept;

  // These two return nothing if they have added to the options' poller.
  std::optional<Loan> write(const evring_slot_options& options);
  std::optional<Loan> read(const evring_slot_options& options);

  void use(const Loan& loan, evring_stream stream) const;

  // Returns the message's sequence.
  std::uint64_t commit(const Loan& loan, const evring_slot& message, evring_stream stream) const;
  void withdraw(const Loan& loan, evring_stream stream) const;
  void release(const Loan& loan, evring_stream stream) const;

 private:
  // A message that this reader's stream has been made to wait for.
  struct Delivery {
    Fence written;
    shm::SlotState state;
    std::uint64_t writer_process;
    std::int32_t writer_pid;
  };
  struct Message {
    std::uint32_t index;
    shm::SlotState state;
    Progress progress;
  };

  using Attempt = std::optional<Loan> (Port::*)(const evring_slot_options&, Awaited&);
  std::optional<Loan> repeat(shm::Side side, Attempt attempt, const evring_slot_options& options);
  const Roll::Own& member(shm::Side side);
  void note_decided(shm::Side side);
  void await_lives(shm::Side side, Awaited& awaited);
  Loan lend(const Roll::Own& own, std::uint32_t index, shm::SlotState state, evring_stream stream);
  [[nodiscard]] bool uses_gpu(evring_stream stream) const noexcept {
    return stream.kind != EVRING_BACKEND_HOST || memory_.is_on_gpu();
  }
  [[nodiscard]] shm::ChannelMode mode() const noexcept { return control_.shape().mode; }
  [[noreturn]] void fail_for_timeout(shm::Side side, base::Nanos timeout);
  bool is_due(const Roll::Departure& desertion) noexcept;
  [[noreturn]] void fail_for_departure(const Roll::Departure& which, const std::string& what) const;

  // In writing.cpp.
  std::optional<Loan> try_write(const evring_slot_options& options, Awaited& awaited);
  void spend_what_all_have_read(std::uint64_t last);
  void spend_what_is_outdated(Awaited& awaited);
  bool have_readers_finished(std::uint32_t index, Awaited& awaited);
  Loan prepare(std::uint32_t index, shm::SlotState claimed, evring_stream stream);
  [[nodiscard]] std::optional<Roll::Departure> desertion_of_full_queue() const noexcept;

  // In reading.cpp.
  std::optional<Loan> try_read(const evring_slot_options& options, Awaited& awaited);
  void check_deliveries(Awaited& awaited);
  [[noreturn]] void tell_unfinished(const Delivery& delivery);
  void require_a_writer(shm::Head head);
  bool has_message_left(std::uint32_t writer, std::uint64_t cursor,
                        const std::optional<Message>& next);
  void tell_losses(std::uint64_t cursor, const std::optional<Message>& next);
  [[nodiscard]] bool was_told(std::uint64_t process) const;
  bool note_told(std::uint64_t process);
  std::optional<Message> oldest_message(std::uint64_t cursor, std::uint64_t last);
  std::optional<Message> newest_message(std::uint64_t cursor);
  bool is_running_ahead(const Roll::Own& reader, Awaited& awaited);
  bool take(const Roll::Own& reader, const Message& message, bool on_gpu);
  void pass_over(const Roll::Own& reader, const Message& failed);

  const Control control_;
  std::atomic<bool> is_closed_ = false;
  bool is_abandoned_ = false;
  std::mutex mutex_;
  SlotMemory memory_{control_};
  Roll roll_{control_};
  shm::BySide<std::optional<Roll::Own>> own_;

  std::uint64_t told_desertion_ = 0;  // A shm::MemberState.
  const std::uint64_t opened_at_ = control_.new_ticket();
  std::vector<std::uint64_t> told_losses_;  // For each writer's entry, a shm::MemberState.
  std::uint64_t all_told_at_ = 0;           // A version of the roll.
  std::deque<std::uint64_t> told_processes_;
  std::vector<Delivery> deliveries_;
};

}  // namespace evring::channel
