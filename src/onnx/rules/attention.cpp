#include <cmath>
#include <limits>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "onnx/index_checks.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// [batch, length, heads * depth] as [batch, heads, length, depth]. A tensor of four axes already is.
Value* split_heads(NodeImport& n, int input, std::string_view heads_attribute) {
  Value* x = n.input_of_rank(input, 3, 4);
  if (x->rank() == 4) return x;
  const Shape& shape = x->shape();
  const std::int64_t heads = n.positive(heads_attribute);
  return n.transpose(n.reshape(x, {shape[0], shape[1], heads, floor_div(shape[2], heads)}), {0, 2, 1, 3});
}

Value* merge_heads_like_input(NodeImport& n, Value* y) {
  const Shape& shape = y->shape();
  return n.input()->rank() == 4 ? y
                                : n.reshape(n.transpose(y, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

/// Repeats each head of keys or values for the query heads that share it.
Value* share_heads(Emitter& e, Value* x, const Extent& heads) {
  const Shape& s = x->shape();
  if (s[1] == heads) return x;
  return e.reshape(e.expand(e.unsqueeze(x, 2), {s[0], s[1], floor_div(heads, s[1]), s[2], s[3]}),
                   {s[0], heads, s[2], s[3]});
}

Value* valid_keys(NodeImport& n) { return n.along(n.cast(n.input(6), DType::kInt64), 0, 4); }

/// The place of each query among the keys: after those of the past, or at the end of a cache's valid part.
Value* query_positions(NodeImport& n, const Extent& queries) {
  Value* own = n.positions(queries, 0, 2);
  if (n.has_input(4)) return n.add(own, n.input(4)->shape()[2]);
  return n.has_input(6) ? n.add(own, n.sub(valid_keys(n), queries)) : own;
}

/// How many keys a query sees on one side of it. Nothing if there is no limit.
std::optional<std::int64_t> window_size(const NodeImport& n, std::string_view attribute) {
  const std::int64_t size = n.integer(attribute, -1);
  if (size < -1) throw invalid("its attribute '{}' is {}, but must be -1 or more", attribute, size);
  return size == -1 ? std::nullopt : std::optional(size);
}

/// What is added to the scores. Null if nothing is.
Value* attention_bias(NodeImport& n, DType dtype, const Extent& queries, const Extent& keys) {
  Value* bias = nullptr;
  const auto allow_only = [&](Value* allowed) {
    bias = n.select(allowed, bias != nullptr ? bias : n.scalar(0, dtype), kMasked);
  };
  if (n.has_input(3)) {
    Value* mask = n.input_of_rank(3, 1, 4);
    if (mask->dtype() == DType::kBool) {
      allow_only(mask);
    } else {
      bias = n.cast(mask, dtype);
    }
    // From opset 24, a mask may stop short of the last keys.
    if (n.opset() >= 24 && mask->shape().back() != keys) {
      Pad pad{Pad::Mode::kConstant, Shape(mask->rank()), Shape(mask->rank())};
      pad.after.back() = keys - mask->shape().back();
      bias = n.emit(pad, {bias, n.scalar(kMasked, dtype)});
    }
  }
  const auto lead = [&] { return n.sub(n.positions(keys), query_positions(n, queries)); };
  if (n.flag("is_causal")) allow_only(n.at_most(n.positions(keys), query_positions(n, queries)));
  if (const auto left = window_size(n, "left_window_size")) allow_only(n.at_most(-*left, lead()));
  if (const auto right = window_size(n, "right_window_size")) allow_only(n.at_most(lead(), *right));
  if (n.has_input(6)) allow_only(n.less(n.positions(keys), valid_keys(n)));
  return bias;
}

/// A query that may see no key gives zeros, where the softmax gives NaN.
Value* zero_masked_rows(NodeImport& n, Value* rows, Value* bias) {
  const bool sees_first_key = !n.has_input(3) && !n.has_input(6) && !window_size(n, "left_window_size");
  if (sees_first_key) return rows;
  return n.select(n.equal(n.reduce(Reduce::Kind::kMax, bias, {bias->rank() - 1}), kMasked), 0, rows);
}

Value* attention(NodeImport& n) {
  Value* q = split_heads(n, 0, "q_num_heads");
  Value* k = split_heads(n, 1, "kv_num_heads");
  Value* v = split_heads(n, 2, "kv_num_heads");
  if (n.has_input(4)) k = n.concat({n.input_of_rank(4, 4), k}, 2);
  if (n.has_input(5)) v = n.concat({n.input_of_rank(5, 4), v}, 2);
  n.set_output(1, k);
  n.set_output(2, v);
  k = share_heads(n, k, q->shape()[1]);
  v = n.cast(share_heads(n, v, q->shape()[1]), q->dtype());

  Value* bias = attention_bias(n, q->dtype(), q->shape()[2], k->shape()[2]);
  Value* scale = n.has("scale") ? n.scalar(n.real("scale", 1), DType::kFloat32)
                                : n.div(1, n.apply(Fn::kSqrt, {n.scalar(q->shape()[3], DType::kFloat32)}));
  const float cap = n.real("softcap", 0);
  if (cap <= 0 && !n.wants_output(3) && scale->constant() != nullptr) {
    Values operands{q, k, v};
    if (bias != nullptr) operands.push_back(bias);
    Value* attended = n.emit(Attention{reals_of(*scale->constant())[0]}, operands);
    return merge_heads_like_input(n, zero_masked_rows(n, attended, bias));
  }

  // The four stages, in the numbering of qk_matmul_output_mode.
  Value* product = n.emit(MatMul{true}, {n.widened(q), n.widened(k)});
  Values stages{n.mul(product, n.cast(scale, product->dtype()))};
  stages.push_back(cap > 0 ? n.mul(n.apply(Fn::kTanh, {n.div(stages[0], cap)}), cap) : stages[0]);
  stages.push_back(bias != nullptr ? n.add(stages[1], n.widened(bias)) : stages[1]);
  stages.push_back(zero_masked_rows(n, n.emit(Softmax{3}, {stages[2]}), bias));
  if (n.wants_output(3)) n.set_output(3, n.cast(stages.at(n.integer("qk_matmul_output_mode", 0)), q->dtype()));
  return merge_heads_like_input(n, n.cast(n.emit(MatMul{}, {stages[3], n.widened(v)}), q->dtype()));
}

Value* rotary_embedding(NodeImport& n) {
  Value* x = split_heads(n, 0, "num_heads");
  const Extent& depth = x->shape()[3];
  const Extent rotated = n.integer("rotary_embedding_dim", 0) == 0 ? depth : n.positive("rotary_embedding_dim");
  const Extent half = floor_div(rotated, 2);
  const auto table = [&](int input) {
    Value* rows = n.input(input);
    if (n.has_input(3)) rows = n.emit(Gather{0}, {rows, checked_indices(n, n.input(3), *rows, 0)});
    return n.slice(n.unsqueeze(rows, 1), 3, 0, half);
  };
  Value* cosine = table(1);
  Value* sine = table(2);
  const bool interleaved = n.flag("interleaved");
  Value* first = n.slice(x, 3, 0, half, interleaved ? 2 : 1);
  Value* second = interleaved ? n.slice(x, 3, 1, half, 2) : n.slice(x, 3, half, half);
  const auto weighted = [&](Fn combine, Value* of_first, Value* of_second) {
    Value* term = n.mul(of_first, first);
    return n.unsqueeze(n.apply(combine, {term, n.mul(of_second, second)}), interleaved ? 4 : 3);
  };
  Value* y = n.concat({weighted(Fn::kSub, cosine, sine), weighted(Fn::kAdd, sine, cosine)}, interleaved ? 4 : 3);
  y = n.reshape(y, joined(sub_shape(x->shape(), 0, 3), {rotated}));
  if (rotated != depth) y = n.concat({y, n.slice(x, 3, rotated, depth - rotated)}, 3);
  return merge_heads_like_input(n, y);
}

}  // namespace

Rules attention_rules() { return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}}; }

}  // namespace ingot::onnx
