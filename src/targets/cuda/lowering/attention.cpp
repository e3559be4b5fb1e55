#include "targets/cuda/lowering/attention.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/matmul.h"
#include "targets/cuda/lowering/map.h"
#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kMostHeadDepth = 128;

struct FlashConfig {
  int warps, slabs, keys, teams, stages;
  std::int64_t depth, value_depth;

  int threads() const { return 32 * warps * teams; }
  int queries() const { return 16 * warps * slabs; }
  int padded_depth() const { return static_cast<int>(ceil_div(depth, 16) * 16); }
  int padded_value_depth() const { return static_cast<int>(ceil_div(value_depth, 32) * 32); }
  int registers() const { return slabs * (padded_depth() / 4 + padded_value_depth() / 2 + keys / 2) + keys / 4 + 40; }
  int shared_bytes() const {
    const int stage_bytes = teams * keys * (2 * padded_depth() + 2 * padded_value_depth() + 32);
    const int merging_bytes = (teams - 1) * queries() * (padded_value_depth() + 8) * 4;
    return queries() * (2 * padded_depth() + 16) + std::max(stages * stage_bytes, merging_bytes);
  }
  int resident(const Gpu& gpu) const { return gpu.resident_blocks(threads(), registers(), shared_bytes()); }
};

Extent flash_blocks(const Shape& result, const FlashConfig& config) {
  return result[0] * result[1] * ceil_div(result[2], Extent(config.queries()));
}

void write_flash(const Site& site, const FlashConfig& config, const std::string& name, Tactic& tactic) {
  const Node& node = site.anchor();
  const Shape& result = node.output()->shape();
  const Extent& keys = node.input(1)->shape()[2];
  std::vector<Matrices> operands;
  for (int operand = 0; operand < 3; ++operand) {
    const Shape& own = node.input(operand)->shape();
    const Shape shape{result[0], result[1], own[2], own[3]};
    const Place& place = site.place(node.input(operand));
    const Matrices matrices{place.viewed(place.layout.expanded(shape)), shape, {0, 1}, {2}, {3}};
    operands.push_back(matrices.is_chunked(site.narrowed(operand))
                           ? matrices
                           : pack_matrices(*site.stage, tactic, matrices, site.narrowed(operand)));
  }

  KernelWriter kernel = site.kernel(tactic);
  for (int operand = 0; operand < 3; ++operand) {
    kernel.set_rows(std::string(1, "qkv"[operand]), operands[operand].place,
                    {operands[operand].batch, operands[operand].rows});
  }
  const bool biased = node.inputs().size() > 3;
  if (biased) {
    BodyWriter reader = site.body(kernel, {{result[0], result[1], result[2], keys}, {{0, 1}, {2}, {3}}, 2, 2});
    kernel.add_to_config(reader.finish_reader("bias", reader.compute(node.input(3)), DType::kFloat32));
  }
  kernel.set_type("Element", stored_type(site.narrowed(0)));
  kernel.set("kWarps", config.warps);
  kernel.set("kSlabs", config.slabs);
  kernel.set("kKeys", config.keys);
  kernel.set("kTeams", config.teams);
  kernel.set("kStages", config.stages);
  kernel.set("kDepth", config.depth);
  kernel.set("kValueDepth", config.value_depth);
  kernel.set_flag("kBiased", biased);
  kernel.set_flag("kWholeTiles", is_multiple(keys, config.keys));
  kernel.set_number("scale", node.as<Attention>()->scale * site.narrowed(0).scale * site.narrowed(1).scale);
  kernel.set_number("value_scale", site.narrowed(2).scale);
  kernel.set_extent("queries", result[2]);
  kernel.set_extent("keys", keys);
  site.add_stores(kernel, {result, {{0, 1}, {2}, {3}}, 2, 8});
  kernel.finish(name, "attention.cuh", "FlashAttention<Config, Body>{args}.run()",
                {{flash_blocks(result, config)},
                 config.threads(),
                 config.shared_bytes(),
                 1,
                 std::clamp(config.resident(site.gpu()), 1, 4)});
}

double estimate_flash(const Site& site, const FlashConfig& config) {
  const Gpu& gpu = site.gpu();
  const double keys = typical(site.anchor().input(1)->shape()[2]);
  const double each = std::ceil(typical(flash_blocks(site.anchor().output()->shape(), config)) / gpu.multiprocessors);
  const double depths = config.padded_depth() + config.padded_value_depth();
  const double resident = std::clamp<double>(config.resident(gpu), 1, each);
  const double tiles = std::ceil(keys / (config.keys * config.teams));
  const double walked = std::min(tiles * config.keys, config.teams > 1 ? tiles * config.keys : keys + 8);
  const double issued =
      walked * (config.slabs * (depths * 128 / gpu.tensor_operations_per_cycle / 2 + 4) + depths / 24) +
      tiles * (40 + config.slabs * 50) + 150 * config.slabs + keys * depths / 8 * 12 / config.threads();
  // A warp alone issues about every other cycle, and waits for whatever is not yet fetched.
  const double fetching = 700 + (config.queries() * config.padded_depth() + keys * depths) / 28 +
                          (config.stages == 2 ? 200 * (tiles - 1) : 0);
  const double alone = 2 * issued + fetching + (config.teams > 1 ? 150 + 70 * config.teams : 0);
  const double busy =
      each * std::max(issued * config.threads() / 128, (config.queries() * depths + keys * depths) / 24);
  const double cycles = std::max(busy, std::ceil(each / resident) * alone) + 0.3 * std::min(busy, alone);
  return gpu.launch_microseconds() + cycles / gpu.cycles_per_microsecond;
}

}  // namespace

bool has_flash_kernel(const Node& attention, const Gpu& gpu) {
  const std::vector<Storage>& narrowed = attention.narrowed_operands;
  if (narrowed.size() < 3 || attention.as<Attention>()->scale <= 0) return false;
  const DType element = narrowed[0].dtype;
  const auto is_small = [](const Extent& depth) {
    return depth.is_constant() && depth != 0 && depth.constant() <= kMostHeadDepth;
  };
  return gpu.has_half_tensor_cores(element) && narrowed[1].dtype == element && narrowed[2].dtype == element &&
         is_small(attention.input(0)->shape()[3]) && is_small(attention.input(2)->shape()[3]) &&
         attention.input(1)->shape()[2].bounds().min > 0;
}

Candidates list_attention(const Site& site) {
  const Node& node = site.anchor();
  const Gpu& gpu = site.gpu();
  const Extent& all_keys = node.input(1)->shape()[2];
  Candidates candidates;
  const auto consider = [&](const FlashConfig& config) {
    const std::int64_t stage_keys = std::int64_t{config.keys} * config.teams;
    const std::int64_t tiles = ceil_div(all_keys.typical(), stage_keys);
    if ((config.stages == 1) != (all_keys.bounds().max <= stage_keys) || config.stages > tiles + 1) return;
    const bool oversized = config.queries() >= node.output()->shape()[2].typical() + 32 * config.slabs ||
                           stage_keys >= 2 * all_keys.typical();
    const bool crowded =
        config.teams > 1 && flash_blocks(node.output()->shape(), config).typical() > 2 * gpu.multiprocessors;
    const bool fits =
        config.registers() <= 240 && config.shared_bytes() <= gpu.shared_bytes_per_block && config.resident(gpu) > 0;
    // The first is the smallest, which fits any GPU.
    if (!candidates.empty() && (oversized || crowded || !fits || config.threads() > 512)) return;
    const std::string name = formatted("attention_{}_{}x{}_w{}_t{}_s{}", stored_type(site.narrowed(0)),
                                       config.queries(), config.keys, config.warps, config.teams, config.stages);
    candidates.push_back(
        {name, estimate_flash(site, config), [=](Tactic& tactic) { write_flash(site, config, name, tactic); }});
  };
  for (const int keys : {32, 64}) {
    for (const int slabs : {1, 2}) {
      for (const int warps : {1, 2, 4, 7, 8}) {
        for (const int teams : {1, 2, 4, 8}) {
          for (const int stages : {1, 2, 3, 5}) {
            consider({warps, slabs, keys, teams, stages, node.input(0)->shape()[3].constant(),
                      node.input(2)->shape()[3].constant()});
          }
        }
      }
    }
  }
  return candidates;
}

}  // namespace ingot::cuda
