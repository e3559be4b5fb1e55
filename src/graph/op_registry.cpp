#include "graph/op.h"
#include "graph/ops/bit_cast.h"
#include "graph/ops/boxes.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/control.h"
#include "graph/ops/determinant.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/ordering.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/recurrence.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/snap_to_grid.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

// Every operator, once.
// clang-format off
#define INGOT_OPERATORS(X) \
  X(ArgReduce) \
  X(Attention) \
  X(BitCast) \
  X(Cast) \
  X(CheckIndices) \
  X(Concat) \
  X(Conv) \
  X(ConvTranspose) \
  X(Cumulative) \
  X(Determinant) \
  X(Expand) \
  X(ExtentValues) \
  X(Gather) \
  X(If) \
  X(Iota) \
  X(Loop) \
  X(MatMul) \
  X(NonZero) \
  X(Normalize) \
  X(Pad) \
  X(Pointwise) \
  X(Pool) \
  X(ReadExtents) \
  X(Recurrence) \
  X(Reduce) \
  X(RegionPool) \
  X(Reshape) \
  X(Resize) \
  X(Scatter) \
  X(Slice) \
  X(SnapToGrid) \
  X(Softmax) \
  X(Statistics) \
  X(SuppressBoxes) \
  X(TopK) \
  X(Transpose) \
  X(Unique)
// clang-format on

namespace ingot {
namespace {

template <class T>
class ModelOf final : public Op::Model {
 public:
  explicit ModelOf(T op) : op_(std::move(op)) {}
  std::string_view name() const override { return T::kName; }
  const void* address() const override { return &op_; }
  Datum attributes() const override { return to_datum(op_); }
  TensorTypes infer(Inference& inference) const override { return op_.infer(inference); }
  void evaluate(Evaluation& evaluation) const override { op_.evaluate(evaluation); }

 private:
  T op_;
};

}  // namespace

template <class T>
std::shared_ptr<const Op::Model> Op::wrap(T op) {
  // Through the base, so that all operators share one kind of control block.
  return std::shared_ptr<const Model>(static_cast<const Model*>(new ModelOf<T>(std::move(op))));
}

#define INGOT_INSTANTIATE(T) template std::shared_ptr<const Op::Model> Op::wrap<T>(T);
INGOT_OPERATORS(INGOT_INSTANTIATE)

Op Op::load(std::string_view name, const Datum& attributes) {
#define INGOT_LOAD(T) \
  if (name == T::kName) return from_datum<T>(attributes);
  INGOT_OPERATORS(INGOT_LOAD)
  throw error(ErrorCode::kInvalidEngine, "this version of Ingot has no operator '{}'", name)
      .hint("rebuild the engine, or upgrade Ingot");
}

std::string to_string(const TensorType& type) { return formatted("{}{}", type.dtype, type.shape); }

}  // namespace ingot
