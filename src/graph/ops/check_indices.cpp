#include "graph/ops/check_indices.h"

#include "graph/evaluation.h"
#include "graph/inference.h"

namespace ingot {
namespace {

Dims coordinates_of(std::int64_t position, Dims dims) {
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    const std::int64_t extent = dims[axis];
    dims[axis] = position % extent;
    position /= extent;
  }
  return dims;
}

}  // namespace

TensorTypes CheckIndices::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_index(0);
  inference.require(extents.size() == 1 || (inference.rank(0) > 0 && inference.shape(0).back() == std::ssize(extents)),
                    "an extent for each index of a tuple");
  return {inference.type(0)};
}

void CheckIndices::evaluate(Evaluation& evaluation) const {
  const Tensor& indices = evaluation.input();
  check(indices.dtype(), indices.dims(), indices.data(), evaluation.bindings());
  evaluation.set_output(0, indices);
}

void CheckIndices::check(DType dtype, const Dims& dims, const void* indices, const Bindings& bindings) const {
  std::int64_t count = 1;
  for (const std::int64_t extent : dims) count *= extent;
  for (std::int64_t first = 0; first < std::ssize(extents); ++first) {
    const std::int64_t end = extents[first].evaluate(bindings);
    const std::int64_t least = from_end ? -end : 0;
    for (std::int64_t i = first; i < count; i += std::ssize(extents)) {
      const std::int64_t index = dtype == DType::kInt64 ? static_cast<const std::int64_t*>(indices)[i]
                                                        : static_cast<const std::int32_t*>(indices)[i];
      if (index >= least && index < end) continue;
      throw error(ErrorCode::kInvalidArgument, "index {}{} is outside {}, which {}", index,
                  dims.empty() ? "" : formatted(", at {} of the indices,", coordinates_of(i, dims)), subject,
                  end == 0 ? "is empty" : formatted("takes {} to {}", least, end - 1));
    }
  }
}

}  // namespace ingot
