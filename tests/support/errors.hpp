// Checks a refusal's type and its words, whether it comes from the library or from the daemon.
#pragma once

#include <gtest/gtest.h>

#include <evring/error.hpp>
#include <functional>
#include <string_view>

#include "base/error.hpp"

#define EXPECT_REFUSED(statement, status, words) \
  EXPECT_TRUE(::evring::test::is_refused([&] { static_cast<void>(statement); }, status, words))

namespace evring::test {

inline testing::AssertionResult is_refused(const std::function<void()>& attempt,
                                           evring_status expected, std::string_view words) {
  const auto judge = [&](evring_status status, std::string_view message) {
    return testing::AssertionResult(status == expected && message.find(words) != message.npos)
           << evring_status_name(status) << ": " << message;
  };
  try {
    attempt();
  } catch (const Error& error) {
    return judge(error.status(), error.what());
  } catch (const base::Error& error) {
    return judge(static_cast<evring_status>(error.code()), error.what());
  }
  return testing::AssertionFailure() << "it succeeded";
}

}  // namespace evring::test
