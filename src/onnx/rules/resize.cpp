#include "graph/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

/// floor(size * scale), with the product rounded to float32 as ONNX Runtime and PyTorch's exporter expect.
Extent scaled_extent(NodeImport& n, const Extent& size, float scale) {
  if (!(scale > 0) || scale > 0x1p20F) throw invalid("it has the scale {}, which is not from 0 to 2^20", scale);
  constexpr std::int64_t kUnit = 1024;
  if (const float units = scale * kUnit; units == std::floor(units)) {
    return floor_div(size * static_cast<std::int64_t>(units), kUnit);
  }
  Value* product = n.cast(n.mul(n.scalar(size, DType::kFloat32), scale), DType::kInt64);
  return n.extents(product, size * static_cast<std::int64_t>(std::ceil(scale))).front();
}

void resize_by_scales(NodeImport& n, Resize& op, const std::vector<int>& axes, const std::vector<float>& scales) {
  if (scales.size() != axes.size()) throw invalid("it has {} scales for {} axes", scales.size(), axes.size());
  op.scales.assign(op.shape.size(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    op.scales[axes[i]] = scales[i];
    op.shape[axes[i]] = scaled_extent(n, op.shape[axes[i]], scales[i]);
  }
}

void resize_to_sizes(NodeImport& n, Resize& op, const std::vector<int>& axes, const Shape& sizes) {
  if (sizes.size() != axes.size()) throw invalid("it has {} sizes for {} axes", sizes.size(), axes.size());
  const int policy = n.choice("keep_aspect_ratio_policy", "stretch", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0) {
    for (std::size_t i = 0; i < axes.size(); ++i) op.shape[axes[i]] = sizes[i];
    return;
  }
  double scale = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Extent& size = op.shape[axes[i]];
    if (!sizes[i].is_constant() || !size.is_constant() || size == 0) {
      throw unsupported("with keep_aspect_ratio_policy, extents must be fixed and not zero, but it resizes {} to {}",
                        size, sizes[i]);
    }
    const double ratio = static_cast<double>(sizes[i].constant()) / static_cast<double>(size.constant());
    scale = i == 0 ? ratio : policy == 1 ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  op.scales.assign(op.shape.size(), 1);
  for (const int axis : axes) {
    op.scales[axis] = static_cast<float>(scale);
    op.shape[axis] = std::llround(scale * static_cast<double>(op.shape[axis].constant()));
  }
}

/// Upsample, and Resize in opset 10.
Value* upsample(NodeImport& n) {
  Value* x = n.input();
  const bool nearest = n.choice("mode", "nearest", {"nearest", "linear", "bilinear"}) == 0;
  const std::vector<float> scales =
      n.has("scales") ? n.reals("scales") : reals_of(n.require_constant(n.input(1), "scales"));
  Resize op{nearest ? Resize::Mode::kNearest : Resize::Mode::kLinear, Resize::Coordinates::kAsymmetric,
            Resize::Rounding::kFloor, x->shape()};
  resize_by_scales(n, op, axis_range(0, x->rank()), scales);
  if (!nearest || std::ranges::all_of(scales, [](float scale) { return scale >= 1; })) return n.emit(op, {x});

  // The specification is silent here. As ONNX Runtime does, axes that shrink round up, and those that grow round down.
  Resize shrink = op;
  shrink.rounding = Resize::Rounding::kCeil;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (scales[axis] > 1) shrink.shape[axis] = x->shape()[axis];
    (scales[axis] > 1 ? shrink : op).scales[axis] = 1;
  }
  x = n.emit(shrink, {x});
  return std::ranges::any_of(scales, [](float scale) { return scale > 1; }) ? n.emit(op, {x}) : x;
}

Value* resize(NodeImport& n) {
  if (n.opset() < 11) return upsample(n);
  Value* x = n.input();
  Resize op{
      .mode = static_cast<Resize::Mode>(n.choice("mode", "nearest", {"nearest", "linear", "cubic"})),
      .coordinates = static_cast<Resize::Coordinates>(
          n.choice("coordinate_transformation_mode", "half_pixel",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                    "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      .rounding = static_cast<Resize::Rounding>(
          n.choice("nearest_mode", "round_prefer_floor", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .shape = x->shape(),
      .cubic_coefficient = n.real("cubic_coeff_a", -0.75F),
      .extrapolation = n.real("extrapolation_value", 0),
      .exclude_outside = n.flag("exclude_outside"),
      .antialias = n.flag("antialias"),
  };
  const std::vector<int> axes = n.axes("axes", 4, x->rank()).value_or(axis_range(0, x->rank()));
  if (op.coordinates == Resize::Coordinates::kTfCropAndResize) {
    const std::vector<float> region = reals_of(n.require_constant(n.input(1), "roi"));
    if (region.size() != 2 * axes.size())
      throw invalid("its roi has {} numbers for {} axes", region.size(), axes.size());
    op.region.assign(x->rank(), 0);
    op.region.resize(2 * op.region.size(), 1);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      op.region[axes[i]] = region[i];
      op.region[x->rank() + axes[i]] = region[axes.size() + i];
    }
  }
  if (n.has_input(3) && n.input(3)->shape() != Shape{0}) {
    resize_to_sizes(n, op, axes, n.extents(n.input(3)));
  } else {
    resize_by_scales(n, op, axes, reals_of(n.require_constant(n.input(2), "scales")));
  }
  // These modes lay the result's first and last elements on the ends, so a scale serves only to find its extent.
  const bool pins_ends =
      op.coordinates == Resize::Coordinates::kAlignCorners || op.coordinates == Resize::Coordinates::kTfCropAndResize;
  if (pins_ends && std::ranges::any_of(op.scales, [](float scale) { return scale != std::floor(scale); })) {
    op.scales.clear();
  }
  return n.emit(op, {x});
}

}  // namespace

Rules resize_rules() { return {{"Resize", resize}, {"Upsample", upsample}}; }

}  // namespace ingot::onnx
