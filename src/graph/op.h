#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/datum.h"
#include "base/extent.h"

namespace ingot {

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
  static constexpr auto fields() {
    return std::tuple{Field{"dtype", &TensorType::dtype}, Field{"shape", &TensorType::shape}};
  }
};
using TensorTypes = std::vector<TensorType>;

/// "float32[batch, 3, 224, 224]".
std::string to_string(const TensorType& type);

class Inference;   // graph/inference.h: the operands of a type rule.
class Evaluation;  // graph/evaluation.h: the tensors of a reference evaluation.

/// Any operator. An operator is a value type with `kName`, `fields()`, a type rule
/// `TensorTypes infer(Inference&) const` and a reference meaning `void evaluate(Evaluation&) const`.
class Op {
 public:
  template <class T>
  requires requires { T::kName; }
  Op(T op) : model_(wrap(std::move(op))) {}  // NOLINT(google-explicit-constructor): every operator is an Op.

  /// The inverse of `name()` and `attributes()`.
  static Op load(std::string_view name, const Datum& attributes);

  std::string_view name() const { return model_->name(); }
  Datum attributes() const { return model_->attributes(); }
  TensorTypes infer(Inference& inference) const { return model_->infer(inference); }
  void evaluate(Evaluation& evaluation) const { model_->evaluate(evaluation); }

  /// Null if this is another operator.
  template <class T>
  const T* as() const {
    return model_->name() == T::kName ? static_cast<const T*>(model_->address()) : nullptr;
  }

  struct Model {
    virtual ~Model() = default;
    virtual std::string_view name() const = 0;
    virtual const void* address() const = 0;
    virtual Datum attributes() const = 0;
    virtual TensorTypes infer(Inference& inference) const = 0;
    virtual void evaluate(Evaluation& evaluation) const = 0;
  };

 private:
  // Instantiated once for each operator, in graph/op_registry.cpp, which keeps its users quick to compile.
  template <class T>
  static std::shared_ptr<const Model> wrap(T op);

  std::shared_ptr<const Model> model_;
};

}  // namespace ingot
