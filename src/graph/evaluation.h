#pragma once

#include <vector>

#include "graph/op.h"

namespace ingot {

/// The tensors of one reference evaluation. The operands have the types that the type rule accepted, and must not be
/// written to. graph/loops.h has the helpers that most operators need.
class Evaluation {
 public:
  Evaluation(const std::vector<Tensor>& inputs, TensorTypes input_types, TensorTypes output_types, Bindings& bindings);

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int index = 0) const { return inputs_.at(index); }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  const TensorType& input_type(int index = 0) const { return input_types_.at(index); }

  int output_count() const { return static_cast<int>(outputs_.size()); }
  const TensorType& output_type(int index = 0) const { return output_types_.at(index); }
  Dims output_dims(int index = 0) const { return resolve(output_type(index).shape); }

  /// The result, allocated from its type on first use. Its elements are uninitialised.
  Tensor& output(int index = 0);
  /// The same where the data decides the extents. Binds the symbols that stand alone in its type.
  Tensor& output(int index, Dims dims);
  /// Gives a result that was computed elsewhere, in any element type: it is converted as by Cast. It may share an
  /// operand's elements. Binds symbols in the same way.
  void set_output(int index, const Tensor& tensor);

  std::int64_t resolve(const Extent& extent) const { return extent.evaluate(bindings_); }
  Dims resolve(const Shape& shape) const { return evaluate(shape, bindings_); }
  Bindings& bindings() { return bindings_; }

  /// Throws if the operator left a result out.
  std::vector<Tensor> take_outputs();

 private:
  const std::vector<Tensor>& inputs_;
  TensorTypes input_types_;
  TensorTypes output_types_;
  Bindings& bindings_;
  std::vector<Tensor> outputs_;
};

}  // namespace ingot
