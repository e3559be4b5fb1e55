#include <algorithm>
#include <cmath>

#include "targets/cuda/lowering/contraction.h"
#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

/// Every tap's products are unrolled.
constexpr std::int64_t kMostPatchTaps = 25;
constexpr int kPatchBarrierBytes = 256;
/// A barrier takes 8 bytes. There are two for each stage, and three more.
constexpr int kMostPatchStages = (kPatchBarrierBytes / 8 - 3) / 2;

struct PatchConfig {
  int slabs, columns, row_bytes, resident;
  int steps = 1, stages = 0;
  Dims box;

  int sums() const { return slabs * columns / 2; }
  bool trades_registers() const { return resident == 1 && sums() >= 96; }
  int registers() const { return trades_registers() ? 232 : resident == 1 ? 168 : 96; }
  int stage_bytes() const { return static_cast<int>(ceil_div(box[1] * box[2] * row_bytes, 1024) * 1024); }
  int weight_bytes(const Product& product) const {
    return static_cast<int>(product.taps()) * steps * columns * row_bytes;
  }
  int shared_bytes(const Product& product) const {
    return weight_bytes(product) + stages * stage_bytes() + kPatchBarrierBytes;
  }
};

Extent patch_tiles(const Product& product, const PatchConfig& config) {
  return product.a.shape[0] * ceil_div(product.output_extent[0], Extent(8)) *
         ceil_div(product.output_extent[1], Extent(8 * config.slabs));
}

std::int64_t column_blocks(const Product& product, const PatchConfig& config) {
  return ceil_div(product.columns.constant(), config.columns);
}

Extent patch_blocks(const Product& product, const PatchConfig& config) {
  return min(
      patch_tiles(product, config),
      std::max<std::int64_t>(1, product.site.gpu().multiprocessors * config.resident / column_blocks(product, config)));
}

double estimate_patch(const Product& product, const PatchConfig& config, const Extent& bytes) {
  const Gpu& gpu = product.site.gpu();
  const double each =
      std::ceil(typical(patch_tiles(product, config) * column_blocks(product, config)) / gpu.multiprocessors);
  const double tile = typical(product.taps() * config.steps * config.slabs) * config.row_bytes / 32 *
                      std::max(config.columns / 2.0, (64 + config.columns) / 3.6);
  const double store = 250 + config.sums() * 2 * (product.site.pointwise_instructions() + 4);
  const double cycles = config.stage_bytes() / 56.0 + config.weight_bytes(product) / 100.0 + store +
                        each * std::max(tile, (tile + store) / 2);
  const double working = 0.93 * cycles / gpu.cycles_per_microsecond;
  const double streaming = gpu.streaming_microseconds(typical(bytes));
  return gpu.launch_microseconds() + (config.resident == 1 ? 0.12 : 0) + overlapped(working, streaming, 0.2);
}

void write_patch(const Product& product, const Site* pool, const PatchConfig& config, const std::string& name,
                 Tactic& tactic) {
  const Site& site = product.site;
  const Matrices a = product.readable_a(tactic, true);
  const Place b = product.packed_b(tactic, config.steps * config.row_bytes / product.element_bytes());
  KernelWriter kernel = site.kernel(tactic);
  TensorMap image = image_map(kernel, a.place, config.row_bytes);
  image.box = config.box;
  kernel.add_map(image);
  kernel.add_map(tile_map(kernel, {b, b.layout.shape(), {0}, {1}, {2}}, config.columns, config.row_bytes));

  set_planar_window(kernel, *product.window, planar_space(product.a.shape), planar_space(product.result.shape));
  kernel.set_type("Element", stored_type(product.element()));
  kernel.set("kSlabs", config.slabs);
  kernel.set("kColumns", config.columns);
  kernel.set("kRowBytes", config.row_bytes);
  kernel.set("kSteps", config.steps);
  kernel.set("kStages", config.stages);
  kernel.set_flag("kTradesRegisters", config.trades_registers());
  kernel.set_flag("kPooled", pool != nullptr);
  kernel.set_extent("columns", product.columns);
  kernel.counts_to(product.rows);
  if (pool != nullptr) {
    site.add_activation(kernel, "Activation", product.result, product.rescale(), 1);
    pool->add_stores(kernel, planar_space(pool->anchor().output()->shape(), 8));
    kernel.set("kAhead", config.columns / 32);
  } else {
    const BodyWriter stores = site.add_stores(kernel, product.result, product.rescale());
    kernel.set("kAhead", groups_ahead(stores, config.slabs, config.columns, config.registers() - config.sums() - 36));
  }
  kernel.finish(name, "conv_patch.cuh",
                formatted("PatchConv<Config, {}, Body>{{args}}.run()", pool != nullptr ? "Activation" : "Body"),
                {{patch_blocks(product, config), column_blocks(product, config)},
                 config.trades_registers() ? 384 : 288,
                 config.shared_bytes(product),
                 1,
                 config.resident,
                 true});
}

bool halves_the_image(const Pool& pool) {
  return !pool.ceil_mode && pool.window == Window{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
}

}  // namespace

void list_patch_convs(const SharedProduct& product, const Site* pool, Candidates& candidates) {
  const Gpu& gpu = product->site.gpu();
  if (gpu.tier != Tier::kHopper || !product->window || !product->weights || product->grouped ||
      product->may_be_all_padding() || product->element_bytes() > 2)
    return;
  const Window& window = *product->window;
  if (window.stride != Dims{1, 1} || product->taps() == 1 || product->taps() > kMostPatchTaps) return;
  if (pool != nullptr && !halves_the_image(*pool->anchor().as<Pool>())) return;
  const std::optional<Site> pooling = pool != nullptr ? std::optional(*pool) : std::nullopt;
  const Extent bytes = pool != nullptr ? chain_bytes(std::vector{product->site, *pool}) : product->site.bytes();
  const std::int64_t channel_bytes = product->chunked_channels().constant() * product->element_bytes();

  for (const int columns : {32, 64, 128}) {
    for (const int slabs : {1, 2, 4}) {
      for (const int resident : {1, 2}) {
        PatchConfig config{slabs, columns,
                           channel_bytes <= 32                                    ? 32
                           : channel_bytes % 128 == 0 || channel_bytes % 128 > 96 ? 128
                                                                                  : 64,
                           resident};
        config.steps = static_cast<int>(ceil_div(channel_bytes, config.row_bytes));
        config.box = {config.row_bytes / product->element_bytes(), input_span(window, 1, 8 * slabs),
                      input_span(window, 0, 8), 1};
        if (config.box[1] > 256 || config.box[2] > 256 || config.steps > 16 || (pool != nullptr && slabs % 2 != 0))
          continue;
        const int room = std::min(gpu.shared_bytes_per_block, gpu.shared_bytes_per_multiprocessor / resident - 1024);
        config.stages = std::min(
            {2 + 2 * config.steps, kMostPatchStages, (room - config.shared_bytes(*product)) / config.stage_bytes()});
        if (config.stages < 2 || config.sums() + 48 > config.registers() || columns >= product->columns.constant() + 32)
          continue;
        const std::string name =
            formatted("{}_{}_8x{}x{}_s{}_r{}", pool != nullptr ? "patchpool" : "patch", stored_type(product->element()),
                      8 * slabs, columns, config.stages, resident);
        candidates.push_back(
            {name, product->packing_microseconds(true) + estimate_patch(*product, config, bytes),
             [=](Tactic& tactic) { write_patch(*product, pooling ? &*pooling : nullptr, config, name, tactic); }});
      }
    }
  }
}

}  // namespace ingot::cuda
