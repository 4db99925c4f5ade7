// A producer process passes messages to a consumer process through two buffers, in turn.
// Record n of the event `ready` says that message n is in its buffer, and record n of `free` that
// it has been read. Each process is the producer of one event, so if it dies the other is told.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <evring/evring.hpp>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "buffers.hpp"

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kMessages = 5000;
constexpr std::chrono::seconds kStartUp{30};  // How long each process waits for the other.

struct Shared {
  Storage storage;
  std::array<Clock::time_point, kMessages + 1> started;
};

struct Demo {
  Shared& shared;
  std::string name;
  bool host_only;

  [[nodiscard]] std::unique_ptr<Buffers> buffers([[maybe_unused]] Role role) const {
#ifdef EVRING_HAVE_CUDA
    if (!host_only && evring::device_count(EVRING_BACKEND_CUDA) > 0) {
      return cuda_buffers(shared.storage, role);
    }
#endif
    return std::make_unique<HostBuffers>(shared.storage);
  }
};

void produce(const Demo& demo) {
  const auto free = evring::Event::open(demo.name + "-free", kStartUp);
  const auto buffers = demo.buffers(Role::kProducer);
  evring::Event ready({.name = demo.name + "-ready", .producer = true});

  for (std::uint32_t n = 1; n <= kMessages; ++n) {
    if (n > kBuffers) {
      free.fence(n - kBuffers).wait(buffers->stream());
    }
    demo.shared.started[n] = Clock::now();
    buffers->fill(n % kBuffers, n);
    ready.record(buffers->stream());
  }
  free.fence(kMessages).synchronize();  // The buffers go with this process.
}

void report(std::vector<double> latencies_us, const std::string& location) {
  std::sort(latencies_us.begin(), latencies_us.end());
  const std::size_t count = latencies_us.size();
  std::printf(
      "Passed %zu messages of %zu KiB between two processes on %s, and checked every word.\n"
      "Latency: p50 %.1f us, p99 %.1f us, from the producer's call to fill a buffer until the\n"
      "consumer holds a copy. That includes the fill, the copy and queueing at full speed.\n",
      count, sizeof(Buffer) / 1024, location.c_str(), latencies_us[count / 2],
      latencies_us[count * 99 / 100]);
}

void consume(const Demo& demo) {
  evring::Event free({.name = demo.name + "-free", .producer = true});
  const auto ready = evring::Event::open(demo.name + "-ready", kStartUp);
  const auto buffers = demo.buffers(Role::kConsumer);
  std::vector<double> latencies_us;

  for (std::uint32_t n = 1; n <= kMessages; ++n) {
    const evring::Fence filled = ready.fence(n);
    filled.wait(buffers->stream());
    const Buffer& copy = buffers->copy_out(n % kBuffers);
    free.record(buffers->stream()).synchronize();
    filled.synchronize();  // The producer's death releases the stream too. Then this throws.

    const std::chrono::duration<double, std::micro> latency = Clock::now() - demo.shared.started[n];
    latencies_us.push_back(latency.count());
    if (std::any_of(copy.begin(), copy.end(), [n](std::uint32_t word) { return word != n; })) {
      throw std::runtime_error("message " + std::to_string(n) + " is corrupt");
    }
  }
  report(std::move(latencies_us), buffers->location());
}

int run(const char* who, void (*role)(const Demo&), const Demo& demo) {
  try {
    role(demo);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "evring-demo: %s: %s\n", who, error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bool host_only = argc == 2 && std::string_view(argv[1]) == "--host";
  if (argc > 1 && !host_only) {
    std::fputs("usage: evring-demo [--host]\n", stderr);
    return 2;
  }

  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    std::perror("evring-demo: mmap");
    return EXIT_FAILURE;
  }
  const Demo demo{*new (memory) Shared(), "demo-" + std::to_string(getpid()), host_only};

  // Before either process touches the GPU: CUDA does not survive a fork.
  const pid_t producer = fork();
  if (producer == -1) {
    std::perror("evring-demo: fork");
    return EXIT_FAILURE;
  }
  if (producer == 0) {
    return run("producer", produce, demo);
  }
  const int consumed = run("consumer", consume, demo);
  int produced = 0;
  waitpid(producer, &produced, 0);
  return produced == 0 ? consumed : EXIT_FAILURE;
}
