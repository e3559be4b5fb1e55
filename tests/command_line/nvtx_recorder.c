// Stands in for a profiler: NVTX loads it from NVTX_INJECTION64_PATH, and it prints each range.

#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  (void)domain;
  return fprintf(stderr, "push %s\n", event->message.ascii);
}

static int pop(nvtxDomainHandle_t domain) {
  (void)domain;
  return fprintf(stderr, "pop\n");
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const NvtxExportTableCallbacks* callbacks = export_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table = NULL;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
  *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
  return 1;
}
