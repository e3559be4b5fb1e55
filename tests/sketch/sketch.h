#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot::test {

/// The same numbers from the same seed on every platform, which the standard distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  double between(double low, double high);
  /// From 0 to count - 1.
  int below(std::size_t count) { return static_cast<int>(between(0, static_cast<double>(count))); }
  bool one_in(int count) { return below(count) == 0; }
  /// Integers and booleans take whole values, `high` included.
  Tensor tensor(DType dtype, const Dims& dims, double low, double high);

 private:
  std::uint64_t state_;
};

/// A value, or a number that becomes a scalar of the type of the value beside it.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor): both kinds stand side by side in lists of operands.
  Operand(Value* given) : value(given) {}
  Operand(double given) : number(given) {}
  // NOLINTEND(google-explicit-constructor)
  Value* value = nullptr;
  double number = 0;
};

/// A window that is the same along every axis. Unless `pad` is given, it keeps the size at stride 1.
Window square(std::int64_t size, std::int64_t stride = 1, std::int64_t pad = -1, int rank = 2);

/// Writes a small graph with random weights, and draws inputs for it. Node N has the origin "nN".
class Sketch {
 public:
  explicit Sketch(bool dynamic = false, std::uint64_t seed = 1) : dynamic_(dynamic), random_(seed) {}
  Sketch(const Sketch&) = delete;
  Sketch& operator=(const Sketch&) = delete;

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  Random& random() { return random_; }

  /// Lets the extents that are opened from now on range past 2^31.
  void widen_extents() { wide_ = true; }
  /// An extent that takes each of `sizes` in turn in a dynamic sketch, and is the first in a static one.
  Extent open(const std::string& name, const Dims& sizes);
  bool has_open_extents() const { return !open_.empty(); }
  /// The symbols' values for each run.
  std::vector<Bindings> runs() const;
  std::vector<Tensor> draw_inputs(const Bindings& bindings);

  Value* input(Shape shape, DType dtype = DType::kFloat32, double low = -2, double high = 2);
  /// An image that a convolution has written, so that it has the layout and type that targets use inside a network.
  Value* activation(Shape shape);
  Value* constant(const Dims& dims, double low = -1, double high = 1, DType dtype = DType::kFloat32);
  Value* listed(const Dims& dims, const std::vector<double>& elements, DType dtype = DType::kFloat32);
  /// Sized so that a sum of `fan_in` products keeps the magnitude of its input.
  Value* weights(const Dims& dims, std::int64_t fan_in, DType dtype = DType::kFloat32);
  /// One number for each index of `axis` of `x`.
  Value* per_channel(const Value* x, int axis, double low = -1, double high = 1);
  void output(Value* value);

  Node* node(Op op, Values inputs);
  Value* op(Op op, Values inputs) { return node(std::move(op), std::move(inputs))->output(); }
  Value* fn(Fn fn, const std::vector<Operand>& operands);
  Value* add(Operand a, Operand b) { return fn(Fn::kAdd, {a, b}); }
  Value* sub(Operand a, Operand b) { return fn(Fn::kSub, {a, b}); }
  Value* mul(Operand a, Operand b) { return fn(Fn::kMul, {a, b}); }
  Value* div(Operand a, Operand b) { return fn(Fn::kDiv, {a, b}); }
  Value* relu(Value* x) { return fn(Fn::kRelu, {x}); }
  Value* cast(Value* x, DType dtype);
  Value* reshape(Value* x, Shape shape);
  Value* transpose(Value* x, std::vector<int> order);
  Value* expand(Value* x, Shape shape);
  Value* slice(Value* x, int axis, Extent start, Extent count, std::int64_t step = 1);
  Value* concat(int axis, Values parts);
  Value* reduce(Reduce::Kind kind, Value* x, std::vector<int> axes);
  Value* softmax(Value* x, int axis);
  Value* matmul(Value* a, Value* b, bool transpose_b = false);
  Value* pool(Pool::Kind kind, Value* x, Window window);
  Value* pad(Value* x, Shape before, Shape after, double fill = 0);
  // These two add a bias.
  Value* conv(Value* x, std::int64_t channels, const Window& window = square(1), std::int64_t groups = 1);
  Value* linear(Value* x, std::int64_t width, bool transpose_b = false);

 private:
  struct OpenExtent {
    std::string name;
    Dims sizes;
  };
  struct InputRange {
    double low, high;
  };

  bool dynamic_;
  bool wide_ = false;
  Random random_;
  Graph graph_;
  std::vector<OpenExtent> open_;
  std::vector<InputRange> ranges_;
};

}  // namespace ingot::test
