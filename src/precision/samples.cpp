#include "precision/samples.h"

#include <algorithm>
#include <cmath>

#include "base/build_control.h"
#include "base/typical.h"
#include "graph/interpreter.h"
#include "precision/synthetic.h"

namespace ingot {
namespace {

// The typical shapes, with the least batch that the first profile and the model's requirements allow.
Bindings small_batch(const Graph& graph, const BuildOptions& options) {
  Bindings typical;
  Bindings small;
  for (const Value* input : graph.inputs()) {
    bind_typical(input->shape(), typical);
    const Symbol* batch = input->rank() > 1 ? input->shape()[0].as_symbol() : nullptr;
    if (batch == nullptr) continue;
    std::int64_t& least = small.try_emplace(batch->name, std::max<std::int64_t>(batch->min, 1)).first->second;
    if (options.profiles.empty()) continue;
    const auto range = options.profiles.front().find(input->name);
    if (range != options.profiles.front().end() && !range->second.min.empty())
      least = std::max(least, range->second.min[0]);
  }
  small.insert(typical.begin(), typical.end());
  try {
    check_requirements(graph.requirements, small);
    return small;
  } catch (const Error&) {
    return typical;
  }
}

void require_finite(const Tensor& tensor, const Value& input, std::size_t index) {
  if (!is_float(tensor.dtype())) return;
  const bool mask = is_additive_mask(input);
  const Tensor wide = tensor.converted(DType::kFloat32);
  const std::span<const float> numbers = wide.as<float>();
  const auto found =
      std::find_if(numbers.begin(), numbers.end(), [&](float x) { return !std::isfinite(x) && !(mask && x < 0); });
  if (found == numbers.end()) return;
  throw error(ErrorCode::kInvalidArgument, "sample {} holds {} in '{}', at element {}", index,
              std::isnan(*found) ? "NaN" : "infinity", input.name, found - numbers.begin())
      .hint("remove or mend that sample; they are counted from 0");
}

std::vector<Tensor> in_graph_order(const Graph& graph, const NamedTensors& sample, std::size_t index) {
  std::vector<Tensor> tensors;
  for (const Value* input : graph.inputs()) {
    const auto found = sample.find(input->name);
    if (found == sample.end() || !found->second.defined()) {
      throw error(ErrorCode::kInvalidArgument, "sample {} has no tensor for the input '{}'", index, input->name);
    }
    const Tensor& given = found->second;
    if (given.rank() != input->rank() ||
        (given.dtype() != input->dtype() && is_float(given.dtype()) && !is_float(input->dtype()))) {
      throw error(ErrorCode::kInvalidArgument, "sample {} has {}{} for '{}', which is {}", index, given.dtype(),
                  given.dims(), input->name, input->type());
    }
    require_finite(tensors.emplace_back(given.converted(input->dtype())), *input, index);
  }
  return tensors;
}

Tensor with_peak(const Tensor& tensor, float peak) {
  Tensor scaled = tensor.converted(DType::kFloat32).clone();
  float own = 0;
  for (const float number : scaled.as<float>()) own = std::max(own, std::abs(number));
  if (own == 0) return tensor;
  for (float& number : scaled.as<float>()) number = number / own * peak;
  return scaled.converted(tensor.dtype());
}

}  // namespace

Samples::Samples(const Graph& graph, const BuildOptions& options) : graph_(graph), options_(options) {}

bool Samples::suit_scales(const std::map<std::string, float>& scales) {
  // Beyond this, the range is that of a mask's sentinel.
  constexpr float kLargestPeak = 1e6;
  bool complete = true;
  for (std::size_t i = 0; i < graph_.inputs().size(); ++i) {
    const Value& input = *graph_.inputs()[i];
    if (!is_float(input.dtype())) continue;
    const auto found = scales.find(input.name);
    const float peak = found != scales.end() ? 127 * found->second : 0;
    if (peak > 0 && peak < kLargestPeak && !is_additive_mask(input)) {
      synthetic_peaks_[i] = peak;
    } else {
      complete = false;
    }
  }
  return complete;
}

std::vector<Tensor> Samples::made_up(std::uint64_t seed) const {
  std::vector<Tensor> inputs = synthetic_inputs(graph_, small_batch(graph_, options_), seed);
  for (const auto& [i, peak] : synthetic_peaks_) inputs[i] = with_peak(inputs[i], peak);
  return inputs;
}

std::vector<Tensor> Samples::control() const {
  if (synthetic()) return made_up(1);
  // Noise would have other shapes and sizes than real data, and might not even be valid.
  return disturbed_inputs(graph_, in_graph_order(graph_, options_.data(0).value_or(NamedTensors{}), 0));
}

void Samples::each(const std::string& stage, const Visit& visit) const {
  if (synthetic()) {
    try {
      return visit(0, made_up(0));
    } catch (Error& failure) {
      if (failure.code() != ErrorCode::kInvalidArgument) throw;
      failure.during("running a made-up input")
          .hint("give real samples with --data, or with --shape typical shapes that suit each other");
      throw;
    }
  }
  std::size_t index = 0;
  for (; const std::optional<NamedTensors> sample = options_.data(index); ++index) {
    report_progress(options_, stage, index, std::max(known_count_, index + 1));
    const std::vector<Tensor> inputs = in_graph_order(graph_, *sample, index);
    try {
      visit(index, inputs);
    } catch (Error& failure) {
      failure.during(formatted("running sample {}", index));
      throw;
    }
  }
  if (index == 0) throw Error(ErrorCode::kInvalidArgument, "the data holds no samples");
  known_count_ = index;
}

}  // namespace ingot
