// A child's kernel fills a buffer and its parent's adds it up, with the wait enqueued ahead.
// Run with --crash and the child is killed first: the parent's stream is released, and skips the
// sum.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <evring/evring.hpp>
#include <iostream>

using namespace std::chrono_literals;

constexpr unsigned kCount = 1024;

struct Shared {
  unsigned values[kCount];
  unsigned sum;
  std::uint32_t failed;
};

__global__ void fill(Shared* shared) { shared->values[threadIdx.x] = threadIdx.x + 1; }

__global__ void add_up(Shared* shared) {
  if (shared->failed == 0) {
    atomicAdd(&shared->sum, shared->values[threadIdx.x]);
  }
}

void check(cudaError_t error) {
  if (error != cudaSuccess) {
    std::cerr << "CUDA: " << cudaGetErrorString(error) << '\n';
    std::exit(1);
  }
}

void produce(const cudaIpcMemHandle_t& memory, evring::Event& filled, bool crash) {
  void* shared = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaIpcOpenMemHandle(&shared, memory, cudaIpcMemLazyEnablePeerAccess));
  check(cudaStreamCreate(&stream));
  if (crash) {
    raise(SIGKILL);
  }
  fill<<<1, kCount, 0, stream>>>(static_cast<Shared*>(shared));
  check(cudaGetLastError());
  filled.record(stream).synchronize();
}

void consume(cudaIpcMemHandle_t& memory, evring::Event& allocated, const evring::Fence& filled) {
  Shared* shared = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&shared, sizeof(Shared)));
  check(cudaMemset(shared, 0, sizeof(Shared)));
  check(cudaIpcGetMemHandle(&memory, shared));
  check(cudaStreamCreate(&stream));
  add_up<<<1, kCount, 0, stream>>>(shared);  // A kernel's first launch blocks while a stream waits.
  allocated.record(stream);

  filled.wait(stream, {.ahead = true, .break_after = 60s, .status = &shared->failed});
  add_up<<<1, kCount, 0, stream>>>(shared);
  check(cudaGetLastError());
  unsigned sum = 0;
  check(cudaMemcpy(&sum, &shared->sum, sizeof sum, cudaMemcpyDeviceToHost));
  filled.synchronize();  // The status word let the kernel skip its work; this says why.
  std::cout << "the sum is " << sum << '\n';
}

int main(int argc, char**) {
  auto& memory = *static_cast<cudaIpcMemHandle_t*>(mmap(
      nullptr, sizeof(cudaIpcMemHandle_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0));
  evring::Event allocated({.producer = true});
  evring::Event filled;

  const bool is_child = fork() == 0;  // Before any CUDA call, since CUDA does not survive a fork.
  try {
    if (is_child) {
      filled.declare_producer();
      allocated.fence(1).synchronize();
      produce(memory, filled, argc > 1);
    } else {
      consume(memory, allocated, filled.fence(1));
    }
  } catch (const evring::ProducerLost& lost) {
    std::cout << "the other process died: " << lost.what() << '\n';
  }
  wait(nullptr);
}
