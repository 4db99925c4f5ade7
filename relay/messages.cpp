#include "relay/messages.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "shm/mirror.hpp"

namespace evring::relay {
namespace {

void require(bool holds, const char* complaint) {
  if (!holds) {
    base::fail(base::Code::kInvalidArgument, complaint);
  }
}

void validate(const wire::Process& process) {
  for (const std::string* text : {&process.command(), &process.label(), &process.host()}) {
    base::require_plain("process", *text, shm::Label::kMaxLength);
  }
}

}  // namespace

void validate(const wire::Hello& hello) {
  base::require_plain("job", hello.job(), shm::Name::kMaxLength);
  base::require_name("host", hello.host(), shm::Label::kMaxLength);
  require(hello.instance() != 0, "the greeting names no relay");
}

void validate(const wire::Failure& failure) {
  require(base::is_break(base::code_numbered(failure.cause())), "a failure has no cause");
  base::require_plain("reason", failure.reason(), shm::Reason::kMaxLength);
  validate(failure.culprit());
}

void validate(const wire::State& state) {
  require(state.made() <= shm::kMaxMirroredSequence && state.completed() <= state.made() &&
              state.beyond_size() <= static_cast<int>(shm::kSlots) &&
              std::ranges::all_of(state.beyond(),
                                  [&](std::uint64_t each) { return each <= state.made(); }),
          "an event's records are out of range");
  base::require_plain("name", state.description().name(), shm::Name::kMaxLength);
  shm::validate({state.description().group(), state.description().label()});
  validate(state.description().recorder());
  if (state.has_failure()) {
    validate(state.failure());
  }
}

}  // namespace evring::relay
