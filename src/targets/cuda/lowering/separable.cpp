#include "targets/cuda/lowering/separable.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/ops/pointwise.h"
#include "targets/cuda/lowering/contraction.h"
#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {
namespace {

/// Larger filters do not stay in registers.
constexpr std::int64_t kMostSeparableTaps = 25;
/// The product over the input's channels is unrolled.
constexpr int kMostExpansionDepth = 384;

struct Link {
  Site site;
  Weights weights;
};

struct Block {
  std::optional<Link> expansion, filtering, projection;
  Window window;
  Space input, output;
  int inputs = 0, hidden = 0, outputs = 0;
  int fixed_bytes_per_channel = 0;
  /// Whether the activations make finite numbers of the zeros in channels past the last.
  bool stays_finite = true;
  Extent bytes;

  const Site& first() const { return (expansion ? expansion : filtering)->site; }
  const Gpu& gpu() const { return first().gpu(); }
  int taps() const { return static_cast<int>(element_count(window.size)); }
  int depth() const { return (inputs + 15) / 16 * 16; }
  int reach(int axis, int count) const { return static_cast<int>(input_span(window, axis, count)); }
};

int whole(int count, int unit) { return (count + unit - 1) / unit; }

bool keeps_finite(const Node* node) {
  constexpr std::array kDefinedEverywhere{Fn::kNeg,     Fn::kAbs,      Fn::kErf,       Fn::kTanh,   Fn::kRelu,
                                          Fn::kSigmoid, Fn::kSoftplus, Fn::kSilu,      Fn::kGelu,   Fn::kGeluTanh,
                                          Fn::kAdd,     Fn::kSub,      Fn::kMul,       Fn::kMax,    Fn::kMin,
                                          Fn::kPrelu,   Fn::kLess,     Fn::kLessEqual, Fn::kSelect, Fn::kRound};
  const auto* pointwise = node->as<Pointwise>();
  return pointwise == nullptr || std::ranges::count(kDefinedEverywhere, pointwise->fn) > 0 ||
         (pointwise->fn == Fn::kDiv && node->input(1)->constant() != nullptr);
}

std::optional<Block> describe_block(std::span<const Site> chain) {
  const Gpu& gpu = chain.front().gpu();
  Block block;
  for (const Site& site : chain) {
    const Node& node = site.anchor();
    if (node.as<Conv>() == nullptr || site.computes(0) || !node.input(0)->shape()[1].is_constant()) return std::nullopt;
    const DType element = site.narrowed(0).dtype;
    const std::optional<Weights> weights = Weights::of(site);
    if (!weights || !gpu.has_half_tensor_cores(element) || site.narrowed(1).dtype != element ||
        element != chain.front().narrowed(0).dtype) {
      return std::nullopt;
    }
    std::optional<Link>& slot = is_depthwise(node) ? block.filtering
                                : block.filtering  ? block.projection
                                                   : block.expansion;
    if (slot || (!is_depthwise(node) && !is_pointwise(node))) return std::nullopt;
    slot = Link{site, *weights};
    if (&slot == &block.projection) continue;
    const std::optional<int> constants = site.count_channel_constants();
    if (!constants) return std::nullopt;
    block.fixed_bytes_per_channel = std::max(block.fixed_bytes_per_channel, 4 * std::max(1, *constants));
    block.stays_finite = block.stays_finite && std::ranges::all_of(site.fusion->nodes, keeps_finite);
  }
  if (!block.filtering) return std::nullopt;

  const Node& filtering = block.filtering->site.anchor();
  const Value* input = block.first().anchor().input(0);
  block.window = planar(filtering.as<Conv>()->window);
  block.input = planar_space(input->shape());
  block.output = planar_space(filtering.output()->shape());
  block.inputs = static_cast<int>(input->shape()[1].constant());
  block.hidden = static_cast<int>(filtering.output()->shape()[1].constant());
  block.outputs = static_cast<int>(chain.back().anchor().output()->shape()[1].constant());
  block.bytes = chain_bytes(chain);
  const Matrices pixels{block.first().place(input), input->shape(), {}, {}, {1}};
  if (!pixels.is_chunked(block.first().narrowed(0)) || block.hidden % 8 != 0 || block.taps() > kMostSeparableTaps ||
      (block.expansion && block.inputs > kMostExpansionDepth)) {
    return std::nullopt;
  }
  return block;
}

struct Tiling {
  int rows, columns, chunk, parts, warps;

  int part_channels = 0, patch_rows = 0, patch_columns = 0;
  int expand_slabs = 1;
  /// A thread's share of the depthwise convolution.
  int width = 2, down = 1, across = 1;
  /// The warps' shares of the projection.
  int warps_down = 1, warps_across = 1, slabs = 1, warp_columns = 32;
  int resident = 1;
  /// The instructions that the busiest warp issues for one chunk.
  double instructions = 0;

  int patch_pixels() const { return patch_rows * patch_columns; }
  /// Two neighbouring pixels lie in different halves of the banks.
  int hidden_pitch() const { return 2 * chunk % 128 == 64 ? 2 * chunk : 2 * chunk + 64; }
};

/// Calls `visit(name, bytes)` for each region of shared memory.
template <class Visit>
void for_each_region(const Block& block, const Tiling& tiling, Visit visit) {
  const int expands = block.expansion ? 1 : 0;
  const int projects = block.projection ? 1 : 0;
  const int patch_pitch = 2 * (block.expansion ? block.depth() : tiling.part_channels) + 16;
  const int packed_outputs = tiling.warps_across * tiling.warp_columns;
  visit("kPatchAt", tiling.patch_pixels() * patch_pitch);
  visit("kExpansionAt", expands * tiling.part_channels * patch_pitch);
  visit("kHiddenAt", expands * tiling.patch_pixels() * tiling.hidden_pitch());
  visit("kFiltersAt", 2 * block.taps() * tiling.part_channels);
  visit("kFilteredAt", projects * tiling.rows * tiling.columns * (2 * tiling.chunk + 16));
  visit("kProjectionAt", projects * packed_outputs * (2 * tiling.part_channels + 16));
  visit("kExpansionFixedAt", expands * tiling.part_channels * block.fixed_bytes_per_channel);
  visit("kFilteringFixedAt", tiling.part_channels * block.fixed_bytes_per_channel);
  visit("kInboxAt",
        projects * (16 + exchange_bytes(16 * tiling.warps_down * tiling.slabs, packed_outputs, tiling.parts)));
}

int separable_shared_bytes(const Block& block, const Tiling& tiling) {
  int total = 0;
  for_each_region(block, tiling, [&](const char* /*name*/, int bytes) { total += bytes; });
  return total;
}

/// A warp's instructions for a product of this size, counting an mma or an ldmatrix as the cycles that it takes.
double product_instructions(int slabs, int columns, int depth) {
  return depth / 16.0 * (slabs * columns / 8.0 * 6 + (slabs + columns / 16.0) * 8);
}

double share_out_expansion(const Block& block, Tiling& tiling) {
  double least = 1e9;
  for (const int slabs : {1, 2}) {
    const int rounds = whole(whole(tiling.patch_pixels(), 16 * slabs) * tiling.chunk / 32, tiling.warps);
    const double cost = rounds * (product_instructions(slabs, 32, block.depth()) + 25 +
                                  slabs * 16 * (block.expansion->site.pointwise_instructions() + 1));
    if (cost < least) least = cost, tiling.expand_slabs = slabs;
  }
  return least;
}

double share_out_filtering(const Block& block, Tiling& tiling) {
  double least = 1e9;
  for (const int width : {2, 4}) {
    for (const int down : {1, 2, 4, 7, 8}) {
      for (const int across : {1, 2}) {
        const int sums = width * down * across;
        if (tiling.rows % down != 0 || tiling.columns % across != 0 || sums > 32 || width * block.taps() > 50) continue;
        const int rounds =
            whole(tiling.chunk / width * tiling.rows / down * tiling.columns / across, 32 * tiling.warps);
        const double each = 25 + block.reach(0, down) * block.reach(1, across) * (width + 3.0) +
                            sums * (block.taps() + block.filtering->site.pointwise_instructions() + 0.5) +
                            2 * down * across;
        const double cost = rounds * each + block.taps() * (width + 1);
        if (cost < least) least = cost, tiling.width = width, tiling.down = down, tiling.across = across;
      }
    }
  }
  return least;
}

double share_out_projection(const Block& block, Tiling& tiling) {
  double least = 1e9;
  for (int across = 1; across <= tiling.warps; ++across) {
    const int columns = 32 * whole(whole(block.outputs, 32), across);
    const int slabs = whole(whole(tiling.rows * tiling.columns, 16), tiling.warps / across);
    const double cost = product_instructions(slabs, columns, tiling.chunk);
    if (cost >= least || slabs * columns > 192) continue;
    least = cost;
    tiling.slabs = slabs;
    tiling.warp_columns = columns;
    tiling.warps_across = whole(block.outputs, columns);
    tiling.warps_down = whole(tiling.rows * tiling.columns, 16 * slabs);
  }
  return least;
}

Extent separable_tiles(const Block& block, const Tiling& tiling) {
  return block.output.extent(0) * ceil_div(block.output.extent(2), Extent(tiling.rows)) *
         ceil_div(block.output.extent(3), Extent(tiling.columns));
}

/// Works out the rest of a tiling. False if it does not fit.
bool complete_tiling(const Block& block, Tiling& tiling) {
  const Gpu& gpu = block.gpu();
  tiling.part_channels = whole(whole(block.hidden, tiling.chunk), tiling.parts) * tiling.chunk;
  if (whole(block.hidden, tiling.part_channels) != tiling.parts || 2 * block.hidden <= tiling.chunk) return false;
  if (block.projection && tiling.parts > (gpu.tier == Tier::kHopper ? 8 : 1)) return false;
  // The projection's zero weights would not cancel a NaN.
  if (block.projection && !block.stays_finite && tiling.parts * tiling.part_channels != block.hidden) return false;
  const auto clipped = [&](int axis, int count) {
    return static_cast<int>(
        std::clamp<std::int64_t>(block.input.extent(2 + axis).bounds().max, 1, block.reach(axis, count)));
  };
  tiling.patch_rows = clipped(0, tiling.rows);
  tiling.patch_columns = clipped(1, tiling.columns);
  tiling.instructions = share_out_filtering(block, tiling) +
                        (block.expansion ? share_out_expansion(block, tiling) : 0) +
                        (block.projection ? share_out_projection(block, tiling) : 0);
  const int shared_bytes = separable_shared_bytes(block, tiling);
  const int registers = 44 + tiling.width * (block.taps() + tiling.down * tiling.across) +
                        (block.projection ? tiling.slabs * tiling.warp_columns / 2 + 16 : 0);
  tiling.resident = std::min(6, gpu.resident_blocks(32 * tiling.warps, registers, shared_bytes));
  return tiling.instructions < 1e9 && shared_bytes <= gpu.shared_bytes_per_block && tiling.resident > 0;
}

double estimate_separable(const Block& block, const Tiling& tiling) {
  const Gpu& gpu = block.gpu();
  const bool exchanges = block.projection && tiling.parts > 1;
  const double blocks = typical(separable_tiles(block, tiling)) * tiling.parts;
  const double each = std::ceil(blocks / gpu.multiprocessors_in_clusters(exchanges ? tiling.parts : 1));
  const double resident = std::min<double>(each, tiling.resident);
  const int chunks = tiling.part_channels / tiling.chunk;
  const double patch_bytes = 2.0 * tiling.patch_pixels() * (block.expansion ? block.inputs : tiling.part_channels);
  const double sums = block.projection ? tiling.slabs * tiling.warp_columns / 2.0 : 0;
  const double issued =
      chunks * tiling.instructions + patch_bytes / 16 / (32 * tiling.warps) * 25 + sums * (exchanges ? 8 : 5) + 80;
  // A warp alone issues about every third cycle; its neighbours fill the gaps.
  const double warps = resident * tiling.warps / 4;
  const double tile = issued * std::max(2.6 / resident, 1.3 * tiling.warps / 4) +
                      (chunks * 150 + patch_bytes / 48) / resident + (warps < 2 ? 100 : 0);
  const double weights =
      2.0 * tiling.part_channels * ((block.expansion ? block.inputs : 0) + (block.projection ? block.outputs : 0));
  const double exchange = exchanges ? 600 + tiling.rows * tiling.columns * block.outputs / 6.0 : 0;
  const double loading = weights / 48 * (exchanges ? each - 0.7 : resident - 0.7);
  const double working = 1.15 * (each * (tile + exchange / resident) + loading) / gpu.cycles_per_microsecond;
  const double streaming = gpu.streaming_microseconds(typical(block.bytes));
  return gpu.launch_microseconds() + overlapped(working, streaming, 0.2);
}

void add_activation(KernelWriter& kernel, const std::string& name, const Link& link, const Site& next, int width) {
  link.site.add_activation(kernel, name, planar_space(link.site.anchor().output()->shape(), width),
                           link.weights.rescale(link.site.narrowed(0).scale), next.narrowed(0).scale);
}

void write_separable(const Block& block, const Tiling& tiling, const std::string& name, Tactic& tactic) {
  const Link& filtering = *block.filtering;
  KernelWriter kernel = filtering.site.kernel(tactic);
  kernel.set_type("Element", stored_type(filtering.site.narrowed(0)));
  kernel.set_flag("kExpands", block.expansion.has_value());
  kernel.set_flag("kProjects", block.projection.has_value());
  set_planar_window(kernel, block.window, block.input, block.output);
  for (const auto& [constant, value] :
       std::initializer_list<std::pair<const char*, int>>{{"kInputs", block.inputs},
                                                          {"kDepth", block.depth()},
                                                          {"kHidden", block.hidden},
                                                          {"kOutputs", block.outputs},
                                                          {"kFixedBytesPerChannel", block.fixed_bytes_per_channel},
                                                          {"kTileRows", tiling.rows},
                                                          {"kTileColumns", tiling.columns},
                                                          {"kPatchRows", tiling.patch_rows},
                                                          {"kPatchColumns", tiling.patch_columns},
                                                          {"kChunk", tiling.chunk},
                                                          {"kParts", tiling.parts},
                                                          {"kPartChannels", tiling.part_channels},
                                                          {"kHiddenPitch", tiling.hidden_pitch()},
                                                          {"kWarps", tiling.warps},
                                                          {"kExpandSlabs", tiling.expand_slabs},
                                                          {"kWidth", tiling.width},
                                                          {"kDown", tiling.down},
                                                          {"kAcross", tiling.across},
                                                          {"kWarpsDown", tiling.warps_down},
                                                          {"kWarpsAcross", tiling.warps_across},
                                                          {"kSlabs", tiling.slabs},
                                                          {"kWarpColumns", tiling.warp_columns}}) {
    kernel.set(constant, value);
  }
  int shared_bytes = 0;
  for_each_region(block, tiling, [&](const char* region, int bytes) {
    kernel.set(region, shared_bytes);
    shared_bytes += bytes;
  });

  kernel.set_rows("x", block.first().place(block.first().anchor().input(0)), block.input.indices);
  kernel.set_pointer("filters", filtering.weights.pack_columns_innermost(tactic));
  if (block.expansion) {
    kernel.set_pointer("expansion", block.expansion->weights.pack_for_fragments(tactic, block.depth()));
    add_activation(kernel, "Expansion", *block.expansion, filtering.site, 8);
  }
  int ahead = 0;
  if (const auto& projection = block.projection) {
    kernel.set_pointer("projection", projection->weights.pack_for_fragments(tactic, block.hidden));
    add_activation(kernel, "Filtering", filtering, projection->site, tiling.width);
    const Space result = pixels_by_channels(projection->site.anchor().output()->shape());
    kernel.counts_to(result.extent(1));
    const BodyWriter stores =
        projection->site.add_stores(kernel, result, projection->weights.rescale(projection->site.narrowed(0).scale));
    ahead = groups_ahead(stores, tiling.slabs, tiling.warp_columns, 32);
  } else {
    std::string members;
    filtering.site.stores(kernel, planar_space(block.output.shape, tiling.width),
                          filtering.weights.rescale(filtering.site.narrowed(0).scale), members);
    kernel.add_struct("Filtering", members);
  }
  kernel.set("kAhead", ahead);

  const bool exchanges = block.projection && tiling.parts > 1;
  const Extent tiles = separable_tiles(block, tiling);
  kernel.counts_to(tiles * tiling.parts);
  const Extent at_once =
      exchanges ? tiles : min(tiles, std::max(1, block.gpu().multiprocessors * tiling.resident / tiling.parts));
  kernel.finish(
      name, "separable.cuh",
      formatted("Separable<Config, {}, Filtering, {}>{{args}}.run()", block.expansion ? "Expansion" : "void",
                block.projection ? "Body" : "NoStores"),
      {{at_once * tiling.parts}, 32 * tiling.warps, shared_bytes, exchanges ? tiling.parts : 1, tiling.resident});
}

/// The lengths of tile that leave little over along an axis.
std::vector<int> tile_lengths(const Extent& extent, std::initializer_list<int> lengths) {
  std::vector<int> fitting;
  for (const int length : lengths) {
    if (fitting.empty() || 5 * ceil_div(extent.typical(), length) * length <= 6 * extent.typical())
      fitting.push_back(length);
  }
  return fitting;
}

}  // namespace

Candidates list_separable(std::span<const Site> chain) {
  const std::optional<Block> described = describe_block(chain);
  if (!described) return {};
  const auto block = std::make_shared<const Block>(*described);
  const char* family = !block->projection ? "expandfilter" : block->expansion ? "invertedresidual" : "filterproject";
  Candidates candidates;
  const auto consider = [&](Tiling tiling) {
    if (!complete_tiling(*block, tiling)) return;
    const std::string name = formatted("{}_{}x{}_c{}_p{}_w{}", family, tiling.rows, tiling.columns, tiling.chunk,
                                       tiling.parts, tiling.warps);
    candidates.push_back({name, estimate_separable(*block, tiling),
                          [block, tiling, name](Tactic& tactic) { write_separable(*block, tiling, name, tactic); }});
  };
  for (const int rows : tile_lengths(block->output.extent(2), {1, 2, 4, 7, 8, 14, 16})) {
    for (const int columns : tile_lengths(block->output.extent(3), {4, 7, 8, 14, 16})) {
      for (const int chunk : {32, 64, 128}) {
        for (int parts = 1; parts <= whole(block->hidden, chunk); ++parts) {
          for (const int warps : {4, 8, 16}) consider({rows, columns, chunk, parts, warps});
        }
      }
    }
  }
  return candidates;
}

}  // namespace ingot::cuda
