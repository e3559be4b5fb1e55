#pragma once

#include <string>

#include "graph/op.h"

namespace ingot {

/// Gives its int32 or int64 operand unchanged, or throws if an element is out of range. It stands ahead of the
/// operators that take a model's indices, which only clamp or skip them.
struct CheckIndices {
  static constexpr std::string_view kName = "check_indices";
  /// The extent that they index, or one for each position of the operand's last axis.
  Shape extents;
  /// What they index, for the message: "axis 0 of 'embeddings'".
  std::string subject;
  /// Whether a negative index counts from the end. Otherwise it is out of range.
  bool from_end = true;

  static constexpr auto fields() {
    using C = CheckIndices;
    return std::tuple{Field{"extents", &C::extents}, Field{"subject", &C::subject}, Field{"from_end", &C::from_end}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;

  /// The check itself, on dense elements in host memory. It allocates nothing unless it throws.
  void check(DType dtype, const Dims& dims, const void* indices, const Bindings& bindings) const;
};

}  // namespace ingot
