#include "tests/support/hip_runtime.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "tests/support/files.hpp"

namespace evring::test::hip {
namespace {

void* library = nullptr;

bool load_file(const std::string& path) {
  library = dlopen(path.c_str(), RTLD_NOW);
  return library != nullptr;
}

}  // namespace

bool load(Flavor flavor) {
  if (flavor == Flavor::kReal) {
    return load_file("libamdhip64.so.7") || load_file("libamdhip64.so.6") ||
           load_file("libamdhip64.so.5");
  }
  return load_file(
      library_path(flavor == Flavor::kSimulated ? "sim/libamdhip64.so.5" : "sim/libamdhip64.so.7"));
}

void* symbol(const char* name) {
  void* address = library != nullptr ? dlsym(library, name) : nullptr;
  if (address == nullptr) {
    throw std::runtime_error(std::string("no loaded HIP runtime has ") + name);
  }
  return address;
}

void check(hipError_t result, const char* call) {
  if (result != hipSuccess) {
    throw std::runtime_error(std::string(call) + ": " +
                             EVRING_HIP_FUNCTION(hipGetErrorName)(result));
  }
}

int device_count() {
  int count = 0;
  return EVRING_HIP_FUNCTION(hipGetDeviceCount)(&count) == hipSuccess ? count : 0;
}

}  // namespace evring::test::hip
