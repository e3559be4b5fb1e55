#include "graph/ops/recurrence.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/product.h"

namespace ingot {
namespace {

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

/// One step of one sequence. `state` is the hidden state, and an LSTM's `memory` its cell state.
void advance_cell(Recurrence::Cell cell, std::int64_t hidden, const float* projected, const float* recurred,
                  const float* bias, float* state, float* memory) {
  for (std::int64_t unit = 0; unit < hidden; ++unit) {
    const auto own = [&](int gate) { return projected[gate * hidden + unit]; };
    const auto past = [&](int gate) { return recurred[gate * hidden + unit] + bias[gate * hidden + unit]; };
    const auto open = [&](int gate) { return logistic(own(gate) + past(gate)); };
    if (cell == Recurrence::Cell::kLstm) {
      memory[unit] = open(2) * memory[unit] + open(0) * std::tanh(own(3) + past(3));
      state[unit] = open(1) * std::tanh(memory[unit]);
    } else if (cell == Recurrence::Cell::kGru) {
      const float candidate = std::tanh(own(2) + open(1) * past(2));
      state[unit] = candidate + open(0) * (state[unit] - candidate);
    } else {
      state[unit] = std::tanh(own(0) + past(0));
    }
  }
}

}  // namespace

TensorTypes Recurrence::infer(Inference& inference) const {
  inference.require_count(5);
  int operand = 0;
  for (const int rank : {3, 2, 1, 3, 2}) {
    inference.require(inference.dtype(operand) == (operand < 4 ? DType::kFloat32 : DType::kBool),
                      "four float32 operands and a bool one");
    inference.require_rank(operand++, rank);
  }
  const Shape& projected = inference.shape(0);
  const Extent& hidden = inference.shape(1)[1];
  const Extent width = hidden * gates();
  inference.require(
      hidden.is_constant() && projected[2] == width && inference.shape(1)[0] == width && inference.shape(2)[0] == width,
      "a fixed number of units in each gate");
  inference.require(inference.shape(3)[0] == states() && inference.shape(3)[2] == hidden, "a state for each unit");
  inference.require_equal(inference.shape(3)[1], projected[1], "a state for each sequence");
  for (const int axis : {0, 1})
    inference.require_equal(inference.shape(4)[axis], projected[axis], "a flag for each step");
  return {{DType::kFloat32, {projected[0], states(), projected[1], hidden}}};
}

void Recurrence::evaluate(Evaluation& evaluation) const {
  const Dims dims = evaluation.output_dims();
  const std::int64_t batch = dims[2];
  const std::int64_t hidden = dims[3];
  const std::int64_t width = hidden * gates();
  const std::int64_t slab = states() * batch * hidden;
  const Tensor weights = transposed(evaluation.input(1), {1, 0});
  const float* projected = evaluation.input(0).as<float>().data();
  const float* before = evaluation.input(3).as<float>().data();
  const std::uint8_t* active = evaluation.input(4).as<std::uint8_t>().data();
  float* after = evaluation.output().as<float>().data();
  std::vector<float> recurred(batch * width);
  for (std::int64_t step = 0; step < dims[0]; ++step, before = after, after += slab) {
    multiply_matrices<float>(batch, width, hidden, {before, hidden}, {weights.as<float>().data(), width},
                             {recurred.data(), width});
    std::copy_n(before, slab, after);
    for (std::int64_t row = 0; row < batch; ++row, projected += width) {
      if (*active++ == 0) continue;
      advance_cell(cell, hidden, projected, recurred.data() + row * width, evaluation.input(2).as<float>().data(),
                   after + row * hidden, after + ((states() - 1) * batch + row) * hidden);
    }
  }
}

}  // namespace ingot
