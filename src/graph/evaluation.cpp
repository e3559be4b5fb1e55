#include "graph/evaluation.h"

#include <algorithm>

namespace ingot {

Evaluation::Evaluation(const std::vector<Tensor>& inputs, TensorTypes input_types, TensorTypes output_types,
                       Bindings& bindings)
    : inputs_(inputs),
      input_types_(std::move(input_types)),
      output_types_(std::move(output_types)),
      bindings_(bindings),
      outputs_(output_types_.size()) {}

Tensor& Evaluation::output(int index) {
  Tensor& result = outputs_.at(index);
  if (!result.defined()) result = Tensor(output_type(index).dtype, output_dims(index));
  return result;
}

Tensor& Evaluation::output(int index, Dims dims) {
  set_output(index, Tensor(output_type(index).dtype, std::move(dims)));
  return outputs_[index];
}

void Evaluation::set_output(int index, const Tensor& tensor) {
  const TensorType& type = output_type(index);
  for (int axis = 0; axis < std::min(type.rank(), tensor.rank()); ++axis) {
    const Symbol* symbol = type.shape[axis].as_symbol();
    // This overwrites, because a value left by an earlier run of the same node is out of date.
    if (symbol != nullptr) bindings_[symbol->name] = tensor.dims()[axis];
  }
  if (const Dims expected = resolve(type.shape); tensor.dims() != expected) {
    throw error(ErrorCode::kInvalidArgument, "result {} has shape {}, but its type {} says {}", index, tensor.dims(),
                type, expected);
  }
  outputs_[index] = tensor.converted(type.dtype);
}

std::vector<Tensor> Evaluation::take_outputs() {
  for (const Tensor& result : outputs_) ensure(result.defined(), "an operator gives all its results");
  return std::move(outputs_);
}

}  // namespace ingot
