#include "tests/sim/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "tests/sim/refusal.hpp"
#include "tests/support/board.hpp"

namespace evring::sim {
namespace {

using test::Payload;

std::uint64_t argument(void** arguments, int index) {
  return *static_cast<const std::uint64_t*>(arguments[index]);
}

template <void (Payload::*kTwin)(std::uint64_t)>
Queue::Operation on_payload(Context& context, const Memory& memory, void** arguments) {
  auto& payload = memory.at<Payload>(context, argument(arguments, 0));
  return [&payload, value = argument(arguments, 1)] {
    (payload.*kTwin)(value);
    return true;
  };
}

Queue::Operation assert_nonzero(Context& context, const Memory&, void** arguments) {
  return [&context, value = argument(arguments, 1)] {
    if (value == 0) {
      context.fault();
    }
    return true;
  };
}

constexpr std::array kKernels{
    Kernel{"fill", on_payload<&Payload::fill>},
    Kernel{"check", on_payload<&Payload::check>},
    Kernel{"assert_nonzero", assert_nonzero},
};

}  // namespace

const Kernel& find_kernel(std::string_view name) {
  const auto* found = std::ranges::find(kKernels, name, &Kernel::name);
  require(found != kKernels.end(), Refusal::kNotFound);
  return *found;
}

}  // namespace evring::sim
