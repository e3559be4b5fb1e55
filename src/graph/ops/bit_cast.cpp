#include "graph/ops/bit_cast.h"

#include <algorithm>

#include "graph/evaluation.h"
#include "graph/inference.h"

namespace ingot {

TensorTypes BitCast::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require(size_of(to) == size_of(inference.dtype(0)) && to != DType::kBool, "a number type of the same size");
  return {{to, inference.shape(0)}};
}

void BitCast::evaluate(Evaluation& evaluation) const {
  const Tensor& x = evaluation.input();
  std::copy_n(static_cast<const char*>(x.data()), x.bytes(), static_cast<char*>(evaluation.output().data()));
}

}  // namespace ingot
