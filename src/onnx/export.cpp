#include "onnx/export.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numbers>
#include <unordered_map>
#include <unordered_set>

#include "graph/loops.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"
#include "onnx/model_writer.h"

namespace ingot::onnx {
namespace {

constexpr int kExportedOpset = 13;

using WrittenNames = std::vector<std::string>;
using WrittenAttributes = std::vector<ModelWriter::Attribute>;

Dims as_dims(const std::vector<int>& numbers) { return {numbers.begin(), numbers.end()}; }

Dims begins_then_ends(const Shape& before, const Shape& after) {
  Dims pads = evaluate(before);
  for (const Extent& pad : after) pads.push_back(pad.constant());
  return pads;
}

bool computes(const Node* node, Fn fn) {
  return node != nullptr && node->as<Pointwise>() != nullptr && node->as<Pointwise>()->fn == fn;
}

/// The node that is the only user of `node`, if it applies `fn` to it and a constant. `constant` is then set.
const Node* sole_user_with_constant(const Node& node, Fn fn, const Tensor*& constant) {
  if (!node.output()->has_one_use()) return nullptr;
  const Use use = node.output()->uses()[0];
  if (!computes(use.node, fn) || use.node->output()->type() != node.output()->type()) return nullptr;
  constant = use.node->input(1 - use.operand)->constant();
  return constant != nullptr ? use.node : nullptr;
}

class Exporter {
 public:
  explicit Exporter(const Graph& graph) : graph_(graph) {}

  ExportedModel run() {
    for (const Value* input : graph_.inputs()) {
      if (!is_static(input->shape())) {
        throw error(ErrorCode::kUnsupported, "input '{}' is {}, and only fixed shapes are exported", input->name,
                    input->type())
            .hint("give its shape with --shape");
      }
      writer_.add_input(name_of(input), input->type());
    }
    for (std::size_t i = 0; i < graph_.outputs().size(); ++i) {
      taken_.insert(graph_.output_names()[i]);
      if (graph_.outputs()[i]->producer() != nullptr) names_.try_emplace(graph_.outputs()[i], graph_.output_names()[i]);
    }
    for (const Node& node : graph_.nodes()) {
      if (!absorbed_.contains(&node)) write(node);
    }
    for (std::size_t i = 0; i < graph_.outputs().size(); ++i) {
      const std::string& name = graph_.output_names()[i];
      const std::string source = name_of(graph_.outputs()[i]);
      if (source != name) writer_.add_node("Identity", formatted("output_{}", i), {source}, name, {});
      writer_.add_output(name, graph_.outputs()[i]->type());
    }
    return {writer_.finish(kExportedOpset), taken_};
  }

 private:
  std::string fresh_name() { return formatted("ingot::{}", next_name_++); }

  std::string tensor(const Tensor& elements) {
    std::string name = fresh_name();
    writer_.add_initializer(name, elements);
    return name;
  }
  std::string integers(const Dims& numbers) {
    return tensor(Tensor::borrow(DType::kInt64, {std::ssize(numbers)}, numbers.data()));
  }
  std::string reals(const std::vector<float>& numbers) {
    return tensor(Tensor::borrow(DType::kFloat32, {std::ssize(numbers)}, numbers.data()));
  }
  std::string number(double value) { return tensor(filled(node_->input(0)->dtype(), {}, value)); }

  std::string name_of(const Value* value) {
    std::string& name = names_[value];
    if (name.empty()) name = value->constant() != nullptr ? tensor(*value->constant()) : free_name_for(*value);
    return name;
  }

  std::string free_name_for(const Value& value) {
    return !value.name.empty() && taken_.insert(value.name).second ? value.name : fresh_name();
  }

  std::string in(int operand) { return name_of(node_->input(operand)); }

  WrittenNames all_inputs() {
    WrittenNames names;
    for (const Value* input : node_->inputs()) names.push_back(name_of(input));
    return names;
  }

  /// A node on the way to the result.
  std::string step(const std::string& op_type, const WrittenNames& inputs, const WrittenAttributes& attributes = {}) {
    std::string name = fresh_name();
    writer_.add_node(op_type, name, inputs, name, attributes);
    return name;
  }

  void last(const std::string& op_type, const WrittenNames& inputs, const WrittenAttributes& attributes = {}) {
    writer_.add_node(op_type, exported_name(*node_), inputs, name_of(result_), attributes);
  }

  void absorb(const Node& user) {
    absorbed_.insert(&user);
    result_ = user.output();
  }

  void require(bool holds, std::string_view what) const {
    if (holds) return;
    throw error(ErrorCode::kUnsupported, "{} cannot be exported: {}", describe(*node_), what)
        .hint("cut the model before that node, or give the original model to trtexec");
  }

  template <class... Ops>
  bool write_one_of() {
    return ((node_->as<Ops>() != nullptr && (write(*node_->as<Ops>()), true)) || ...);
  }

  void write(const Node& node) {
    node_ = &node;
    require(node.outputs().size() == 1, "the writer does not know its operator");
    result_ = node.output();
    require(is_static(result_->shape()), "its shape is not fixed");
    require(write_one_of<Pointwise, Cast, Reshape, Transpose, Slice, Expand, Concat, Pad, Gather, CheckIndices, Conv,
                         ConvTranspose, Pool, MatMul, Attention, Reduce, ArgReduce, Softmax, Normalize, Resize>(),
            "the writer does not know its operator");
  }

  void write_gelu(const std::string& curve) {
    last("Mul", {step("Mul", {in(0), step("Add", {curve, number(1)})}), number(0.5)});
  }

  void write(const Pointwise& op) {
    const Fn fn = op.fn;
    const Tensor* bound = nullptr;
    const Node* clip = fn == Fn::kRelu ? sole_user_with_constant(*node_, Fn::kMin, bound) : nullptr;
    if (clip != nullptr && bound->size() == 1) {
      absorb(*clip);
      return last("Clip", {in(0), number(0), number(bound->number_at(0))});
    }
    if (const Tensor* slope = fn == Fn::kPrelu ? node_->input(1)->constant() : nullptr;
        slope != nullptr && slope->size() == 1) {
      return last("LeakyRelu", {in(0)}, {{"alpha", static_cast<float>(slope->number_at(0))}});
    }
    const bool logical = fn == Fn::kNot || fn == Fn::kAnd || fn == Fn::kOr || fn == Fn::kXor;
    require(!logical || result_->dtype() == DType::kBool, "opset 13 has no bitwise logic");
    switch (fn) {
      case Fn::kSilu:
        return last("Mul", {in(0), step("Sigmoid", {in(0)})});
      case Fn::kGelu:
        return write_gelu(step("Erf", {step("Div", {in(0), number(std::numbers::sqrt2)})}));
      case Fn::kGeluTanh: {
        const std::string cubic =
            step("Add", {in(0), step("Mul", {step("Pow", {in(0), number(3)}), number(0.044715)})});
        return write_gelu(step("Tanh", {step("Mul", {cubic, number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi)})}));
      }
      case Fn::kMod:
      case Fn::kFmod:
        require(fn == Fn::kFmod || !is_float(result_->dtype()), "ONNX has that remainder only for integers");
        return last("Mod", all_inputs(), {{"fmod", std::int64_t{fn == Fn::kFmod}}});
      case Fn::kShiftLeft:
      case Fn::kShiftRight:
        return last("BitShift", all_inputs(), {{"direction", std::string(fn == Fn::kShiftLeft ? "LEFT" : "RIGHT")}});
      case Fn::kIsNan:
        return last("IsNaN", all_inputs());
      case Fn::kPrelu:
        return last("PRelu", all_inputs());
      case Fn::kLessEqual:
        return last("LessOrEqual", all_inputs());
      case Fn::kSelect:
        return last("Where", all_inputs());
      default: {
        std::string op_type = to_string(fn);
        op_type[0] = static_cast<char>(std::toupper(op_type[0]));
        return last(op_type, all_inputs());
      }
    }
  }

  void write(const Cast& op) { last("Cast", {in(0)}, {{"to", static_cast<std::int64_t>(op.to)}}); }
  void write(const Transpose& op) { last("Transpose", {in(0)}, {{"perm", as_dims(op.order)}}); }
  void write(const Expand& op) { last("Expand", {in(0), integers(evaluate(op.shape))}); }
  void write(const Concat& op) { last("Concat", all_inputs(), {{"axis", std::int64_t{op.axis}}}); }
  void write(const CheckIndices& /*op*/) { last("Identity", all_inputs()); }
  void write(const Gather& op) { last("Gather", all_inputs(), {{"axis", std::int64_t{op.axis}}}); }
  void write(const Softmax& op) {
    last(op.logarithm ? "LogSoftmax" : "Softmax", {in(0)}, {{"axis", std::int64_t{op.axis}}});
  }

  void write(const Reshape& op) {
    require(element_count(op.shape) != 0, "opset 13 cannot reshape to an empty tensor");
    last("Reshape", {in(0), integers(evaluate(op.shape))});
  }

  void write(const Slice& op) {
    const std::int64_t start = op.start.constant();
    const std::int64_t end = start + op.count.constant() * op.step;
    // A negative end would count from the back.
    last("Slice",
         {in(0), integers({start}), integers({end < 0 ? INT32_MIN : end}), integers({op.axis}), integers({op.step})});
  }

  void write(const Pad& op) {
    require(op.mode != Pad::Mode::kWrap, "opset 13 cannot wrap around");
    WrittenNames inputs = all_inputs();
    inputs.insert(inputs.begin() + 1, integers(begins_then_ends(op.before, op.after)));
    constexpr std::array kModes{"constant", "reflect", "edge"};
    last("Pad", inputs, {{"mode", std::string(kModes.at(static_cast<int>(op.mode)))}});
  }

  static WrittenAttributes window_attributes(const Window& window) {
    return {{"kernel_shape", window.size},
            {"strides", window.stride},
            {"pads", begins_then_ends(window.pad_before, window.pad_after)}};
  }

  void write_convolution(const std::string& op_type, const Window& window, std::int64_t groups,
                         WrittenAttributes attributes) {
    WrittenNames inputs = all_inputs();
    const Tensor* bias = nullptr;
    const Node* sum = sole_user_with_constant(*node_, Fn::kAdd, bias);
    const std::int64_t channels = result_->shape()[1].constant();
    const int axis = sum != nullptr ? bias->rank() - window.rank() - 1 : -1;
    if (axis >= 0 && bias->size() == channels && bias->dims()[axis] == channels) {
      absorb(*sum);
      inputs.push_back(tensor(bias->reshaped({channels})));
    }
    for (ModelWriter::Attribute& attribute : window_attributes(window)) attributes.push_back(std::move(attribute));
    attributes.insert(attributes.end(), {{"dilations", window.dilation}, {"group", groups}});
    last(op_type, inputs, attributes);
  }

  void write(const Conv& op) { write_convolution("Conv", op.window, op.groups, {}); }

  void write(const ConvTranspose& op) {
    Window window = op.window;
    Dims extension;
    for (int axis = 0; axis < window.rank(); ++axis) {
      require(window.pad_before[axis].constant() >= 0, "ONNX extends a result only at its end");
      extension.push_back(std::max<std::int64_t>(0, -window.pad_after[axis].constant()));
      window.pad_after[axis] += extension.back();
    }
    write_convolution("ConvTranspose", window, op.groups, {{"output_padding", extension}});
  }

  /// Rounding up, opset 13 counts a last window that starts after the data, which a pool leaves out. So the padding,
  /// and then the operand, are cut where the last real window ends. Gives the operand.
  std::string trim_after_last_window(Window& window) {
    const Dims whole = evaluate(node_->input(0)->shape());
    Dims kept = whole;
    for (int axis = 0; axis < window.rank(); ++axis) {
      const std::int64_t end = (result_->shape()[axis + 2].constant() - 1) * window.stride[axis] +
                               (window.size[axis] - 1) * window.dilation[axis] + 1 - window.pad_before[axis].constant();
      kept[axis + 2] = std::min(end, whole[axis + 2]);
      window.pad_after[axis] = std::min(window.pad_after[axis].constant(), end - kept[axis + 2]);
    }
    return kept == whole ? in(0) : step("Slice", {in(0), integers(Dims(kept.size(), 0)), integers(kept)});
  }

  void write(const Pool& op) {
    Window window = op.window;
    const std::string operand = op.ceil_mode ? trim_after_last_window(window) : in(0);
    WrittenAttributes attributes = window_attributes(window);
    attributes.push_back({"ceil_mode", std::int64_t{op.ceil_mode}});
    if (op.kind == Pool::Kind::kMax) {
      attributes.push_back({"dilations", window.dilation});
      return last("MaxPool", {operand}, attributes);
    }
    require(element_count(window.dilation) == 1, "opset 13 has no dilated average");
    attributes.push_back({"count_include_pad", std::int64_t{op.counts_padding}});
    last("AveragePool", {operand}, attributes);
  }

  std::string transposed_input(int operand) {
    Dims order;
    for (int axis = 0; axis < node_->input(operand)->rank(); ++axis) order.push_back(axis);
    std::swap(order[order.size() - 2], order.back());
    return step("Transpose", {in(operand)}, {{"perm", order}});
  }

  void write(const MatMul& op) { last("MatMul", {in(0), op.transpose_b ? transposed_input(1) : in(1)}); }

  void write(const Attention& op) {
    std::string scores = step("Mul", {step("MatMul", {in(0), transposed_input(1)}), number(op.scale)});
    if (node_->inputs().size() > 3) scores = step("Add", {scores, in(3)});
    last("MatMul", {step("Softmax", {scores}, {{"axis", std::int64_t{3}}}), in(2)});
  }

  void write(const Reduce& op) {
    if (op.kind == Reduce::Kind::kSum) return last("ReduceSum", {in(0), integers(as_dims(op.axes))});
    constexpr std::array kOpTypes{"", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"};
    last(kOpTypes.at(static_cast<int>(op.kind)), {in(0)}, {{"axes", as_dims(op.axes)}});
  }

  void write(const ArgReduce& op) {
    last(op.largest ? "ArgMax" : "ArgMin", {in(0)},
         {{"axis", std::int64_t{op.axis}}, {"select_last_index", std::int64_t{op.last_of_equals}}});
  }

  void write(const Normalize& op) {
    const auto mean = [&](const std::string& x) { return step("ReduceMean", {x}, {{"axes", as_dims(op.axes)}}); };
    const std::string deviation = op.centred ? step("Sub", {in(0), mean(in(0))}) : in(0);
    last("Div",
         {deviation, step("Sqrt", {step("Add", {mean(step("Pow", {deviation, number(2)})), number(op.epsilon)})})});
  }

  void write(const Resize& op) {
    constexpr std::array kModes{"nearest", "linear", "cubic"};
    constexpr std::array kCoordinates{"half_pixel", "", "pytorch_half_pixel", "align_corners", "asymmetric", "", ""};
    constexpr std::array kRoundings{"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
    const std::string coordinates = kCoordinates.at(static_cast<int>(op.coordinates));
    require(!op.antialias && !coordinates.empty(), "opset 13 lacks its mode");
    // A DLA takes factors, and no explicit size.
    const Dims from = evaluate(node_->input(0)->shape());
    const Dims to = evaluate(op.shape);
    std::vector<float> scales = op.scales;
    for (std::size_t axis = 0; op.scales.empty() && axis < to.size() && from[axis] > 0 && to[axis] % from[axis] == 0;
         ++axis) {
      scales.push_back(static_cast<float>(to[axis] / from[axis]));  // NOLINT(bugprone-integer-division): it is exact.
    }
    last(
        "Resize",
        scales.size() == to.size() ? WrittenNames{in(0), "", reals(scales)} : WrittenNames{in(0), "", "", integers(to)},
        {{"mode", std::string(kModes.at(static_cast<int>(op.mode)))},
         {"coordinate_transformation_mode", coordinates},
         {"nearest_mode", std::string(kRoundings.at(static_cast<int>(op.rounding)))},
         {"cubic_coeff_a", op.cubic_coefficient},
         {"exclude_outside", std::int64_t{op.exclude_outside}}});
  }

  const Graph& graph_;
  ModelWriter writer_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_set<std::string> taken_;
  std::unordered_set<const Node*> absorbed_;
  int next_name_ = 0;
  const Node* node_ = nullptr;
  const Value* result_ = nullptr;  // What the node's last step writes.
};

}  // namespace

ExportedModel export_model(const Graph& graph) { return Exporter(graph).run(); }

std::string exported_name(const Node& node) {
  std::string name = node.origins.empty() ? std::string(node.op().name()) : node.origins.front();
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '/' && c != '.'; }, '_');
  return formatted("{}_{}", name, node.id());
}

}  // namespace ingot::onnx
