#include <limits>

#include "operators/cases.h"
#include "sketch/blocks.h"
#include "sketch/random_graph.h"

namespace ingot::test {
namespace {

Value* block_input(Sketch& s, std::int64_t channels, std::int64_t height, std::int64_t width) {
  return s.activation({s.open("batch", {2, 1, 3}), channels, height, width});
}

Value* token_input(Sketch& s, std::int64_t width) {
  return s.input({s.open("batch", {2, 1, 3}), s.open("tokens", {19, 1, 40}), width});
}

}  // namespace

Cases block_cases() {
  return {
      {"wide_projection_shortcut", "",
       [](Sketch& s) {
         Value* x = s.activation({s.open("batch", {2, 1}), 16, 95, 96});
         return s.relu(s.add(s.conv(s.relu(s.conv(x, 8, square(3, 2))), 256), s.conv(x, 256, square(1, 2))));
       }},
      {"bottlenecks", "",
       [](Sketch& s) { return bottleneck(s, bottleneck(s, block_input(s, 32, 9, 10), 64, 2), 64, 1); }},
      {"inverted_residual", "fp16",
       [](Sketch& s) { return inverted_residual(s, block_input(s, 24, 14, 11), 24, 1, 6); }},
      {"inverted_residual_strided", "",
       [](Sketch& s) { return inverted_residual(s, block_input(s, 16, 15, 18), 24, 2, 6); }},
      {"inverted_residual_small", "",
       [](Sketch& s) { return inverted_residual(s, block_input(s, 64, 7, 7), 64, 1, 3); }},
      {"separable_conv", "", [](Sketch& s) { return inverted_residual(s, block_input(s, 32, 12, 9), 16, 1, 1); }},
      {"pointwise_then_depthwise", "",
       [](Sketch& s) { return s.relu(s.conv(s.conv(block_input(s, 32, 16, 8), 32), 32, square(3), 32)); }},
      {"stem_and_pool", "",
       [](Sketch& s) {
         Value* x = s.relu(s.conv(s.input({s.open("batch", {1, 2}), 3, 30, 26}), 64, square(7, 2)));
         return s.conv(s.pool(Pool::Kind::kMax, x, square(3, 2)), 16);
       }},
      {"squeeze_and_excite", "",
       [](Sketch& s) {
         Value* x = s.fn(Fn::kSilu, {s.conv(block_input(s, 32, 7, 9), 32, square(5), 32)});
         return s.conv(s.mul(x, channel_gate(s, x)), 16);
       }},
      {"gated_streams", "",
       [](Sketch& s) {
         Value* x = block_input(s, 16, 8, 4);
         Value* sum = nullptr;
         for (int stream = 0; stream < 3; ++stream) {
           Value* y = s.relu(s.conv(s.conv(x, 16), 16, square(3), 16));
           Value* gated = s.mul(y, channel_gate(s, y));
           sum = sum != nullptr ? s.add(sum, gated) : gated;
         }
         return s.relu(s.add(scale_and_shift(s, s.op(Normalize{{2, 3}, 1e-1F}, {s.conv(sum, 16)}), 1), x));
       }},
      {"upsampled_skip", "",
       [](Sketch& s) {
         Value* x = block_input(s, 16, 8, 6);
         Value* coarse = s.fn(Fn::kPrelu, {s.conv(s.pool(Pool::Kind::kMax, x, square(2, 2, 0)), 16, square(3)), 0.1});
         const Resize twice{Resize::Mode::kNearest, Resize::Coordinates::kAsymmetric, Resize::Rounding::kFloor,
                            x->shape()};
         return s.conv(s.concat(1, {s.op(twice, {coarse}), x}), 21, square(3));
       }},
      {"classifier_head", "",
       [](Sketch& s) {
         Value* x = s.reduce(Reduce::Kind::kMean, s.relu(block_input(s, 72, 7, 7)), {2, 3});
         return s.softmax(s.linear(s.reshape(x, {x->shape()[0], 72}), 10, true), 1);
       }},
      {"convnext", "",
       [](Sketch& s) {
         Value* x = block_input(s, 32, 7, 6);
         Value* y = spelled_out_layer_norm(s, s.transpose(s.conv(x, 32, square(7), 32), {0, 2, 3, 1}));
         y = s.linear(spelled_out_gelu(s, s.linear(y, 64)), 32);
         return s.add(s.mul(s.per_channel(x, 1), s.transpose(y, {0, 3, 1, 2})), x);
       }},
      {"encoder_layer", "fp16_dynamic",
       [](Sketch& s) {
         Value* x = token_input(s, 64);
         Value* padded = s.cast(s.input({x->shape()[0], 1, 1, x->shape()[1]}, DType::kBool), DType::kFloat32);
         return encoder_layer(s, x, s.mul(padded, std::numeric_limits<float>::lowest()), 2);
       }},
      {"vision_layer", "", [](Sketch& s) { return vision_layer(s, token_input(s, 128), 2); }},
      {"gated_feed_forward", "",
       [](Sketch& s) {
         Value* x = token_input(s, 32);
         Value* gate = s.fn(Fn::kSilu, {s.linear(x, 72)});
         return s.linear(s.mul(gate, s.linear(x, 72)), 32);
       }},
      {"two_way_softmax", "fp16_dynamic",
       [](Sketch& s) {
         Value* image = s.input({1, 32, s.open("pixels", {150, 4, 333})}, DType::kFloat32, -0.3, 0.3);
         Value* pattern = s.input({1, 32, s.open("pattern", {36, 1, 70})}, DType::kFloat32, -0.3, 0.3);
         return two_way_softmax(s, s.transpose(image, {0, 2, 1}), pattern);
       }},
  };
}

Cases random_cases(int count) {
  Cases cases;
  for (int seed = 0; seed < count; ++seed) {
    cases.push_back({formatted("random_{}", seed),
                     seed == 0   ? "fp16_dynamic"
                     : seed == 1 ? "fp32"
                                 : "",
                     [seed](Sketch& s) {
                       s.random() = Random(seed);
                       draw_random_graph(s, 6 + seed % 12);
                       return nullptr;
                     }});
  }
  return cases;
}

}  // namespace ingot::test
