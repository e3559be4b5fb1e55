#include "sketch/sketch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/loops.h"

namespace ingot::test {

double Random::between(double low, double high) {
  // A 64-bit linear congruential step, whose upper bits are good enough for test data.
  state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
  const std::uint64_t mixed = (state_ ^ (state_ >> 29)) * 0x9E3779B97F4A7C15ULL;
  return low + (high - low) * (static_cast<double>(mixed >> 11) * 0x1p-53);
}

Tensor Random::tensor(DType dtype, const Dims& dims, double low, double high) {
  Tensor numbers(DType::kFloat64, dims);
  const bool whole = !is_float(dtype);
  auto* elements = static_cast<double*>(numbers.data());
  for (std::int64_t i = 0, count = numbers.size(); i < count; ++i) {
    elements[i] = whole ? std::floor(between(low, high + 1)) : between(low, high);
  }
  return numbers.converted(dtype);
}

Window square(std::int64_t size, std::int64_t stride, std::int64_t pad, int rank) {
  const Shape pads(rank, pad < 0 ? (size - 1) / 2 : pad);
  return {Dims(rank, size), Dims(rank, stride), Dims(rank, 1), pads, pads};
}

Extent Sketch::open(const std::string& name, const Dims& sizes) {
  open_.push_back({name, sizes});
  if (!dynamic_) return sizes.front();
  const auto [least, most] = std::minmax_element(sizes.begin(), sizes.end());
  return Extent::of(Symbol{name, *least, sizes.front(), wide_ ? std::int64_t{1} << 32 : *most});
}

std::vector<Bindings> Sketch::runs() const {
  std::size_t count = 1;
  for (const OpenExtent& extent : open_) count = dynamic_ ? std::max(count, extent.sizes.size()) : 1;
  std::vector<Bindings> runs(count);
  for (std::size_t run = 0; dynamic_ && run < count; ++run) {
    for (const OpenExtent& extent : open_) runs[run][extent.name] = extent.sizes[run % extent.sizes.size()];
  }
  return runs;
}

std::vector<Tensor> Sketch::draw_inputs(const Bindings& bindings) {
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    const Value* input = graph_.inputs()[i];
    tensors.push_back(
        random_.tensor(input->dtype(), evaluate(input->shape(), bindings), ranges_[i].low, ranges_[i].high));
  }
  return tensors;
}

Value* Sketch::input(Shape shape, DType dtype, double low, double high) {
  ranges_.push_back(dtype == DType::kBool ? InputRange{0, 1} : InputRange{low, high});
  return graph_.add_input(formatted("input{}", ranges_.size() - 1), {dtype, std::move(shape)});
}

Value* Sketch::activation(Shape shape) {
  const Extent channels = std::exchange(shape[1], 8);
  return conv(input(shape), channels.constant(), square(1, 1, 0, static_cast<int>(shape.size()) - 2));
}

Value* Sketch::constant(const Dims& dims, double low, double high, DType dtype) {
  return graph_.add_constant(random_.tensor(dtype, dims, low, high), formatted("constant{}", graph_.value_id_limit()));
}

Value* Sketch::listed(const Dims& dims, const std::vector<double>& elements, DType dtype) {
  return graph_.add_constant(Tensor::borrow(DType::kFloat64, dims, elements.data()).converted(dtype).clone());
}

Value* Sketch::weights(const Dims& dims, std::int64_t fan_in, DType dtype) {
  const double limit = std::sqrt(3.0 / static_cast<double>(std::max<std::int64_t>(fan_in, 1)));
  return constant(dims, -limit, limit, dtype);
}

Value* Sketch::per_channel(const Value* x, int axis, double low, double high) {
  Dims dims(x->rank() - axis, 1);
  dims[0] = x->shape()[axis].constant();
  return constant(dims, low, high, x->dtype());
}

void Sketch::output(Value* value) { graph_.add_output(formatted("output{}", graph_.outputs().size()), value); }

Node* Sketch::node(Op op, Values inputs) {
  return GraphBuilder(graph_, nullptr, {formatted("n{}", graph_.node_id_limit())})
      .add_node(std::move(op), std::move(inputs));
}

Value* Sketch::fn(Fn fn, const std::vector<Operand>& operands) {
  DType dtype = DType::kFloat32;
  for (std::size_t i = fn == Fn::kSelect ? 1 : 0; i < operands.size(); ++i) {
    if (operands[i].value != nullptr) dtype = operands[i].value->dtype();
  }
  Values inputs;
  for (const Operand& operand : operands) {
    inputs.push_back(operand.value != nullptr ? operand.value : graph_.add_constant(filled(dtype, {}, operand.number)));
  }
  return op(Pointwise{fn}, inputs);
}

Value* Sketch::cast(Value* x, DType dtype) { return op(Cast{dtype}, {x}); }
Value* Sketch::reshape(Value* x, Shape shape) { return op(Reshape{std::move(shape)}, {x}); }
Value* Sketch::transpose(Value* x, std::vector<int> order) { return op(Transpose{std::move(order)}, {x}); }
Value* Sketch::expand(Value* x, Shape shape) { return op(Expand{std::move(shape)}, {x}); }
Value* Sketch::concat(int axis, Values parts) { return op(Concat{axis}, std::move(parts)); }
Value* Sketch::softmax(Value* x, int axis) { return op(Softmax{axis}, {x}); }
Value* Sketch::matmul(Value* a, Value* b, bool transpose_b) { return op(MatMul{transpose_b}, {a, b}); }
Value* Sketch::pool(Pool::Kind kind, Value* x, Window window) { return op(Pool{kind, std::move(window)}, {x}); }

Value* Sketch::slice(Value* x, int axis, Extent start, Extent count, std::int64_t step) {
  return op(Slice{axis, std::move(start), std::move(count), step}, {x});
}

Value* Sketch::reduce(Reduce::Kind kind, Value* x, std::vector<int> axes) {
  return op(Reduce{kind, std::move(axes)}, {x});
}

Value* Sketch::pad(Value* x, Shape before, Shape after, double fill) {
  return op(Pad{Pad::Mode::kConstant, std::move(before), std::move(after)}, {x, listed({}, {fill}, x->dtype())});
}

Value* Sketch::conv(Value* x, std::int64_t channels, const Window& window, std::int64_t groups) {
  Dims dims{channels, x->shape()[1].constant() / groups};
  dims.insert(dims.end(), window.size.begin(), window.size.end());
  Value* product = op(Conv{window, groups}, {x, weights(dims, element_count(dims) / channels, x->dtype())});
  return add(product, per_channel(product, 1));
}

Value* Sketch::linear(Value* x, std::int64_t width, bool transpose_b) {
  const std::int64_t depth = x->shape().back().constant();
  Value* matrix = weights(transpose_b ? Dims{width, depth} : Dims{depth, width}, depth, x->dtype());
  Value* product = matmul(x, matrix, transpose_b);
  return add(product, per_channel(product, product->rank() - 1));
}

}  // namespace ingot::test
