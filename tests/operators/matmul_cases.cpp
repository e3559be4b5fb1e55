#include <cmath>
#include <limits>

#include "operators/cases.h"
#include "sketch/blocks.h"

namespace ingot::test {
namespace {

Case linear_case(const char* name, const char* sampled, std::int64_t rows, std::int64_t depth, std::int64_t width,
                 bool transpose_b = false) {
  return {name, sampled, [=](Sketch& s) {
            return s.linear(s.input({s.open("rows", {rows, 1, rows + 37}), depth}), width, transpose_b);
          }};
}

Value* small_input(Sketch& s, Shape shape) { return s.input(std::move(shape), DType::kFloat32, -0.5, 0.5); }

/// Draws the bias for scores of this shape, or null.
using BiasMaker = Value* (*)(Sketch& s, const Shape& scores);

Case attention_case(const char* name, const char* sampled, const Dims& sizes, BiasMaker make_bias = nullptr) {
  return {name, sampled, [=](Sketch& s) {
            const Extent batch = s.open("batch", {sizes[0], 1, 2});
            const Extent queries = s.open("queries", {sizes[2], 1, 70});
            const Extent keys = s.open("keys", {sizes[3], 67, 1});
            Values operands{s.input({batch, sizes[1], queries, sizes[4]}), s.input({batch, sizes[1], keys, sizes[4]}),
                            s.input({batch, sizes[1], keys, sizes.back()})};
            if (make_bias != nullptr) operands.push_back(make_bias(s, {batch, sizes[1], queries, keys}));
            return s.op(Attention{1 / std::sqrt(static_cast<float>(sizes[4]))}, operands);
          }};
}

Value* padding_mask(Sketch& s, const Shape& scores) {
  return s.mul(s.cast(s.input({scores[0], 1, 1, scores[3]}, DType::kBool), DType::kFloat32),
               std::numeric_limits<float>::lowest());
}

// Late queries see only late keys, so that a kernel meets whole tiles of minus infinity before any real score.
Value* band_mask(Sketch& s, const Shape& scores) {
  Value* query = s.fn(Fn::kMin, {s.reshape(s.op(Iota{scores[2]}, {}), {1, 1, scores[2], 1}),
                                 s.op(ExtentValues{{}, {scores[3] - 1}}, {})});
  return s.fn(Fn::kSelect, {s.fn(Fn::kLessEqual, {query, s.op(Iota{scores[3]}, {})}), 0.0,
                            -std::numeric_limits<double>::infinity()});
}

}  // namespace

Cases matmul_cases() {
  return {
      linear_case("linear", "fp32_dynamic fp16", 70, 96, 72),
      linear_case("linear_transposed", "int8", 33, 64, 136, true),
      linear_case("linear_odd", "fp16", 19, 37, 23),
      linear_case("linear_odd_transposed", "", 21, 45, 11, true),
      linear_case("linear_one_row", "fp16", 1, 264, 100, true),
      linear_case("linear_one_column", "", 45, 40, 1),
      linear_case("linear_depth_one", "", 9, 1, 17),
      linear_case("linear_deep", "", 9, 2056, 48),
      linear_case("linear_many_tiles", "", 261, 136, 264),
      {"linear_gelu_on_batches", "",
       [](Sketch& s) {
         return spelled_out_gelu(s, s.linear(s.input({s.open("batch", {3, 1}), s.open("tokens", {13, 30}), 48}), 80));
       }},
      {"linear_tanh_gelu_residual", "",
       [](Sketch& s) {
         Value* x = s.input({2, s.open("tokens", {17, 3}), 64});
         return s.add(s.fn(Fn::kGeluTanh, {s.linear(x, 64)}), x);
       }},
      {"linear_of_first_token", "",
       [](Sketch& s) {
         const Extent batch = s.open("batch", {3, 1, 6});
         return s.linear(s.reshape(s.slice(s.linear(s.input({batch, 5, 16}), 32), 1, 0, 1), {batch, 32}), 10, true);
       }},
      {"linear_into_transposed_output", "",
       [](Sketch& s) {
         return s.transpose(s.relu(s.linear(s.input({2, s.open("tokens", {11, 24}), 32}), 24)), {0, 2, 1});
       }},
      {"linear_bfloat16_model", "",
       [](Sketch& s) {
         return s.linear(s.input({9, 32}, DType::kBfloat16), 24);
       }},
      {"linear_float64_model", "",
       [](Sketch& s) {
         return s.linear(s.input({9, 13}, DType::kFloat64), 7);
       }},
      {"matmul_of_integers", "",
       [](Sketch& s) {
         Value* a = s.input({7, 9}, DType::kInt32, -9000, 9000);
         return s.matmul(a, s.input({9, 5}, DType::kInt32, -9000, 9000));
       }},
      {"matmul_batched", "fp16_dynamic",
       [](Sketch& s) {
         const Extent batch = s.open("batch", {3, 1, 2});
         const Extent depth = s.open("depth", {40, 7, 65});
         Value* a = s.input({batch, s.open("rows", {21, 70, 1}), depth});
         return s.matmul(a, small_input(s, {batch, depth, s.open("columns", {24, 9, 66})}));
       }},
      {"matmul_batched_transposed", "",
       [](Sketch& s) {
         Value* a = s.input({2, 3, s.open("rows", {19, 40}), 64});
         return s.mul(s.matmul(a, small_input(s, {2, 3, s.open("columns", {35, 8}), 64}), true), 0.5);
       }},
      {"matmul_broadcast", "fp32",
       [](Sketch& s) {
         Value* a = s.input({s.open("batch", {2, 1, 3}), 1, 10, 24});
         return s.matmul(a, small_input(s, {3, 24, 16}));
       }},
      {"matmul_transposed_left", "",
       [](Sketch& s) {
         Value* a = s.transpose(s.input({2, 32, s.open("rows", {27, 48})}), {0, 2, 1});
         return s.matmul(a, small_input(s, {2, 32, 18}));
       }},
      {"matmul_constant_left", "",
       [](Sketch& s) {
         return s.matmul(s.weights({20, 32}, 32), s.input({2, 32, s.open("columns", {15, 40})}));
       }},
      {"matmul_batched_weights", "",
       [](Sketch& s) {
         return s.matmul(s.input({3, s.open("rows", {9, 20}), 32}), s.weights({3, 32, 24}, 32));
       }},
      {"matmul_with_itself", "",
       [](Sketch& s) {
         Value* x = small_input(s, {s.open("rows", {23, 8}), 48});
         return s.matmul(x, x, true);
       }},
      {"matmul_of_no_depth", "",
       [](Sketch& s) {
         const Extent depth = s.open("depth", {0, 3});
         Value* a = s.input({4, depth});
         return s.add(s.matmul(a, s.input({depth, 5})), 1.0);
       }},

      // Batch, heads, queries, keys, depth, and the values' depth if it differs.
      attention_case("attention", "fp32", {2, 2, 64, 64, 64}),
      attention_case("attention_odd_lengths", "fp16", {1, 2, 77, 197, 64}),
      attention_case("attention_one_query", "", {2, 3, 1, 45, 32}),
      attention_case("attention_depth_128", "", {1, 1, 20, 70, 128}),
      attention_case("attention_two_depths", "", {1, 2, 18, 23, 40, 24}),
      attention_case("attention_odd_depth", "", {1, 2, 9, 11, 13}),
      attention_case("attention_padding_mask", "fp16_dynamic", {2, 2, 33, 33, 64}, padding_mask),
      attention_case("attention_band_mask", "fp16", {1, 1, 150, 150, 32}, band_mask),
      attention_case("attention_all_masked", "", {1, 2, 5, 19, 32},
                     [](Sketch& s, const Shape& scores) {
                       const double lowest = std::numeric_limits<float>::lowest();
                       return s.input({scores[0], 1, 1, scores[3]}, DType::kFloat32, lowest, lowest);
                     }),
      attention_case("attention_full_bias", "", {2, 3, 21, 17, 16},
                     [](Sketch& s, const Shape& scores) {
                       return s.input({1, scores[1], scores[2], scores[3]});
                     }),
      {"attention_zeroing_masked_rows", "",
       [](Sketch& s) {
         const Extent tokens = s.open("tokens", {3, 20, 2});
         Value* x = s.input({4, 2, tokens, 32});
         Value* keep = s.input({4, 1, tokens, tokens}, DType::kBool);
         Value* mask = s.fn(Fn::kSelect, {keep, 0.0, -std::numeric_limits<double>::infinity()});
         Value* p = s.softmax(s.add(s.mul(s.matmul(x, x, true), 0.1), mask), 3);
         return s.matmul(s.fn(Fn::kSelect, {s.fn(Fn::kIsNan, {p}), 0.0, p}), x);
       }},
  };
}

}  // namespace ingot::test
