#include "graph/ops/views.h"

#include <algorithm>
#include <numeric>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

void require_natural_extents(Inference& inference, const Shape& shape) {
  const Shape& known = inference.shape(0);
  for (const Extent& extent : shape) {
    if (std::find(known.begin(), known.end(), extent) != known.end()) continue;
    inference.require_at_most(0, extent, "extents that are not negative");
  }
}

}  // namespace

TensorTypes Reshape::infer(Inference& inference) const {
  inference.require_count(1);
  require_natural_extents(inference, shape);
  inference.require_equal(element_count(inference.shape(0)), element_count(shape),
                          formatted("as many elements as {} has", shape));
  return {{inference.dtype(0), shape}};
}

void Reshape::evaluate(Evaluation& evaluation) const {
  evaluation.set_output(0, evaluation.input().reshaped(evaluation.resolve(shape)));
}

TensorTypes Transpose::infer(Inference& inference) const {
  inference.require_count(1);
  std::vector<int> axes(inference.rank(0));
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end())) {
    inference.require(false, formatted("each of its axes once, not {}", order));
  }
  Shape shape;
  for (const int axis : order) shape.push_back(inference.shape(0)[axis]);
  return {{inference.dtype(0), shape}};
}

void Transpose::evaluate(Evaluation& evaluation) const {
  evaluation.set_output(0, transposed(evaluation.input(), order));
}

TensorTypes Slice::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_axis(0, axis);
  inference.require(step != 0, "a step that is not zero");
  inference.require_at_most(0, count, "a count that is not negative");
  TensorType sliced = inference.type(0);
  // An empty slice may start anywhere.
  if (is_at_most(1, count) == Verdict::kProven) {
    const Extent last = start + (count - 1) * step;
    inference.require_at_most(0, step > 0 ? start : last, "elements that are in range");
    inference.require_at_most((step > 0 ? last : start) + 1, sliced.shape[axis], "elements that are in range");
  }
  sliced.shape[axis] = count;
  return {sliced};
}

void Slice::evaluate(Evaluation& evaluation) const {
  const Tensor& source = evaluation.input();
  const Dims dims = evaluation.output_dims();
  if (element_count(dims) == 0) return evaluation.set_output(0, Tensor(source.dtype(), dims));
  const std::int64_t first = evaluation.resolve(start);
  const std::int64_t last = (Extent(dims[axis] - 1) * step + first).constant();
  if (std::min(first, last) < 0 || std::max(first, last) >= source.dims()[axis]) {
    throw error(ErrorCode::kInvalidArgument, "elements {} to {} lie outside axis {} of {}", first, last, axis,
                source.dims());
  }
  Dims strides = row_major_strides(source.dims());
  const std::int64_t offset = first * strides[axis];
  if (dims[axis] > 1) strides[axis] *= step;
  evaluation.set_output(0, strided_copy(source, dims, strides, offset));
}

TensorTypes Expand::infer(Inference& inference) const {
  inference.require_count(1);
  require_natural_extents(inference, shape);
  inference.require_broadcasts_to(inference.shape(0), shape);
  return {{inference.dtype(0), shape}};
}

void Expand::evaluate(Evaluation& evaluation) const {
  evaluation.set_output(0, broadcast_to(evaluation.input(), evaluation.resolve(shape)));
}

}  // namespace ingot
