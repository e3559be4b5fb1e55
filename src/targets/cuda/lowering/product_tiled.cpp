#include <algorithm>
#include <array>
#include <cmath>

#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

struct WarpGrid {
  int down, across, slabs, warp_columns;
};

constexpr std::array kWarpGrids{
    WarpGrid{1, 1, 1, 32}, WarpGrid{1, 2, 1, 32}, WarpGrid{2, 1, 1, 32}, WarpGrid{2, 2, 1, 32}, WarpGrid{4, 1, 1, 32},
    WarpGrid{4, 1, 2, 32}, WarpGrid{2, 2, 2, 32}, WarpGrid{4, 1, 1, 96}, WarpGrid{4, 1, 2, 64}, WarpGrid{2, 2, 2, 64},
    WarpGrid{4, 1, 2, 96}, WarpGrid{2, 2, 4, 32}, WarpGrid{2, 4, 4, 32}, WarpGrid{2, 2, 4, 64}, WarpGrid{4, 2, 4, 64},
    WarpGrid{2, 2, 3, 64}, WarpGrid{4, 1, 4, 64}, WarpGrid{2, 4, 4, 64}, WarpGrid{4, 2, 3, 64}, WarpGrid{1, 2, 4, 32},
};

struct TiledConfig {
  WarpGrid warps;
  bool tensor_cores;
  int row_bytes, stages, split;
  /// Before cp.async, the next step waits in registers, and more than two stages hide nothing.
  bool holds_copies;

  int threads() const { return 32 * warps.down * warps.across; }
  int rows() const { return 16 * warps.down * warps.slabs; }
  int columns() const { return warps.across * warps.warp_columns; }
  int sums() const { return warps.slabs * warps.warp_columns / 2; }
  bool overlapped() const { return tensor_cores && stages > 2 && row_bytes > 32; }
  int registers() const {
    const int held = holds_copies && stages > 1 ? stage_bytes() / threads() / 4 : 0;
    return std::min(255, sums() + (tensor_cores ? 64 : 56 + 8 * warps.slabs) + sums() / (overlapped() ? 2 : 4) + held);
  }
  int stage_bytes() const { return (rows() + columns()) * row_bytes; }
  int shared_bytes() const { return stages * stage_bytes(); }
};

Extent tiled_depth(const Product& product) { return product.chunked_channels() * product.taps(); }

Extent count_tiles(const Product& product, const TiledConfig& config) {
  return product.batches * ceil_div(product.rows, Extent(config.rows())) *
         ceil_div(product.columns, Extent(config.columns()));
}

/// Of one step of one block, on a multiprocessor that holds this many warps in all.
double multiplying_cycles(const Product& product, const TiledConfig& config, double warps) {
  const Gpu& gpu = product.site.gpu();
  const double operations = 2.0 * config.rows() * config.columns() * config.row_bytes / product.element_bytes();
  // Plain multiply-adds share their issue slots with the loads, which weigh less in a larger tile.
  const double rate = config.tensor_cores ? gpu.tensor_operations_per_cycle * 2 / product.element_bytes()
                                          : gpu.plain_operations_per_cycle * 0.8 / (1 + 6.0 / config.sums());
  const double stalls = config.overlapped() ? 0.33 : config.tensor_cores ? 2 : 1;
  return operations / rate / std::min(1.0, warps / 4) * (1 + stalls / warps);
}

/// Of one step of one block.
double shared_memory_cycles(const TiledConfig& config) {
  const WarpGrid& warps = config.warps;
  // A plain load of 16 bytes takes two cycles where neighbouring lanes read the same row, and four for the columns.
  const double each_chunk =
      config.tensor_cores ? (16 * warps.slabs + warps.warp_columns) / 8.0 : 4 * warps.slabs + warps.warp_columns;
  return config.stage_bytes() / 128.0 + each_chunk * config.row_bytes / 16 * warps.down * warps.across;
}

double estimate_tiled(const Product& product, const TiledConfig& config) {
  const Gpu& gpu = product.site.gpu();
  const double steps =
      std::ceil(typical(tiled_depth(product)) * product.element_bytes() / config.row_bytes / config.split);
  const double blocks = typical(count_tiles(product, config)) * config.split;
  const double each = std::ceil(blocks / gpu.multiprocessors);
  const double resident =
      std::min<double>(each, gpu.resident_blocks(config.threads(), config.registers(), config.shared_bytes()));
  const double warps = resident * config.threads() / 32;

  const double bandwidth = std::min(48.0, gpu.l2_bytes_per_cycle / std::min<double>(blocks, gpu.multiprocessors));
  const double latency = (600.0 / std::max(1, config.stages - 1) + 120) / resident;
  const double multiplying = multiplying_cycles(product, config, warps);
  const double moving = std::max(shared_memory_cycles(config), 0.8 * config.stage_bytes() / bandwidth);
  const double barrier = std::min(230.0, 40 + multiplying / 2) / resident;
  const double step = std::max(overlapped(multiplying, moving, 0.08) + barrier, latency);

  const double store =
      config.rows() * config.columns() * (product.site.pointwise_instructions() + 5) / (24 * std::min(4.0, warps));
  const double share_bytes = 4.0 * config.rows() * config.columns();
  const double meeting =
      config.split > 1 ? 2200 + share_bytes * (config.split / 48.0 + 4.5 * blocks / gpu.l2_bytes_per_cycle) : 0;
  const double cycles = each * (steps * step + store / config.split + 900 / resident) + meeting - 900;
  const double streaming = gpu.streaming_microseconds(typical(product.site.bytes()));
  const double working = cycles / gpu.cycles_per_microsecond;
  return gpu.launch_microseconds() + overlapped(working, streaming, 0.2);
}

/// Zero for a lone row or column, since even a copy that reads nothing must be aligned.
std::optional<Extent> aligned_stride(const Layout& layout, const std::vector<int>& axes) {
  return layout.merged(axes).empty() ? Extent(0) : layout.stride(axes);
}

void write_tiled(const Product& product, const TiledConfig& config, const std::string& name, Tactic& tactic) {
  const Matrices a = product.readable_a(tactic, false);
  const Place b = product.packed_b(tactic, product.chunked_channels());
  KernelWriter kernel = product.site.kernel(tactic);
  product.configure(kernel);
  kernel.set_flag("kTensorCores", config.tensor_cores);
  kernel.set("kWarpsDown", config.warps.down);
  kernel.set("kWarpsAcross", config.warps.across);
  kernel.set("kSlabs", config.warps.slabs);
  kernel.set("kWarpColumns", config.warps.warp_columns);
  kernel.set("kRowBytes", config.row_bytes);
  kernel.set("kStages", config.stages);
  kernel.set("kSplit", config.split);
  kernel.set_flag("kWholeSteps", is_multiple(tiled_depth(product) * product.element_bytes(), config.row_bytes));
  kernel.set_flag("kWholeTaps", is_multiple(product.chunked_channels() * product.element_bytes(), config.row_bytes));
  kernel.set_flag("kWholeRows", is_multiple(product.rows, config.rows()));
  kernel.set_flag("kWholeColumns", is_multiple(round_up(product.columns, 32), config.columns()));
  kernel.set_flag("kOverlapped", config.overlapped());
  kernel.set("kHeight", product.window ? product.window->size[0] : 1);
  kernel.set("kBreadth", product.window ? product.window->size[1] : 1);
  kernel.set_extent("depth", tiled_depth(product));
  kernel.set_extent("packed_columns", round_up(product.columns, 32));
  kernel.set_rows("b", b, {{0}, {1}});
  const auto set_stride = [&](const char* name, const Extent& stride) {
    kernel.add_to_config(
        formatted("  static INGOT_DEVICE Offset {}(const Args& args) {{ return {}; }}\n", name, kernel.stride(stride)));
  };
  const std::optional<Extent> a_stride = product.window ? std::nullopt : aligned_stride(a.place.layout, a.rows);
  kernel.set_flag("kEvenRows", a_stride.has_value());
  set_stride("a_stride", a_stride.value_or(0));
  set_stride("b_stride", b.layout.stride({1}).value());
  if (product.window) {
    const Layout& image = a.place.layout;
    const Layout groups{{{{product.batches, product.grouped ? product.channels : 0}}, image.axes[0]}, image.offset};
    kernel.set_rows("a", a.place.viewed(groups), {{0}, {1}});
    const std::string down = kernel.stride(aligned_stride(image, {2}).value());
    kernel.add_to_config(formatted(
        "  static INGOT_DEVICE Offset pixel_offset(const Args& args, Index y, Index x) {{ return y * {} + x * {}; }}\n",
        down, kernel.stride(aligned_stride(image, {3}).value())));
  } else {
    kernel.set_rows("a", a.place, {a.batch, a.rows});
  }

  const Extent tiles = count_tiles(product, config);
  if (config.split > 1) kernel.set_meeting_place(tiles * (config.split * config.rows() * config.columns()), tiles);
  const BodyWriter stores = product.site.add_stores(kernel, product.result, product.rescale());
  kernel.set("kAhead",
             groups_ahead(stores, config.warps.slabs, config.warps.warp_columns, config.sums() <= 48 ? 48 : 0));
  const int resident = product.site.gpu().resident_blocks(config.threads(), config.registers(), config.shared_bytes());
  kernel.finish(name, "product_tiled.cuh", "TiledProduct<Config, Body>(args).run()",
                {{tiles, config.split}, config.threads(), config.shared_bytes(), 1, std::clamp(resident, 1, 4)});
}

}  // namespace

void list_tiled_products(const SharedProduct& product, Candidates& candidates) {
  const Gpu& gpu = product->site.gpu();
  const bool tensor_cores = gpu.has_tensor_cores(product->element());
  const Extent depth_bytes = tiled_depth(*product) * product->element_bytes();
  const double packing = product->packing_microseconds(false);

  for (const WarpGrid& warps : kWarpGrids) {
    for (const int row_bytes : {32, 64, 128}) {
      if (row_bytes == 32 ? depth_bytes.typical() > 32 : 2 * depth_bytes.typical() <= row_bytes) continue;
      const Extent steps = ceil_div(depth_bytes, Extent(row_bytes));
      for (const int split : {1, 2, 4, 8, 16}) {
        for (const int stages : {1, 2, 3, 4, 6}) {
          const TiledConfig config{warps, tensor_cores, row_bytes, stages, split, gpu.architecture < 80};
          const double blocks = typical(count_tiles(*product, config)) * split;
          if (split > 1 && (steps.typical() < 2 * split || blocks > 3.0 * gpu.multiprocessors)) continue;
          const std::int64_t useful =
              std::min<std::int64_t>(config.holds_copies ? 2 : 6, ceil_div(steps.typical(), split) + 1);
          if ((stages == 1) != (steps == 1) || stages > useful || (!tensor_cores && config.sums() > 64)) continue;
          if (config.shared_bytes() > gpu.shared_bytes_per_block) continue;
          const std::string name =
              formatted("{}_{}_{}x{}x{}_w{}x{}_s{}{}", tensor_cores ? "mma" : "fma", stored_type(product->element()),
                        config.rows(), config.columns(), row_bytes / product->element_bytes(), warps.down, warps.across,
                        stages, split > 1 ? formatted("_split{}", split) : "");
          candidates.push_back(
              {name, packing + estimate_tiled(*product, config),
               [product, config, name](Tactic& tactic) { write_tiled(*product, config, name, tactic); }});
        }
      }
    }
  }
}

}  // namespace ingot::cuda
