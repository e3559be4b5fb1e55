#include "targets/cuda/lowering/indexed.h"

#include <algorithm>
#include <utility>

#include "graph/ops/boxes.h"
#include "graph/ops/ordering.h"
#include "targets/cuda/lowering/map.h"
#include "targets/cuda/lowering/samplers.h"

namespace ingot::cuda {
namespace {

constexpr int kLinkingThreads = 256;

/// The lists of kernels/scatter.cuh: the first update of each row, and the next after each update.
struct UpdateLists {
  Place heads, links;
};

UpdateLists link_on_host(const Tensor& indices, std::int64_t rows) {
  // One more than needed, so that neither is empty.
  Tensor heads(DType::kInt64, {rows + 1});
  Tensor links = Tensor::zeros(DType::kInt64, {indices.size() + 1});
  std::ranges::fill(heads.as<std::int64_t>(), -1);
  for (std::int64_t update = indices.size() - 1; update >= 0; --update) {
    const std::int64_t row = indices.integer_at(update);
    if (row >= 0 && row < rows) links.as<std::int64_t>()[update] = std::exchange(heads.as<std::int64_t>()[row], update);
  }
  const auto place = [](const Tensor& list) { return Place{0, list, {list.dtype()}, Layout::dense({list.size()})}; };
  return {place(heads), place(links)};
}

UpdateLists link_on_gpu(const Site& site, Tactic& tactic) {
  const Extent rows = site.anchor().input(0)->shape()[0];
  const Extent count = site.anchor().input(1)->shape()[0];
  const auto add_lists = [&] {
    return UpdateLists{add_own_buffer(tactic, Buffer::Kind::kArena, "first updates", {DType::kInt64}, {rows}),
                       add_own_buffer(tactic, Buffer::Kind::kArena, "next updates", {DType::kInt64}, {count})};
  };
  const auto add_step = [&](const std::string& function, const Extent& items, const UpdateLists& lists,
                            const UpdateLists* ordered) {
    KernelWriter kernel = site.kernel(tactic);
    site.add_reader(kernel, "indices", 1, Space::by_axis({count}));
    kernel.set("kThreads", kLinkingThreads);
    kernel.set_extent("rows", rows);
    kernel.set_extent("count", count);
    kernel.set_pointer("heads", lists.heads, ordered == nullptr);
    kernel.set_pointer("links", lists.links, ordered == nullptr);
    if (ordered != nullptr) {
      kernel.set_pointer("ordered_heads", ordered->heads, true);
      kernel.set_pointer("ordered_links", ordered->links, true);
    }
    kernel.finish("scatter_" + function, "scatter.cuh", function + "<Config>(args)",
                  {{ceil_div(items, Extent(kLinkingThreads))}, kLinkingThreads});
  };

  UpdateLists lists = add_lists();
  add_step("clear_lists", rows, lists, nullptr);
  add_step("link_updates", count, lists, nullptr);
  if (site.anchor().as<Scatter>()->combine == Scatter::Combine::kReplace) return lists;
  UpdateLists ordered = add_lists();
  add_step("order_lists", max(rows, count), lists, &ordered);
  return ordered;
}

}  // namespace

Candidates list_scatter(const Site& site) {
  const Space space = sampler_space(site, 0b10);
  const MapLaunch launch{formatted("scatter_w{}", space.width), "scatter.cuh", "Scatter<Config>"};
  const auto write = [=](Tactic& tactic) {
    const Node& node = site.anchor();
    const Tensor* indices = node.input(1)->constant();
    const Extent& rows = space.shape[0];
    const UpdateLists lists =
        indices != nullptr && rows.is_constant() ? link_on_host(*indices, rows.constant()) : link_on_gpu(site, tactic);
    KernelWriter kernel = site.kernel(tactic);
    site.add_reader(kernel, "data", 0, space);
    site.add_reader(kernel, "updates", 2, Space::by_axis(node.input(2)->shape(), space.vector_index, space.width));
    kernel.counts_to(node.input(2)->shape()[0]);
    kernel.set_pointer("heads", lists.heads);
    kernel.set_pointer("links", lists.links);
    set_enumerator(kernel, "kCombine", "Combine", static_cast<int>(node.as<Scatter>()->combine));
    finish_sampler(site, kernel, space, launch);
  };
  return {{launch.name, streaming_estimate(site.gpu(), site.bytes()), write}};
}

Candidates list_region_pool(const Site& site) {
  const Space space = sampler_space(site, 0b10);
  const MapLaunch launch{formatted("regionpool_w{}", space.width), "region_sampler.cuh", "RegionPool<Config>"};
  const auto write = [=](Tactic& tactic) {
    const Node& node = site.anchor();
    const RegionPool& pool = *node.as<RegionPool>();
    KernelWriter kernel = site.kernel(tactic);
    site.add_reader(kernel, "x", 0, Space::by_axis(node.input(0)->shape(), space.vector_index, space.width));
    site.add_reader(kernel, "regions", 1, Space::by_axis(node.input(1)->shape()));
    site.add_reader(kernel, "images", 2, Space::by_axis(node.input(2)->shape()));
    set_enumerator(kernel, "kKind", "RegionKind", static_cast<int>(pool.kind));
    kernel.set("kCellRows", pool.height);
    kernel.set("kCellColumns", pool.width);
    kernel.set("kSamples", pool.samples);
    kernel.set_number("least_side", pool.least_side);
    kernel.set_extents("input_extent", node.input(0)->shape());
    finish_sampler(site, kernel, space, launch);
  };
  return {
      {launch.name, streaming_estimate(site.gpu(), site.bytes(), 100 * typical(element_count(space.shape))), write}};
}

}  // namespace ingot::cuda
