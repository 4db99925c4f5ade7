#include "tests/support/child.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <sstream>
#include <string>

namespace evring::test {
namespace {

constexpr char kSkip = 'S';
constexpr char kFailure = 'F';

// Writes each result as it happens, so that a kill loses none: its kind, its text and a zero.
class ResultForwarder : public testing::EmptyTestEventListener {
 public:
  static void install(int fd) {
    static ResultForwarder* installed = nullptr;  // A grandchild inherits it.
    if (installed == nullptr) {
      testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
      delete listeners.Release(listeners.default_result_printer());
      installed = new ResultForwarder;
      listeners.Append(installed);
    }
    installed->fd_ = fd;
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    std::ostringstream entry;
    if (result.skipped()) {
      entry << kSkip << result.message() << '\0';
    } else if (result.failed()) {
      const char* file = result.file_name() != nullptr ? result.file_name() : "unknown file";
      entry << kFailure << file << ':' << result.line_number() << ": " << result.message() << '\0';
    }
    const std::string text = entry.str();
    if (write(fd_, text.data(), text.size()) == -1) {
      std::abort();
    }
  }

 private:
  int fd_ = -1;
};

void skip(const std::string& reason) { GTEST_SKIP() << reason; }

}  // namespace

Child::Child(const Body& body, std::array<int, 2> ends)
    : Channel(ends[0]), process_([&] {
        close(ends[0]);
        ResultForwarder::install(results_.fd());
        Channel parent(ends[1]);
        try {
          body(parent);
        } catch (const std::exception& error) {
          ADD_FAILURE() << "uncaught exception: " << error.what();
        }
        return 0;
      }) {
  close(ends[1]);
}

Child::~Child() { kill(); }

void Child::kill() {
  process_.kill();
  adopt_results();
}

int Child::wait(std::chrono::nanoseconds timeout) {
  const int exit_code = process_.wait(timeout);
  adopt_results();
  return exit_code;
}

void Child::join(std::chrono::nanoseconds timeout) {
  const int exit_code = wait(timeout);
  EXPECT_EQ(exit_code, 0) << "of child " << pid();
}

void Child::adopt_results() {
  std::istringstream entries(results_.text().substr(adopted_bytes_));
  for (std::string entry; std::getline(entries, entry, '\0');) {
    adopted_bytes_ += entry.size() + 1;
    if (entry.starts_with(kSkip)) {
      skip(entry.substr(1));
    } else {
      ADD_FAILURE() << "in child " << pid() << ", " << entry.substr(1);
    }
  }
}

void exit_normally(int status) { std::exit(status); }

void sleep_until_killed() {
  while (true) {
    pause();
  }
}

}  // namespace evring::test
