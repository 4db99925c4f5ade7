#include "tests/support/sim/kernels.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "shm/layout.hpp"
#include "tests/support/board.hpp"
#include "tests/support/sim/machine.hpp"
#include "tests/support/sim/refusal.hpp"

namespace evring::sim {
namespace {

using test::Payload;

template <class T = std::uint64_t>
T argument(void** arguments, int index) {
  return *static_cast<const T*>(arguments[index]);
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

// The twins of libevring's own kernels, in gpu/cuda/kernels.cpp.
Queue::Operation evring_stamp(Context& context, const Memory& memory, void** arguments) {
  return [&stamp = memory.at<shm::Stamp>(context, argument(arguments, 0)),
          &machine = Machine::get(), ordinal = context.ordinal(), position = argument(arguments, 1),
          offset = argument<std::int64_t>(arguments, 2),
          calibrated_at = argument<std::int64_t>(arguments, 3),
          clock = argument<std::uint32_t>(arguments, 4),
          error = argument<std::uint32_t>(arguments, 5)] {
    const std::int64_t now = machine.clock_ns(ordinal);
    stamp.position = 0;
    stamp.time = now;
    stamp.offset = offset;
    stamp.clock = clock;
    stamp.error_ns = static_cast<std::uint32_t>(
        std::min<std::int64_t>(error + (std::abs(now - calibrated_at) >> 14), UINT32_MAX));
    stamp.position = position;
    return true;
  };
}

Queue::Operation evring_copy_verdict(Context& context, const Memory& memory, void** arguments) {
  if (argument(arguments, 2) == 0) {
    return [] { return true; };
  }
  return [&word = memory.at<shm::Word64>(context, argument(arguments, 0)),
          number = argument(arguments, 1),
          &status = memory.at<shm::Word32>(context, argument(arguments, 2))] {
    status = word >= number ? 1 : 0;
    return true;
  };
}

Queue::Operation evring_assert(Context& context, const Memory&, void** arguments) {
  return [&context, passes = argument<std::uint32_t>(arguments, 0)] {
    if (passes == 0) {
      context.fault();
    }
    return true;
  };
}

constexpr std::array kKernels{
    Kernel{"fill", on_payload<&Payload::fill>},
    Kernel{"check", on_payload<&Payload::check>},
    Kernel{"assert_nonzero", assert_nonzero},
    Kernel{"evring_stamp", evring_stamp},
    Kernel{"evring_copy_verdict", evring_copy_verdict},
    Kernel{"evring_assert", evring_assert},
};

}  // namespace

const Kernel& find_kernel(std::string_view name) {
  const auto* found = std::ranges::find(kKernels, name, &Kernel::name);
  require(found != kKernels.end(), Refusal::kNotFound);
  return *found;
}

}  // namespace evring::sim
