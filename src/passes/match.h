#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

// Questions that several rules ask of the graph.

namespace ingot::passes {

/// Pointwise or Cast.
bool is_elementwise(const Node& node);
/// Reshape or Transpose: the same elements, each once.
bool is_rearrangement(const Node& node);
/// A rearrangement, Slice or Expand.
bool is_view(const Node& node);

bool applies(const Node& node, Fn fn);
/// The node that makes `value`, if it applies `fn`.
const Node* made_by(const Value* value, Fn fn);

/// Whether a change in the last place of `value` may soon become a whole step, as when it is quantised.
bool may_be_rounded(const Value* value);

/// The number that fills a constant, if it holds only one.
std::optional<double> uniform_value(const Value* value);

/// A value and the constant that it is combined with.
struct WithConstant {
  Value* variable;
  Value* constant;
};
/// The operands of `fn`, in either order, if just one is a constant and the other has the result's shape.
std::optional<WithConstant> with_constant(const Value* value, Fn fn);

/// `variable` times `factor`.
struct Scaled {
  Value* variable;
  double factor;
};
/// Matches x * c, c * x and x / c, for one finite number c other than zero.
std::optional<Scaled> as_scaled(const Value* value);

/// Whether `constant`, broadcast against `rank` axes, varies along no axis but `axis`.
bool is_per_channel(const Value* constant, int rank, int axis);

/// A Conv, ConvTranspose or MatMul, and the constant that is then added to each of its channels.
struct Product {
  const Node* node;
  Value* bias;  ///< May be null.
  int channel_axis;
};
/// Matches a product, or one that is used only to add a bias.
std::optional<Product> as_product(const Value* value);

/// `shape` with leading extents of 1, up to `rank` axes.
Shape with_rank(Shape shape, int rank);
/// The order that swaps the last two of `rank` axes.
std::vector<int> matrix_transposition(int rank);

/// If `operand` broadcasts to `from`, the shape in which it broadcasts to `from` reshaped as `to`. There is none where
/// the reshape mixes an axis that it stretches over with one that it fills.
std::optional<Shape> reshaped_broadcast(const Shape& operand, const Shape& from, const Shape& to);

}  // namespace ingot::passes
