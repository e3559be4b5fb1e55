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
  int warps, slabs, columns;
  std::optional<Site> pool;
  int resident = 1;

  /// Without pooling, each pixel is a window.
  Window pooling() const {
    return pool ? pool->anchor().as<Pool>()->window : Window{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  }
};

std::int64_t patch_pixels(const Window& window, const StemConfig& config) {
  return input_span(window, 0, config.warps * config.slabs) * input_span(window, 1, 16);
}

std::int64_t stem_shared_bytes(const Window& window, const StemConfig& config) {
  return ceil_div(element_count(window.size), 4) * config.columns * 32 +
         16 * ceil_div(patch_pixels(window, config), 2) +
         (config.pool ? 16 * config.warps * config.slabs * (2 * config.columns + 16) : 0);
}

Shape pooled_extent(const Space& output, const StemConfig& config) {
  const Space pooled = config.pool ? planar_space(config.pool->anchor().output()->shape()) : output;
  return {pooled.extent(2), pooled.extent(3)};
}

Extent stem_tiles(const Space& output, const StemConfig& config) {
  const Window pooling = config.pooling();
  const auto tiles = [&](int axis, int pixels) {
    return ceil_div(pooled_extent(output, config)[axis],
                    Extent((pixels - pooling.size[axis]) / pooling.stride[axis] + 1));
  };
  return output.extent(0) * tiles(0, config.warps * config.slabs) * tiles(1, 16);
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
  const Window pooling = config.pooling();
  kernel.set_flag("kPooled", config.pool.has_value());
  kernel.set("kPoolHeight", pooling.size[0]);
  kernel.set("kPoolBreadth", pooling.size[1]);
  kernel.set("kPoolStrideY", pooling.stride[0]);
  kernel.set("kPoolStrideX", pooling.stride[1]);
  kernel.set_extents("pool_pad_before", pooling.pad_before);
  kernel.set_extents("pooled_extent", pooled_extent(output, config));
  const Rescale rescale = weights.rescale(site.narrowed(0).scale);
  if (config.pool) {
    // An INT8 tensor's scale would do as well as a rescaled FP16 one's: it brings the values to at most 127.
    const float scale = site.fusion->outputs.front()->storage().scale;
    kernel.set_number("result_scale", scale);
    site.add_activation(kernel, "Activation", result, rescale, scale);
    config.pool->add_stores(kernel, planar_space(config.pool->anchor().output()->shape(), 8));
  } else {
    site.add_stores(kernel, result, rescale);
  }
  const Extent blocks =
      min(stem_tiles(output, config), ceil_div(site.gpu().multiprocessors * config.resident, column_blocks));
  kernel.finish(name, "stem.cuh",
                formatted("Stem<Config, {}, Body>{{args}}.run()", config.pool ? "Activation" : "Body"),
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
                        4000.0 * config.slabs / (config.warps * std::min<double>(each, config.resident));
  return streaming_estimate(gpu, config.pool ? chain_bytes(std::vector{site, *config.pool}) : site.bytes()) +
         0.3 * each * cycles / gpu.cycles_per_microsecond;
}

/// The windows must be small beside a tile, and the convolution's result must stand being held in the operands' type.
bool pools_within_a_tile(const Site& conv, const Site& pool) {
  const Window& window = pool.anchor().as<Pool>()->window;
  const DType held = conv.fusion->outputs.front()->storage().dtype;
  return window.size[0] <= 4 && window.size[1] <= 4 && window.dilation == Dims{1, 1} &&
         (held == conv.narrowed(0).dtype || held == DType::kInt8);
}

}  // namespace

bool is_stem(const Node& conv, const Gpu& gpu) {
  if (conv.narrowed_operands.empty() || conv.input(1)->constant() == nullptr) return false;
  const DType element = conv.narrowed_operands[0].dtype;
  const Window& window = conv.as<Conv>()->window;
  return gpu.has_half_tensor_cores(element) && conv.narrowed_operands[1].dtype == element &&
         conv.as<Conv>()->groups == 1 && window.rank() <= 2 && conv.input(0)->shape()[1].is_constant() &&
         conv.input(0)->shape()[1].constant() <= 4 && element_count(window.size) <= kMostStemTaps &&
         patch_pixels(planar(window), {4, 1}) <= 128 * kMostPixelsPerThread;
}

void list_stem(const Site& site, const Site* pool, Candidates& candidates) {
  if (pool != nullptr && !pools_within_a_tile(site, *pool)) return;
  if (!is_stem(site.anchor(), site.gpu())) return;
  const std::optional<Weights> weights = Weights::of(site);
  if (!weights) return;
  const Window window = planar(site.anchor().as<Conv>()->window);
  const Space output = planar_space(site.anchor().output()->shape());
  for (const int columns : {32, 64}) {
    for (const int warps : {4, 8}) {
      for (const int slabs : {1, 2, 4}) {
        StemConfig config{warps, slabs, columns, pool != nullptr ? std::optional(*pool) : std::nullopt};
        const std::int64_t pixels = ceil_div(patch_pixels(window, config), 32 * warps);
        const auto shared_bytes = static_cast<int>(stem_shared_bytes(window, config));
        const auto registers = static_cast<int>(slabs * columns / 2 + columns / 4 + 3 * pixels + 56);
        config.resident = std::min(5, site.gpu().resident_blocks(32 * warps, registers, shared_bytes));
        if (columns >= output.extent(1).typical() + 32 || pixels > kMostPixelsPerThread || registers > 255 ||
            config.resident == 0 || shared_bytes > site.gpu().shared_bytes_per_block) {
          continue;
        }
        const std::string name = formatted("{}_{}_{}x16x{}_w{}", pool != nullptr ? "stempool" : "stem",
                                           stored_type(site.narrowed(0)), warps * slabs, columns, warps);
        candidates.push_back({name, estimate_stem(site, window, output, config),
                              [=](Tactic& tactic) { write_stem(site, *weights, config, name, tactic); }});
      }
    }
  }
}

}  // namespace ingot::cuda
