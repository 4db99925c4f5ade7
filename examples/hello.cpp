// A child promises a result. Run with --crash and it is killed first; the parent learns which.
#include <unistd.h>

#include <csignal>
#include <evring/evring.hpp>
#include <iostream>

int main(int argc, char**) {  // NOLINT(bugprone-exception-escape)
  evring::Event event;

  if (fork() == 0) {
    evring::Promise promise = event.begin();
    if (argc > 1) {
      raise(SIGKILL);
    }
    promise.complete();
    return 0;
  }

  try {
    event.fence(1).synchronize();  // Waits for record 1, whether or not it has been made yet.
    std::cout << "the child kept its promise\n";
  } catch (const evring::ProducerLost& lost) {
    std::cout << "the child died: " << lost.what() << '\n';
  }
}
