#include "bench/harness/machine.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <exception>
#include <fstream>
#include <stdexcept>

#include "bench/harness/worker.hpp"
#include "tests/support/posix.hpp"

#ifdef EVRING_HAVE_CUDA
#include "bench/harness/gpu.hpp"
#endif

namespace evring::bench {
namespace {

std::string cpu_model(const utsname& system) {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2);
    }
  }
  return system.machine;
}

std::string find_gpu() {
#ifdef EVRING_HAVE_CUDA
  Worker probe([](Channel& parent) { parent.send(describe_gpu()); });
  return probe.receive<std::string>();
#else
  throw std::runtime_error("built without cuda.h, and so without the gpu/ rows");
#endif
}

}  // namespace

Machine inspect_machine() {
  utsname system{};
  test::checked(uname(&system), "uname");
  Machine machine;
  machine.cpu = cpu_model(system) + ", " + std::to_string(usable_cpus().size()) + " CPUs";
  machine.kernel = std::string(system.sysname) + " " + system.release;
  try {
    machine.gpu = find_gpu();
    machine.has_gpu = true;
  } catch (const std::exception& error) {
    machine.gpu = std::string("no GPU (") + error.what() + ")";
  }
  return machine;
}

std::vector<int> usable_cpus() {
  cpu_set_t allowed;
  test::checked(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

}  // namespace evring::bench
