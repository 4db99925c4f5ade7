#include "tests/support/hip_stream.hpp"

#include <memory>
#include <tuple>
#include <utility>

namespace evring::test::hip {
namespace {

// A mapping of its own, as an address can be registered only once.
template <class T>
void* register_again(const Shared<T>& memory) {
  void* alias = memory.map_again();
  EVRING_HIP_CALL(hipHostRegister, alias, sizeof(T), hipHostRegisterDefault);
  return alias;
}

std::byte* device_address(void* registered) {
  void* address = nullptr;
  EVRING_HIP_CALL(hipHostGetDevicePointer, &address, registered, 0);
  return static_cast<std::byte*>(address);
}

}  // namespace

hipStream_t create_stream() {
  hipStream_t stream = nullptr;
  EVRING_HIP_CALL(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
  return stream;
}

Stream::Stream(const Shared<Board>& board, hipStream_t stream)
    : board_(*board), device_board_(device_address(register_again(board))), stream_(stream) {
  // Whatever a first callback sets up could block behind a wait, as a first kernel does.
  call([] {});
  synchronize();
}

void Stream::hold(const Gate& gate) {
  void* word = device_board_ + (reinterpret_cast<std::uintptr_t>(&gate) -
                                reinterpret_cast<std::uintptr_t>(&board_));
  if (EVRING_HIP_FUNCTION(hipStreamWaitValue64)(stream_, word, 1, hipStreamWaitValueGte,
                                                UINT64_MAX) != hipSuccess) {
    call([&gate] { std::ignore = eventually([&] { return gate.is_open(); }, 2 * kHangGuard); });
  }
}

void Stream::fill(std::uint64_t value) {
  call([&payload = board_.payload, value] { payload.fill(value); });
}

void Stream::check(std::uint64_t value) {
  call([&payload = board_.payload, value] { payload.check(value); });
}

bool Stream::idle() const {
  const hipError_t result = EVRING_HIP_FUNCTION(hipStreamQuery)(stream_);
  if (result == hipErrorNotReady) {
    return false;
  }
  hip::check(result, "hipStreamQuery");
  return true;
}

void Stream::call(std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](hipStream_t, hipError_t status, void* owned) {
    const std::unique_ptr<Work> due(static_cast<Work*>(owned));
    if (status == hipSuccess) {
      (*due)();
    }
  };
  EVRING_HIP_CALL(hipStreamAddCallback, stream_, run, new Work(std::move(work)), 0);
}

DeviceWord::DeviceWord() : registered_copy_(register_again(copy_)) {
  // By its type, as the header overloads it.
  const auto allocate = reinterpret_cast<hipError_t (*)(void**, size_t)>(symbol("hipMalloc"));
  void* memory = nullptr;
  check(allocate(&memory, sizeof *word_), "hipMalloc");
  word_ = static_cast<std::uint32_t*>(memory);
}

void DeviceWord::write(const Stream& stream, std::uint32_t value) const {
  copy_->word = value;
  EVRING_HIP_CALL(hipMemcpyAsync, word_, registered_copy_, sizeof *word_, hipMemcpyDefault,
                  stream.native());
  stream.synchronize();
}

std::uint32_t DeviceWord::read(const Stream& stream) const {
  EVRING_HIP_CALL(hipMemcpyAsync, registered_copy_, word_, sizeof *word_, hipMemcpyDefault,
                  stream.native());
  stream.synchronize();
  return copy_->word;
}

}  // namespace evring::test::hip
