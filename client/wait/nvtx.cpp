#include "client/wait/nvtx.hpp"

#include <atomic>

#include "base/environment.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace evring::client {

// Profilers attach to NVTX through this variable, which they set before the process starts.
const bool NvtxRange::kIsProfiled = !base::environment("NVTX_INJECTION64_PATH").empty();

#ifdef NVTX_VERSION
namespace {

constinit std::atomic<nvtxDomainHandle_t> known_domain = nullptr;

nvtxDomainHandle_t domain() noexcept {
  if (known_domain.load() == nullptr) {
    known_domain.store(nvtxDomainCreateA("evring"));
  }
  return known_domain.load();
}

}  // namespace

void NvtxRange::push(const char* name) noexcept {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &attributes);
}

void NvtxRange::pop() noexcept { nvtxDomainRangePop(domain()); }
#else
void NvtxRange::push(const char* /*name*/) noexcept {}
void NvtxRange::pop() noexcept {}
#endif

}  // namespace evring::client
