// What the tuner needs to check a tactic: random operands, and the distance between two results.
#pragma once

#include "functions.cuh"

/// The types that are compared as numbers. Any other is `kBytes`.
enum class Contents { kFloat32, kFloat16, kBfloat16, kInt8, kFloat64, kBytes };

constexpr int kTrialThreads = 256;

/// Extents: the number of elements, their `Contents`, their size, a seed. Floats lie between -1 and 1, and other
/// elements than int8 are 0 or 1, which is valid as a mask and as an index.
INGOT_DEVICE void fill_randomly(const Args& args) {
  wait_for_inputs();
  void* data = args.pointers[0];
  const auto contents = static_cast<Contents>(args.extents[1]);
  for (Index i = Index{block_x()} * kTrialThreads + thread_index(); i < args.extents[0];
       i += grid_x() * kTrialThreads) {
    u64 bits = (static_cast<u64>(i) + (static_cast<u64>(args.extents[3]) << 40)) * 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ (bits >> 31)) * 0xd6e8feb86659fd93ULL;
    const float x = static_cast<float>(bits >> 40) / (1 << 23) - 1;
    if (contents == Contents::kFloat32) static_cast<float*>(data)[i] = x;
    if (contents == Contents::kFloat16) static_cast<f16*>(data)[i] = narrow<f16>(x);
    if (contents == Contents::kBfloat16) static_cast<bf16*>(data)[i] = narrow<bf16>(x);
    if (contents == Contents::kInt8) static_cast<i8*>(data)[i] = round_to_int8(x * 64);
    if (contents == Contents::kFloat64) static_cast<double*>(data)[i] = x;
    for (int byte = 0; byte < args.extents[2] && contents == Contents::kBytes; ++byte) {
      static_cast<u8*>(data)[i * args.extents[2] + byte] = byte == 0 && x > 0 ? 1 : 0;
    }
  }
}

INGOT_DEVICE double element_at(const void* data, Index i, Contents contents) {
  if (contents == Contents::kFloat32) return static_cast<const float*>(data)[i];
  if (contents == Contents::kFloat16) return widen(static_cast<const f16*>(data)[i]);
  if (contents == Contents::kBfloat16) return widen(static_cast<const bf16*>(data)[i]);
  if (contents == Contents::kFloat64) return static_cast<const double*>(data)[i];
  return static_cast<const i8*>(data)[i];
}

/// Pointers: the result, the expected one, and three doubles for each warp: the sums of the squared differences and of
/// the squared expectations, and how many elements differ in being finite. Extents: as above.
INGOT_DEVICE void measure_distance(const Args& args) {
  wait_for_inputs();
  const auto contents = static_cast<Contents>(args.extents[1]);
  const Index count = args.extents[0] * (contents == Contents::kBytes ? args.extents[2] : 1);
  const Index thread = Index{block_x()} * kTrialThreads + thread_index();
  double sums[3] = {};
  for (Index i = thread; i < count; i += grid_x() * kTrialThreads) {
    const double found = element_at(args.pointers[0], i, contents),
                 expected = element_at(args.pointers[1], i, contents);
    const bool found_finite = found - found == 0, expected_finite = expected - expected == 0;
    if (found_finite && expected_finite) {
      sums[0] += (found - expected) * (found - expected);
      sums[1] += expected * expected;
    }
    sums[2] += found_finite != expected_finite ? 1 : 0;
  }
  INGOT_UNROLL
  for (int i = 0; i < 3; ++i) {
    for (int distance = 1; distance < 32; distance *= 2) sums[i] += shuffle_xor(sums[i], distance);
    if (thread % 32 == 0) static_cast<double*>(args.pointers[2])[thread / 32 * 3 + i] = sums[i];
  }
}
