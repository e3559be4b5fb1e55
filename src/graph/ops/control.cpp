#include "graph/ops/control.h"

#include <algorithm>

#include "base/interruption.h"
#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/interpreter.h"

namespace ingot {
namespace {

TensorTypes with_fresh_symbols(Inference& inference, TensorTypes types) {
  const Extent range = Extent::of({"range", 0, 16, INT32_MAX});
  for (TensorType& type : types) {
    for (Extent& extent : type.shape) {
      if (extent == kOpenExtent) extent = inference.fresh_symbol("open", range);
    }
  }
  return types;
}

Tensor stack_slices(const std::vector<Tensor>& slices) {
  Dims dims = slices.front().dims();
  dims.insert(dims.begin(), std::ssize(slices));
  Tensor stacked(slices.front().dtype(), dims);
  auto* next = static_cast<char*>(stacked.data());
  for (const Tensor& slice : slices) {
    if (slice.dims() != slices.front().dims()) {
      throw error(ErrorCode::kInvalidArgument, "a scan output has shape {} in one iteration and {} in another",
                  slices.front().dims(), slice.dims());
    }
    next = std::copy_n(static_cast<const char*>(slice.data()), slice.bytes(), next);
  }
  return stacked;
}

}  // namespace

TensorTypes If::infer(Inference& inference) const {
  inference.require(then_body && else_body && then_body->outputs().size() == results.size() &&
                        else_body->outputs().size() == results.size(),
                    "two branches with an output for each result");
  inference.require_count(static_cast<int>(1 + then_body->inputs().size() + else_body->inputs().size()));
  inference.require(inference.type(0) == TensorType{DType::kBool, {}}, "a bool scalar as its condition");
  return with_fresh_symbols(inference, results);
}

void If::evaluate(Evaluation& evaluation) const {
  const bool chosen = evaluation.input().integer_at(0) != 0;
  const Graph& body = chosen ? *then_body : *else_body;
  const auto first = evaluation.inputs().begin() + 1 + (chosen ? 0 : std::ssize(then_body->inputs()));
  const std::vector<Tensor> outputs =
      interpret(body, {first, first + std::ssize(body.inputs())}, evaluation.bindings());
  for (int i = 0; i < evaluation.output_count(); ++i) evaluation.set_output(i, outputs[i]);
}

TensorTypes Loop::infer(Inference& inference) const {
  inference.require(body && body->outputs().size() == results.size() + 1 && state_count >= 0 &&
                        state_count <= std::ssize(results) && state_count <= inference.count() - 2,
                    "a body with a condition, its states and an output for each result");
  inference.require_count(static_cast<int>(body->inputs().size()));
  const TensorType flag{DType::kBool, {}};
  inference.require(inference.type(0) == TensorType{DType::kInt64, {}} && inference.type(1) == flag &&
                        body->outputs()[0]->type() == flag,
                    "an int64 scalar as its count and bool scalars as its conditions");
  return with_fresh_symbols(inference, results);
}

void Loop::evaluate(Evaluation& evaluation) const {
  std::vector<Tensor> inputs = evaluation.inputs();
  std::vector<std::vector<Tensor>> slices(results.size());
  const std::int64_t most = inputs[0].integer_at(0);
  for (std::int64_t iteration = 0; iteration < most && inputs[1].integer_at(0) != 0; ++iteration) {
    allow_interruption(0, 1);  // On some inputs a loop never ends.
    inputs[0] = Tensor::borrow(DType::kInt64, {}, &iteration).clone();
    const std::vector<Tensor> outputs = interpret(*body, inputs, evaluation.bindings());
    std::copy_n(outputs.begin(), 1 + state_count, inputs.begin() + 1);
    for (std::size_t i = state_count; i < results.size(); ++i) slices[i].push_back(outputs[i + 1]);
  }
  for (int i = 0; i < evaluation.output_count(); ++i) {
    if (i < state_count || !slices[i].empty()) {
      evaluation.set_output(i, i < state_count ? inputs[i + 2] : stack_slices(slices[i]));
      continue;
    }
    Shape empty = results[i].shape;
    std::ranges::replace(empty, Extent(kOpenExtent), Extent(0));
    evaluation.output(i, evaluation.resolve(empty));
  }
}

}  // namespace ingot
