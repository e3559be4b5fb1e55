#include "targets/cuda/lowering/lower.h"

#include <algorithm>
#include <array>

#include "graph/ops/boxes.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/ordering.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/recurrence.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"
#include "graph/origins.h"
#include "passes/gpu_fusion.h"
#include "targets/cuda/lowering/attention.h"
#include "targets/cuda/lowering/contraction.h"
#include "targets/cuda/lowering/indexed.h"
#include "targets/cuda/lowering/map.h"
#include "targets/cuda/lowering/ordering.h"
#include "targets/cuda/lowering/recurrence.h"
#include "targets/cuda/lowering/reduction.h"
#include "targets/cuda/lowering/samplers.h"
#include "targets/cuda/lowering/separable.h"
#include "targets/cuda/prepare.h"

namespace ingot::cuda {
namespace {

/// Sets of axes are bits of an int in the kernels.
constexpr int kMostAxes = 30;

struct AnchorKind {
  std::string_view op;
  Candidates (*list)(const Site& site);
};

// A new kernel for an operator needs only its line here. All that have one result fuse their stores.
constexpr std::array kAnchors{
    AnchorKind{Conv::kName, list_conv},
    AnchorKind{ConvTranspose::kName, list_transposed_conv},
    AnchorKind{MatMul::kName, list_matmul},
    AnchorKind{Attention::kName, list_attention},
    AnchorKind{Pool::kName, list_pool},
    AnchorKind{Resize::kName, list_resize},
    AnchorKind{Pad::kName, list_pad},
    AnchorKind{Gather::kName, list_gather},
    AnchorKind{Scatter::kName, list_scatter},
    AnchorKind{RegionPool::kName, list_region_pool},
    AnchorKind{ArgReduce::kName, list_arg_reduce},
    AnchorKind{Cumulative::kName, list_cumulative},
    AnchorKind{TopK::kName, list_top_k},
    AnchorKind{SuppressBoxes::kName, list_suppress_boxes},
    AnchorKind{NonZero::kName, list_non_zero},
    AnchorKind{Recurrence::kName, list_recurrence},
    AnchorKind{ExtentValues::kName, list_pointwise},
};

/// What `prepare`, the places or the generated kernels take care of.
constexpr std::array kUnanchored{Pointwise::kName,   Cast::kName,    Iota::kName,      Reduce::kName,
                                 Statistics::kName,  Softmax::kName, Normalize::kName, Reshape::kName,
                                 Transpose::kName,   Slice::kName,   Expand::kName,    Concat::kName,
                                 CheckIndices::kName};

const AnchorKind* find_anchor(const Node& node) {
  const auto* found = std::ranges::find(kAnchors, node.op().name(), &AnchorKind::op);
  return found != kAnchors.end() ? found : nullptr;
}

Graph prepared(Graph graph, const Gpu& gpu) {
  prepare(graph, gpu);
  return graph;
}

std::vector<Fusion> fuse(Graph& graph, const Gpu& gpu) {
  const std::vector<Layout> layouts = prefer_layouts(graph);
  FusionPolicy policy = gpu_fusion_policy();
  policy.fuses_loads = [&, everywhere = policy.fuses_loads](const Node& anchor, int operand) {
    return anchor.as<Conv>() != nullptr ? operand == 0 && is_stem(anchor, gpu) : everywhere(anchor, operand);
  };
  policy.holds_rows = [&](const Node& node) { return reduces_rows(node, layouts[node.input(0)->id()], gpu); };
  return plan_fusions(graph, policy);
}

bool is_narrowed(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return !node.narrowed_operands.empty(); });
}

Layer lower_fusion(const Site& site) {
  const Fusion& fusion = *site.fusion;
  Layer layer;
  layer.record.origins = origins_of(fusion.nodes);
  for (const Value* output : fusion.outputs) layer.record.outputs.push_back(output->name);
  layer.record.bytes = site.bytes();
  if (fusion.kind == Fusion::Kind::kAnchored) {
    layer.record.operations = count_operations(site.anchor());
    if (layer.record.operations != 0) layer.record.arithmetic = site.narrowed(0).dtype;
    layer.narrowed = !site.anchor().narrowed_operands.empty();
    layer.candidates = find_anchor(site.anchor())->list(site);
  } else {
    layer.candidates = fusion.kind == Fusion::Kind::kReduction ? list_reduction(site) : list_pointwise(site);
  }
  return layer;
}

Layer lower_copy(const StageContext& stage, const Work& copy) {
  Layer layer{{}, list_copy(stage, copy)};
  const Node* producer = copy.copied->producer();
  layer.record.origins = producer != nullptr ? producer->origins : std::vector{copy.copied->name};
  layer.record.outputs = {copy.copied->name};
  layer.record.bytes =
      element_count(copy.to.layout.shape()) * (size_of(copy.from.storage.dtype) + size_of(copy.to.storage.dtype));
  return layer;
}

/// The record of one layer that does the work of all these.
LayerRecord joined_record(std::span<const Layer> layers) {
  LayerRecord record = layers.back().record;
  record.origins.clear();
  record.operations = 0;
  for (const Layer& layer : layers) {
    add_origins(record.origins, layer.record.origins);
    record.operations += layer.record.operations;
    if (layer.record.operations != 0) record.arithmetic = layer.record.arithmetic;
  }
  return record;
}

std::vector<Shortcut> find_shortcuts(std::span<const Site> sites, std::span<const Layer> layers) {
  constexpr std::size_t kLongest = 3;
  std::vector<Shortcut> shortcuts;
  for (std::size_t first = 0; first < sites.size(); ++first) {
    for (std::size_t count = 2; count <= std::min(kLongest, sites.size() - first); ++count) {
      const auto chain = sites.subspan(first, count);
      if (!is_chain(chain)) break;
      Layer layer{joined_record(layers.subspan(first, count)), list_separable(chain), layers[first].narrowed};
      if (layer.candidates.empty()) layer.candidates = list_pooled_conv(chain);
      layer.record.bytes = chain_bytes(chain);
      if (!layer.candidates.empty())
        shortcuts.push_back({static_cast<int>(first), static_cast<int>(count), std::move(layer)});
    }
  }
  return shortcuts;
}

Bindings typical_bindings(const Graph& graph) {
  Bindings bindings;
  const auto bind = [&](const Extent& extent) {
    for (const Symbol& symbol : extent.symbols()) bindings.emplace(symbol.name, symbol.typical);
  };
  const std::function<void(const Datum&)> bind_all = [&](const Datum& datum) {
    if (const auto* extent = std::get_if<Extent>(&datum.value)) bind(*extent);
    if (const auto* list = std::get_if<Datum::List>(&datum.value)) std::ranges::for_each(*list, bind_all);
    if (const auto* record = std::get_if<Datum::Record>(&datum.value)) std::ranges::for_each(record->values, bind_all);
  };
  for (const Value* input : graph.inputs()) std::ranges::for_each(input->shape(), bind);
  for (const Node& node : graph.nodes()) {
    bind_all(node.op().attributes());
    for (const Value* result : node.outputs()) std::ranges::for_each(result->shape(), bind);
  }
  return bindings;
}

}  // namespace

std::optional<std::string> kernel_refusal(const Node& node) {
  for (const Values* values : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *values) {
      if (value->rank() > kMostAxes) return formatted("GPU kernels take at most {} axes", kMostAxes);
    }
  }
  if (node.as<Recurrence>() != nullptr) return recurrence_refusal(node);
  if (finds_extents(node.op())) return "the size of its result depends on the data";
  if (find_anchor(node) != nullptr || std::ranges::count(kUnanchored, node.op().name()) > 0) return std::nullopt;
  return formatted("there is no GPU kernel for {}", node.op().name());
}

Lowering::Lowering(Graph graph, Gpu gpu)
    : gpu_(std::move(gpu)),
      graph_(prepared(std::move(graph), gpu_)),
      fusions_(fuse(graph_, gpu_)),
      places_(graph_, fusions_),
      stage_{gpu_, places_, is_narrowed(graph_)} {
  lowered_.buffers = places_.buffers();
  lowered_.typical = typical_bindings(graph_);
  std::vector<Site> sites;
  for (const Work& work : places_.work()) {
    const Shape shape = work.fusion != nullptr ? work.fusion->outputs.front()->shape() : work.to.layout.shape();
    const bool is_empty = element_count(shape) == 0 && (work.fusion == nullptr || work.fusion->outputs.size() == 1);
    if (is_empty) continue;
    sites.push_back({&stage_, work.fusion});
    lowered_.layers.push_back(work.fusion != nullptr ? lower_fusion(sites.back()) : lower_copy(stage_, work));
  }
  lowered_.shortcuts = find_shortcuts(sites, lowered_.layers);
}

}  // namespace ingot::cuda
