#include <algorithm>

#include "graph/ops/window.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

using Kind = Reduce::Kind;

float epsilon_of(const NodeImport& n) { return n.real("epsilon", 1e-5F); }

Value* variance_about(Emitter& e, Value* x, Value* mean, const std::vector<int>& axes) {
  Value* deviation = e.sub(x, mean);
  return e.reduce(Kind::kMean, e.mul(deviation, deviation), axes);
}

Value* batch_normalization(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 1);
  const DType wide = x->dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const auto parameter = [&](int index) {
    Value* given = n.cast(n.input(index), wide);
    return n.flag("spatial", true) ? n.along(given, 1, x->rank()) : given;
  };
  Value* mean = parameter(3);
  Value* variance = parameter(4);
  if (n.flag("training_mode")) {
    std::vector<int> axes = axis_range(0, x->rank());
    std::erase(axes, 1);
    Value* data = n.cast(x, wide);
    Value* batch_mean = n.reduce(Kind::kMean, data, axes);
    Value* batch_variance = variance_about(n, data, batch_mean, axes);
    const float momentum = n.real("momentum", 0.9F);
    const auto running = [&](Value* old, Value* current) {
      return n.cast(n.flatten(n.add(n.mul(old, momentum), n.mul(current, 1 - momentum))), n.input(3)->dtype());
    };
    n.set_output(1, running(mean, batch_mean));
    n.set_output(2, running(variance, batch_variance));
    mean = batch_mean;
    variance = batch_variance;
  }
  Value* factor = n.div(parameter(1), n.apply(Fn::kSqrt, {n.add(variance, epsilon_of(n))}));
  Value* offset = n.sub(parameter(2), n.mul(mean, factor));
  return n.add(n.mul(x, n.cast(factor, x->dtype())), n.cast(offset, x->dtype()));
}

Value* scale_channels(NodeImport& n, Value* x) {
  Value* scaled = n.mul(x, n.along(n.input(1), 1, x->rank()));
  return n.add(scaled, n.along(n.input(2), 1, x->rank()));
}

Value* instance_normalization(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 3);
  return scale_channels(n, n.emit(Normalize{axis_range(2, x->rank()), epsilon_of(n)}, {x}));
}

Value* group_normalization(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 2);
  const Shape& shape = x->shape();
  const std::int64_t groups = n.positive("num_groups");
  Value* y = n.reshape(x, joined({shape[0], groups, floor_div(shape[1], groups)}, sub_shape(shape, 2, x->rank())));
  y = n.emit(Normalize{axis_range(2, y->rank()), epsilon_of(n)}, {y});
  // Before opset 21 there is a scale for each group, not for each channel.
  const bool by_group = n.opset() < 21 && n.input(1)->shape() != Shape{shape[1]};
  return by_group ? n.reshape(scale_channels(n, y), shape) : scale_channels(n, n.reshape(y, shape));
}

Value* layer_normalization(NodeImport& n) {
  Value* x = n.input();
  const std::vector<int> axes = axis_range(n.axis("axis", -1, x->rank()), x->rank());
  if (n.wants_output(1) || n.wants_output(2)) {
    Value* wide = n.cast(x, DType::kFloat32);
    Value* mean = n.reduce(Kind::kMean, wide, axes);
    n.set_output(1, mean);
    n.set_output(2, n.div(1, n.apply(Fn::kSqrt, {n.add(variance_about(n, wide, mean, axes), epsilon_of(n))})));
  }
  Value* y = n.mul(n.emit(Normalize{axes, epsilon_of(n)}, {x}), n.input(1));
  return n.has_input(2) ? n.add(y, n.input(2)) : y;
}

Value* rms_normalization(NodeImport& n) {
  Value* x = n.input();
  Value* y = n.emit(Normalize{axis_range(n.axis("axis", -1, x->rank()), x->rank()), epsilon_of(n), false}, {x});
  return n.mul(n.cast(y, n.input(1)->dtype()), n.input(1));
}

Value* mean_variance_normalization(NodeImport& n) {
  Value* x = n.widened(n.input());
  std::vector<int> axes = n.axes("axes", 1, x->rank()).value_or(std::vector<int>{0, 2, 3});
  std::ranges::sort(axes);
  Value* mean = n.reduce(Kind::kMean, x, axes);
  Value* deviation = n.add(n.apply(Fn::kSqrt, {variance_about(n, x, mean, axes)}), 1e-9);
  return n.cast(n.div(n.sub(x, mean), deviation), n.input()->dtype());
}

Value* local_response_normalization(NodeImport& n) {
  Value* x = n.widened(n.input_of_rank_at_least(0, 2));
  const Shape& shape = x->shape();
  const std::int64_t size = n.positive("size");
  // An average over neighbouring channels is a pool that takes them as rows.
  Value* squares = n.reshape(n.mul(x, x), {shape[0], 1, shape[1], element_count(sub_shape(shape, 2, x->rank()))});
  const Window window{{size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0}, {size / 2, 0}};
  Value* mean = n.reshape(n.emit(Pool{Pool::Kind::kAverage, window, false, true}, {squares}), shape);
  Value* base = n.add(n.mul(mean, n.real("alpha", 1e-4F)), n.real("bias", 1));
  return n.cast(n.div(x, n.apply(Fn::kPow, {base, n.real("beta", 0.75F)})), n.input()->dtype());
}

}  // namespace

Rules normalization_rules() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization, 1},
      {"LRN", local_response_normalization, 1},
      {"LayerNormalization", layer_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace ingot::onnx
