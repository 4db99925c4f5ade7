// A user's C++ program: it passes a record from one holder of an event to another.
#include <evring/evring.hpp>
#include <iostream>

int main() try {
  evring::Event created;
  const auto imported = evring::Event::from_ipc_handle(created.ipc_handle());
  created.record(evring::kHost);
  const evring::Fence fence = imported.wait(evring::kHost);
  std::cout << "evring " << evring_version() << ": record " << fence.sequence() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
