#include "tests/system/channels/members.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test::channels {
namespace {

using namespace std::chrono_literals;
using Words = std::array<std::uint64_t, kWords>;

// More than a reader's stream can fall behind by, since each copy keeps a slot until it is over.
constexpr std::size_t kInFlight = 64;

void require(bool holds, const auto&... complaint) {
  if (!holds) {
    throw std::runtime_error(base::concat(complaint...));
  }
}

// Copies on a stream or on the host, through pinned places that tell when their copy is over.
class Copier {
 public:
  struct Place {
    Words words;
    std::array<std::uint64_t, 2> marks;  // The stream copies the first to the second.
  };

  explicit Copier(Memory memory) {
    if (memory != Memory::kHost) {
      require(cuda::load(cuda::Flavor::kSimulated), "there is no such driver");
      stream_ = gpu_.emplace(context_.emplace(board_)).native();
    }
    places_ = static_cast<Place*>(buffer_.data(stream_));
  }

  [[nodiscard]] Stream stream() const { return stream_; }
  Place& next_place() { return places_[++uses_ % kInFlight]; }

  void copy(void* to, const void* from, Place& place) {
    place.marks = {1, 0};
    detail::check(evring_stream_copy(stream_.native(), to, from, sizeof(Words), false));
    detail::check(
        evring_stream_copy(stream_.native(), &place.marks[1], place.marks.data(), 8, false));
  }
  static bool is_over(Place& place) { return std::atomic_ref(place.marks[1]).load() != 0; }

  // Lets the stream fall behind its host, so that kills find messages unfinished.
  void hold_briefly() {
    if (gpu_) {
      board_->gate.close();
      gpu_->hold(board_->gate);
    }
  }
  void let_go() const { board_->gate.open(); }

 private:
  Shared<Board> board_;
  std::optional<cuda::Context> context_;
  std::optional<cuda::Stream> gpu_;
  Stream stream_ = kHost;
  Buffer buffer_{kInFlight * sizeof(Place)};
  Place* places_;
  std::size_t uses_ = 0;
};

class Reader {
 public:
  Reader(const Plan& plan, History& history, bool is_witness)
      : plan_(plan), history_(history), is_witness_(is_witness), copier_(plan.memory) {}

  void run(evring::Channel& channel) {
    for (bool is_open = true; is_open || !copies_.empty();) {
      // A reader whose stream waits must go on reading, to be told if a message fails.
      is_open = read(channel) || !history_.is_ending;
      history_.has_witness = history_.has_witness || is_witness_;
      for (; !copies_.empty() && Copier::is_over(*copies_.front().place); copies_.pop_front()) {
        check(copies_.front());
        --history_.unchecked;
      }
    }
  }

 private:
  struct Copy {
    Copier::Place* place;
    std::uint64_t sequence;
    std::uint64_t claimed;  // By the note.
    bool has_failed = false;
  };

  // False once every writer has closed.
  bool read(evring::Channel& channel) {
    ++history_.unchecked;
    try {
      const Slot slot = channel.read(copier_.stream(), {2ms, last_sequence_ % 3 == 0});
      require(std::exchange(last_sequence_, slot.sequence()) < slot.sequence(), "message ",
              slot.sequence(), " is repeated or late");
      Copy& copy = copies_.emplace_back(
          Copy{&copier_.next_place(), slot.sequence(), std::stoull(std::string(slot.note()))});
      copier_.copy(&copy.place->words, slot.data(), *copy.place);
      return true;
    } catch (const Timeout&) {
    } catch (const Expired&) {  // It says that the message's memory has died with the daemon.
      history_.expired += is_witness_ ? 1 : 0;
      return true;
    } catch (const ProducerLost& lost) {
      note_loss(lost);
    } catch (const ProducerClosed&) {
      --history_.unchecked;
      std::this_thread::yield();
      return false;
    }
    --history_.unchecked;
    return true;
  }

  void note_loss(const ProducerLost& lost) {
    const auto writer = std::ranges::find(history_.writers, lost.culprit().pid,
                                          [](const auto& each) { return each.pid.load(); });
    require(writer != history_.writers.end(), "no writer is to blame: ", lost.what());
    writer->told += is_witness_ ? 1 : 0;
    const auto id = static_cast<std::uint64_t>(writer - history_.writers.begin());
    require(!std::exchange(is_lost_.at(id), true), "told twice: ", lost.what());
    for (Copy& copy : copies_) {
      copy.has_failed |=
          lost.sequence() != 0 && copy.sequence >= lost.sequence() && copy.claimed >> 32 == id;
    }
    last_before_loss_.at(id) = last_sequence_;
  }

  void check(const Copy& copy) {
    if (copy.has_failed) {
      return;
    }
    require(std::ranges::count(copy.place->words, copy.claimed) == kWords, "message ",
            copy.sequence, " is torn: it is not ", copy.claimed >> 32, "/",
            copy.claimed & UINT32_MAX, " but starts as ", copy.place->words[0] >> 32, "/",
            copy.place->words[0] & UINT32_MAX);
    const std::uint64_t id = copy.claimed >> 32;
    const auto number = static_cast<std::uint32_t>(copy.claimed);
    require(std::exchange(last_number_.at(id), number) < number, "writer ", id,
            "'s order is broken");
    require(!is_lost_[id] || copy.sequence <= last_before_loss_[id] ||
                plan_.mode == EVRING_CHANNEL_LATEST,
            "message ", copy.sequence, " came after its writer's death was told");
    if (plan_.mode == EVRING_CHANNEL_QUEUE || is_witness_) {
      require(!history_.writers.at(id).was_read.at(number).exchange(true), "message ",
              copy.sequence, " was read twice");
    }
    ++history_.reads;
  }

  const Plan plan_;
  History& history_;
  const bool is_witness_;
  Copier copier_;
  std::deque<Copy> copies_;
  std::uint64_t last_sequence_ = 0;
  std::array<std::uint32_t, kMostWriters> last_number_{};
  std::array<bool, kMostWriters> is_lost_{};
  std::array<std::uint64_t, kMostWriters> last_before_loss_{};
};

}  // namespace

void witness(const Plan& plan, History& history) {
  Reader reader(plan, history, true);
  evring::Channel channel({kSlots, sizeof(Words),
                           plan.memory == Memory::kHost ? kHostDevice : cuda_device(0), plan.mode,
                           "chaos"});
  reader.run(channel);
  require(eventually([&] { return history.have_others_ended.load(); }), "a member hangs");
  // No slot has leaked. The newest message of a `latest` channel keeps one.
  std::vector<Slot> slots;
  while (slots.size() < kSlots - (plan.mode == EVRING_CHANNEL_LATEST ? 1 : 0)) {
    slots.push_back(channel.write(kHost, {kPatience}));
  }
}

void reader(const Plan& plan, History& history) {
  Reader reader(plan, history, false);
  evring::Channel channel = evring::Channel::open("chaos", kPatience);
  reader.run(channel);
}

void writer(const Plan& plan, History& history, std::uint32_t id) {
  History::Writer& own = history.writers.at(id);
  own.pid = getpid();
  Copier copier(plan.memory);
  evring::Channel channel = evring::Channel::open("chaos", kPatience);
  std::minstd_rand random(id + 1);
  for (std::uint32_t number = 1; number == 1 || !history.is_ending;) {
    Slot slot = channel.write(copier.stream(), {kPatience});
    own.has_joined = true;
    const std::uint64_t value = std::uint64_t{id} << 32 | number;
    Copier::Place& place = copier.next_place();
    place.words.fill(value);
    copier.hold_briefly();
    copier.copy(slot.data(), &place.words, place);
    slot.set_note(std::to_string(value));
    if (random() % 16 != 0 && number <= kMostMessages) {
      slot.commit();
      own.committed = number++;
    } else {
      slot.release();
    }
    if (random() % 4 == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 200));
    }
    copier.let_go();
    while (!Copier::is_over(place)) {
      std::this_thread::yield();
    }
    if (plan.memory != Memory::kHost) {
      flush();
    }
    own.finished = own.committed.load();
  }
}

}  // namespace evring::test::channels
