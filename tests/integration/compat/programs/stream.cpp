// usage: compat-stream NAME latest|fence|ahead|batch check-first|synchronize-first
//
// A CUDA program that follows the release's manual: it keeps the fence of its stream's wait for an
// event's first record, and checks it before it trusts the stream's results. When that record has
// failed, it goes on to use the stream. It prints a line for each step.
#include <cuda.h>

#include <array>
#include <evring/evring.hpp>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

void require(CUresult result) {
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error("CUDA error " + std::to_string(result));
  }
}

CUstream create_stream() {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  require(cuInit(0));
  require(cuDevicePrimaryCtxRetain(&context, 0));
  require(cuCtxSetCurrent(context));
  require(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

evring::Fence wait(const evring::Event& event, CUstream stream, std::string_view way) {
  if (way == "latest") {
    return event.wait(stream);
  }
  std::array fences = {event.fence(1)};
  if (way == "batch") {
    evring::wait_all(fences, stream);
  } else {
    fences[0].wait(stream, {.ahead = way == "ahead"});
  }
  return std::move(fences[0]);
}

void run(const std::string& name, std::string_view way, bool synchronize_first) {
  CUstream stream = create_stream();
  const evring::Event event = evring::Event::open(name);
  const evring::Fence fence = wait(event, stream, way);
  std::cout << evring_version()
            << (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY ? " waits" : " ran") << std::endl;

  try {
    if (synchronize_first) {
      require(cuStreamSynchronize(stream));
      std::cout << (fence.query() ? "completed\n" : "pending\n");
    } else {
      fence.synchronize();
      std::cout << "completed\n";
    }
  } catch (const evring::ProducerLost& failure) {
    std::cout << "lost " << failure.culprit().label << '\n';
  }

  evring::Event next;
  next.record(stream).synchronize();
  require(cuStreamSynchronize(stream));
  std::cout << "the stream works\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    return 2;
  }
  try {
    run(argv[1], argv[2], std::string_view(argv[3]) == "synchronize-first");
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
