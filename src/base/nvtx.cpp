#include "base/nvtx.h"

#ifdef INGOT_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace ingot {
namespace {

#ifdef INGOT_NVTX
constexpr bool kHasNvtx = true;

nvtxDomainHandle_t nvtx_domain() {
  static auto* const domain = nvtxDomainCreateA("Ingot");
  return domain;
}

void push_range(const char* name) {
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(nvtx_domain(), &attributes);
}

void pop_range() { nvtxDomainRangePop(nvtx_domain()); }
#else
constexpr bool kHasNvtx = false;
void push_range(const char* /*name*/) {}
void pop_range() {}
#endif

}  // namespace

bool has_nvtx() { return kHasNvtx; }

NvtxRange::NvtxRange(const char* name) : open_(name != nullptr) {
  if (open_) push_range(name);
}

NvtxRange::~NvtxRange() {
  if (open_) pop_range();
}

}  // namespace ingot
