#include "targets/cuda/lowering/reduction.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/ops/reduce.h"
#include "targets/cuda/lowering/map.h"

namespace ingot::cuda {
namespace {

/// Up to this length, one block gets through a row sooner than several could meet.
constexpr std::int64_t kLongRow = 8192;
/// The most vectors of a row that a thread keeps in registers.
constexpr int kMostHeld = 8;

std::vector<int> reduced_axes(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return reduce->axes;
  if (const auto* statistics = node.as<Statistics>()) return statistics->axes;
  if (const auto* normalize = node.as<Normalize>()) return normalize->axes;
  return {node.as<Softmax>()->axis};
}

bool contains(const std::vector<int>& axes, int axis) { return std::ranges::find(axes, axis) != axes.end(); }

std::string reducer_type(const Node& node) {
  constexpr std::array kReducers{"Sum", "Mean", "Max", "Min", "Product"};
  constexpr std::array kStatistics{"MeanAndVariance", "MaxAndExpSum"};
  const auto* reduce = node.as<Reduce>();
  return formatted("{}<{}>",
                   reduce != nullptr ? kReducers.at(static_cast<int>(reduce->kind))
                                     : kStatistics.at(static_cast<int>(node.as<Statistics>()->kind)),
                   computed_type(node.input(0)->dtype()));
}

/// A reduction fusion, with its axes in the order in which its largest operand lies in memory.
struct Reduction {
  Site site;
  std::vector<const Node*> stages;
  std::vector<int> kept, reduced;
  Shape kept_shape;
  Place leader;
  Extent kept_count = 1, reduced_count = 1;
  /// Whether anything of the full shape depends on a reduced result.
  bool revisits = false;

  explicit Reduction(const Site& where) : site(where), kept_shape(where.fusion->shape) {
    const Fusion& fusion = *site.fusion;
    for (const int axis : fusion.axes) kept_shape[axis] = 1;
    leader.layout = Layout::dense(fusion.shape);
    for (const Values* values : {&fusion.outputs, &fusion.inputs}) {
      for (auto value = values->rbegin(); value != values->rend(); ++value) {
        if ((*value)->shape() == fusion.shape && (*value)->constant() == nullptr) leader = site.place(*value);
      }
    }
    for (const int axis : leader.layout.order()) {
      (contains(fusion.axes, axis) ? reduced : kept).push_back(axis);
      (contains(fusion.axes, axis) ? reduced_count : kept_count) *= fusion.shape[axis];
    }
    Values dependent;
    for (const Node* node : fusion.nodes) {
      const bool reduces = node->as<Reduce>() != nullptr || node->as<Statistics>() != nullptr;
      const bool follows = std::ranges::find_first_of(node->inputs(), dependent) != node->inputs().end();
      if (reduces) stages.push_back(node);
      if (reduces || follows) dependent.insert(dependent.end(), node->outputs().begin(), node->outputs().end());
      revisits = revisits || (follows && node->output()->shape() != kept_shape);
    }
    revisits = revisits || stages.size() > 1;
  }

  int widest(const std::vector<int>& axes) const {
    return widest_vector(leader, axes, std::clamp(16 / size_of(leader.storage.dtype), 1, 8));
  }

  /// Adds `Body`, over the whole shape, and `KeptBody`, over the reduced one.
  void add_bodies(KernelWriter& kernel, int vector_index, int width) const {
    const int kept_width = vector_index == 0 ? width : 1;
    BodyWriter whole = site.body(kernel, {site.fusion->shape, {kept, reduced}, vector_index, width});
    BodyWriter rest = site.body(kernel, {kept_shape, {kept}, 0, kept_width});
    std::string results;
    std::string functions;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const Node& node = *stages[stage];
      std::string assignments;
      for (std::size_t which = 0; which < node.outputs().size(); ++which) {
        const Value* result = node.outputs()[which];
        const std::string name = formatted("r{}_{}", stage, which);
        results += formatted("    Vector<{}, {}> {};\n", computed_type(result->dtype()), kept_width, name);
        assignments += formatted("    results.{}.at[lane] = reducer.result({}, count);\n", name, which);
        for (BodyWriter* body : {&whole, &rest})
          body->bind(result, formatted("anchor.{}.at[{}]", name, kept_width > 1 ? "lane" : "0"));
      }
      functions += formatted(
          "  static INGOT_DEVICE {1} reducer(Constant<{0}>) {{ return {{}}; }}\n"
          "  static INGOT_DEVICE void keep(Constant<{0}>, const {1}& reducer, Index count, int lane, Results& results) "
          "{{\n{2}  }}\n"
          "  static INGOT_DEVICE auto operand(Constant<{0}>, const Args& args, const Point<2>& at, const Fixed& fixed, "
          "const Loaded& in, const Results& anchor) {{\n{3}  }}\n",
          stage, reducer_type(node), assignments,
          whole.finish_returning(whole.compute(node.input(0)), node.input(0)->dtype()));
    }
    for (Value* output : site.fusion->outputs) (output->shape() == kept_shape ? rest : whole).store({output});
    functions += whole.finish_store();
    kernel.add_struct("Body", formatted("  static constexpr int kStages = {};\n  struct Results {{\n{}  }};\n{}{}",
                                        stages.size(), results, whole.loaders(), functions));
    const std::string store = rest.finish_store();
    kernel.add_struct("KeptBody", rest.loaders() + store);
  }

  /// Streaming time, stretched where too few threads are at work or each has a long chain of loads.
  double estimate(double threads, double loads_in_turn, double passes) const {
    const Gpu& gpu = site.gpu();
    const double elements = typical(kept_count * reduced_count);
    const double streaming = streaming_estimate(gpu, site.bytes(), elements * (site.pointwise_instructions() + 4));
    const double waves = std::ceil(threads / (1024.0 * gpu.multiprocessors));
    return streaming * (1 + 0.3 * (passes - 1)) + 0.35 * loads_in_turn * waves * passes;
  }
};

void list_by_rows(const Reduction& reduction, Candidates& candidates) {
  const int width = reduction.widest(reduction.reduced);
  const Extent vectors = ceil_div(reduction.reduced_count, Extent(width));
  for (int row_threads = 1; row_threads <= 1024; row_threads *= 2) {
    if (row_threads > 1 && row_threads >= 2 * vectors.typical()) break;
    const std::int64_t each = ceil_div(vectors.typical(), row_threads);
    const std::int64_t most_each = (vectors.bounds().max - 1) / row_threads + 1;
    if (each > 2 * kMostHeld && row_threads < 256) continue;
    const int held = most_each <= (row_threads > 256 ? 2 : kMostHeld) ? static_cast<int>(most_each) : 0;
    const int threads = std::max(row_threads, 128);
    const std::string name = formatted("rows_w{}_t{}_held{}", width, row_threads, held);
    const double passes = held > 0 ? 1 : static_cast<double>(reduction.stages.size()) + (reduction.revisits ? 1 : 0);
    const double barriers = row_threads > 32 ? 0.1 * static_cast<double>(reduction.stages.size()) : 0;
    const double in_turn = (held > 0 ? 0.2 + 0.15 * held : 0.4 * static_cast<double>(each)) + barriers;
    const auto write = [=](Tactic& tactic) {
      KernelWriter kernel = reduction.site.kernel(tactic);
      kernel.set("kThreads", threads);
      kernel.set("kRowThreads", row_threads);
      kernel.set("kWidth", width);
      kernel.set("kHeld", held);
      kernel.set_flag("kFull", vectors == std::int64_t{held} * row_threads);
      kernel.set_extent("rows", reduction.kept_count);
      kernel.set_extent("columns", reduction.reduced_count);
      reduction.add_bodies(kernel, 1, width);
      kernel.finish(name, "reduce_rows.cuh", "reduce_rows<Config, Body, KeptBody>(args)",
                    {{ceil_div(reduction.kept_count, Extent(threads / row_threads))},
                     threads,
                     row_threads > 32 ? threads * static_cast<int>(reduction.stages.size()) : 0});
    };
    candidates.push_back(
        {name, reduction.estimate(typical(reduction.kept_count) * row_threads, in_turn, passes), write});
  }
}

void list_by_columns(const Reduction& reduction, Candidates& candidates) {
  constexpr int kThreads = 256;
  constexpr int kInFlight = 4;
  constexpr int kLargestReducerBytes = 32;
  const Gpu& gpu = reduction.site.gpu();
  const bool kept_is_inner = !reduction.kept.empty() && reduction.leader.layout.order().back() == reduction.kept.back();
  const int width = kept_is_inner ? reduction.widest(reduction.kept) : 1;
  const Extent vectors = ceil_div(reduction.kept_count, Extent(width));
  const int reducer_bytes = reduction.stages.front()->input(0)->dtype() == DType::kFloat64 ? kLargestReducerBytes : 16;

  for (const int lanes : {1, 2, 4, 8, 16, 32}) {
    const bool fills_sector =
        lanes * width * size_of(reduction.leader.storage.dtype) >= 32 || lanes >= vectors.typical();
    if (kept_is_inner ? !fills_sector || (lanes > 1 && lanes >= 2 * vectors.typical()) : lanes > 1) continue;
    const Extent blocks = ceil_div(vectors, Extent(lanes));
    for (int split = 1; split <= 256; split *= 2) {
      const double each = typical(reduction.reduced_count) * lanes / (kThreads * split);
      if (split > 1 && (each < 2 || typical(blocks) * split > 8.0 * gpu.multiprocessors)) break;
      const std::string name = formatted("columns_w{}_l{}_split{}", width, lanes, split);
      const auto write = [=](Tactic& tactic) {
        KernelWriter kernel = reduction.site.kernel(tactic);
        kernel.set("kThreads", kThreads);
        kernel.set("kLanes", lanes);
        kernel.set("kWidth", width);
        kernel.set("kSplit", split);
        kernel.set("kInFlight", kInFlight);
        kernel.set_extent("kept", reduction.kept_count);
        kernel.set_extent("reduced", reduction.reduced_count);
        if (split > 1) kernel.set_meeting_place(blocks * (split * width * lanes * reducer_bytes / 4), blocks);
        reduction.add_bodies(kernel, 0, width);
        kernel.finish(name, "reduce_columns.cuh", "reduce_columns<Config, Body, KeptBody>(args)",
                      {{blocks, split}, kThreads, kThreads / 32 * width * lanes * reducer_bytes});
      };
      const double in_turn = std::ceil(each / kInFlight) + 1 +
                             (split > 1 ? 3 + typical(blocks) * split / gpu.multiprocessors : 0) + 1.0 / lanes;
      candidates.push_back({name, reduction.estimate(typical(blocks) * split * kThreads, in_turn, 1), write});
    }
  }
}

}  // namespace

bool reduces_rows(const Node& node, const Layout& operand, const Gpu& gpu) {
  const std::vector<int> axes = reduced_axes(node);
  const Shape& shape = node.input(0)->shape();
  if (shape.empty() || !contains(axes, operand.order().back())) return false;
  std::int64_t length = 1;
  for (const int axis : axes) length *= shape[axis].typical();
  return length <= kLongRow || element_count(shape).typical() / length >= 2 * gpu.multiprocessors;
}

Candidates list_reduction(const Site& site) {
  const Reduction reduction(site);
  Candidates candidates;
  if (!reduction.revisits) list_by_columns(reduction, candidates);
  const bool reduced_is_inner =
      !reduction.reduced.empty() && reduction.leader.layout.order().back() == reduction.reduced.back();
  if (reduction.revisits || reduced_is_inner || reduction.reduced_count.typical() <= 16)
    list_by_rows(reduction, candidates);
  return candidates;
}

}  // namespace ingot::cuda
