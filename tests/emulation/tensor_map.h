#pragma once

#include <array>
#include <cstdint>

#include "runtime/cuda/driver_api.h"

namespace ingot::emulation {

/// What the emulated driver puts in a tensor map's 128 bytes.
struct MapDescription {
  static constexpr std::uint32_t kMark = 0x7e4503a9;

  char* base;
  std::uint64_t unused;  ///< The runtime clears a bit here, to correct real drivers.
  std::array<std::int64_t, 4> strides_bytes;
  std::array<std::uint32_t, 5> last_indices;
  std::uint32_t mark;
  std::array<std::int16_t, 5> box;
  std::array<std::int16_t, 3> lower_corner, upper_corner;
  std::array<std::uint8_t, 5> steps;
  std::uint8_t rank, element_bytes, swizzle_bytes;
  bool im2col;
};

/// The 16-byte chunks of each 128 bytes are permuted by the address bits above them. Zero bytes is no swizzle.
inline unsigned swizzled(unsigned address, int swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (((address >> 7) & (swizzle_bytes / 16 - 1)) << 4);
}

/// Fills in the two encoding functions, which enforce what cuda.h says of them. `refuse` gives their error.
void install_map_encoders(cuda::DriverApi& api, int (*refuse)(const char* reason));

}  // namespace ingot::emulation
