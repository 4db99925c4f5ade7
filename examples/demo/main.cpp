// A consumer receives tensors from a producer process. Halfway it kills the producer, is told who
// has died, and starts a replacement, which goes on from the first tensor that is missing.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <evring/evring.hpp>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "gpu.hpp"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTensors = 1000;
constexpr std::size_t kFloats = std::size_t{512} * 512;  // Tensor n is all n.
constexpr std::size_t kBytes = kFloats * sizeof(float);

void copy(evring::Stream stream, void* to, const void* from) {
  if (evring_stream_copy(stream.native(), to, from, kBytes, /*blocks=*/true) != EVRING_OK) {
    throw std::runtime_error(evring_last_error()->message);
  }
}

void produce(const std::string& handle, int first) {
  evring::Channel channel = evring::Channel::from_ipc_handle(evring::Handle::from_text(handle));
  const bool is_on_gpu = channel.info().device.kind != EVRING_BACKEND_HOST;
  const evring::Stream stream = is_on_gpu ? stream_on_gpu().value_or(evring::kHost) : evring::kHost;
  std::vector<float> tensor(kFloats);
  for (int n = first; n <= kTensors; ++n) {
    std::ranges::fill(tensor, static_cast<float>(n));
    evring::Slot slot = channel.write(stream);
    copy(stream, slot.data(), tensor.data());
    slot.commit();
  }
}

pid_t start_producer(const evring::Channel& channel, int first) {
  std::array<std::string, 4> words{"evring-demo", "--produce", channel.ipc_handle().text(),
                                   std::to_string(first)};
  std::array<char*, 5> argv{words[0].data(), words[1].data(), words[2].data(), words[3].data()};
  pid_t pid = 0;
  if (const int error =
          posix_spawn(&pid, "/proc/self/exe", nullptr, nullptr, argv.data(), environ)) {
    throw std::system_error(error, std::generic_category(), "cannot start the producer");
  }
  channel.expect_producer(pid);  // Its death is told even if it has yet to open the channel.
  std::cout << "Process " << pid << " produces tensors of 1 MiB, from number " << first << ".\n";
  return pid;
}

void receive(evring::Channel& channel, evring::Stream stream, int n, std::vector<float>& tensor) {
  const evring::Slot slot = channel.read(stream, {.finished = true});
  copy(stream, tensor.data(), slot.data());
  if (std::ranges::count(tensor, static_cast<float>(n)) != kFloats) {
    throw std::runtime_error("tensor " + std::to_string(n) + " is wrong");
  }
}

void consume(const std::optional<evring::Stream>& gpu) {
  evring::Channel channel(
      {.slot_bytes = kBytes, .device = gpu ? evring::cuda_device(0) : evring::kHostDevice});
  std::vector<float> tensor(kFloats);
  pid_t producer = start_producer(channel, 1);
  pid_t killed = 0;
  Clock::time_point killed_at;
  for (int n = 1; n <= kTensors;) {
    try {
      receive(channel, gpu.value_or(evring::kHost), n, tensor);
      if (n++ == kTensors / 2) {
        std::cout << "Received " << n - 1 << ". Killing process " << producer << ".\n";
        killed_at = Clock::now();
        killed = producer;
        kill(killed, SIGKILL);
      }
    } catch (const evring::ProducerLost& lost) {
      if (lost.culprit().pid != killed) {
        throw;
      }
      const std::chrono::duration<double, std::milli> taken = Clock::now() - killed_at;
      std::cout << "Received " << n - 1
                << ", which is all that it had finished. Where a queue would hang, "
                << "the next read threw, " << taken.count()
                << " ms after the kill:\n\n  ProducerLost: " << lost.what() << "\n\n";
      waitpid(producer, nullptr, 0);
      producer = start_producer(channel, n);
    }
  }
  waitpid(producer, nullptr, 0);
  std::cout << "Received all " << kTensors << " on the " << (gpu ? "GPU" : "host")
            << ", each once, and checked every value.\n";
}

}  // namespace

int main(int argc, char** argv) try {
  std::cout.precision(2);
  std::cout << std::fixed << std::unitbuf;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty()) {
    consume(stream_on_gpu());
  } else if (arguments.size() == 1 && arguments[0] == "--host") {
    consume(std::nullopt);
  } else if (arguments.size() == 3 && arguments[0] == "--produce") {
    produce(arguments[1], std::stoi(arguments[2]));
  } else {
    std::cerr << "usage: evring-demo [--host]\n";
    return 2;
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "evring-demo: " << error.what() << '\n';
  return EXIT_FAILURE;
}
