#include "builder/border_formats.h"

#include <algorithm>

#include "builder/graph_copy.h"
#include "graph/builder.h"
#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "precision/int8_scales.h"
#include "targets/dla/layer_rules.h"

namespace ingot {
namespace {

using Layout = TensorFormat::Layout;

/// How a tensor [N, C, H, W] lies in a format: padded, then with its channels split, then with its axes reordered.
class FormattedTensor {
 public:
  FormattedTensor(const std::string& name, const Value& value, const ModelNames& names, const BuildOptions& options)
      : name_(name), type_(value.type()), format_(options.io_formats.at(name)) {
    require(is_float(type_.dtype) && type_.rank() == 4 && is_static(type_.shape),
            formatted("a fixed floating-point shape of four axes, and it is {}", type_));
    require(format_.dtype == DType::kFloat16 || format_.dtype == DType::kInt8, "the type float16 or int8");
    lay_out(options);
    if (format_.dtype == DType::kInt8) scale_ = given_scale(names, options);
  }

  TensorType stored_type() const {
    Shape shape;
    for (const int axis : order_) shape.push_back(split_[axis]);
    return {format_.dtype, shape};
  }

  Value* read(Value* stored, Graph& graph) const {
    GraphBuilder build = builder(graph);
    std::vector<int> inverse(order_.size());
    for (std::size_t axis = 0; axis < order_.size(); ++axis) inverse[order_[axis]] = static_cast<int>(axis);
    Value* x = build.reshape(build.transpose(stored, inverse), padded_);
    for (const int axis : {1, 3}) x = build.slice(x, axis, 0, type_.shape[axis]);
    x = build.cast(x, type_.dtype);
    return scale_ > 0 ? build.apply(Fn::kMul, {x, build.scalar(scale_, type_.dtype)}) : x;
  }

  Value* write(Value* x, Graph& graph) const {
    GraphBuilder build = builder(graph);
    if (scale_ > 0) {
      x = build.apply(Fn::kRound, {build.apply(Fn::kDiv, {build.cast(x, DType::kFloat32), build.scalar(scale_)})});
      x = build.apply(Fn::kMin, {build.apply(Fn::kMax, {x, build.scalar(-128)}), build.scalar(127)});
    }
    x = build.cast(x, format_.dtype);
    const Shape after{0, padded_[1] - type_.shape[1], 0, padded_[3] - type_.shape[3]};
    if (padded_ != type_.shape)
      x = build.add(Pad{Pad::Mode::kConstant, Shape(4, 0), after}, {x, build.scalar(0, format_.dtype)});
    return build.transpose(build.reshape(x, split_), order_);
  }

  void require(bool holds, const std::string& need) const {
    if (!holds) throw error(ErrorCode::kInvalidArgument, "the format that is given for '{}' needs {}", name_, need);
  }

 private:
  GraphBuilder builder(Graph& graph) const {
    return GraphBuilder(graph, nullptr, {name_ + std::string(dla::kReformatMark)});
  }

  void lay_out(const BuildOptions& options) {
    const int element_bytes = size_of(format_.dtype);
    padded_ = type_.shape;
    order_ = {0, 1, 2, 3};
    if (format_.layout == Layout::kDlaLinear) {
      padded_[3] = round_up(padded_[3], 64 / element_bytes);
    } else if (format_.layout == Layout::kDlaHwc4) {
      const std::int64_t channels = padded_[1].constant();
      require(channels == 1 || channels == 3 || channels == 4,
              formatted("1, 3 or 4 channels, and it has {}", channels));
      const dla::Chip* chip = dla::find_chip(options.target);
      padded_[1] = channels == 1 ? 1 : 4;
      padded_[3] = round_up(
          padded_[3], (chip != nullptr ? *chip : dla::kOrin).image_row_bytes / (padded_[1].constant() * element_bytes));
      order_ = {0, 2, 3, 1};
    } else {
      const int group = format_.layout == Layout::kChw16 ? 16 : 32;
      require(group * element_bytes == 32, "float16 with chw16, or int8 with chw32");
      padded_[1] = round_up(padded_[1], group);
      split_ = {padded_[0], floor_div(padded_[1], group), group, padded_[2], padded_[3]};
      order_ = {0, 1, 3, 4, 2};
    }
    if (split_.empty()) split_ = padded_;
  }

  // The caller fills or reads the buffer, so the scale must be one that the caller knows.
  float given_scale(const ModelNames& names, const BuildOptions& options) const {
    float scale = 0;
    if (const auto range = options.dynamic_ranges.find(name_); range != options.dynamic_ranges.end()) {
      scale = range->second / 127;
    } else if (!options.calibration_cache.empty()) {
      scale = read_calibration_cache(options.calibration_cache, names)[name_];
    }
    require(scale > 0, "a scale for int8, from a dynamic range or a calibration cache");
    return scale;
  }

  std::string name_;
  TensorType type_;
  TensorFormat format_;
  Shape padded_;
  Shape split_;
  std::vector<int> order_;
  float scale_ = 0;
};

}  // namespace

void check_border_formats(const Graph& graph, const ModelNames& names, const BuildOptions& options) {
  for (const auto& entry : options.io_formats) {
    const std::string& name = entry.first;
    const auto input = std::ranges::find(graph.inputs(), name, &Value::name);
    const auto output = std::ranges::find(graph.output_names(), name);
    const bool is_input = input != graph.inputs().end();
    if (!is_input && output == graph.output_names().end()) {
      throw error(ErrorCode::kInvalidArgument, "a format is given for '{}', which is no input or output", name);
    }
    const Value& value = is_input ? **input : *graph.outputs()[output - graph.output_names().begin()];
    const FormattedTensor tensor(name, value, names, options);
    const auto convolves = [](const Use& use) { return use.node->as<Conv>() != nullptr; };
    tensor.require(
        entry.second.layout != Layout::kDlaHwc4 || (is_input && std::ranges::all_of(value.uses(), convolves)),
        "an input that only convolutions read");
  }
}

void apply_border_formats(Graph& graph, std::vector<Profile>& profiles, const ModelNames& names,
                          const BuildOptions& options) {
  GraphCopy copy;
  for (const Value* input : graph.inputs()) {
    if (!options.io_formats.contains(input->name)) {
      copy.add_input(*input);
      continue;
    }
    const FormattedTensor tensor(input->name, *input, names, options);
    copy.substitute(*input, tensor.read(copy.graph().add_input(input->name, tensor.stored_type()), copy.graph()));
    const Dims dims = evaluate(tensor.stored_type().shape);
    for (Profile& profile : profiles) profile[input->name] = {dims, dims, dims};
  }
  for (const Node& node : graph.nodes()) copy.add(node);
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const std::string& name = graph.output_names()[i];
    Value* output = copy.of(*graph.outputs()[i]);
    if (options.io_formats.contains(name)) {
      output = FormattedTensor(name, *output, names, options).write(output, copy.graph());
      output->name = name;
    }
    copy.graph().add_output(name, output);
  }
  copy.graph().requirements = graph.requirements;
  graph = std::move(copy.graph());
}

}  // namespace ingot
