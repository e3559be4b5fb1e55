#include "runtime/cpu/pages.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/host_budget.h"

namespace ingot::cpu {

Pages::Pages(std::size_t bytes) {
  if (bytes == 0) return;
  const HostClaim claim(bytes, "the CPU's packed weights or activations");
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    throw error(ErrorCode::kOutOfMemory, "the system refused {} of host memory",
                format_bytes(static_cast<double>(bytes)));
  }
  madvise(data, bytes, MADV_HUGEPAGE);
  data_ = {static_cast<std::byte*>(data), Unmap{bytes}};
  claim.make_resident(data);
}

void Pages::Unmap::operator()(std::byte* data) const { munmap(data, bytes); }

}  // namespace ingot::cpu
