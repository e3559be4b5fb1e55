#include "precision/synthetic.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "base/typical.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "precision/roles.h"

namespace ingot {
namespace {

// Our own generator (SplitMix64), so that a seed gives the same inputs with every standard library.
class Noise {
 public:
  explicit Noise(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31);
  }

  /// Nearly normal: the sum of four uniform numbers.
  float bell() {
    const std::uint64_t word = bits();
    const auto sum = static_cast<float>((word & 0xFFFF) + (word >> 16 & 0xFFFF) + (word >> 32 & 0xFFFF) + (word >> 48));
    return (sum / 65535 - 2) * 1.732F;
  }

 private:
  std::uint64_t state_;
};

// What an input meets, once views, casts and simple arithmetic are looked through.
struct InputUses {
  std::optional<Extent> index_limit;
  bool must_be_positive = false;
  bool added_to_scores = false;
  bool becomes_real = false;
};

void note_use(const Use& use, InputUses& uses) {
  const Node& node = *use.node;
  if (const auto* gather = node.as<Gather>(); gather != nullptr && use.operand == 1) {
    const Extent& extent = node.input(0)->shape()[gather->axis];
    uses.index_limit = uses.index_limit ? min(*uses.index_limit, extent) : extent;
  }
  if (node.as<Softmax>() != nullptr || (node.as<Attention>() != nullptr && use.operand == 3))
    uses.added_to_scores = true;
  if (multiplied_operands(node) > use.operand) uses.becomes_real = true;
  if (const auto* pointwise = node.as<Pointwise>()) {
    const Fn fn = pointwise->fn;
    const Tensor* exponent = fn == Fn::kPow ? node.input(1)->constant() : nullptr;
    const bool whole_power = exponent != nullptr && exponent->size() == 1 && std::fmod(exponent->number_at(0), 1) == 0;
    uses.must_be_positive = uses.must_be_positive || fn == Fn::kSqrt || fn == Fn::kLog || fn == Fn::kReciprocal ||
                            (fn == Fn::kDiv && use.operand == 1) ||
                            (fn == Fn::kPow && use.operand == 0 && !whole_power);
  }
}

bool passes_on(const Use& use) {
  const Node& node = *use.node;
  if (const auto* pointwise = node.as<Pointwise>()) {
    const Fn fn = pointwise->fn;
    if (fn == Fn::kMul || fn == Fn::kDiv) return node.input(1 - use.operand)->constant() != nullptr;
    return fn == Fn::kAdd || fn == Fn::kSub || fn == Fn::kMin || fn == Fn::kMax ||
           (fn == Fn::kSelect && use.operand > 0);
  }
  return only_moves_elements(node) || node.as<Cast>() != nullptr || node.as<CheckIndices>() != nullptr ||
         (node.as<Gather>() != nullptr && use.operand == 0);
}

InputUses uses_of(const Value& input) {
  InputUses uses;
  std::set<const Value*> seen{&input};
  for (std::vector<const Value*> pending{&input}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      note_use(use, uses);
      if (passes_on(use) && seen.insert(use.node->output()).second) pending.push_back(use.node->output());
    }
  }
  return uses;
}

bool is_called_mask(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name.find("mask") != std::string::npos;
}

// Each row ends in a little padding, so that both sides of the mask are exercised.
Tensor padding_mask(const Dims& dims) {
  Tensor mask(DType::kUint8, dims);
  const std::int64_t length = dims.empty() ? 1 : dims.back();
  const std::span<std::uint8_t> flags = mask.as<std::uint8_t>();
  for (std::int64_t i = 0; i < mask.size(); ++i) flags[i] = i % length < length - length / 16 ? 1 : 0;
  return mask;
}

Tensor random_integers(const Dims& dims, std::int64_t least, std::int64_t count, Noise& noise) {
  Tensor result(DType::kInt64, dims);
  for (std::int64_t& number : result.as<std::int64_t>()) {
    number =
        least + static_cast<std::int64_t>(noise.bits() % static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1)));
  }
  return result;
}

// Images get broad patches under their noise: pure noise averages out, and all of it looks alike to a network.
Tensor random_reals(const Dims& dims, bool positive, Noise& noise) {
  constexpr std::int64_t kPatches = 4;
  constexpr std::int64_t kLeastImageSide = 16;
  Tensor result(DType::kFloat32, dims);
  const bool image = dims.size() >= 4 && std::min(dims.back(), dims[dims.size() - 2]) >= kLeastImageSide;
  const std::int64_t width = image ? dims.back() : 1;
  const std::int64_t height = image ? dims[dims.size() - 2] : 1;
  std::vector<float> patches(kPatches * kPatches);
  float* out = result.as<float>().data();
  for (std::int64_t row = 0; row < result.size() / width; ++row) {
    if (image && row % height == 0) std::generate(patches.begin(), patches.end(), [&] { return noise.bell(); });
    for (std::int64_t x = 0; x < width; ++x) {
      const float patch = patches[row % height * kPatches / height * kPatches + x * kPatches / width];
      const float number = image ? 0.7F * (patch + noise.bell()) : noise.bell();
      *out++ = positive ? 0.5F + std::abs(number) : number;
    }
  }
  return result;
}

Tensor synthetic_input(const Value& input, const Bindings& bindings, Noise& noise) {
  const Dims dims = evaluate(input.shape(), bindings);
  const DType dtype = input.dtype();
  const InputUses uses = uses_of(input);
  if (dtype == DType::kBool || is_called_mask(input.name)) return padding_mask(dims);
  if (is_float(dtype)) return random_reals(dims, uses.must_be_positive, noise);
  const std::int64_t most = highest_of<std::int64_t>(dtype == DType::kUint64 ? DType::kInt64 : dtype);
  if (uses.index_limit) {
    const Interval range = uses.index_limit->bounds();
    return random_integers(dims, 0, std::min(range.min, most), noise);
  }
  if (size_of(dtype) == 1) return random_integers(dims, lowest_of<std::int64_t>(dtype), 256, noise);
  // Of other integers, one is the value that is most often valid: as a count, a length, a flag or a divisor.
  return uses.becomes_real ? random_integers(dims, 0, 256, noise) : filled(dtype, dims, 1);
}

// The nodes that lead to an index check, in order.
std::vector<const Node*> index_arithmetic(const Graph& graph) {
  std::vector<const Node*> nodes;
  std::set<const Node*> needed;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->as<CheckIndices>() == nullptr && !needed.contains(&*node)) continue;
    if (node->outputs().empty() || is_float(node->output()->dtype())) continue;
    nodes.push_back(&*node);
    for (const Value* operand : node->inputs()) needed.insert(operand->producer());
  }
  std::ranges::reverse(nodes);
  return nodes;
}

bool indices_fit(const Graph& graph, const std::vector<const Node*>& nodes, const std::vector<Tensor>& inputs,
                 Bindings bindings) {
  std::map<const Value*, Tensor> made;
  for (std::size_t i = 0; i < inputs.size(); ++i) made[graph.inputs()[i]] = inputs[i];
  for (const Node* node : nodes) {
    std::vector<Tensor> operands;
    for (const Value* input : node->inputs()) operands.push_back(input->constant() ? *input->constant() : made[input]);
    if (!std::ranges::all_of(operands, &Tensor::defined)) continue;
    try {
      const std::vector<Tensor> results = evaluate(*node, operands, bindings);
      for (std::size_t i = 0; i < results.size(); ++i) made[node->outputs()[i]] = results[i];
    } catch (const Error&) {
      // An extent that real numbers decide is not known here.
      const auto is_known = [&](const Symbol& symbol) { return bindings.contains(symbol.name); };
      const auto* check = node->as<CheckIndices>();
      if (check != nullptr && std::ranges::all_of(element_count(check->extents).symbols(), is_known)) return false;
    }
  }
  return true;
}

// An input may be shifted or scaled before it indexes, as where several tables share one tensor.
void shrink_until_indices_fit(const Graph& graph, const Bindings& bindings, std::vector<Tensor>& inputs) {
  const std::vector<const Node*> nodes = index_arithmetic(graph);
  for (bool shrunk = true; shrunk && !indices_fit(graph, nodes, inputs, bindings);) {
    shrunk = false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!is_integer(inputs[i].dtype()) || size_of(inputs[i].dtype()) == 1 || is_called_mask(graph.inputs()[i]->name))
        continue;
      Tensor halved = inputs[i].converted(DType::kInt64).clone();
      for (std::int64_t& number : halved.as<std::int64_t>()) {
        shrunk = shrunk || number != 0;
        number /= 2;
      }
      inputs[i] = halved.converted(inputs[i].dtype());
    }
  }
}

}  // namespace

std::vector<Tensor> synthetic_inputs(const Graph& graph, const Bindings& bindings, std::uint64_t seed) {
  Bindings complete = bindings;
  for (const Value* input : graph.inputs()) bind_typical(input->shape(), complete);
  Noise noise(seed);
  std::vector<Tensor> tensors;
  for (const Value* input : graph.inputs()) {
    tensors.push_back(synthetic_input(*input, complete, noise).converted(input->dtype()));
  }
  shrink_until_indices_fit(graph, complete, tensors);
  return tensors;
}

std::vector<Tensor> disturbed_inputs(const Graph& graph, std::vector<Tensor> inputs) {
  Noise noise(0);
  Bindings shapes;
  bool changed = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    bind_symbols(graph.inputs()[i]->shape(), inputs[i].dims(), shapes);
    // A lone number is likely a setting, such as a rate or a threshold.
    if (!is_float(inputs[i].dtype()) || inputs[i].size() == 1 || is_mask(*graph.inputs()[i])) continue;
    Tensor shrunk = inputs[i].converted(DType::kFloat32).clone();
    for (float& number : shrunk.as<float>()) {
      changed = changed || number != 0;
      number *= 1 - 0.75F * static_cast<float>(noise.bits() >> 48) / 65535;
    }
    inputs[i] = shrunk.converted(inputs[i].dtype());
  }
  return changed ? inputs : synthetic_inputs(graph, shapes, 1);
}

bool is_additive_mask(const Value& input) { return uses_of(input).added_to_scores; }

bool is_mask(const Value& input) { return is_called_mask(input.name) || is_additive_mask(input); }

}  // namespace ingot
