// The least that a profiler is to NVTX. It prints each range that begins or ends.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

namespace {

// A domain's handle is its name.
nvtxDomainHandle_t create_domain(const char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(const_cast<char*>(name));
}

int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range) {
  std::printf("[%s: %s", reinterpret_cast<const char*>(domain), range->message.ascii);
  return 0;
}

int pop(nvtxDomainHandle_t /*domain*/) {
  std::printf("]");
  return 0;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t export_table) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  const auto install = [table](NvtxCallbackIdCore2 id, auto* function) {
    *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  install(NVTX_CBID_CORE2_DomainCreateA, create_domain);
  install(NVTX_CBID_CORE2_DomainRangePushEx, push);
  install(NVTX_CBID_CORE2_DomainRangePop, pop);
  return 1;
}
