#include "targets/cuda/lowering/ordering.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/ops/boxes.h"
#include "graph/ops/ordering.h"
#include "graph/ops/reduce.h"
#include "targets/cuda/lowering/map.h"

namespace ingot::cuda {
namespace {

// The sizes of `Entry` and `Tally` in kernels/ranking.cuh.
constexpr int kEntryBytes = 16;
constexpr int kTallyBytes = 1040;
constexpr std::int64_t kMostEntriesInShared = 2048;
/// Sorting a row this short takes less than choosing from it first.
constexpr std::int64_t kLongestSortedRow = 256;

/// The anchor's first operand as rows along one axis.
struct AxisRows {
  AxisRows(const Site& site, int axis)
      : input(site.anchor().input(0)->shape()), output(site.anchor().output()->shape()), length(input[axis]) {
    std::vector<int> others = site.place(site.anchor().input(0)).layout.order();
    is_innermost = others.back() == axis;
    std::erase(others, axis);
    indices = {others, {axis}};
    count = Space{input, indices}.extent(0);
  }

  /// Adds `x`, `Number`, `rows` and `length`.
  void configure(const Site& site, KernelWriter& kernel) const {
    site.add_reader(kernel, "x", 0, {input, indices});
    kernel.set_type("Number", computed_type(site.anchor().input(0)->dtype()));
    kernel.set_extent("rows", count);
    kernel.set_extent("length", length);
  }

  Shape input, output;
  Extent length, count;
  std::vector<std::vector<int>> indices;
  bool is_innermost = false;
};

/// Kernels of row_scans.cuh, with one thread, a warp or a block for each row.
Candidates list_row_scans(const Site& site, const std::string& family, const char* function, int axis,
                          const std::function<void(KernelWriter&)>& configure) {
  const Gpu& gpu = site.gpu();
  const AxisRows rows(site, axis);
  const double length = typical(rows.length);
  Candidates candidates;
  for (const int lanes : {1, 32, 256, 1024}) {
    if (lanes > 1 && lanes > 2 * length) continue;
    const int threads = std::max(lanes, 128);
    // Neighbouring threads read neighbouring rows if each has its own, and otherwise along one row.
    const bool coalesced = (lanes > 1) == rows.is_innermost;
    const double waves = std::ceil(typical(rows.count) * lanes / (1536.0 * gpu.multiprocessors));
    const double steps = std::ceil(length / lanes) + std::log2(lanes) / 2;
    const double microseconds =
        streaming_estimate(gpu, site.bytes() * (coalesced ? 1 : 4)) + waves * steps * 150 / gpu.cycles_per_microsecond;
    const std::string name = formatted("{}_l{}", family, lanes);
    candidates.push_back(
        {name, microseconds, [=](Tactic& tactic) {
           KernelWriter kernel = site.kernel(tactic);
           rows.configure(site, kernel);
           kernel.set("kLanes", lanes);
           kernel.set("kThreads", threads);
           configure(kernel);
           site.add_stores(kernel, {rows.output, rows.indices});
           kernel.finish(
               name, "row_scans.cuh", formatted("{}<Config, Body>(args)", function),
               {{ceil_div(rows.count, Extent(threads / lanes))}, threads, lanes > 32 ? lanes / 32 * kEntryBytes : 0});
         }});
  }
  return candidates;
}

Place add_entries(Tactic& tactic, const char* name, const Extent& count) {
  return add_own_buffer(tactic, Buffer::Kind::kArena, name, {DType::kUint64}, {count, kEntryBytes / 8});
}

/// About four elements for each thread.
int ranking_threads(double elements) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp(elements / 4, 32.0, 1024.0))));
}

void write_top_k(const Site& site, const AxisRows& rows, int parts, const std::string& name, Tactic& tactic) {
  const TopK& top = *site.anchor().as<TopK>();
  const Extent blocks = rows.count * min(top.count, 1);
  const auto begin_kernel = [&](int threads) {
    KernelWriter kernel = site.kernel(tactic);
    rows.configure(site, kernel);
    kernel.set("kThreads", threads);
    kernel.set("kParts", parts);
    kernel.set_flag("kLargest", top.largest);
    kernel.set_extent("wanted", top.count);
    kernel.counts_to(max(rows.length, top.count * parts) * 2);
    kernel.counts_to(rows.count * top.count * parts);
    return kernel;
  };

  std::optional<Place> shortlist;
  if (parts > 1) {
    shortlist = add_entries(tactic, "shortlist", rows.count * parts * top.count);
    const int threads = ranking_threads(typical(rows.length) / parts);
    KernelWriter kernel = begin_kernel(threads);
    kernel.set_pointer("shortlist", *shortlist, true);
    kernel.finish("shortlist", "top_k.cuh", "shortlist_top_k<Config>(args)", {{blocks * parts}, threads, kTallyBytes});
  }

  const int threads =
      ranking_threads(std::max(typical(parts > 1 ? top.count * parts : rows.length), 2 * typical(top.count)));
  const Extent room = parts == 1 && rows.length.bounds().max <= kLongestSortedRow ? rows.length : top.count;
  const std::int64_t in_shared = room.bounds().max <= kMostEntriesInShared ? room.bounds().max : 0;
  KernelWriter kernel = begin_kernel(threads);
  kernel.set_extent("room", room);
  kernel.set_flag("kSortsInShared", in_shared > 0);
  if (in_shared == 0) kernel.set_pointer("sorting", add_entries(tactic, "sorting", rows.count * room), true);
  if (shortlist) kernel.set_pointer("shortlist", *shortlist);

  BodyWriter body = site.body(kernel, {rows.output, rows.indices});
  body.bind(site.anchor().output(0), "anchor.value");
  body.bind(site.anchor().output(1), "anchor.position");
  body.store(site.fusion->outputs);
  const std::string store = body.finish_store();
  kernel.add_struct("Body", body.loaders() + store);
  kernel.finish(name, "top_k.cuh", "top_k<Config, Body>(args)",
                {{blocks}, threads, kTallyBytes + static_cast<int>(in_shared) * kEntryBytes});
}

void write_non_zero(const Site& site, int threads, int parts, const std::string& name, Tactic& tactic) {
  const Shape& mask = site.anchor().input(0)->shape();
  const Shape& result = site.anchor().output()->shape();
  const LaunchShape launch{{parts * min(result[1], 1)}, threads, threads / 32 * 8};
  const auto begin_kernel = [&] {
    KernelWriter kernel = site.kernel(tactic);
    site.add_reader(kernel, "mask", 0, {mask, {axis_range(0, static_cast<int>(mask.size()))}});
    kernel.set("kThreads", threads);
    kernel.set("kParts", parts);
    kernel.set_extent("length", element_count(mask));
    kernel.counts_to(element_count(mask) + parts + threads);
    return kernel;
  };

  std::optional<Place> tallies;
  if (parts > 1) {
    tallies = add_own_buffer(tactic, Buffer::Kind::kArena, "tallies", {DType::kInt64}, {parts});
    KernelWriter kernel = begin_kernel();
    kernel.set_pointer("tallies", *tallies, true);
    kernel.finish("count_true", "non_zero.cuh", "count_true<Config>(args)", launch);
  }
  KernelWriter kernel = begin_kernel();
  if (tallies) kernel.set_pointer("tallies", *tallies);
  kernel.set("kRank", std::ssize(mask));
  kernel.set_extents("mask_extent", mask);
  kernel.set_extent("wanted", result[1]);
  site.add_stores(kernel, Space::by_axis(result));
  kernel.finish(name, "non_zero.cuh", "list_true<Config, Body>(args)", launch);
}

}  // namespace

Candidates list_arg_reduce(const Site& site) {
  const ArgReduce& op = *site.anchor().as<ArgReduce>();
  return list_row_scans(site, "argreduce", "arg_reduce", op.axis, [&op](KernelWriter& kernel) {
    kernel.set_flag("kLargest", op.largest);
    kernel.set_flag("kLastOfEquals", op.last_of_equals);
  });
}

Candidates list_cumulative(const Site& site) {
  const Cumulative& op = *site.anchor().as<Cumulative>();
  return list_row_scans(site, "cumulative", "cumulative", op.axis, [site, &op](KernelWriter& kernel) {
    kernel.set_flag("kMultiplies", op.kind == Cumulative::Kind::kProduct);
    kernel.set_type("Wide", is_float(site.anchor().output()->dtype()) ? "double" : "i64");
  });
}

Candidates list_top_k(const Site& site) {
  const Gpu& gpu = site.gpu();
  const AxisRows rows(site, site.anchor().input(0)->rank() - 1);
  const double length = typical(rows.length);
  const double wanted = typical(site.anchor().as<TopK>()->count);
  // Each block reads its elements about four times.
  const auto choosing = [&](double blocks, double elements) {
    return gpu.launch_microseconds() +
           std::ceil(blocks / gpu.multiprocessors) * 4 * elements / gpu.cycles_per_microsecond;
  };
  Candidates candidates;
  for (const int parts : {1, 4, 16, 64}) {
    if (parts > 1 && length < parts * std::max(1024.0, 2 * wanted)) continue;
    const double microseconds = choosing(typical(rows.count) * parts, length / parts) +
                                (parts > 1 ? choosing(typical(rows.count), parts * wanted) : 0);
    const std::string name = formatted("topk_p{}", parts);
    candidates.push_back({name, microseconds, [=](Tactic& tactic) { write_top_k(site, rows, parts, name, tactic); }});
  }
  return candidates;
}

Candidates list_suppress_boxes(const Site& site) {
  const Node& node = site.anchor();
  const Shape& scores = node.input(1)->shape();
  const Extent wanted = node.as<SuppressBoxes>()->count;
  const int threads = ranking_threads(typical(scores[2]));
  const std::string name = formatted("suppress_t{}", threads);
  const auto write = [=, &node](Tactic& tactic) {
    KernelWriter kernel = site.kernel(tactic);
    site.add_reader(kernel, "boxes", 0, Space::by_axis(node.input(0)->shape(), 2, 4));
    site.add_reader(kernel, "scores", 1, Space::by_axis(scores));
    site.add_reader(kernel, "overlap_limit", 2, {});
    site.add_reader(kernel, "score_floor", 3, {});
    kernel.set("kThreads", threads);
    kernel.set_extent("classes", scores[1]);
    kernel.set_extent("length", scores[2]);
    kernel.set_extent("wanted", wanted);
    const Shape kept{scores[0], scores[1], wanted, 4};
    kernel.set_pointer("kept_boxes", add_own_buffer(tactic, Buffer::Kind::kArena, "kept boxes", {}, kept), true);
    site.add_stores(kernel, Space::by_axis(node.output()->shape()));
    kernel.finish(name, "suppress_boxes.cuh", "suppress_boxes<Config, Body>(args)",
                  {{scores[0] * scores[1]}, threads, kTallyBytes + (threads + 1) * kEntryBytes});
  };
  return {{name, streaming_estimate(site.gpu(), site.bytes() * 4), write}};
}

Candidates list_non_zero(const Site& site) {
  constexpr double kCyclesPerStep = 600;  // A load, and a scan across the block.
  const Gpu& gpu = site.gpu();
  const Extent length = element_count(site.anchor().input(0)->shape());
  Candidates candidates;
  for (const int parts : {1, 32, 512}) {
    const int threads = parts == 1 ? 1024 : 256;
    if (parts > 1 && length.bounds().max < std::int64_t{parts} * threads) continue;
    const double steps = std::ceil(typical(length) / parts / threads);
    const double microseconds =
        (parts == 1 ? 1 : 2) * (gpu.launch_microseconds() + steps * kCyclesPerStep / gpu.cycles_per_microsecond);
    const std::string name = formatted("nonzero_p{}", parts);
    candidates.push_back(
        {name, microseconds, [=](Tactic& tactic) { write_non_zero(site, threads, parts, name, tactic); }});
  }
  return candidates;
}

}  // namespace ingot::cuda
