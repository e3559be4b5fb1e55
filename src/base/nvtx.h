// Named ranges on the timeline of Nsight and other profilers.
#pragma once

#include <span>
#include <string>

namespace ingot {

/// False if Ingot was compiled without NVTX's headers, and ranges then do nothing.
bool has_nvtx();

/// A range on this thread, in the domain "Ingot", for as long as it lives.
class NvtxRange {
 public:
  /// No range at all if `name` is null.
  explicit NvtxRange(const char* name);
  /// No range at all if `names` is empty.
  NvtxRange(std::span<const std::string> names, int index)
      : NvtxRange(names.empty() ? nullptr : names[index].c_str()) {}
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();

 private:
  bool open_;
};

}  // namespace ingot
