#include "bench/harness/worker.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace evring::bench {

Worker::Worker(const Body& body, std::array<int, 2> ends)
    : channel_(ends[0]), process_([&] {
        close(ends[0]);
        Channel parent(ends[1]);
        try {
          body(parent);
          return EXIT_SUCCESS;
        } catch (const std::exception& error) {
          dprintf(failure_.fd(), "%s", error.what());
          return EXIT_FAILURE;
        }
      }) {
  close(ends[1]);
}

void Worker::rethrow_failure() {
  const int status = process_.running() ? 0 : process_.wait();
  if (const std::string failure = failure_.text(); !failure.empty()) {
    throw std::runtime_error(failure);
  }
  if (status != 0) {
    throw std::runtime_error("a worker ended with status " + std::to_string(status));
  }
}

}  // namespace evring::bench
