#include "targets/cuda/lowering/map.h"

#include <algorithm>

namespace ingot::cuda {
namespace {

/// Small problems take small blocks, to reach more multiprocessors.
int map_threads(const Gpu& gpu, const Extent& vectors) {
  return vectors.typical() >= std::int64_t{1024} * gpu.multiprocessors ? 256 : 128;
}

/// Walks the whole shape in the order in which `leader` lies in memory.
Space flat_space(const Shape& shape, const Place& leader, int narrowest_bytes) {
  const Place place = leader.viewed(leader.layout.expanded(shape));
  const std::vector<int> order = place.layout.order();
  return {shape, {order}, 0, widest_vector(place, order, std::clamp(16 / narrowest_bytes, 1, 8))};
}

using BodyText = std::function<std::string(KernelWriter&, const Space&)>;

/// Follows the first of `leaders`, or any other that lies in another order.
Candidates list_flat(const StageContext& stage, const std::string& family, const Shape& shape,
                     const std::vector<Place>& leaders, double microseconds, const BodyText& body) {
  int narrowest_bytes = 8;
  for (const Place& leader : leaders) narrowest_bytes = std::min(narrowest_bytes, size_of(leader.storage.dtype));
  Candidates candidates;
  std::vector<Space> spaces;
  for (const Place& leader : leaders) {
    const Space space = flat_space(shape, leader, narrowest_bytes);
    const auto same_walk = [&](const Space& other) {
      return shape.empty() || other.indices[0].back() == space.indices[0].back();
    };
    if (std::ranges::any_of(spaces, same_walk)) continue;
    spaces.push_back(space);
    const bool is_large = typical(element_count(shape)) / space.width > 2048.0 * stage.gpu.multiprocessors;
    for (const int vectors : {1, 2}) {
      if (vectors > 1 && !is_large) continue;
      MapLaunch launch{formatted("{}_w{}x{}_order{}", family, space.width, vectors, spaces.size())};
      launch.order = {0};
      launch.vectors_per_thread = vectors;
      const double handicap = 1 + 0.01 * static_cast<double>(candidates.size());
      candidates.push_back({launch.name, microseconds * handicap, [=, &stage](Tactic& tactic) {
                              KernelWriter kernel = stage.kernel(tactic);
                              finish_map(kernel, stage.gpu, space, body(kernel, space), launch);
                            }});
    }
  }
  return candidates;
}

}  // namespace

double streaming_estimate(const Gpu& gpu, const Extent& bytes, double instructions) {
  const double issue =
      instructions / (gpu.plain_operations_per_cycle / 2 * gpu.multiprocessors * gpu.cycles_per_microsecond);
  return gpu.launch_microseconds() + std::max(gpu.streaming_microseconds(typical(bytes)), issue);
}

void finish_map(KernelWriter& kernel, const Gpu& gpu, const Space& space, std::string body, const MapLaunch& launch) {
  Extent vectors = 1;
  std::string statements;
  for (auto index = launch.order.rbegin(); index != launch.order.rend(); ++index) {
    const int width = *index == space.vector_index ? space.width : 1;
    const Extent steps = ceil_div(space.extent(*index), Extent(width));
    kernel.counts_to(space.extent(*index));
    vectors *= steps;
    statements += index + 1 == launch.order.rend()
                      ? formatted("    at[{}] = rest * {};\n", *index, width)
                      : formatted("    at[{0}] = modulo(rest, {1}) * {2};\n    rest = quotient(rest, {1});\n", *index,
                                  kernel.extent(max(steps, 1)), width);
  }
  body += formatted(
      "  static INGOT_DEVICE Index count(const Args& args) {{ return {0}; }}\n"
      "  static INGOT_DEVICE Point<{1}> locate(const Args& args, Index rest) {{\n    Point<{1}> at{{}};\n{2}    return "
      "at;\n  }}\n",
      kernel.extent(vectors), space.indices.size(), statements);
  kernel.add_struct("Body", body);
  const int threads = map_threads(gpu, vectors);
  kernel.finish(launch.name, launch.header,
                formatted("map<Body, {}, {}, {}>(args)", launch.sampler, threads, launch.vectors_per_thread),
                {{ceil_div(vectors, Extent(threads * launch.vectors_per_thread))}, threads});
}

Space sampler_space(const Site& site, std::uint64_t may_run_along, int most_width) {
  const Shape& shape = site.anchor().output()->shape();
  if (shape.empty()) return Space::by_axis(shape);
  const Place& output = site.place(site.fusion->outputs.front());
  const int axis = output.layout.order().back();
  const int most = std::min(most_width, std::max(1, 16 / size_of(output.storage.dtype)));
  return Space::by_axis(shape, axis, (may_run_along >> axis & 1) != 0 ? widest_vector(output, {axis}, most) : 1);
}

void finish_sampler(const Site& site, KernelWriter& kernel, const Space& space, MapLaunch launch,
                    const Rescale& rescale) {
  kernel.set("kRank", static_cast<std::int64_t>(space.indices.size()));
  kernel.set("kWidth", space.width);
  kernel.set_type("Number", computed_type(site.anchor().output()->dtype()));
  if (launch.order.empty()) launch.order = site.place(site.fusion->outputs.front()).layout.order();
  std::string body;
  site.stores(kernel, space, rescale, body);
  finish_map(kernel, site.gpu(), space, body, launch);
}

Candidates list_pointwise(const Site& site) {
  const Fusion& fusion = *site.fusion;
  std::vector<Place> leaders;
  for (const Values* values : {&fusion.outputs, &fusion.inputs}) {
    for (const Value* value : *values) {
      if (value->shape() == fusion.shape && value->constant() == nullptr) leaders.push_back(site.place(value));
    }
  }
  const double instructions = typical(element_count(fusion.shape)) * (site.pointwise_instructions() + 4);
  return list_flat(*site.stage, "pointwise", fusion.shape, leaders,
                   streaming_estimate(site.gpu(), site.bytes(), instructions),
                   [site](KernelWriter& kernel, const Space& space) {
                     std::string body;
                     site.stores(kernel, space, {}, body);
                     return body;
                   });
}

Candidates list_copy(const StageContext& stage, const Work& copy) {
  const Shape shape = copy.to.layout.shape();
  const Extent bytes = element_count(shape) * (size_of(copy.from.storage.dtype) + size_of(copy.to.storage.dtype));
  return list_flat(stage, "copy", shape, {copy.to, copy.from}, streaming_estimate(stage.gpu, bytes),
                   [&stage, &copy](KernelWriter& kernel, const Space& space) {
                     const DType dtype = copy.copied->dtype();
                     BodyWriter writer(kernel, stage.places, {}, space);
                     writer.store(copy.to, writer.read(copy.from, is_float(dtype)), dtype);
                     const std::string store = writer.finish_store();
                     return writer.loaders() + store;
                   });
}

}  // namespace ingot::cuda
