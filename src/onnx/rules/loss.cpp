#include "graph/ops/movement.h"
#include "onnx/index_checks.h"
#include "onnx/rules/indexing.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

Value* likelihood_loss(NodeImport& n, Value* log_probabilities) {
  const DType dtype = log_probabilities->dtype();
  Value* labels = n.cast(n.input(1), DType::kInt64);
  Value* ignored = n.has("ignore_index") ? n.equal(labels, n.integer("ignore_index")) : nullptr;
  if (ignored != nullptr) labels = n.select(ignored, 0, labels);
  labels = checked_indices(n, labels, *log_probabilities, 1);
  Value* picked = n.widened(n.squeeze(gather_elements(n, log_probabilities, n.unsqueeze(labels, 1), 1), {1}));
  Value* weights = n.has_input(2) ? n.widened(n.emit(Gather{0}, {n.input(2), labels}))
                                  : n.filled(1, picked->dtype(), labels->shape());
  Value* losses = n.mul(n.apply(Fn::kNeg, {picked}), weights);
  if (ignored != nullptr) {
    losses = n.select(ignored, 0, losses);
    weights = n.select(ignored, 0, weights);
  }
  const auto total = [&](Value* x) { return n.reshape(n.reduce(Reduce::Kind::kSum, x, axis_range(0, x->rank())), {}); };
  const int reduction = n.choice("reduction", "mean", {"none", "sum", "mean"});
  if (reduction > 0) losses = total(losses);
  return n.cast(reduction == 2 ? n.div(losses, total(weights)) : losses, dtype);
}

Value* cross_entropy_loss(NodeImport& n) {
  Value* log_probabilities = n.emit(Softmax{1, true}, {n.input_of_rank_at_least(0, 2)});
  n.set_output(1, log_probabilities);
  return likelihood_loss(n, log_probabilities);
}

}  // namespace

Rules loss_rules() {
  return {
      {"NegativeLogLikelihoodLoss", [](NodeImport& n) { return likelihood_loss(n, n.input_of_rank_at_least(0, 2)); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss}};
}

}  // namespace ingot::onnx
