#include <limits>

#include "operators/cases.h"
#include "sketch/blocks.h"

namespace ingot::test {
namespace {

using Kind = Reduce::Kind;

/// One operator on an input of `dims`, of which axis `open_axis` is open.
Case on_input(const char* name, const char* sampled, const Op& op, const Dims& dims, int open_axis,
              DType dtype = DType::kFloat32, double low = -2, double high = 3) {
  return {name, sampled, [=](Sketch& s) {
            Shape shape = to_shape(dims);
            shape[open_axis] = s.open("n", {dims[open_axis], 1, dims[open_axis] + 30});
            return s.op(op, {s.input(shape, dtype, low, high)});
          }};
}

Value* open_activation(Sketch& s, std::int64_t channels) {
  return s.activation({s.open("batch", {2, 1, 3}), channels, s.open("height", {9, 20, 2}), 7});
}

}  // namespace

Cases reduction_cases() {
  return {
      on_input("sum_inner", "fp32_dynamic", Reduce{Kind::kSum, {1}}, {13, 77}, 1),
      on_input("sum_outer", "fp32", Reduce{Kind::kSum, {0}}, {301, 19}, 0),
      on_input("mean_middle", "", Reduce{Kind::kMean, {1}}, {3, 45, 12}, 1),
      on_input("mean_of_apart_axes", "fp32", Reduce{Kind::kMean, {0, 2}}, {5, 6, 7, 3}, 0),
      on_input("sum_of_everything", "fp32", Reduce{Kind::kSum, {0, 1}}, {257, 301}, 0),
      on_input("max_short_rows", "", Reduce{Kind::kMax, {1}}, {500, 3}, 0, DType::kFloat32, -5, -1),
      on_input("min_long_rows", "", Reduce{Kind::kMin, {1}}, {2, 20011}, 1, DType::kFloat32, 1, 5),
      on_input("product", "", Reduce{Kind::kProduct, {1}}, {7, 11, 2}, 1, DType::kFloat32, 0.7, 1.3),
      on_input("sum_of_int64", "", Reduce{Kind::kSum, {1}}, {4, 70}, 1, DType::kInt64, -1e15, 1e15),
      on_input("max_of_int8", "", Reduce{Kind::kMax, {0}}, {5, 33}, 0, DType::kInt8, -128, -1),
      on_input("sum_of_float16", "", Reduce{Kind::kSum, {1}}, {3, 5000}, 0, DType::kFloat16, 0, 2),
      on_input("mean_of_float64", "", Reduce{Kind::kMean, {1}}, {3, 50}, 1, DType::kFloat64),
      on_input("arg_max", "fp32", ArgReduce{true, 1}, {6, 300}, 1),
      on_input("arg_max_first_of_equals", "", ArgReduce{true, 1}, {2, 70, 9}, 1, DType::kInt32, 0, 3),
      on_input("arg_min_last_of_equals", "", ArgReduce{false, 1, true}, {5, 130}, 1, DType::kInt32, 0, 3),
      on_input("softmax_inner", "fp32_dynamic", Softmax{1}, {11, 197}, 1),
      on_input("softmax_long", "", Softmax{1}, {2, 50257}, 0),
      on_input("softmax_outer", "fp32", Softmax{0}, {150, 37}, 0),
      on_input("softmax_of_large_numbers", "", Softmax{1}, {4, 21, 5}, 1, DType::kFloat32, -1003, -1000),
      on_input("softmax_of_float16", "", Softmax{1}, {5, 72}, 0, DType::kFloat16),
      on_input("log_softmax", "", Softmax{1, true}, {7, 1000}, 0),
      on_input("normalize_inner", "", Normalize{{2}, 1e-5F}, {2, 9, 768}, 1),
      on_input("normalize_odd", "", Normalize{{1}, 1e-5F}, {5, 131}, 1),
      on_input("normalize_long", "fp32", Normalize{{1, 2}, 1e-5F}, {2, 150, 201}, 1),
      on_input("normalize_uncentred", "", Normalize{{1}, 1e-6F, false}, {6, 320}, 0),
      // A variance taken as mean(x * x) - mean(x)^2 loses every digit here.
      {"normalize_far_from_zero", "fp32_dynamic",
       [](Sketch& s) {
         Value* y = s.op(Normalize{{0}, 1e-5F}, {s.input({s.open("n", {3000, 64}), 5}, DType::kFloat32, 999, 1001)});
         // The mean itself is only good to a thousand units of rounding, so compare spreads.
         return s.reduce(Kind::kMean, s.mul(y, y), {0});
       }},
      {"softmax_with_infinite_masks", "",
       [](Sketch& s) {
         Value* x = s.input({s.open("n", {600, 3}), 6});
         Value* masked = s.fn(Fn::kSelect, {s.fn(Fn::kLess, {x, 1.5}), -std::numeric_limits<double>::infinity(), x});
         s.output(s.softmax(masked, 0));
         return s.softmax(masked, 1);
       }},
      {"max_passes_nan_on", "",
       [](Sketch& s) {
         return s.reduce(Kind::kMax, s.fn(Fn::kSqrt, {s.input({40, 50}, DType::kFloat32, -0.02, 1)}), {1});
       }},
      {"sum_of_nothing", "",
       [](Sketch& s) {
         return s.reduce(Kind::kSum, s.input({3, s.open("n", {0, 5})}), {1});
       }},
      {"sum_between_pointwise_nodes", "",
       [](Sketch& s) {
         Value* x = s.input({s.open("n", {5, 1}), 9, 40});
         Value* y = s.mul(s.fn(Fn::kTanh, {x}), s.per_channel(x, 1));
         s.output(y);
         return s.add(s.fn(Fn::kSqrt, {s.reduce(Kind::kSum, s.mul(y, y), {2})}), s.per_channel(x, 1));
       }},
      {"global_average", "fp16",
       [](Sketch& s) {
         return s.reduce(Kind::kMean, open_activation(s, 40), {2, 3});
       }},
      {"softmax_over_channels", "", [](Sketch& s) { return s.softmax(open_activation(s, 12), 1); }},
      {"unit_length_over_channels", "",
       [](Sketch& s) {
         Value* x = open_activation(s, 48);
         Value* length = s.fn(Fn::kMax, {s.fn(Fn::kSqrt, {s.reduce(Kind::kSum, s.mul(x, x), {1})}), 1e-12});
         return s.div(x, s.expand(length, x->shape()));
       }},
      {"instance_norm", "fp16_dynamic",
       [](Sketch& s) {
         return s.relu(scale_and_shift(s, s.op(Normalize{{2, 3}, 1e-5F}, {open_activation(s, 24)}), 1));
       }},
      {"group_norm", "",
       [](Sketch& s) {
         Value* x = open_activation(s, 32);
         Value* groups = s.reshape(x, {x->shape()[0], 4, x->shape()[2] * 7 * 8});
         return s.fn(Fn::kSilu, {scale_and_shift(s, s.reshape(s.op(Normalize{{2}, 1e-5F}, {groups}), x->shape()), 1)});
       }},
      {"layer_norm_of_sum", "fp16",
       [](Sketch& s) {
         Value* x = s.linear(s.input({2, s.open("tokens", {7, 33}), 16}), 96);
         Value* sum = s.add(s.slice(x, 2, 0, 48), s.slice(x, 2, 48, 48));
         s.output(sum);
         return spelled_out_layer_norm(s, sum);
       }},
      {"rms_norm_after_linear", "",
       [](Sketch& s) {
         Value* x = s.linear(s.input({s.open("tokens", {7, 33}), 16}), 64);
         return s.mul(s.op(Normalize{{1}, 1e-6F, false}, {x}), s.per_channel(x, 1));
       }},
  };
}

}  // namespace ingot::test
