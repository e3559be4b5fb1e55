#include <algorithm>
#include <cmath>

#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

/// What a thread needs besides its sums and the operands of its stores.
constexpr int kWorkingRegisters = 38;
constexpr int kBarrierBytes = 256;
constexpr int kMostStages = 12;

enum class Teamwork { kOneGroup, kTwoOnATile, kAlternate };

struct HopperConfig {
  Teamwork teamwork;
  int slabs, columns, row_bytes;
  int resident = 1, split = 1;
  bool pair = false;
  int stages = 0;

  int groups() const { return teamwork == Teamwork::kOneGroup ? 1 : 2; }
  int rows() const { return 64 * slabs * (teamwork == Teamwork::kTwoOnATile ? 2 : 1); }
  int sums() const { return slabs * columns / 2; }
  /// A whole producer warpgroup hands its registers to the consumers.
  bool trades_registers() const { return groups() == 2 && resident == 1 && sums() >= 96; }
  int threads() const { return 128 * groups() + (trades_registers() ? 128 : 32); }
  int registers() const {
    const int warps_per_scheduler = (threads() / 32 * resident + 3) / 4;
    return trades_registers() ? 232 : std::min(248, 512 / warps_per_scheduler / 8 * 8);
  }
  int stage_bytes() const { return (rows() + columns) * row_bytes; }
  int inbox_bytes() const { return exchange_bytes(rows(), columns, split); }
  int shared_bytes() const { return stages * stage_bytes() + inbox_bytes() + kBarrierBytes; }
  int cluster() const { return pair ? 2 : split; }
};

Extent steps_per_tap(const Product& product, int row_bytes) {
  return ceil_div(product.chunked_channels() * product.element_bytes(), Extent(row_bytes));
}

/// Each is the work of one cluster.
Extent cluster_tiles(const Product& product, const HopperConfig& config) {
  return product.batches * ceil_div(product.rows, Extent(config.rows() * (config.pair ? 2 : 1))) *
         ceil_div(product.columns, Extent(config.columns));
}

Extent count_blocks(const Product& product, const HopperConfig& config) {
  const Extent tiles = cluster_tiles(product, config);
  if (config.split > 1) return tiles * config.split;
  return min(tiles, product.site.gpu().multiprocessors * config.resident / config.cluster()) * config.cluster();
}

bool fits_im2col(const Window& window) {
  const auto is_small = [](const Extent& corner) { return corner.bounds().min >= -128 && corner.bounds().max <= 127; };
  for (int axis = 0; axis < 2; ++axis) {
    const std::int64_t reach = (window.size[axis] - 1) * window.dilation[axis];
    if (window.stride[axis] > 8 || reach > 255 || !is_small(window.pad_before[axis]) ||
        !is_small(window.pad_after[axis] - reach))
      return false;
  }
  return true;
}

bool suits_hopper(const Product& product) {
  // TMA would hand TF32 operands over unrounded, and its coordinates have 32 bits.
  const auto fits = [](const Extent& extent) { return extent.bounds().max < (std::int64_t{1} << 31) - 1024; };
  return product.site.gpu().tier == Tier::kHopper && product.element_bytes() <= 2 && fits(product.columns) &&
         fits(product.channels) && fits(product.batches) &&
         (product.window ? fits_im2col(*product.window) && !product.may_be_all_padding() : fits(product.rows));
}

/// The form follows the kernel. The numbers are a least-squares fit to a thousand timings on an H100.
double estimate_hopper(const Product& product, const HopperConfig& config) {
  const Gpu& gpu = product.site.gpu();
  const double steps = std::ceil(typical(steps_per_tap(product, config.row_bytes) * product.taps()) / config.split);
  const double tiles = typical(cluster_tiles(product, config)) * config.cluster();
  const double multiprocessors = gpu.multiprocessors_in_clusters(config.cluster());
  const double each = std::ceil(tiles / multiprocessors);
  const double resident = std::min<double>(each, config.resident);

  // A wgmma takes a cycle for each two columns, unless reading its operands from shared memory takes longer.
  const double multiply =
      config.rows() / 64.0 * config.row_bytes / 32 * std::max(config.columns / 2.0, (64 + config.columns) / 3.6);
  const double received = (config.rows() * (product.window ? 1.36 : 1) + config.columns) * config.row_bytes / 82;
  const double requested = (config.rows() + config.columns / (config.pair ? 2.0 : 1.0)) * config.row_bytes *
                           std::min(tiles, multiprocessors) / (2.6 * gpu.l2_bytes_per_cycle);
  const double latency = steps * each > config.stages ? 460 / (config.stages - 0.5) / resident : 0;
  const double tile =
      steps * overlapped(std::max(0.69 * multiply, 92 / resident), std::max({received, requested, latency}), 0.47);

  const double elements = config.rows() * config.columns / static_cast<double>(config.split);
  const double store = 130 + elements * (product.site.pointwise_instructions() + 3) /
                                 (config.teamwork == Teamwork::kTwoOnATile ? 160 : 215);
  const bool overlaps = config.teamwork == Teamwork::kAlternate || resident > 1;
  const double cycles =
      overlaps ? tile + store + (each - 1) * std::max(tile, 0.56 * (tile + store)) : each * (tile + store);
  const double cluster = config.split > 1 ? each * (190 + config.inbox_bytes() / 12.0) : config.pair ? 220 : 0;
  // A block that fills its multiprocessor keeps the next launch from starting early.
  const double crowding = config.resident == 1 ? 0.12 : 0;
  const double streaming = gpu.streaming_microseconds(typical(product.site.bytes()));
  return gpu.launch_microseconds() + crowding +
         overlapped((cycles + cluster) / gpu.cycles_per_microsecond, 0.8 * streaming, 0.78);
}

TensorMap window_map(KernelWriter& kernel, const Product& product, const Place& image, const HopperConfig& config) {
  const Window& window = *product.window;
  TensorMap map = image_map(kernel, image, config.row_bytes);
  map.box = {config.row_bytes / product.element_bytes(), config.rows()};
  map.steps = {1, window.stride[1], window.stride[0], 1};
  for (const int axis : {1, 0}) {
    map.lower_corner.push_back(0 - window.pad_before[axis]);
    map.upper_corner.push_back(window.pad_after[axis] - (window.size[axis] - 1) * window.dilation[axis]);
  }
  return map;
}

void write_hopper(const Product& product, const HopperConfig& config, const std::string& name, Tactic& tactic) {
  const Matrices a = product.readable_a(tactic, true);
  // A step never spans two taps, so each tap's weights are padded to whole steps.
  const Extent tap_channels =
      product.taps() == 1 ? product.chunked_channels()
                          : steps_per_tap(product, config.row_bytes) * (config.row_bytes / product.element_bytes());
  const Place b = product.packed_b(tactic, tap_channels);

  KernelWriter kernel = product.site.kernel(tactic);
  product.configure(kernel);
  const TensorMap a_map = product.window ? window_map(kernel, product, a.place, config)
                                         : tile_map(kernel, a, config.rows(), config.row_bytes);
  const TensorMap b_map =
      tile_map(kernel, {b, b.layout.shape(), {0}, {1}, {2}}, config.columns / (config.pair ? 2 : 1), config.row_bytes);
  kernel.add_map(a_map);
  kernel.add_map(b_map);
  kernel.set_flag("kBatchedA", a_map.extents[2] != 1);
  kernel.set_flag("kBatchedB", b_map.extents[2] != 1);
  kernel.set("kGroups", config.groups());
  kernel.set("kSlabs", config.slabs);
  kernel.set("kColumns", config.columns);
  kernel.set("kRowBytes", config.row_bytes);
  kernel.set("kStages", config.stages);
  kernel.set("kSplit", config.split);
  kernel.set_flag("kAlternate", config.teamwork == Teamwork::kAlternate);
  kernel.set_flag("kPair", config.pair);
  kernel.set_flag("kTradesRegisters", config.trades_registers());
  const BodyWriter stores = product.site.add_stores(kernel, product.result, product.rescale());
  kernel.set("kAhead", groups_ahead(stores, config.slabs, config.columns,
                                    config.registers() - config.sums() - kWorkingRegisters));
  kernel.counts_to(cluster_tiles(product, config) * config.cluster());
  kernel.finish(name, "product_hopper.cuh", "HopperProduct<Config, Body>(args).run()",
                {{count_blocks(product, config)},
                 config.threads(),
                 config.shared_bytes(),
                 config.cluster(),
                 config.resident,
                 true});
}

/// Gives the configuration as many stages as fit and are of use. False if it cannot work, or could not win.
bool complete(const Product& product, HopperConfig& config) {
  const Gpu& gpu = product.site.gpu();
  if (config.sums() + kWorkingRegisters > config.registers()) return false;
  if (config.columns >= product.columns.typical() + 32 ||
      (config.rows() > 64 && config.rows() >= 2 * product.rows.typical()))
    return false;

  const Extent steps = steps_per_tap(product, config.row_bytes) * product.taps();
  const std::int64_t tiles = cluster_tiles(product, config).typical() * config.cluster();
  const std::int64_t slots = std::int64_t{gpu.multiprocessors} * config.resident;
  if (config.split > 1) {
    if (config.teamwork == Teamwork::kAlternate || steps.bounds().min < config.split || tiles > slots) return false;
  }
  if (config.teamwork == Teamwork::kAlternate && tiles <= slots) return false;
  if (config.pair && (steps.typical() < 4 || config.columns < 96 || product.rows.typical() < 2 * config.rows()))
    return false;
  if (config.resident > 2 && tiles <= slots - gpu.multiprocessors) return false;

  const int room = std::min(gpu.shared_bytes_per_block, gpu.shared_bytes_per_multiprocessor / config.resident - 1024);
  const std::int64_t useful = ceil_div(steps.typical(), config.split) * ceil_div(tiles, slots);
  const std::int64_t fitting = (room - config.inbox_bytes() - kBarrierBytes) / config.stage_bytes();
  // A stage is released only once the next is being multiplied, so a ring needs two.
  const std::int64_t least = steps.bounds().max <= config.split ? 1 : 2;
  config.stages = static_cast<int>(std::min<std::int64_t>({std::max(useful, least), fitting, kMostStages}));
  return config.stages >= std::max(least, std::min<std::int64_t>(useful, 3));
}

std::string hopper_name(const Product& product, const HopperConfig& config) {
  const char* teamwork = config.teamwork == Teamwork::kOneGroup    ? "g1"
                         : config.teamwork == Teamwork::kAlternate ? "alt"
                                                                   : "g2";
  return formatted("wgmma_{}_{}x{}x{}_{}_s{}_r{}{}{}", stored_type(product.element()), config.rows(), config.columns,
                   config.row_bytes / product.element_bytes(), teamwork, config.stages, config.resident,
                   config.split > 1 ? formatted("_split{}", config.split) : "", config.pair ? "_pair" : "");
}

/// The row lengths that waste least of a tap's channels.
std::vector<int> useful_row_bytes(const Product& product) {
  const Extent tap_bytes = product.chunked_channels() * product.element_bytes();
  std::vector<int> useful;
  for (const int row_bytes : {128, 64, 32}) {
    // Padding would reach into another group's channels, or need weights that only constants can be given.
    const bool must_be_whole = product.grouped || (!product.weights && product.taps() > 1);
    if (must_be_whole ? !is_multiple(tap_bytes, row_bytes) : row_bytes > 32 && 2 * tap_bytes.typical() <= row_bytes)
      continue;
    useful.push_back(row_bytes);
    if (is_multiple(tap_bytes, row_bytes) || tap_bytes.typical() > 4 * row_bytes || tap_bytes.typical() < row_bytes ||
        useful.size() == 2)
      break;
  }
  return useful;
}

}  // namespace

void list_hopper_products(const SharedProduct& product, Candidates& candidates) {
  if (!suits_hopper(*product)) return;
  const double packing = product->packing_microseconds(true);
  const auto consider = [&](HopperConfig config) {
    if (!complete(*product, config)) return;
    const std::string name = hopper_name(*product, config);
    candidates.push_back({name, packing + estimate_hopper(*product, config),
                          [product, config, name](Tactic& tactic) { write_hopper(*product, config, name, tactic); }});
  };
  for (const int row_bytes : useful_row_bytes(*product)) {
    for (const Teamwork teamwork : {Teamwork::kOneGroup, Teamwork::kTwoOnATile, Teamwork::kAlternate}) {
      for (const int slabs : {1, 2}) {
        for (const int columns : {32, 64, 96, 128, 160, 192, 256}) {
          for (const int resident : {1, 2, 3}) {
            for (const int split : {1, 2, 3, 4, 6, 8}) consider({teamwork, slabs, columns, row_bytes, resident, split});
            consider({teamwork, slabs, columns, row_bytes, resident, 1, true});
          }
        }
      }
    }
  }
}

}  // namespace ingot::cuda
