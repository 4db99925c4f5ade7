#pragma once

#include <cerrno>
#include <system_error>

namespace evring::test {

// Passes on a system call's result, or throws its errno.
template <class Result>
Result checked(Result result, const char* call) {
  if (result == -1) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

}  // namespace evring::test
