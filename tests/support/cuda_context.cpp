#include "tests/support/cuda_context.hpp"

#include <array>
#include <cstddef>

#include "tests/support/cuda_driver.hpp"
#include "tests/support/cuda_kernels.hpp"

// Every driver exports this version, but cuda.h declares only the newest.
// NOLINTNEXTLINE(readability-identifier-naming, readability-redundant-declaration)
extern "C" CUresult cuCtxCreate_v2(CUcontext*, unsigned int, CUdevice);

namespace evring::test::cuda {
namespace {

// Registers a mapping of its own, as an address can be registered with one context only.
CUdeviceptr register_board(const Shared<Board>& board) {
  void* alias = board.map_again();
  CUdeviceptr address = 0;
  EVRING_CUDA_CALL(cuMemHostRegister, alias, sizeof(Board), CU_MEMHOSTREGISTER_DEVICEMAP);
  EVRING_CUDA_CALL(cuMemHostGetDevicePointer, &address, alias, 0);
  return address;
}

void launch(CUfunction kernel, CUstream stream, CUdeviceptr payload, std::uint64_t value) {
  std::array<void*, 2> arguments{&payload, &value};
  EVRING_CUDA_CALL(cuLaunchKernel, kernel, 1, 1, 1, Payload::kWords, 1, 1, 0, stream,
                   arguments.data(), nullptr);
}

void warm_up(const Kernels& kernels) {
  const CUdeviceptr scratch = register_board(Shared<Board>()) + offsetof(Board, payload);
  for (CUfunction kernel : {kernels.fill, kernels.check, kernels.assert_nonzero}) {
    launch(kernel, nullptr, scratch, 1);
  }
  EVRING_CUDA_CALL(cuStreamSynchronize, nullptr);
}

}  // namespace

Current::Current(CUcontext context) { EVRING_CUDA_CALL(cuCtxPushCurrent, context); }

Current::~Current() {
  CUcontext popped = nullptr;
  EVRING_CUDA_FUNCTION(cuCtxPopCurrent)(&popped);
}

Context::Context(const Shared<Board>& board, int ordinal, Kind kind) : board_(board.get()) {
  CUdevice device = 0;
  EVRING_CUDA_CALL(cuInit, 0);
  EVRING_CUDA_CALL(cuDeviceGet, &device, ordinal);
  if (kind == Kind::kPrimary) {
    EVRING_CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, device);
  } else {
    EVRING_CUDA_CALL(cuCtxCreate_v2, &context_, 0, device);
    EVRING_CUDA_CALL(cuCtxPopCurrent, &context_);
  }
  EVRING_CUDA_CALL(cuCtxSetCurrent, context_);
  device_board_ = register_board(board);
  load_kernels();
}

void Context::destroy() { EVRING_CUDA_CALL(cuCtxDestroy, context_); }

void Context::load_kernels() {
  const Current current(context_);
  CUmodule loaded = nullptr;
  EVRING_CUDA_CALL(cuModuleLoadData, &loaded, kKernelsPtx);
  EVRING_CUDA_CALL(cuModuleGetFunction, &kernels_.fill, loaded, "fill");
  EVRING_CUDA_CALL(cuModuleGetFunction, &kernels_.check, loaded, "check");
  EVRING_CUDA_CALL(cuModuleGetFunction, &kernels_.assert_nonzero, loaded, "assert_nonzero");
  warm_up(kernels_);
}

CUdeviceptr Context::payload() const { return device_board_ + offsetof(Board, payload); }

CUdeviceptr Context::address_of(const Gate& gate) const {
  return device_board_ +
         (reinterpret_cast<std::uintptr_t>(&gate) - reinterpret_cast<std::uintptr_t>(board_));
}

Stream::Stream(const Context& context) : context_(context) {
  const Current current(context_.native());
  EVRING_CUDA_CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

void Stream::hold(const Gate& gate) {
  const Current current(context_.native());
  EVRING_CUDA_CALL(cuStreamWaitValue64, stream_, context_.address_of(gate), 1,
                   CU_STREAM_WAIT_VALUE_GEQ);
}

void Stream::fill(std::uint64_t value) {
  const Current current(context_.native());
  launch(context_.kernels().fill, stream_, context_.payload(), value);
}

void Stream::check(std::uint64_t value) {
  const Current current(context_.native());
  launch(context_.kernels().check, stream_, context_.payload(), value);
}

void Stream::fail_assertion() {
  const Current current(context_.native());
  launch(context_.kernels().assert_nonzero, stream_, context_.payload(), 0);
}

bool Stream::idle() const {
  const Current current(context_.native());
  const CUresult result = EVRING_CUDA_FUNCTION(cuStreamQuery)(stream_);
  if (result == CUDA_ERROR_NOT_READY) {
    return false;
  }
  cuda::check(result, "cuStreamQuery");
  return true;
}

}  // namespace evring::test::cuda
