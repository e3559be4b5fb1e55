#include "targets/dla/layer_rules.h"

#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"
#include "passes/match.h"

namespace ingot::dla {
namespace {

using passes::made_by;
using passes::uniform_value;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Checks one node, and keeps the first rule that it breaks.
class LayerCheck {
 public:
  LayerCheck(const Node& node, const Chip& chip, DType arithmetic)
      : node_(node), chip_(chip), arithmetic_(arithmetic) {}

  std::optional<std::string> run() {
    // This comes first, because the rewrites that would give an operator a layer need fixed shapes too.
    for (const Values* values : {&node_.inputs(), &node_.outputs()}) {
      for (const Value* value : *values) {
        if (is_static(value->shape())) continue;
        return formatted("the DLA needs fixed shapes, and not {}; give each input one shape", value->shape());
      }
    }
    const auto check = check_for_operator();
    if (check == nullptr) {
      return node_.as<MatMul>() != nullptr ? "the DLA multiplies only one row for each image, and by constant weights"
                                           : formatted("the DLA has no {} layer", node_.op().name());
    }
    for (const Values* values : {&node_.inputs(), &node_.outputs()}) {
      for (const Value* value : *values) check_tensor(*value);
    }
    if (!broken_) {
      input_ = evaluate(node_.input(0)->shape());
      result_ = evaluate(node_.output()->shape());
      (this->*check)();
    }
    return broken_;
  }

 private:
  using Check = void (LayerCheck::*)();

  Check check_for_operator() const {
    if (node_.as<Conv>() != nullptr) return &LayerCheck::check_conv;
    if (node_.as<ConvTranspose>() != nullptr) return &LayerCheck::check_transposed_conv;
    if (node_.as<Pool>() != nullptr) return &LayerCheck::check_pool;
    if (node_.as<Pointwise>() != nullptr) return &LayerCheck::check_pointwise;
    if (node_.as<Cast>() != nullptr) return &LayerCheck::check_cast;
    if (node_.as<Concat>() != nullptr) return &LayerCheck::check_concat;
    if (node_.as<Slice>() != nullptr) return &LayerCheck::check_slice;
    if (node_.as<Resize>() != nullptr) return &LayerCheck::check_resize;
    if (node_.as<Softmax>() != nullptr) return &LayerCheck::check_softmax;
    return passes::is_rearrangement(node_) ? &LayerCheck::check_shuffle : nullptr;
  }

  template <class... Args>
  void require(bool holds, std::string_view rule, const Args&... args) {
    if (!holds && !broken_) broken_ = formatted(rule, args...);
  }

  void at_most(std::string_view what, std::int64_t found, Limit limit) {
    require(found <= limit.most, "{} is {}, and the DLA takes at most {}{}", what, found, limit.most,
            limit.confirmed ? "" : " (an unconfirmed limit)");
  }

  void check_tensor(const Value& value) {
    require(value.dtype() == DType::kFloat32 || value.dtype() == DType::kFloat16, "the DLA does not compute in {}",
            value.dtype());
    if (value.constant() != nullptr) return;
    require(value.rank() == 4, "the DLA needs tensors of four axes, and not {}", value.shape());
    if (broken_) return;
    const Dims dims = evaluate(value.shape());
    require(element_count(dims) > 0, "the DLA takes no empty tensor");
    at_most("the batch", dims[0], chip_.batch);
    at_most("an extent", std::max({dims[1], dims[2], dims[3]}), chip_.extent);
  }

  static std::int64_t widest_pad(const Window& window, int axis) {
    return std::max(window.pad_before[axis].typical(), window.pad_after[axis].typical());
  }

  void check_conv() {
    const Window& window = node_.as<Conv>()->window;
    require(node_.input(1)->constant() != nullptr, "the DLA needs constant weights");
    for (int axis = 0; axis < 2; ++axis) {
      at_most("the kernel size", window.size[axis], chip_.conv_size);
      at_most("the stride", window.stride[axis], chip_.conv_stride);
      at_most("the dilation", window.dilation[axis], chip_.conv_dilation);
      require(widest_pad(window, axis) < window.size[axis],
              "the padding is {}, and the DLA needs less than the kernel size, {}", widest_pad(window, axis),
              window.size[axis]);
    }
    // One buffer of 32 KiB banks holds the weights of one output channel, and the rows of input that it meets.
    const DType type = node_.narrowed_operands.empty() ? arithmetic_ : node_.narrowed_operands.front().dtype;
    const std::int64_t pixel_bytes = input_[1] * (type == DType::kInt8 ? 1 : 2);
    const std::int64_t weight_banks = divide_up(pixel_bytes * window.size[0] * window.size[1], 32768);
    const std::int64_t rows = (window.size[0] - 1) * window.dilation[0] + 1;
    const std::int64_t data_banks = divide_up(divide_up(divide_up(pixel_bytes, 32) * input_[3], 4) * rows, 256);
    at_most("the need for banks of the convolution buffer", weight_banks + data_banks, chip_.conv_banks);
  }

  void check_transposed_extents(std::string_view what, const Dims& pair) {
    const auto [least, most] = std::minmax(pair[0], pair[1]);
    if (least == 1 && (most == 64 || most == 96 || most == 128)) return;
    at_most(what, most, least == most ? chip_.transposed_square : chip_.transposed_size);
  }

  void check_transposed_conv() {
    const auto& [window, groups] = *node_.as<ConvTranspose>();
    require(node_.input(1)->constant() != nullptr, "the DLA needs constant weights");
    at_most("the number of groups", groups, {1});
    at_most("the dilation", std::max(window.dilation[0], window.dilation[1]), {1});
    require(window.pad_before == Shape{0, 0} && window.pad_after == Shape{0, 0},
            "the padding is {} and {}, and the DLA's transposed convolution takes none", window.pad_before,
            window.pad_after);
    check_transposed_extents("the kernel size", window.size);
    check_transposed_extents("the stride", window.stride);
  }

  void check_pool() {
    const Pool& pool = *node_.as<Pool>();
    for (int axis = 0; axis < 2; ++axis) {
      at_most("the window", pool.window.size[axis], chip_.pool_size);
      at_most("the stride", pool.window.stride[axis], chip_.pool_stride);
      at_most("the dilation", pool.window.dilation[axis], {1});
      at_most("the padding", widest_pad(pool.window, axis), chip_.pool_pad);
      const bool leaves_padding_out =
          pool.kind == Pool::Kind::kAverage && !pool.counts_padding && widest_pad(pool.window, axis) > 0;
      require(!leaves_padding_out || chip_.averages_without_padding, "this DLA averages only with the padding counted");
    }
  }

  void check_broadcast(const Value& operand) {
    const Dims dims = evaluate(passes::with_rank(operand.shape(), 4));
    const bool per_channel = dims[2] == 1 && dims[3] == 1;
    if (operand.constant() != nullptr) {
      require(dims[0] == 1 && (per_channel || std::equal(dims.begin() + 1, dims.end(), result_.begin() + 1)),
              "a constant is {}, and the DLA takes one number, one for each channel, or one for each element", dims);
    } else {
      require(dims == result_ || (dims[0] == result_[0] && per_channel),
              "{} broadcasts to {}, and the DLA stretches only NC11 and N111 (an unconfirmed limit)", dims, result_);
    }
  }

  void check_pointwise() {
    const Fn fn = node_.as<Pointwise>()->fn;
    const auto with_constant = passes::with_constant(node_.output(), fn == Fn::kMax ? fn : Fn::kMin);
    if (with_constant) {
      const double bound = uniform_value(with_constant->constant).value_or(0);
      require(fn == Fn::kMin && made_by(with_constant->variable, Fn::kRelu) != nullptr && bound >= 1 &&
                  bound <= static_cast<double>(chip_.relu_clip.most),
              "the DLA clips only between 0 and a bound from 1 to {}", chip_.relu_clip.most);
      return;
    }
    if (fn == Fn::kPrelu) require(node_.input(1)->constant() != nullptr, "the DLA needs a constant slope");
    constexpr Fn kOffered[] = {Fn::kRelu, Fn::kSigmoid, Fn::kTanh, Fn::kAbs, Fn::kPrelu,
                               Fn::kAdd,  Fn::kSub,     Fn::kMul,  Fn::kMax, Fn::kMin};
    require(std::ranges::count(kOffered, fn) > 0, "the DLA has no {} layer", fn);
    for (const Value* operand : node_.inputs()) check_broadcast(*operand);
  }

  // Between float32 and float16, which are one type there.
  void check_cast() {}

  void check_concat() {
    require(node_.as<Concat>()->axis == 1, "the DLA joins only channels, and not axis {}", node_.as<Concat>()->axis);
  }

  void check_slice() {
    const Slice& slice = *node_.as<Slice>();
    require(slice.axis != 0, "the DLA does not slice the batch");
    require(slice.step == 1, "the step is {}, and the DLA's is always 1", slice.step);
  }

  void check_resize() {
    using Coordinates = Resize::Coordinates;
    const Resize& resize = *node_.as<Resize>();
    const bool nearest = resize.mode == Resize::Mode::kNearest;
    bool whole = input_[0] == result_[0] && input_[1] == result_[1];
    for (int axis = 2; axis < 4; ++axis) {
      const std::int64_t factor = result_[axis] / input_[axis];
      whole = whole && factor * input_[axis] == result_[axis] &&
              (resize.scales.empty() || resize.scales[axis] == static_cast<float>(factor));
      at_most("the factor", factor, nearest ? chip_.nearest_factor : chip_.linear_factor);
    }
    require(whole, "the DLA enlarges height and width by whole factors, and not {} to {}", input_, result_);
    const bool centred =
        resize.coordinates == Coordinates::kHalfPixel || resize.coordinates == Coordinates::kPytorchHalfPixel;
    const bool rounds =
        resize.rounding == Resize::Rounding::kRoundPreferFloor || resize.rounding == Resize::Rounding::kRoundPreferCeil;
    const bool floors = resize.coordinates == Coordinates::kAsymmetric && resize.rounding == Resize::Rounding::kFloor;
    require(
        nearest ? floors || (centred && rounds) : centred && resize.mode == Resize::Mode::kLinear && !resize.antialias,
        "the DLA resizes only by nearest (asymmetric with floor, or half_pixel with rounding) or linear (half_pixel)");
  }

  void check_softmax() {
    const Softmax& softmax = *node_.as<Softmax>();
    require(chip_.has_softmax && !softmax.logarithm, "this DLA has no {}softmax layer",
            softmax.logarithm ? "log-" : "");
    require(softmax.axis != 0, "the DLA takes no softmax over the batch");
    const bool alone = input_[0] * input_[softmax.axis] == element_count(input_);
    at_most("the length of the softmax", input_[softmax.axis],
            alone ? chip_.lone_softmax_length : chip_.softmax_length);
  }

  void check_shuffle() {
    require(chip_.has_shuffle, "this DLA has no {} layer", node_.op().name());
    const auto* transpose = node_.as<Transpose>();
    require(transpose != nullptr ? transpose->order[0] == 0 : input_[0] == result_[0],
            "the DLA leaves the batch axis as it is (an unconfirmed limit)");
    const auto cuts_or_joins = [](const Node* other) {
      return other != nullptr && (other->as<Slice>() != nullptr || other->as<Concat>() != nullptr);
    };
    const bool wired = cuts_or_joins(node_.input(0)->producer()) ||
                       std::ranges::any_of(node_.output()->uses(), cuts_or_joins, &Use::node);
    require(transpose != nullptr || !wired, "the DLA takes no reshape next to a slice or a concatenation");
  }

  const Node& node_;
  const Chip& chip_;
  DType arithmetic_;
  Dims input_;
  Dims result_;
  std::optional<std::string> broken_;
};

std::optional<std::string> beyond_dla(const Storage& storage) {
  if (storage.dtype == DType::kInt8 || (storage.dtype == DType::kFloat16 && storage.scale == 1)) return std::nullopt;
  if (storage.dtype == DType::kFloat16)
    return "its values lie outside float16's range, and the DLA cannot rescale them";
  return formatted("it is kept in {}, and the DLA has only float16 and int8", storage.dtype);
}

}  // namespace

bool is_reformat(const Node& node) { return node.origins.size() == 1 && node.origins.front().ends_with(kReformatMark); }

bool only_moves(const Node& node) { return passes::is_view(node) || node.as<Concat>() != nullptr; }

std::optional<std::string> broken_rule(const Node& node, const Chip& chip, DType arithmetic) {
  return is_reformat(node) ? std::nullopt : LayerCheck(node, chip, arithmetic).run();
}

std::optional<std::string> broken_precision_rule(const Node& node) {
  if (is_reformat(node)) return std::nullopt;
  std::vector<Storage> chosen = node.narrowed_operands;
  const bool multiplies = node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr;
  if (multiplies && chosen.empty()) return beyond_dla(Storage{node.input(0)->dtype()});
  for (const Values* values : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *values) {
      if (value->storage().dtype != DType::kFloat32) chosen.push_back(value->storage());
    }
  }
  // The model's inputs and outputs stay float32, so one narrow tensor is enough to show that the node may round.
  if (chosen.empty() && !only_moves(node)) return beyond_dla(Storage{});
  for (const Storage& storage : chosen) {
    if (auto reason = beyond_dla(storage)) return reason;
  }
  return std::nullopt;
}

}  // namespace ingot::dla
