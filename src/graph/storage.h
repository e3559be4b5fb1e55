#pragma once

#include <vector>

#include "base/datum.h"

namespace ingot {

/// How a floating-point tensor is held in memory: its value is the stored element times `scale`.
/// Storing rounds to nearest, ties to even; an integer type saturates.
struct Storage {
  DType dtype = DType::kFloat32;
  float scale = 1;
  /// For a multiplied float32 operand: it keeps ten bits of mantissa, rounded to nearest with ties away from zero.
  bool tf32 = false;

  bool operator==(const Storage&) const = default;
  static constexpr auto fields() {
    return std::tuple{Field{"dtype", &Storage::dtype}, Field{"scale", &Storage::scale}, Field{"tf32", &Storage::tf32}};
  }
};

/// "float16", "tf32" or "int8*0.02".
std::string to_string(const Storage& storage);

/// The tensor, in its own type, as it reads back after being stored.
Tensor round_through(const Tensor& tensor, const Storage& storage);

/// The scale of each output channel (an index along `axis`) when constant weights are narrowed to `dtype`.
/// For int8 it is the channel's largest magnitude over 127, or the step of a grid that it already lies on. For float16
/// it is 1, or one power of two for the whole tensor if the weights would overflow or drown in subnormals. It is never
/// zero.
std::vector<float> weight_scales(const Tensor& weights, int axis, DType dtype);

/// The weights, in their own type, as they read back after being narrowed with `weight_scales`.
Tensor round_weights(const Tensor& weights, int axis, const Storage& storage);

}  // namespace ingot
