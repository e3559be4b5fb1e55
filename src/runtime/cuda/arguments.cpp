#include "runtime/cuda/arguments.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"

namespace ingot::cuda {
namespace {

constexpr std::size_t kLargestMapRank = 5;

char* resolve(const Address& address, const Bindings& bindings, std::span<char* const> bases) {
  // An empty buffer may be null, and arithmetic on that is defined only for integers.
  const auto base = reinterpret_cast<std::uintptr_t>(bases[address.buffer]);
  return std::bit_cast<char*>(base + address.offset_bytes.evaluate(bindings));
}

template <class T>
std::array<T, kLargestMapRank> as_array(const Dims& values) {
  ensure(values.size() <= kLargestMapRank, "a tensor map has at most five axes");
  std::array<T, kLargestMapRank> array{};
  std::ranges::transform(values, array.begin(), [](std::int64_t value) { return static_cast<T>(value); });
  return array;
}

/// Drivers up to CUDA 13.1 set a bit that is meant only for tensors of 128 KiB or more. CUTLASS and Triton clear it
/// too.
void correct_small_map(EncodedMap& encoded, const Dims& extents, const Dims& strides, int element_bytes) {
  std::int64_t span = extents[0] * element_bytes;
  for (std::size_t axis = 1; axis < extents.size(); ++axis) span += (extents[axis] - 1) * strides[axis - 1];
  if (span < (128 << 10)) encoded.words[1] &= ~(std::uint64_t{1} << 21);
}

EncodedMap encode_map(const Driver& gpu, const TensorMap& map, const Bindings& bindings, void* base) {
  if (gpu.cuTensorMapEncodeTiled == nullptr) {
    throw error(ErrorCode::kDevice, "this engine needs the driver of CUDA 12 or later");
  }
  const Dims extents = evaluate(map.extents, bindings);
  const Dims strides = evaluate(map.strides_bytes, bindings);
  const Dims lower = evaluate(map.lower_corner, bindings);
  const Dims upper = evaluate(map.upper_corner, bindings);
  const std::size_t rank = extents.size();
  const Dims steps = map.steps.empty() ? Dims(rank, 1) : map.steps;
  const bool im2col = !lower.empty();
  ensure(strides.size() + 1 == rank && steps.size() == rank && map.box.size() == (im2col ? 2 : rank) &&
             upper.size() == lower.size() && (!im2col || lower.size() + 2 == rank),
         "the lists of a tensor map agree with its rank");
  const int element = map.element_bytes == 8 ? kMapUint64 : map.element_bytes / 2;
  const int swizzle = map.swizzle_bytes == 128 ? kSwizzle128 : map.swizzle_bytes / 32;

  EncodedMap encoded{};
  if (std::ranges::count(extents, 0) > 0) return encoded;  // It cannot be encoded, and there is nothing to read.
  const auto box = as_array<unsigned>(map.box);
  const int result =
      im2col
          ? gpu.cuTensorMapEncodeIm2col(&encoded, element, rank, base, as_array<std::uint64_t>(extents).data(),
                                        as_array<std::uint64_t>(strides).data(), as_array<int>(lower).data(),
                                        as_array<int>(upper).data(), box[0], box[1], as_array<unsigned>(steps).data(),
                                        kInterleaveNone, swizzle, kPromote128Bytes, kFillWithZeros)
          : gpu.cuTensorMapEncodeTiled(&encoded, element, rank, base, as_array<std::uint64_t>(extents).data(),
                                       as_array<std::uint64_t>(strides).data(), box.data(),
                                       as_array<unsigned>(steps).data(), kInterleaveNone, swizzle, kPromote128Bytes,
                                       kFillWithZeros);
  if (result != kSuccess) {
    gpu.fail(result, formatted("encode a tensor map at {:#x} of {}-byte elements with extents {}, strides {}, box {}, "
                               "steps {}, corners {} and {}, and swizzle {}",
                               reinterpret_cast<std::uintptr_t>(base), map.element_bytes, extents, strides, map.box,
                               steps, lower, upper, map.swizzle_bytes)
                         .c_str());
  }
  if (gpu.device.driver_version <= 13010) correct_small_map(encoded, extents, strides, map.element_bytes);
  return encoded;
}

}  // namespace

std::size_t argument_bytes(const Launch& launch) {
  return launch.maps.size() * sizeof(EncodedMap) + (launch.pointers.size() + launch.extents.size()) * 8;
}

std::vector<std::byte> encode_arguments(const Driver& gpu, const Launch& launch, const Bindings& bindings,
                                        std::span<char* const> bases) {
  std::vector<std::byte> arguments(argument_bytes(launch) + kArgumentPadding);
  std::byte* next = arguments.data();
  const auto append = [&](const auto& value) {
    std::memcpy(next, &value, sizeof(value));
    next += sizeof(value);
  };
  for (const TensorMap& map : launch.maps) append(encode_map(gpu, map, bindings, resolve(map.base, bindings, bases)));
  for (const Address& address : launch.pointers) append(resolve(address, bindings, bases));
  for (const Extent& extent : launch.extents) append(extent.evaluate(bindings));
  return arguments;
}

}  // namespace ingot::cuda
