#include <algorithm>
#include <array>

#include "targets/cuda/lowering/contraction.h"
#include "targets/cuda/lowering/map.h"
#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

constexpr int kDepthwiseThreads = 128;
/// Past this, unrolling the filter makes the kernel too long.
constexpr std::int64_t kMostDepthwiseTaps = 128;

struct Patch {
  int down, across;
};
constexpr std::array kPatches{Patch{1, 1}, Patch{1, 2}, Patch{2, 2}, Patch{1, 4}, Patch{4, 1},
                              Patch{4, 2}, Patch{2, 4}, Patch{7, 1}, Patch{7, 2}, Patch{4, 4}};

Extent count_threads(const Space& output, Patch patch) {
  return output.extent(0) * floor_div(output.extent(1), output.width) * ceil_div(output.extent(2), Extent(patch.down)) *
         ceil_div(output.extent(3), Extent(patch.across));
}

double estimate_depthwise(const Site& site, const Window& window, const Space& output, Patch patch) {
  const auto pixels = static_cast<double>(input_span(window, 0, patch.down) * input_span(window, 1, patch.across));
  const auto taps = static_cast<double>(element_count(window.size));
  const double loads = std::min(pixels, taps * patch.down * patch.across) + taps;
  const double instructions =
      40 + loads * (output.width + 5) +
      patch.down * patch.across * (output.width * (taps + site.pointwise_instructions() + 1) + 8);
  const double threads = typical(count_threads(output, patch));
  const double issuing =
      (threads / (110.0 * site.gpu().multiprocessors) + 1) * instructions / site.gpu().cycles_per_microsecond;
  const double streaming = site.gpu().streaming_microseconds(typical(site.bytes()));
  return site.gpu().launch_microseconds() + overlapped(0.7 * issuing, streaming, 0.3);
}

}  // namespace

bool is_depthwise(const Node& conv) {
  const std::int64_t groups = conv.as<Conv>()->groups;
  return conv.output()->rank() <= 4 && conv.input(0)->shape()[1] == groups && conv.output()->shape()[1] == groups;
}

void list_depthwise(const Site& site, Candidates& candidates) {
  const Node& node = site.anchor();
  const Conv& conv = *node.as<Conv>();
  const Shape& input_shape = node.input(0)->shape();
  const Shape& output_shape = node.output()->shape();
  if (!is_depthwise(node)) return;
  const std::optional<Weights> weights = Weights::of(site);
  const Window window = planar(conv.window);
  if (!weights || element_count(window.size) > kMostDepthwiseTaps) return;

  for (const int width : {8, 4, 2, 1}) {
    if (conv.groups % width != 0 || (width == 1 && conv.groups % 2 == 0)) continue;
    for (const Patch patch : kPatches) {
      const int sums = width * patch.down * patch.across;
      if (sums > 64 || sums * element_count(window.size) > 1600) continue;
      const Space output = planar_space(output_shape, width);
      const std::string name = formatted("depthwise_w{}_{}x{}", width, patch.down, patch.across);
      const auto write = [=](Tactic& tactic) {
        KernelWriter kernel = site.kernel(tactic);
        const Space input = planar_space(input_shape, width);
        const Place packed = weights->pack_columns_innermost(tactic);
        add_place_reader(*site.stage, kernel, "weights", packed, {packed.layout.shape(), {{0}, {2}}, 0, width});
        site.add_reader(kernel, "x", 0, input);
        set_planar_window(kernel, window, input, output);
        kernel.set("kThreads", kDepthwiseThreads);
        kernel.set("kWidth", width);
        kernel.set("kDown", patch.down);
        kernel.set("kAcross", patch.across);
        kernel.set_extent("channels", conv.groups);
        site.add_stores(kernel, output, weights->rescale());
        const Extent threads = count_threads(output, patch);
        kernel.counts_to(threads);
        kernel.finish(name, "depthwise.cuh", "depthwise<Config, Body>(args)",
                      {{ceil_div(threads, Extent(kDepthwiseThreads))}, kDepthwiseThreads, 0, 1, 3});
      };
      candidates.push_back({name, estimate_depthwise(site, window, output, patch), write});
    }
  }
}

}  // namespace ingot::cuda
