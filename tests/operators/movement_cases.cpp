#include "operators/cases.h"

namespace ingot::test {
namespace {

Case resize_case(const char* name, const char* sampled, Resize resize, std::int64_t times, std::int64_t over) {
  return {name, sampled, [=](Sketch& s) mutable {
            Value* x = s.activation({2, 8, s.open("height", {6, 3, 11}), 9});
            resize.shape = {2, 8, floor_div(x->shape()[2] * times, over), 9 * times / over};
            return s.op(resize, {x});
          }};
}

Case pad_case(const char* name, const char* sampled, Pad::Mode mode) {
  return {name, sampled, [=](Sketch& s) {
            return s.op(Pad{mode, {0, 0, 2, 1}, {0, 0, 3, 0}}, {s.activation({2, 8, s.open("height", {5, 9, 4}), 6})});
          }};
}

Value* open_box(Sketch& s, DType dtype = DType::kFloat32) {
  return s.input({s.open("batch", {3, 1, 4}), 6, s.open("length", {35, 5, 64}), 4}, dtype, 0, 100);
}

}  // namespace

Cases movement_cases() {
  using Mode = Resize::Mode;
  using Coordinates = Resize::Coordinates;
  return {
      resize_case("resize_nearest", "fp16", {Mode::kNearest, Coordinates::kAsymmetric, Resize::Rounding::kFloor}, 2, 1),
      resize_case("resize_nearest_half_pixel", "", {Mode::kNearest}, 1, 2),
      resize_case("resize_linear", "fp32_dynamic", {Mode::kLinear}, 5, 2),
      resize_case("resize_linear_corners", "", {Mode::kLinear, Coordinates::kAlignCorners}, 2, 1),
      resize_case("resize_linear_down", "", {Mode::kLinear, Coordinates::kPytorchHalfPixel}, 1, 3),
      resize_case("resize_linear_by_scales", "", {.mode = Mode::kLinear, .scales = {1, 1, 1.5F, 1.5F}}, 3, 2),
      resize_case("resize_cubic", "", {Mode::kCubic}, 3, 2),
      resize_case("resize_antialiased", "", {.mode = Mode::kLinear, .antialias = true}, 1, 2),
      resize_case("resize_antialiased_cubic", "", {.mode = Mode::kCubic, .exclude_outside = true, .antialias = true}, 2,
                  3),
      resize_case("resize_a_crop", "",
                  {.mode = Mode::kLinear,
                   .coordinates = Coordinates::kTfCropAndResize,
                   .region = {0, 0, -0.25F, 0.125F, 1, 1, 0.75F, 1.375F},
                   .extrapolation = 5},
                  3, 2),
      {"resize_pixels", "",
       [](Sketch& s) {
         Value* x = s.input({1, s.open("height", {6, 3}), 5, 4}, DType::kUint8, 0, 255);
         return s.op(Resize{.mode = Mode::kCubic, .shape = {1, x->shape()[1] * 2, 10, 4}}, {x});
       }},

      pad_case("pad_reflect", "fp16", Pad::Mode::kReflect),
      pad_case("pad_edge", "", Pad::Mode::kEdge),
      pad_case("pad_wrap", "", Pad::Mode::kWrap),
      {"pad_constant", "",
       [](Sketch& s) {
         return s.pad(open_box(s), {1, 2, 0, 3}, {0, 1, 5, 0}, -7);
       }},
      {"pad_channels", "",
       [](Sketch& s) {
         return s.conv(s.pad(s.activation({1, 12, 5, 6}), {0, 2, 0, 0}, {0, 2, 0, 0}), 8);
       }},

      {"gather_rows", "fp32_dynamic",
       [](Sketch& s) {
         Value* ids = s.input({2, s.open("tokens", {9, 1, 40})}, DType::kInt64, -50, 49);
         return s.add(s.op(Gather{0}, {s.constant({50, 72}), ids}), s.constant({72}));
       }},
      {"gather_inner_axis", "",
       [](Sketch& s) {
         Value* x = open_box(s, DType::kInt16);
         return s.op(Gather{3}, {x, s.input({2, 3}, DType::kInt32, -4, 3)});
       }},
      {"gather_out_of_range", "fp32",
       [](Sketch& s) {
         Value* x = open_box(s);
         s.output(s.op(Gather{2}, {x, s.input({20}, DType::kInt64, -1e12, 1e12)}));
         return s.op(Gather{1}, {x, s.input({20}, DType::kInt32, -15, 15)});
       }},
      {"gather_channels", "",
       [](Sketch& s) {
         return s.op(Gather{1}, {s.activation({2, 16, 3, 5}), s.constant({7}, 0, 15, DType::kInt64)});
       }},

      {"transpose_matrix", "fp32",
       [](Sketch& s) {
         return s.transpose(s.input({s.open("rows", {67, 1, 130}), 45}), {1, 0});
       }},
      {"transpose_of_bytes", "",
       [](Sketch& s) {
         return s.transpose(open_box(s, DType::kUint8), {3, 1, 0, 2});
       }},
      {"slices_backwards_and_strided", "fp32_dynamic",
       [](Sketch& s) {
         Value* x = open_box(s, DType::kInt64);
         return s.slice(s.slice(x, 2, x->shape()[2] - 1, floor_div(x->shape()[2], 2), -2), 1, 1, 2, 3);
       }},
      {"expand", "",
       [](Sketch& s) {
         const Extent n = s.open("n", {5, 1});
         return s.expand(s.input({n, 1, 3}), {2, n, 7, 3});
       }},
      {"reshape_across_a_transpose", "",
       [](Sketch& s) {
         Value* x = open_box(s);
         return s.fn(Fn::kNeg, {s.reshape(s.transpose(x, {0, 2, 1, 3}), {x->shape()[0] * 8, x->shape()[2] * 3})});
       }},
      {"outputs_that_are_not_computed", "fp32",
       [](Sketch& s) {
         Value* x = open_box(s);
         Value* y = s.relu(x);
         for (Value* output : {x, s.constant({3, 2}), y, y}) s.output(output);
         return s.reshape(y, {element_count(x->shape())});
       }},
      {"extent_values", "",
       [](Sketch& s) {
         const Shape shape = open_box(s)->shape();
         return s.op(ExtentValues{{3}, {shape[0], 6, floor_div(shape[2], 2) * shape[0]}}, {});
       }},
      {"concat_of_inputs", "",
       [](Sketch& s) {
         Value* x = open_box(s);
         return s.concat(2, {x, s.input({x->shape()[0], 6, s.open("past", {2, 0, 9}), 4}), x});
       }},
      {"concat_of_convs", "fp16 int8",
       [](Sketch& s) {
         Value* x = s.activation({s.open("batch", {2, 1}), 32, 6, 7});
         Value* half = s.relu(s.conv(s.slice(x, 1, 16, 16), 16, square(3)));
         Value* inner = s.concat(1, {s.conv(half, 16), half});
         return s.conv(s.concat(1, {x, inner}), 24);
       }},
      {"concat_at_odd_offsets", "fp16",
       [](Sketch& s) {
         Value* x = s.activation({s.open("batch", {2, 1}), 5, 6, 7});
         Value* joined = s.concat(1, {x, s.conv(x, 16, square(3)), s.conv(s.slice(x, 1, 1, 3), 3)});
         s.output(joined);
         return s.conv(joined, 8);
       }},
      {"value_in_two_concats", "",
       [](Sketch& s) {
         Value* x = s.activation({2, 8, s.open("height", {4, 7}), 5});
         Value* y = s.conv(x, 8);
         s.output(s.conv(s.concat(1, {x, y}), 8));
         return s.conv(s.concat(2, {y, x, y}), 8, square(3));
       }},
      {"class_token_before_patches", "",
       [](Sketch& s) {
         const Extent batch = s.open("batch", {2, 1, 3});
         Value* patches = s.transpose(s.reshape(s.activation({batch, 32, 3, 4}), {batch, 32, 12}), {0, 2, 1});
         Value* tokens = s.concat(1, {s.expand(s.constant({1, 1, 32}), {batch, 1, 32}), patches});
         return s.add(tokens, s.constant({1, 13, 32}));
       }},
      {"channel_shuffle", "",
       [](Sketch& s) {
         const Extent batch = s.open("batch", {2, 1});
         Value* groups = s.reshape(s.activation({batch, 24, 5, 4}), {batch, 2, 12, 5, 4});
         return s.conv(s.reshape(s.transpose(groups, {0, 2, 1, 3, 4}), {batch, 24, 5, 4}), 16);
       }},
      {"pixel_shuffle", "",
       [](Sketch& s) {
         const Extent height = s.open("height", {5, 2});
         Value* blocks = s.reshape(s.activation({1, 32, height, 3}), {1, 8, 2, 2, height, 3});
         return s.relu(s.reshape(s.transpose(blocks, {0, 1, 4, 2, 5, 3}), {1, 8, height * 2, 6}));
       }},
      {"flatten_into_linear", "",
       [](Sketch& s) {
         const Extent batch = s.open("batch", {2, 1, 5});
         return s.linear(s.reshape(s.relu(s.activation({batch, 16, 3, 2})), {batch, 96}), 10, true);
       }},
  };
}

}  // namespace ingot::test
