#include "base/error.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace evring::base {
namespace {

constexpr std::array kNames = {
    "Ok",
    "Timeout",
    "ProducerLost",
    "ProducerClosed",
    "Aborted",
    "DeviceError",
    "Expired",
    "InvalidHandle",
    "WrongDomain",
    "NotFound",
    "AlreadyExists",
    "NotReady",
    "RingFull",
    "InvalidArgument",
    "Unsupported",
    "PermissionDenied",
    "QuotaExceeded",
    "Unavailable",
    "PeerLost",
};
static_assert(kNames.size() == static_cast<std::size_t>(Code::kPeerLost) + 1);

}  // namespace

const char* name_of(Code code) noexcept {
  const auto index = static_cast<std::size_t>(code);
  return index < kNames.size() ? kNames[index] : "Unknown";
}

Code code_named(std::string_view name) noexcept {
  return code_numbered(
      static_cast<std::uint32_t>(std::ranges::find(kNames, name) - kNames.begin()));
}

Code code_numbered(std::uint32_t number) noexcept {
  return number > 0 && number < kNames.size() ? static_cast<Code>(number) : Code::kUnavailable;
}

std::string errno_text(int error) { return std::generic_category().message(error); }

void fail_system(int error, std::string_view attempt) {
  const bool denied = error == EACCES || error == EPERM;
  fail(denied ? Code::kPermissionDenied : Code::kUnavailable, attempt, ": ", errno_text(error));
}

}  // namespace evring::base
