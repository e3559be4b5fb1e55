#include "targets/cuda/lowering/samplers.h"

#include <cmath>

#include "graph/ops/movement.h"
#include "graph/ops/resize.h"
#include "targets/cuda/lowering/map.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kMostUnrolledTaps = 25;

using Configure = std::function<void(KernelWriter&, const Space&)>;

/// The one candidate of a sampler whose operand 0, `x`, has the result's rank.
Candidates list_sampler(const Site& site, MapLaunch launch, std::uint64_t untouched_axes, const Configure& configure) {
  const Space space = sampler_space(site, untouched_axes);
  launch.name += formatted("_w{}", space.width);
  return {{launch.name, streaming_estimate(site.gpu(), site.bytes()), [=](Tactic& tactic) {
             KernelWriter kernel = site.kernel(tactic);
             site.add_reader(kernel, "x", 0,
                             Space::by_axis(site.anchor().input(0)->shape(), space.vector_index, space.width));
             configure(kernel, space);
             finish_sampler(site, kernel, space, launch);
           }}};
}

}  // namespace

void set_enumerator(KernelWriter& kernel, const std::string& name, const std::string& type, int value) {
  kernel.add_to_config(formatted("  static constexpr auto {} = static_cast<{}>({});\n", name, type, value));
}

void set_window(KernelWriter& kernel, const Window& window, const Shape& input_shape) {
  kernel.set("kTaps", element_count(window.size));
  kernel.set_extents("size", to_shape(window.size));
  kernel.set_extents("stride", to_shape(window.stride));
  kernel.set_extents("dilation", to_shape(window.dilation));
  kernel.set_extents("pad_before", window.pad_before);
  kernel.set_extents("input_extent", {input_shape.begin() + 2, input_shape.end()});
}

Candidates list_pool(const Site& site) {
  const Pool& pool = *site.anchor().as<Pool>();
  const bool is_max = pool.kind == Pool::Kind::kMax;
  const MapLaunch launch{is_max ? "maxpool" : "averagepool", "window_samplers.cuh",
                         is_max ? "MaxPool<Config>" : "AveragePool<Config>"};
  return list_sampler(site, launch, 0b11, [site, &pool](KernelWriter& kernel, const Space& /*space*/) {
    set_window(kernel, pool.window, site.anchor().input(0)->shape());
    kernel.set_extents("pad_after", pool.window.pad_after);
    kernel.set_flag("kCountsPadding", pool.counts_padding);
    kernel.set_flag("kUnrolled", element_count(pool.window.size) <= kMostUnrolledTaps);
  });
}

Candidates list_pad(const Site& site) {
  const Pad& pad = *site.anchor().as<Pad>();
  std::uint64_t padded = 0;
  for (std::size_t axis = 0; axis < pad.before.size(); ++axis) {
    if (pad.before[axis] != 0 || pad.after[axis] != 0) padded |= std::uint64_t{1} << axis;
  }
  return list_sampler(site, {"pad", "movement_samplers.cuh", "Pad<Config>"}, ~padded,
                      [site, &pad, padded](KernelWriter& kernel, const Space& /*space*/) {
                        set_enumerator(kernel, "kMode", "PadMode", static_cast<int>(pad.mode));
                        kernel.set("kPaddedAxes", static_cast<std::int64_t>(padded));
                        kernel.set_extents("before", pad.before);
                        kernel.set_extents("input_extent", site.anchor().input(0)->shape());
                        // Wrapping adds up two periods, and that of a reflection is twice the axis.
                        if (pad.mode == Pad::Mode::kReflect || pad.mode == Pad::Mode::kWrap) {
                          for (const Extent& extent : site.anchor().input(0)->shape()) kernel.counts_to(4 * extent);
                        }
                        if (pad.mode == Pad::Mode::kConstant)
                          site.add_reader(kernel, "fill", 1, {site.anchor().input(1)->shape()});
                      });
}

Candidates list_gather(const Site& site) {
  const int axis = site.anchor().as<Gather>()->axis;
  const Value* data = site.anchor().input(0);
  const int index_axes = site.anchor().input(1)->rank();
  const Space space = sampler_space(site, ~(((std::uint64_t{1} << index_axes) - 1) << axis));
  const MapLaunch launch{formatted("gather_w{}", space.width), "movement_samplers.cuh", "Gather<Config>"};
  const auto write = [=](Tactic& tactic) {
    KernelWriter kernel = site.kernel(tactic);
    const int data_axis = space.width == 1            ? 0
                          : space.vector_index < axis ? space.vector_index
                                                      : space.vector_index - index_axes + 1;
    site.add_reader(kernel, "data", 0, Space::by_axis(data->shape(), data_axis, space.width));
    Space indices{site.anchor().input(1)->shape(), std::vector<std::vector<int>>(space.indices.size())};
    for (int i = 0; i < index_axes; ++i) indices.indices[axis + i] = {i};
    site.add_reader(kernel, "indices", 1, indices);
    kernel.set("kAxis", axis);
    kernel.set("kDataRank", data->rank());
    kernel.set_extent("extent", data->shape()[axis]);
    finish_sampler(site, kernel, space, launch);
  };
  return {{launch.name, streaming_estimate(site.gpu(), element_count(space.shape) * 8), write}};
}

Candidates list_resize(const Site& site) {
  const Resize& resize = *site.anchor().as<Resize>();
  const Shape& input = site.anchor().input(0)->shape();
  std::uint64_t resized = 0;
  const bool crops = resize.coordinates == Resize::Coordinates::kTfCropAndResize;
  const DType dtype = site.anchor().output()->dtype();
  const bool rounds = resize.mode != Resize::Mode::kNearest && !is_float(dtype);
  bool float_is_exact = resize.coordinates != Resize::Coordinates::kAlignCorners && !crops;
  std::string scales;
  std::string region;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    const auto ratio = exact_div(resize.shape[axis], max(input[axis], 1));
    const float whole_ratio = ratio && ratio->is_constant() ? static_cast<float>(ratio->constant()) : 0;
    const float scale = resize.scales.empty() ? whole_ratio : resize.scales[axis];
    const float start = crops && !resize.region.empty() ? resize.region[axis] : 0;
    const float end = crops && !resize.region.empty() ? resize.region[input.size() + axis] : 1;
    if (scale == 1 && resize.shape[axis] == input[axis] && start == 0 && end == 1) continue;
    region += formatted("i == {} ? {} : i == {} ? {} : ", axis, float_literal(start), input.size() + axis,
                        float_literal(end));
    resized |= std::uint64_t{1} << axis;
    int exponent = 0;
    float_is_exact = float_is_exact && std::frexp(scale, &exponent) == 0.5F &&
                     resize.shape[axis].bounds().max < (1 << 20) && input[axis].bounds().max < (1 << 22);
    scales += formatted("axis == {} ? {} : ", axis, float_literal(scale));
  }
  return list_sampler(
      site, {"resize", "resize_sampler.cuh", "Resize<Config>"}, ~resized,
      [=, &resize](KernelWriter& kernel, const Space& /*space*/) {
        set_enumerator(kernel, "kMode", "ResizeMode", static_cast<int>(resize.mode));
        set_enumerator(kernel, "kCoordinates", "Coordinates", static_cast<int>(resize.coordinates));
        set_enumerator(kernel, "kRounding", "Rounding", static_cast<int>(resize.rounding));
        kernel.set_type("Real", float_is_exact ? "float" : "double");
        kernel.set_type("Blended", rounds ? "double" : computed_type(dtype));
        kernel.set_flag("kAntialiases", resize.antialias);
        kernel.set_number("extrapolation", resize.extrapolation);
        if (crops)
          kernel.add_to_config(formatted("  static INGOT_DEVICE float region(int i) {{ return {}0; }}\n", region));
        kernel.set("kResizedAxes", static_cast<std::int64_t>(resized));
        kernel.set_flag("kExcludesOutside", resize.exclude_outside);
        kernel.set_number("cubic_coefficient", resize.cubic_coefficient);
        kernel.set_extents("input_extent", input);
        kernel.set_extents("output_extent", resize.shape);
        kernel.add_to_config(formatted("  static INGOT_DEVICE float scale(int axis) {{ return {}0; }}\n", scales));
      });
}

}  // namespace ingot::cuda
