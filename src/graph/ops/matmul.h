#pragma once

#include "graph/op.h"

namespace ingot {

/// [..., m, k] times [..., k, n], or times [..., n, k] if `transpose_b`. Both have at least two axes, and the leading
/// ones broadcast.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  bool transpose_b = false;

  static constexpr auto fields() { return std::tuple{Field{"transpose_b", &MatMul::transpose_b}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// softmax(scale * q k^T + bias) v. Operands: q [batch, heads, queries, depth], k [batch, heads, keys, depth],
/// v [batch, heads, keys, value depth], and optionally a bias that broadcasts to [batch, heads, queries, keys].
struct Attention {
  static constexpr std::string_view kName = "attention";
  float scale = 1;

  static constexpr auto fields() { return std::tuple{Field{"scale", &Attention::scale}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
