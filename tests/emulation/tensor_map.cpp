#include "emulation/tensor_map.h"

#include <cstring>

namespace ingot::emulation {
namespace {

static_assert(sizeof(MapDescription) <= sizeof(cuda::EncodedMap));

int (*refuse_map)(const char* reason) = nullptr;

/// Each of these gives the rule that is broken, or null.
const char* describe_tensor(MapDescription& map, int element, unsigned rank, void* base, const std::uint64_t* extents,
                            const std::uint64_t* strides, const unsigned* steps, int swizzle) {
  if (rank < 1 || rank > 5) return "the rank must be from 1 to 5";
  if (element < 0 || element == 3 || element > 4 || swizzle < 0 || swizzle > 3) return "the emulator lacks this mode";
  if (base == nullptr || reinterpret_cast<std::uintptr_t>(base) % 16 != 0)
    return "the base must be aligned to 16 bytes";
  map.base = static_cast<char*>(base);
  map.mark = MapDescription::kMark;
  map.rank = rank;
  map.element_bytes = element == 0 ? 1 : 2 * element;
  map.swizzle_bytes = swizzle == 0 ? 0 : 16 << swizzle;
  for (unsigned axis = 0; axis < rank; ++axis) {
    if (extents[axis] - 1 > 0xffffffff) return "extents must be from 1 to 2^32";
    if (steps[axis] < 1 || steps[axis] > 8) return "steps must be from 1 to 8";
    map.last_indices[axis] = extents[axis] - 1;
    map.steps[axis] = axis == 0 ? 1 : steps[axis];
    if (axis == 0) continue;
    const std::uint64_t stride = strides[axis - 1];
    if (stride % 16 != 0 || stride >> 40 != 0) return "strides must be multiples of 16 bytes, below 2^40";
    map.strides_bytes[axis - 1] = static_cast<std::int64_t>(stride);
  }
  return nullptr;
}

const char* check_row(const MapDescription& map) {
  const int row_bytes = map.box[0] * map.element_bytes;
  if (row_bytes % 16 != 0) return "the box's rows must be a multiple of 16 bytes";
  if (map.swizzle_bytes == 0 || row_bytes == map.swizzle_bytes) return nullptr;
  return row_bytes > map.swizzle_bytes ? "the box's rows must not exceed the swizzle"
                                       : "the emulator does not know where hardware puts rows shorter than the swizzle";
}

const char* describe_box(MapDescription& map, const unsigned* box) {
  for (int axis = 0; axis < map.rank; ++axis) {
    if (box[axis] < 1 || box[axis] > 256) return "the box's extents must be from 1 to 256";
    map.box[axis] = static_cast<std::int16_t>(box[axis]);
  }
  return check_row(map);
}

const char* describe_windows(MapDescription& map, const int* lower, const int* upper, unsigned channels,
                             unsigned pixels) {
  if (map.rank < 3) return "an im2col map's rank must be from 3 to 5";
  if (channels < 1 || channels > 256 || pixels < 1 || pixels > 1024)
    return "a box has up to 256 channels of 1024 pixels";
  const int limit = 1 << (16 / (map.rank - 2) - 1);
  for (int axis = 0; axis < map.rank - 2; ++axis) {
    if (lower[axis] < -limit || lower[axis] >= limit || upper[axis] < -limit || upper[axis] >= limit) {
      return "corners must fit 16, 8 or 5 signed bits at rank 3, 4 or 5";
    }
    if (std::int64_t{map.last_indices[axis + 1]} + upper[axis] < lower[axis]) return "the corners must enclose a pixel";
    map.lower_corner[axis] = static_cast<std::int16_t>(lower[axis]);
    map.upper_corner[axis] = static_cast<std::int16_t>(upper[axis]);
  }
  map.im2col = true;
  map.box = {static_cast<std::int16_t>(channels), static_cast<std::int16_t>(pixels)};
  return check_row(map);
}

int deliver(cuda::EncodedMap* encoded, const MapDescription& map, const char* broken_rule) {
  if (broken_rule != nullptr) return refuse_map(broken_rule);
  std::memcpy(encoded->words, &map, sizeof(map));
  return cuda::kSuccess;
}

}  // namespace

void install_map_encoders(cuda::DriverApi& api, int (*refuse)(const char* reason)) {
  refuse_map = refuse;
  api.cuTensorMapEncodeTiled = [](cuda::EncodedMap* encoded, int element, unsigned rank, void* base,
                                  const std::uint64_t* extents, const std::uint64_t* strides, const unsigned* box,
                                  const unsigned* steps, int, int swizzle, int, int) {
    MapDescription map{};
    const char* broken = describe_tensor(map, element, rank, base, extents, strides, steps, swizzle);
    if (broken == nullptr) broken = describe_box(map, box);
    return deliver(encoded, map, broken);
  };
  api.cuTensorMapEncodeIm2col = [](cuda::EncodedMap* encoded, int element, unsigned rank, void* base,
                                   const std::uint64_t* extents, const std::uint64_t* strides, const int* lower,
                                   const int* upper, unsigned channels, unsigned pixels, const unsigned* steps, int,
                                   int swizzle, int, int) {
    MapDescription map{};
    const char* broken = describe_tensor(map, element, rank, base, extents, strides, steps, swizzle);
    if (broken == nullptr) broken = describe_windows(map, lower, upper, channels, pixels);
    return deliver(encoded, map, broken);
  };
}

}  // namespace ingot::emulation
