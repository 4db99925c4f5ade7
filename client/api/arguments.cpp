#include "client/api/boundary.hpp"

namespace evring::client {

using base::Code;
using base::fail;

const gpu::Device* device_of(const evring_device& device) {
  if (device.kind == EVRING_BACKEND_NONE || device.kind == EVRING_BACKEND_HOST) {
    return nullptr;
  }
  const std::vector<gpu::Device>& devices = streams().driver(device.kind).devices();
  if (device.ordinal < 0 || device.ordinal >= std::ssize(devices)) {
    fail(Code::kInvalidArgument, "there is no device ", device.ordinal, ": this process sees ",
         devices.size());
  }
  return &devices[device.ordinal];
}

std::int32_t ordinal_of(const shm::DeviceId& id) try {
  const auto& devices =
      streams().driver(static_cast<evring_backend>(id.kind), gpu::Loading::kOnlyIfInUse).devices();
  const auto found = std::ranges::find(devices, id, &gpu::Device::id);
  return found != devices.end() ? found->ordinal : -1;
} catch (const base::Error&) {
  return -1;
}

evring_wait_policy policy_of(evring_wait_policy given) {
  if (given > EVRING_WAIT_SPIN) {
    fail(Code::kInvalidArgument, std::uint32_t{given}, " is not an evring_wait_policy");
  }
  return given;
}

std::uint32_t ring_flags_of(std::uint32_t event_flags) noexcept {
  return ((event_flags & EVRING_EVENT_TIMED) != 0 ? shm::kTimed : 0) |
         ((event_flags & EVRING_EVENT_EXTERNAL) != 0 ? shm::kExternal : 0) |
         ((event_flags & EVRING_EVENT_LOCAL) != 0 ? shm::kLocal : 0);
}

WaitOptions wait_options_of(const evring_wait_options* options) {
  const evring_wait_options given =
      read_options(options, EVRING_WAIT_OPTIONS_INIT, EVRING_WAIT_AHEAD | EVRING_WAIT_CHECKED);
  WaitOptions result{.timeout = duration_of(given.timeout_ns, "timeout"),
                     .ahead = (given.flags & EVRING_WAIT_AHEAD) != 0,
                     .status = given.status,
                     .is_checked = (given.flags & EVRING_WAIT_CHECKED) != 0};
  if (given.break_after_ns != EVRING_DEFAULT_BREAK_AFTER_NS) {
    result.break_after = duration_of(given.break_after_ns, "break_after");
  }
  return result;
}

}  // namespace evring::client
