#include <algorithm>
#include <cmath>

#include "targets/cuda/lowering/contraction.h"
#include "targets/cuda/lowering/map.h"
#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kMostStemTaps = 121;
/// Each pixel that a thread fetches for the next tile holds registers until then.
constexpr std::int64_t kMostPixelsPerThread = 16;

struct StemConfig {
  int warps, slabs, columns, resident;
};

std::int64_t patch_pixels(const Window& window, const StemConfig& config) {
  const auto reach = [&](int axis, int count) {
    return (count - 1) * window.stride[axis] + (window.size[axis] - 1) * window.dilation[axis] + 1;
  };
  return reach(0, config.warps * config.slabs) * reach(1, 16);
}

std::int64_t stem_shared_bytes(const Window& window, const StemConfig& config) {
  return ceil_div(element_count(window.size), 4) * config.columns * 32 + 8 * patch_pixels(window, config);
}

Extent stem_tiles(const Space& output, const StemConfig& config) {
  return output.extent(0) * ceil_div(output.extent(2), Extent(config.warps * config.slabs)) *
         ceil_div(output.extent(3), Extent(16));
}

void write_stem(const Site& site, const Weights& weights, const StemConfig& config, const std::string& name,
                Tactic& tactic) {
  const Node& node = site.anchor();
  const Window window = planar(node.as<Conv>()->window);
  const Space input = planar_space(node.input(0)->shape());
  const Space output = planar_space(node.output()->shape());
  const std::int64_t column_blocks = ceil_div(output.extent(1).constant(), config.columns);

  KernelWriter kernel = site.kernel(tactic);
  kernel.set_pointer("weights", weights.pack_for_stem(tactic, column_blocks * config.columns));
  BodyWriter reader = site.body(kernel, input);
  kernel.add_to_config(reader.finish_reader("x", reader.compute(node.input(0)), DType::kFloat32));
  set_planar_window(kernel, window, input, output);
  kernel.set_type("Element", stored_type(site.narrowed(0)));
  kernel.set_number("inverse_scale", 1 / site.narrowed(0).scale);
  kernel.set("kChannels", input.extent(1).constant());
  kernel.set("kWarps", config.warps);
  kernel.set("kSlabs", config.slabs);
  kernel.set("kColumns", config.columns);
  kernel.set("kPackedColumns", column_blocks * config.columns);
  kernel.set_extent("columns", output.extent(1));
  const Space result = pixels_by_channels(output.shape);
  kernel.counts_to(result.extent(1));
  site.add_stores(kernel, result, weights.rescale(site.narrowed(0).scale));
  const Extent blocks =
      min(stem_tiles(output, config), ceil_div(site.gpu().multiprocessors * config.resident, column_blocks));
  kernel.finish(name, "stem.cuh", "Stem<Config, Body>{args}.run()",
                {{blocks, column_blocks},
                 32 * config.warps,
                 static_cast<int>(stem_shared_bytes(window, config)),
                 1,
                 config.resident});
}

double estimate_stem(const Site& site, const Window& window, const Space& output, const StemConfig& config) {
  const Gpu& gpu = site.gpu();
  const double tiles = typical(stem_tiles(output, config) * ceil_div(output.extent(1), Extent(config.columns)));
  const double each = std::ceil(tiles / gpu.multiprocessors);
  const auto steps = static_cast<double>(ceil_div(element_count(window.size), 4));
  const double per_warp = steps * (config.slabs * (config.columns / 8.0 * 7 + 12) + config.columns / 8.0 * 8) +
                          config.slabs * config.columns / 2.0 * (site.pointwise_instructions() + 3);
  const double cycles = per_warp * config.warps / 4 + static_cast<double>(patch_pixels(window, config)) / 3 +
                        700 / std::min<double>(each, config.resident);
  return streaming_estimate(gpu, site.bytes()) + each * cycles / gpu.cycles_per_microsecond;
}

}  // namespace

bool is_stem(const Node& conv, const Gpu& gpu) {
  if (gpu.tier < Tier::kTensor || conv.narrowed_operands.empty() || conv.input(1)->constant() == nullptr) return false;
  const DType element = conv.narrowed_operands[0].dtype;
  const Window& window = conv.as<Conv>()->window;
  return (element == DType::kFloat16 || (element == DType::kBfloat16 && gpu.architecture >= 80)) &&
         conv.narrowed_operands[1].dtype == element && conv.as<Conv>()->groups == 1 && window.rank() <= 2 &&
         conv.input(0)->shape()[1].is_constant() && conv.input(0)->shape()[1].constant() <= 4 &&
         element_count(window.size) <= kMostStemTaps &&
         patch_pixels(planar(window), {4, 1}) <= 128 * kMostPixelsPerThread;
}

void list_stem(const Site& site, Candidates& candidates) {
  if (!is_stem(site.anchor(), site.gpu())) return;
  const std::optional<Weights> weights = Weights::of(site);
  if (!weights) return;
  const Window window = planar(site.anchor().as<Conv>()->window);
  const Space output = planar_space(site.anchor().output()->shape());
  for (const int columns : {32, 64}) {
    for (const int warps : {4, 8}) {
      for (const int slabs : {1, 2, 4}) {
        StemConfig config{warps, slabs, columns};
        const std::int64_t pixels = ceil_div(patch_pixels(window, config), 32 * warps);
        const auto shared_bytes = static_cast<int>(stem_shared_bytes(window, config));
        const auto registers = static_cast<int>(slabs * columns / 2 + columns / 4 + 3 * pixels + 56);
        config.resident = std::min(5, site.gpu().resident_blocks(32 * warps, registers, shared_bytes));
        if (columns >= output.extent(1).typical() + 32 || pixels > kMostPixelsPerThread || registers > 255 ||
            config.resident == 0 || shared_bytes > site.gpu().shared_bytes_per_block) {
          continue;
        }
        const std::string name =
            formatted("stem_{}_{}x16x{}_w{}", stored_type(site.narrowed(0)), warps * slabs, columns, warps);
        candidates.push_back({name, estimate_stem(site, window, output, config),
                              [=](Tactic& tactic) { write_stem(site, *weights, config, name, tactic); }});
      }
    }
  }
}

}  // namespace ingot::cuda
