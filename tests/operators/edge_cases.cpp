#include "base/format.h"
#include "operators/cases.h"

namespace ingot::test {
namespace {

/// Makes an image [batch, 32, height, width], or uses one.
template <class Function>
struct Named {
  const char* name;
  Function* function;
};

/// [batch, pixels, channels].
Value* as_tokens(Sketch& s, Value* image) {
  const Shape& shape = image->shape();
  return s.transpose(s.reshape(image, {shape[0], shape[1], shape[2] * shape[3]}), {0, 2, 1});
}

const std::vector<Named<Value*(Sketch&)>> kAwkwardImages{
    {"reversed",
     [](Sketch& s) {
       const Extent height = s.open("height", {6, 9});
       return s.slice(s.slice(s.activation({2, 32, height, 5}), 2, height - 1, height, -1), 0, 1, 2, -1);
     }},
    {"strided",
     [](Sketch& s) {
       const Extent height = s.open("height", {5, 3});
       return s.slice(s.slice(s.activation({2, 48, 2 * height, 6}), 2, 1, height, 2), 1, 8, 32);
     }},
    {"misaligned",
     [](Sketch& s) {
       return s.slice(s.activation({2, 35, s.open("height", {5, 8}), 6}), 1, 3, 32);
     }},
    {"expanded",
     [](Sketch& s) {
       const Extent height = s.open("height", {5, 2});
       return s.expand(s.activation({1, 32, height, 1}), {2, 32, height, 6});
     }},
    {"shrinking",
     [](Sketch& s) {
       return s.activation({s.open("batch", {3, 0, 1}), 32, s.open("height", {19, 4, 2}), s.open("width", {18, 4, 2})});
     }},
    {"growing",
     [](Sketch& s) {
       return s.activation({s.open("batch", {1, 3}), 32, s.open("height", {2, 13}), s.open("width", {2, 11})});
     }},
};

const std::vector<Named<Value*(Sketch&, Value*)>> kImageUsers{
    {"convs", [](Sketch& s, Value* x) { return s.add(s.conv(x, 32, square(3)), s.add(s.conv(x, 32), x)); }},
    {"strided_conv", [](Sketch& s, Value* x) { return s.conv(x, 40, square(3, 2)); }},
    {"pooled_stem",
     [](Sketch& s, Value* x) {
       return s.pool(Pool::Kind::kMax, s.relu(s.conv(s.slice(x, 1, 1, 3), 32, square(3))), square(2, 2, 0));
     }},
    {"separable", [](Sketch& s, Value* x) { return s.add(s.conv(s.relu(s.conv(x, 32, square(3), 32)), 32), x); }},
    {"products",
     [](Sketch& s, Value* x) {
       Value* tokens = as_tokens(s, x);
       s.output(s.linear(tokens, 24));
       return s.matmul(tokens, tokens, true);
     }},
    {"attention",
     [](Sketch& s, Value* x) {
       Value* rows = s.transpose(x, {0, 3, 2, 1});
       return s.op(Attention{.scale = 0.1F}, {rows, rows, rows});
     }},
    {"reductions",
     [](Sketch& s, Value* x) {
       s.output(s.reduce(Reduce::Kind::kMean, x, {2, 3}));
       return s.softmax(x, 1);
     }},
};

}  // namespace

Cases edge_cases() {
  Cases cases{
      {"reductions_of_rows_that_may_be_empty", "fp32_dynamic",
       [](Sketch& s) {
         Value* x = s.input({3, s.open("n", {40, 0, 1})});
         s.output(s.softmax(x, 1));
         return s.reduce(Reduce::Kind::kSum, s.mul(x, x), {1});
       }},
      {"conv_of_padding_alone", "fp16_dynamic",
       [](Sketch& s) {
         return s.conv(s.activation({1, 32, s.open("height", {9, 0}), 8}), 32, square(2, 1, 1));
       }},
      {"pool_of_padding_alone", "",
       [](Sketch& s) {
         return s.op(Pool{Pool::Kind::kAverage, square(2, 1, 1), false, true},
                     {s.input({1, 8, s.open("height", {9, 0}), 8})});
       }},
      {"average_of_no_pixels", "fp32",
       [](Sketch& s) {
         return s.op(Pool{Pool::Kind::kAverage, {{2, 2}, {1, 1}, {1, 2}, {0, 1}, {0, 1}}}, {s.input({1, 8, 5, 1})});
       }},
      {"depthwise_dilated_far", "fp16",
       [](Sketch& s) {
         return s.conv(s.activation({1, 16, s.open("height", {40, 5}), 38}), 16,
                       {{3, 3}, {1, 1}, {36, 36}, {36, 36}, {36, 36}}, 16);
       }},
      {"conv_over_one_row", "fp16",
       [](Sketch& s) {
         return s.conv(s.activation({2, 16, 1, 9}), 32, square(3));
       }},
      {"whole_quotients_beside_a_product", "fp16",  // 41 * (1 / 41.0F) is less than 1.
       [](Sketch& s) {
         Value* multiples = s.mul(s.cast(s.input({8, 41}, DType::kInt32, 0, 9), DType::kFloat32), 41.0);
         s.output(s.cast(s.div(multiples, 41.0), DType::kInt32));
         Value* ones = s.input({3, 41}, DType::kFloat32, 1, 1);
         s.output(s.fn(Fn::kFloor, {s.reduce(Reduce::Kind::kMean, ones, {1})}));
         return s.linear(s.input({2, 8}), 8);
       }},
      {"separable_with_an_activation_undefined_at_zero", "fp16",
       [](Sketch& s) {
         Value* filtered = s.op(Conv{square(3), 24}, {s.activation({1, 24, 8, 8}), s.weights({24, 1, 3, 3}, 9)});
         Value* size = s.fn(Fn::kAbs, {filtered});
         return s.conv(s.mul(size, s.fn(Fn::kLog, {size})), 16);
       }},
      {"weights_that_are_also_added", "fp32",
       [](Sketch& s) {
         Value* weights = s.weights({32, 32}, 32);
         weights->name = "constant";  // What a tactic calls its unpacked constants.
         return s.add(s.matmul(s.input({32, 32}), weights), weights);
       }},
      {"convs_without_filters", "",
       [](Sketch& s) {
         Value* x = s.input({s.open("batch", {1, 2}), 4, 8, 8});
         s.output(s.op(Conv{square(3), 2}, {x, s.constant({0, 2, 3, 3})}));
         return s.op(Conv{square(8, 8, 0)}, {x, s.constant({0, 4, 8, 8})});
       }},
  };
  for (const auto& image : kAwkwardImages) {
    for (const auto& user : kImageUsers) {
      cases.push_back({formatted("{}_into_{}", image.name, user.name), "",
                       [=](Sketch& s) { return user.function(s, image.function(s)); }});
    }
  }
  return cases;
}

}  // namespace ingot::test
