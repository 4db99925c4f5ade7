// The input writes a whole arena, header included, into a file of zeros. It hands the file to the
// daemon, has it work, and goes on writing behind its back.
#include <fcntl.h>

#include "shm/tenancy.hpp"
#include "tests/unit/fuzz/rig.hpp"

namespace evring::fuzz {
namespace {

// Each is followed by a byte. kWrite, and any larger value, by a word's index and value instead.
enum Step : std::uint8_t {
  kAdopt,
  kTick,
  kList,
  kGet,
  kRecord,
  kQuery,
  kQueryFirst,
  kWait,
  kWatch,
  kAbort,
  kAbortClient,
  kName,
  kDelete,
  kCreate,
  kAttach,
  kLease,
  kPunchHole,
  kRestart,
  kWrite
};

class Session {
 public:
  void write(Word word) const {
    reinterpret_cast<shm::Word64*>(mapping_.data())[word.index].store(word.value);
  }

  void take(Step step, std::uint8_t argument) {
    daemon::Domain& domain = rig_.domain();
    daemon::Events& events = domain.events();
    switch (step) {
      case kAdopt:
        id_ = domain.adopt(base::UniqueFd(dup(file_.get()))).memory->id();
        break;
      case kList:
        domain.status();
        for (const daemon::EventView& event : events.list({}, argument, "").items) {
          require_plain(event);
        }
        domain.inspector().list_clients({}, argument);
        for (const daemon::WaitView& wait : domain.inspector().list_waits({}, argument).items) {
          require_plain(wait.event);
        }
        break;
      case kGet:
        require_plain(events.get(handle_of(argument)));
        break;
      case kRecord:
        events.record(handle_of(argument), 0);
        break;
      case kQuery:
        events.query(handle_of(argument), 0);
        break;
      case kQueryFirst:
        events.query(shm::Handle{.arena = id_, .ring = argument, .base = 1}, 0);
        break;
      case kWait: {
        Call& call = rig_.new_call();
        events.wait(call.id, handle_of(argument), 2, std::chrono::seconds(9), call.answer());
        break;
      }
      case kWatch: {
        Call& call = rig_.new_call();
        events.watch(
            call.id,
            argument < 128 ? std::optional<daemon::Selector>(handle_of(argument)) : std::nullopt,
            "", call);
        break;
      }
      case kAbort:
        require_plain(events.abort(handle_of(argument), {}));
        break;
      case kAbortClient:
        domain.inspector().abort_clients(std::array{std::to_string(argument)}, {});
        break;
      case kName:
        events.bind_name(std::to_string(argument % 4), handle_of(argument));
        break;
      case kDelete:
        events.remove(handle_of(argument));
        break;
      case kCreate:
        require_plain(events.create("", {argument % 2 == 0 ? "job" : "", ""}));
        break;
      case kAttach:
        domain.attach(id_, {});
        break;
      case kLease:
        domain.lease(id_, argument / 4, argument % 4, 1);
        break;
      case kPunchHole:
        fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, off_t{argument} * 2048,
                  4096);
        break;
      case kRestart:
        rig_.restart();
        break;
      default:
        break;
    }
  }

  void tick(std::uint8_t time) { rig_.tick(time); }

 private:
  // For whatever the ring says that it carries, through the check that a request's handle passes.
  shm::Handle handle_of(std::uint32_t ring) {
    const daemon::HostedArena& arena = rig_.domain().arenas().require(id_);
    const std::uint64_t base = ring < arena.leases.rings() ? shm::base_of(*arena.ring(ring)) : 1;
    return shm::decode(shm::encode({.arena = id_, .ring = ring, .base = base}));
  }

  const base::UniqueFd file_ = file_of({});
  const shm::Mapping mapping_{file_.get(), 0, kFileBytes};
  Rig rig_;
  shm::ArenaId id_{};
};

}  // namespace

bool run(Input input) {
  Session session;
  bool accepted = true;
  while (!input.empty()) {
    const auto step = input.take<Step>();
    if (step >= kWrite) {
      session.write({input.take<std::uint32_t>() % kFileWords, input.take<std::uint64_t>()});
    } else if (const auto argument = input.take<std::uint8_t>(); step == kTick) {
      session.tick(argument);
    } else {
      accepted = accepts([&] { session.take(step, argument); }) && accepted;
    }
  }
  return accepted;
}

std::vector<std::string> seeds() {
  std::string arena;
  for (const Word& word : sample_arena()) {
    arena += put(kWrite, word.index, word.value);
  }
  const auto step = [](Step which, std::uint8_t argument = 0) { return put(which, argument); };
  const std::string adopted = arena + step(kAdopt);
  return {adopted + step(kTick) + step(kList, 9) + step(kTick, 200) + step(kGet, kOwed) +
              step(kQueryFirst, kReused),
          adopted + step(kWait, kNamed) + step(kWatch, 255) + step(kRecord, kNamed) +
              step(kTick, 9) + step(kQuery, kNamed) + step(kName, kAwaited) +
              step(kAbort, kAwaited) + step(kDelete, kNamed),
          adopted + step(kCreate) + step(kAttach) + step(kLease, 1) + step(kTick) + step(kRestart) +
              step(kAdopt) + step(kPunchHole, 33) + step(kTick, 255),
          adopted + step(kTick) + arena + step(kTick, 40) + step(kList, 2) + step(kAbortClient)};
}

}  // namespace evring::fuzz
