#include "sketch/blocks.h"

#include <cmath>
#include <numbers>

namespace ingot::test {
namespace {

Value* scaled_attention(Sketch& s, Value* q, Value* k, Value* v, Value* mask) {
  const double factor = std::pow(static_cast<double>(q->shape().back().constant()), -0.25);
  Value* scaled_q = s.mul(q, factor);
  Value* scores = s.matmul(scaled_q, s.mul(s.transpose(k, {0, 1, 3, 2}), factor));
  return s.matmul(s.softmax(mask != nullptr ? s.add(scores, mask) : scores, 3), v);
}

Value* feed_forward(Sketch& s, Value* x) {
  const std::int64_t width = x->shape().back().constant();
  return s.linear(spelled_out_gelu(s, s.linear(x, 2 * width)), width);
}

}  // namespace

Value* scale_and_shift(Sketch& s, Value* x, int axis) {
  Value* scaled = s.mul(x, s.per_channel(x, axis, 0.5, 1.25));
  return s.add(scaled, s.per_channel(x, axis, -0.5, 0.5));
}

Value* relu6(Sketch& s, Value* x) { return s.fn(Fn::kMin, {s.fn(Fn::kMax, {x, 0.0}), 6.0}); }

Value* spelled_out_gelu(Sketch& s, Value* x) {
  return s.mul(s.mul(x, s.add(s.fn(Fn::kErf, {s.div(x, std::numbers::sqrt2)}), 1.0)), 0.5);
}

Value* spelled_out_layer_norm(Sketch& s, Value* x) {
  const int axis = x->rank() - 1;
  Value* deviation = s.sub(x, s.reduce(Reduce::Kind::kMean, x, {axis}));
  Value* variance = s.reduce(Reduce::Kind::kMean, s.fn(Fn::kPow, {deviation, 2.0}), {axis});
  return scale_and_shift(s, s.div(deviation, s.fn(Fn::kSqrt, {s.add(variance, 1e-5)})), axis);
}

Value* bottleneck(Sketch& s, Value* x, std::int64_t channels, std::int64_t stride) {
  Value* y = s.relu(scale_and_shift(s, s.conv(x, channels / 4), 1));
  y = s.conv(s.relu(s.conv(y, channels / 4, square(3, stride))), channels);
  return s.relu(s.add(y, y->shape() == x->shape() ? x : s.conv(x, channels, square(1, stride))));
}

Value* inverted_residual(Sketch& s, Value* x, std::int64_t channels, std::int64_t stride, std::int64_t expansion) {
  const std::int64_t hidden = x->shape()[1].constant() * expansion;
  Value* y = expansion == 1 ? x : relu6(s, s.conv(x, hidden));
  y = s.conv(relu6(s, s.conv(y, hidden, square(3, stride), hidden)), channels);
  return y->shape() == x->shape() ? s.add(x, y) : y;
}

Value* channel_gate(Sketch& s, Value* x) {
  Value* squeezed = s.relu(s.conv(s.reduce(Reduce::Kind::kMean, x, {2, 3}), 4));
  return s.fn(Fn::kSigmoid, {s.conv(squeezed, x->shape()[1].constant())});
}

Value* encoder_layer(Sketch& s, Value* x, Value* mask, std::int64_t heads) {
  const Shape shape = x->shape();
  const std::int64_t width = shape[2].constant();
  const auto project = [&] {
    return s.transpose(s.reshape(s.linear(x, width), {shape[0], shape[1], heads, width / heads}), {0, 2, 1, 3});
  };
  Value* q = project();
  Value* k = project();
  Value* attended = s.reshape(s.transpose(scaled_attention(s, q, k, project(), mask), {0, 2, 1, 3}), shape);
  x = spelled_out_layer_norm(s, s.add(s.linear(attended, width), x));
  return spelled_out_layer_norm(s, s.add(feed_forward(s, x), x));
}

Value* vision_layer(Sketch& s, Value* x, std::int64_t heads) {
  const Extent batch = x->shape()[0];
  const Extent tokens = x->shape()[1];
  const std::int64_t width = x->shape()[2].constant();
  const auto normalized = [&](Value* y) { return scale_and_shift(s, s.op(Normalize{{2}, 1e-6F}, {y}), 2); };

  Value* packed = s.reshape(s.linear(s.transpose(normalized(x), {1, 0, 2}), 3 * width), {1, tokens, batch, 3, width});
  packed = s.reshape(s.transpose(packed, {3, 1, 2, 0, 4}), {3, tokens, batch, width});
  Values qkv;
  for (const double part : {0, 1, 2}) {
    Value* y = s.op(Gather{0}, {packed, s.listed({}, {part}, DType::kInt64)});
    y = s.transpose(s.reshape(y, {tokens, batch * heads, width / heads}), {1, 0, 2});
    qkv.push_back(s.reshape(y, {batch, heads, tokens, width / heads}));
  }
  Value* y = s.transpose(scaled_attention(s, qkv[0], qkv[1], qkv[2], nullptr), {2, 0, 1, 3});
  y = s.reshape(s.linear(s.reshape(y, {tokens * batch, width}), width, true), {tokens, batch, width});
  x = s.add(s.transpose(y, {1, 0, 2}), x);
  return s.add(x, feed_forward(s, normalized(x)));
}

Value* two_way_softmax(Sketch& s, Value* image, Value* pattern) {
  Value* scores = s.matmul(image, pattern);
  const auto along = [&](int axis) {
    return s.softmax(s.mul(s.sub(scores, s.reduce(Reduce::Kind::kMax, scores, {axis})), 2.5), axis);
  };
  Value* over_image = along(1);
  return s.reduce(Reduce::Kind::kMax, s.fn(Fn::kSqrt, {s.mul(over_image, along(2))}), {2});
}

}  // namespace ingot::test
