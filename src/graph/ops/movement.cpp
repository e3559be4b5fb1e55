#include "graph/ops/movement.h"

#include <algorithm>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

// The element that a padded position repeats, or -1 for the constant.
std::int64_t padded_source(Pad::Mode mode, std::int64_t position, std::int64_t extent) {
  if (position >= 0 && position < extent) return position;
  if (mode == Pad::Mode::kConstant || extent == 0) return -1;
  if (mode == Pad::Mode::kEdge || extent == 1) return std::clamp<std::int64_t>(position, 0, extent - 1);
  const std::int64_t period = mode == Pad::Mode::kWrap ? extent : 2 * extent - 2;
  const std::int64_t phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

}  // namespace

TensorTypes Concat::infer(Inference& inference) const {
  inference.require_axis(0, axis);
  TensorType joined = inference.type(0);
  for (int operand = 1; operand < inference.count(); ++operand) {
    inference.require_same_dtype(0, operand);
    inference.require_rank(operand, joined.rank());
    for (int i = 0; i < joined.rank(); ++i) {
      const Extent& next = inference.shape(operand)[i];
      Extent& extent = joined.shape[i];
      extent = i == axis ? extent + next : inference.require_equal(extent, next, formatted("one extent on axis {}", i));
    }
  }
  return {joined};
}

void Concat::evaluate(Evaluation& evaluation) const {
  Tensor& result = evaluation.output();
  if (result.size() == 0) return;
  const std::int64_t rows = split_at(result.dims(), axis).outer;
  auto* out = static_cast<char*>(result.data());
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : evaluation.inputs()) {
      const std::size_t bytes = part.bytes() / rows;
      out = std::copy_n(static_cast<const char*>(part.data()) + row * bytes, bytes, out);
    }
  }
}

TensorTypes Pad::infer(Inference& inference) const {
  inference.require_count(mode == Mode::kConstant ? 2 : 1, 2);
  TensorType padded = inference.type(0);
  inference.require(before.size() == padded.shape.size() && after.size() == before.size(), "two pads for each axis");
  if (inference.count() == 2) {
    inference.require_same_dtype(0, 1);
    inference.require(element_count(inference.shape(1)) == 1, "one value to fill with");
  }
  for (int axis = 0; axis < padded.rank(); ++axis) {
    inference.require_at_most(0, before[axis], "pads that are not negative");
    inference.require_at_most(0, after[axis], "pads that are not negative");
    const Extent growth = before[axis] + after[axis];
    if (mode != Mode::kConstant && growth != 0) {
      inference.require_at_most(min(growth, 1), padded.shape[axis], "an element to repeat");
    }
    padded.shape[axis] += growth;
  }
  return {padded};
}

void Pad::evaluate(Evaluation& evaluation) const {
  const Dims dims = evaluation.output_dims();
  const Tensor fill = evaluation.input_count() == 2 ? evaluation.input(1) : Tensor();
  Tensor result = evaluation.input(0);
  for (int axis = 0; axis < result.rank(); ++axis) {
    const std::int64_t extent = result.dims()[axis];
    if (dims[axis] == extent) continue;
    const std::int64_t lead = evaluation.resolve(before[axis]);
    Dims positions(dims[axis]);
    for (std::int64_t i = 0; i < dims[axis]; ++i) positions[i] = padded_source(mode, i - lead, extent);
    result = take_along(result, axis, positions, fill);
  }
  evaluation.set_output(0, result);
}

TensorTypes Gather::infer(Inference& inference) const {
  inference.require_count(2);
  inference.require_axis(0, axis);
  inference.require_index(1);
  Shape shape = inference.shape(0);
  inference.require_at_most(min(element_count(inference.shape(1)), 1), shape[axis], "an element to pick");
  shape.insert(shape.erase(shape.begin() + axis), inference.shape(1).begin(), inference.shape(1).end());
  return {{inference.dtype(0), shape}};
}

void Gather::evaluate(Evaluation& evaluation) const {
  const std::int64_t extent = evaluation.input(0).dims()[axis];
  const Tensor indices = evaluation.input(1).converted(DType::kInt64);
  Dims positions;
  positions.reserve(indices.size());
  for (const std::int64_t index : indices.as<std::int64_t>()) {
    positions.push_back(std::min(std::max<std::int64_t>(index < 0 ? index + extent : index, 0), extent - 1));
  }
  evaluation.set_output(0, take_along(evaluation.input(0), axis, positions).reshaped(evaluation.output_dims()));
}

}  // namespace ingot
