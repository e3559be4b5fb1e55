#include "operators/cases.h"
#include "sketch/blocks.h"

namespace ingot::test {
namespace {

Shape open_image(Sketch& s, std::int64_t channels, std::int64_t height, std::int64_t width) {
  return {s.open("batch", {2, 1, 3}), channels, s.open("height", {height, height + 4, 5}),
          s.open("width", {width, 6, width + 1})};
}

Case plain_conv(const char* name, const char* sampled, const Dims& image, std::int64_t channels, const Window& window,
                std::int64_t groups = 1) {
  return {name, sampled, [=](Sketch& s) {
            Shape shape = to_shape(image);
            shape[0] = s.open("batch", {image[0], 1, 3});
            if (image[2] > 1) shape[2] = s.open("height", {image[2], image[2] + 3, image[2] - 1});
            return s.conv(s.input(shape), channels, window, groups);
          }};
}

Case transposed_conv(const char* name, const char* sampled, const Dims& image, std::int64_t channels,
                     const Window& window, std::int64_t groups = 1) {
  return {name, sampled, [=](Sketch& s) {
            Shape shape = to_shape(image);
            shape[2] = s.open("height", {image[2], image[2] + 3, 2});
            Dims dims{image[1], channels / groups};
            dims.insert(dims.end(), window.size.begin(), window.size.end());
            Value* y = s.op(ConvTranspose{window, groups}, {s.input(shape), s.weights(dims, 2 * image[1] / groups)});
            return s.relu(s.add(y, s.per_channel(y, 1)));
          }};
}

Case pool_case(const char* name, const char* sampled, std::int64_t channels, const Pool& pool) {
  return {name, sampled, [=](Sketch& s) { return s.op(pool, {s.activation(open_image(s, channels, 9, 12))}); }};
}

}  // namespace

Cases conv_cases() {
  constexpr auto kMax = Pool::Kind::kMax;
  constexpr auto kAverage = Pool::Kind::kAverage;
  return {
      plain_conv("conv_1x1", "fp16 int8", {2, 64, 7, 9}, 48, square(1)),
      plain_conv("conv_1x1_strided", "", {2, 32, 9, 7}, 64, square(1, 2)),
      plain_conv("conv_1x1_padded", "", {1, 16, 5, 6}, 16, square(1, 1, 1)),
      plain_conv("conv_1x1_on_one_pixel", "", {5, 72, 1, 1}, 20, square(1)),
      plain_conv("conv_1x1_many_tiles", "", {2, 80, 15, 14}, 272, square(1)),
      plain_conv("conv_3x3", "fp32 fp16_dynamic bf16", {2, 32, 9, 11}, 40, square(3)),
      plain_conv("conv_3x3_wide", "", {1, 64, 14, 13}, 136, square(3)),
      plain_conv("conv_3x3_strided", "int8", {2, 64, 11, 10}, 32, square(3, 2)),
      plain_conv("conv_3x3_unpadded", "", {1, 24, 8, 9}, 24, square(3, 1, 0)),
      plain_conv("conv_3x3_dilated", "", {1, 16, 11, 9}, 24, {{3, 3}, {1, 1}, {2, 3}, {2, 3}, {2, 3}}),
      plain_conv("conv_uneven_window", "fp16", {2, 16, 9, 10}, 16, {{2, 3}, {2, 1}, {1, 2}, {1, 0}, {0, 3}}),
      plain_conv("conv_1x7", "", {1, 64, 6, 9}, 24, {{1, 7}, {1, 1}, {1, 1}, {0, 3}, {0, 3}}),
      plain_conv("conv_pads_beyond_window", "", {1, 8, 4, 3}, 8, square(3, 1, 4)),
      plain_conv("conv_5x5", "", {1, 8, 7, 8}, 16, square(5)),
      plain_conv("conv_odd_channels", "fp32_dynamic fp16", {2, 13, 7, 6}, 19, square(3)),
      plain_conv("conv_to_one_channel", "", {1, 24, 9, 7}, 1, square(3)),
      plain_conv("conv_from_one_channel", "", {2, 1, 8, 8}, 16, square(3)),
      plain_conv("conv_stem_3x3", "fp32", {2, 3, 17, 19}, 32, square(3, 2)),
      plain_conv("conv_stem_7x7", "fp16", {1, 3, 23, 20}, 64, square(7, 2)),
      plain_conv("conv_stem_unstrided", "", {1, 3, 11, 14}, 64, square(3)),
      plain_conv("conv_patches", "", {2, 3, 32, 48}, 40, square(16, 16, 0)),
      plain_conv("conv_deep_3x3", "fp16", {1, 256, 4, 3}, 32, square(3)),
      plain_conv("conv_deep_1x1", "fp32", {1, 1096, 3, 3}, 40, square(1)),
      plain_conv("conv_grouped", "fp16", {2, 32, 7, 6}, 64, square(3), 4),
      plain_conv("conv_grouped_odd", "", {1, 15, 8, 7}, 9, square(3, 2), 3),
      plain_conv("conv_grouped_1x1", "", {1, 48, 5, 7}, 24, square(1), 2),
      plain_conv("depthwise_3x3", "fp32 fp16_dynamic", {2, 24, 9, 11}, 24, square(3), 24),
      plain_conv("depthwise_strided", "int8", {1, 32, 12, 9}, 32, square(3, 2), 32),
      plain_conv("depthwise_7x7", "", {1, 16, 8, 10}, 16, square(7), 16),
      plain_conv("depthwise_dilated_odd", "fp16", {1, 11, 9, 8}, 11, {{5, 3}, {2, 1}, {1, 2}, {1, 2}, {2, 2}}, 11),
      plain_conv("depthwise_multiplier", "", {1, 8, 6, 7}, 24, square(3), 8),
      plain_conv("conv_1d", "fp16", {2, 24, 37}, 32, square(3, 2, 1, 1)),
      plain_conv("depthwise_1d", "", {2, 16, 41}, 16, square(9, 1, 4, 1), 16),
      plain_conv("conv_3d", "fp16", {1, 8, 5, 6, 7}, 16, {{3, 2, 3}, {1, 2, 2}, {1, 1, 1}, {1, 0, 1}, {1, 1, 1}}),
      {"conv_open_pads", "",
       [](Sketch& s) {
         Value* x = s.input(open_image(s, 16, 8, 9));
         const Shape odd{floor_mod(x->shape()[2], 2), floor_mod(x->shape()[3], 2)};
         return s.conv(x, 16, {{3, 3}, {2, 2}, {1, 1}, odd, {1, 1}});
       }},
      {"conv_computed_weights", "",
       [](Sketch& s) {
         Value* x = s.input(open_image(s, 16, 7, 6));
         return s.op(Conv{square(3)}, {x, s.input({24, 16, 3, 3}, DType::kFloat32, -0.1, 0.1)});
       }},
      {"conv_empty_batch", "",
       [](Sketch& s) {
         return s.conv(s.input({s.open("batch", {2, 0, 1}), 8, 5, 5}), 8, square(3));
       }},
      {"conv_float16_model", "",
       [](Sketch& s) { return s.relu(s.conv(s.input(open_image(s, 16, 6, 7), DType::kFloat16), 24, square(3))); }},
      {"conv_residual_and_two_outputs", "fp16_scaled",
       [](Sketch& s) {
         Value* x = s.activation(open_image(s, 32, 7, 5));
         Value* sum = s.add(s.conv(x, 32, square(3)), x);
         s.output(sum);
         return s.fn(Fn::kPrelu, {sum, s.per_channel(sum, 1, 0, 0.3)});
       }},
      {"conv_with_side_product", "",
       [](Sketch& s) {
         const Shape shape = open_image(s, 16, 5, 6);
         Value* x = s.input(shape);
         Value* y = s.conv(x, 16, square(3));
         return s.add(y, s.mul(x, s.input({shape[0], 1, shape[2], shape[3]})));
       }},
      {"conv_of_shifted_input", "fp16",  // The border must stay zero, although the shift of zero is not.
       [](Sketch& s) {
         return s.conv(s.relu(scale_and_shift(s, s.input(open_image(s, 16, 6, 5)), 1)), 16, square(3));
       }},
      {"conv_of_bytes", "",
       [](Sketch& s) {
         Value* pixels = s.input({1, s.open("height", {13, 8}), s.open("width", {10, 17}), 3}, DType::kUint8, 0, 255);
         return s.relu(s.conv(s.div(s.cast(s.transpose(pixels, {0, 3, 1, 2}), DType::kFloat32), 255.0), 16, square(3)));
       }},
      {"conv_of_padded_input", "",
       [](Sketch& s) {
         return s.conv(s.pad(s.input(open_image(s, 8, 6, 5)), {0, 0, 0, 1}, {0, 0, 2, 1}), 8, square(3, 2, 0));
       }},

      transposed_conv("transposed_2x2", "fp16", {2, 32, 5, 6}, 16, square(2, 2, 0)),
      transposed_conv("transposed_4x4", "fp32", {1, 16, 6, 5}, 24, square(4, 2, 1)),
      transposed_conv("transposed_extended", "", {1, 7, 4, 5}, 5, {{3, 3}, {2, 3}, {1, 2}, {1, 0}, {0, -1}}),
      transposed_conv("transposed_grouped", "", {1, 16, 4, 5}, 8, square(3, 2, 1), 4),
      transposed_conv("transposed_depthwise", "fp32_dynamic", {2, 6, 4, 5}, 6, square(4, 2, 1), 6),
      transposed_conv("transposed_sparse", "", {1, 8, 4, 5}, 8, {{2, 1}, {3, 2}, {4, 1}, {-2, 0}, {1, -3}}),
      transposed_conv("transposed_cropped", "", {1, 8, 4, 5}, 8, {{5, 3}, {2, 1}, {1, 1}, {6, 0}, {0, 3}}),
      transposed_conv("transposed_3d", "", {1, 8, 3, 4, 2}, 4, square(3, 2, 1, 3)),
      {"transposed_into_skip_connection", "fp16_dynamic",
       [](Sketch& s) {
         Value* skip = s.activation({1, 16, s.open("height", {3, 5}) * 2, 8});
         Value* up =
             s.op(ConvTranspose{square(2, 2, 0)}, {s.conv(skip, 32, square(2, 2, 0)), s.weights({32, 16, 2, 2}, 32)});
         return s.conv(s.concat(1, {s.add(up, s.per_channel(up, 1)), skip}), 16, square(3));
       }},
      transposed_conv("transposed_1d", "", {2, 16, 9}, 8, square(8, 4, 2, 1)),

      pool_case("max_pool_3x3", "fp16_dynamic", 16, {kMax, square(3, 2)}),
      pool_case("max_pool_ceil", "", 5, {kMax, square(2, 2, 0), true}),
      pool_case("max_pool_dilated", "", 8, {kMax, {{2, 3}, {1, 2}, {2, 1}, {0, 1}, {1, 0}}}),
      pool_case("average_pool_2x2", "", 24, {kAverage, square(2, 2, 0)}),
      pool_case("average_pool_border_left_out", "fp32", 7, {kAverage, square(3)}),
      pool_case("average_pool_border_counted", "", 8, {kAverage, square(3, 2), true, true}),
      {"max_pool_1d", "",
       [=](Sketch& s) {
         return s.pool(kMax, s.input({2, 3, s.open("n", {19, 4})}), square(3, 2, 1, 1));
       }},
      {"average_pool_3d", "",
       [=](Sketch& s) {
         return s.pool(kAverage, s.input({1, 4, 5, 6, 5}), square(3, 2, 1, 3));
       }},
      {"max_pool_of_bytes", "",
       [=](Sketch& s) {
         return s.pool(kMax, s.input({1, 3, 7, 9}, DType::kInt8, -128, 20), square(3, 2));
       }},
      {"pool_between_convs", "int8",
       [=](Sketch& s) {
         return s.conv(s.pool(kMax, s.relu(s.activation(open_image(s, 32, 10, 8))), square(2, 2, 0)), 16);
       }},
  };
}

}  // namespace ingot::test
