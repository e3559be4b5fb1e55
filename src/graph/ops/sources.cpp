#include "graph/ops/sources.h"

#include <algorithm>
#include <numeric>

#include "graph/evaluation.h"
#include "graph/inference.h"

namespace ingot {

TensorTypes ExtentValues::infer(Inference& inference) const {
  inference.require_count(0);
  inference.require(element_count(dims) == static_cast<std::int64_t>(values.size()), "one value for each element");
  return {{DType::kInt64, to_shape(dims)}};
}

void ExtentValues::evaluate(Evaluation& evaluation) const {
  const Dims numbers = evaluation.resolve(values);
  std::copy(numbers.begin(), numbers.end(), evaluation.output().as<std::int64_t>().begin());
}

TensorTypes Iota::infer(Inference& inference) const {
  inference.require_count(0);
  inference.require_at_most(0, count, "a count that is not negative");
  return {{DType::kInt64, {count}}};
}

void Iota::evaluate(Evaluation& evaluation) const {
  const std::span<std::int64_t> numbers = evaluation.output().as<std::int64_t>();
  std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
}

}  // namespace ingot
