#include "targets/cuda/codegen/body_writer.h"

#include <algorithm>

#include "graph/ops/pointwise.h"
#include "graph/ops/sources.h"

namespace ingot::cuda {
namespace {

/// The kernels' name for a function. C++ keeps four of the graph's names for itself.
std::string function_name(Fn fn) {
  const bool reserved = fn == Fn::kNot || fn == Fn::kAnd || fn == Fn::kOr || fn == Fn::kXor;
  return "fn::" + to_string(fn) + (reserved ? "_" : "");
}

bool is_broadcast(const Factors& factors) {
  return std::ranges::all_of(factors, [](const Factor& factor) { return factor.stride == 0; });
}

std::string over_lanes(int width, const std::string& statements) {
  return formatted("    INGOT_UNROLL\n    for (int lane = 0; lane < {}; ++lane) {{\n{}    }}\n", width, statements);
}

}  // namespace

Space Space::by_axis(Shape shape, int vector_axis, int width) {
  Space space{std::move(shape), {}, vector_axis, width};
  for (int axis = 0; axis < static_cast<int>(space.shape.size()); ++axis) space.indices.push_back({axis});
  return space;
}

Extent Space::extent(int index) const {
  Extent product = 1;
  for (const int axis : indices[index]) product *= shape[axis];
  return product;
}

bool is_multiple(const Extent& value, std::int64_t divisor) { return exact_div(value, divisor).has_value(); }

bool moves_as_vectors(const Place& place, const std::vector<int>& axes, int width) {
  if (width == 1) return true;
  const Layout& layout = place.layout;
  Factors others = layout.merged(axes);
  if (others.empty() || others.back().stride != 1 || !is_multiple(others.back().extent, width)) return false;
  others.pop_back();
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (std::ranges::find(axes, axis) != axes.end()) continue;
    others.insert(others.end(), layout.axes[axis].begin(), layout.axes[axis].end());
  }
  const int alignment = std::min(width, 16 / size_of(place.storage.dtype));
  return is_multiple(layout.offset, alignment) &&
         std::ranges::all_of(others, [&](const Factor& factor) { return is_multiple(factor.stride, alignment); });
}

int widest_vector(const Place& place, const std::vector<int>& axes, int most) {
  int width = most;
  while (!moves_as_vectors(place, axes, width)) width /= 2;
  return width;
}

std::string rounded_through(const std::string& expression, const Storage& storage) {
  if (storage.scale == 1)
    return formatted("static_cast<float>(widen(narrow<{}>({})))", stored_type(storage), expression);
  return formatted("(widen(narrow<{}>({} * {})) * {})", stored_type(storage), expression,
                   float_literal(1 / storage.scale), float_literal(storage.scale));
}

bool BodyWriter::has_tail() const {
  return space_.width > 1 && !is_multiple(space_.extent(space_.vector_index), space_.width);
}

std::string BodyWriter::lane_point() {
  if (space_.width == 1) return "      const auto& lane_at = at;\n";
  const int index = space_.vector_index;
  const std::string moved = formatted("at[{}] + lane", index);
  return formatted("      auto lane_at = at;\n      lane_at[{}] = {};\n", index,
                   has_tail() ? formatted("lesser({}, {} - 1)", moved, kernel_.extent(space_.extent(index))) : moved);
}

std::string BodyWriter::define(const std::string& type, const std::string& expression) {
  std::string name = formatted("v{}", names_++);
  lanes_ += formatted("      const {} {} = {};\n", type, name, expression);
  return name;
}

std::string BodyWriter::read(const Place& unexpanded, bool scaled) {
  const Place place = unexpanded.viewed(unexpanded.layout.expanded(space_.shape));
  const std::string pointer = kernel_.pointer(place);
  const std::string offset = kernel_.offset(place.layout, space_.indices);
  auto operand = std::ranges::find(operands_, pointer + offset, &Operand::key);
  if (operand == operands_.end()) {
    Operand added{pointer + offset};
    const std::vector<int> along = space_.indices.empty() ? std::vector<int>{} : space_.indices[space_.vector_index];
    const Factors factors = place.layout.merged(along);
    added.fixed = place.constant.defined() && std::ranges::all_of(space_.indices, [&](const std::vector<int>& axes) {
                    return axes == along || is_broadcast(place.layout.merged(axes));
                  });
    const std::string name = formatted("{}.x{}", added.fixed ? "fixed" : "in", operands_.size());
    const bool uniform = space_.width == 1 || is_broadcast(factors) ||
                         (factors.back().stride == 0 && is_multiple(factors.back().extent, space_.width));
    const int count = uniform ? 1 : space_.width;
    const std::string type = stored_type(place.storage);
    added.bytes = count * size_of(place.storage.dtype);
    if (uniform || (moves_as_vectors(place, along, count) && !has_tail())) {
      added.type = formatted("Run<{}, {}>", type, count);
      added.statement = formatted("    {} = load_run<{}>({} + {});\n", name, count, pointer, offset);
    } else {
      added.type = formatted("Run<{}, {}, false>", type, count);
      added.bytes = count * std::max(4, size_of(place.storage.dtype));
      added.statement =
          over_lanes(count, lane_point() + formatted("      {}.elements.at[lane] = {}[{}];\n", name, pointer,
                                                     kernel_.offset(place.layout, space_.indices, "lane_at")));
    }
    added.lane = formatted("widen({}[{}])", name, uniform ? "0" : "lane");
    operands_.push_back(std::move(added));
    operand = operands_.end() - 1;
  }
  if (scaled && place.storage.scale != 1)
    return formatted("({} * {})", operand->lane, float_literal(place.storage.scale));
  return scaled && !is_float(place.storage.dtype) ? formatted("static_cast<float>({})", operand->lane) : operand->lane;
}

std::string BodyWriter::position(const Shape& shape) {
  const std::string offset = kernel_.offset(Layout::dense(shape).expanded(space_.shape), space_.indices, "lane_at");
  return formatted("[&] {{\n{}      return {};\n      }}()", lane_point(), offset);
}

std::string BodyWriter::compute_node(const Node& node) {
  if (node.as<Iota>() != nullptr) return position(node.output()->shape());
  if (const auto* extents = node.as<ExtentValues>()) {
    const std::string index = define("Offset", position(node.output()->shape()));
    std::string choice;
    for (std::size_t i = 0; i < extents->values.size(); ++i) {
      choice += formatted("{} == {} ? {} : ", index, i, kernel_.stride(extents->values[i]));
    }
    return choice + "0";
  }
  std::vector<std::string> operands;
  for (const Value* operand : node.inputs()) operands.push_back(compute(operand));
  if (const auto* cast = node.as<Cast>()) return formatted("fn::cast<{}>({})", stored_type({cast->to}), operands[0]);
  const auto* pointwise = node.as<Pointwise>();
  ensure(pointwise != nullptr, "a fusion computes only pointwise nodes around its anchor");
  return formatted("{}({})", function_name(pointwise->fn), join(operands));
}

std::string BodyWriter::compute(const Value* value) {
  if (const auto known = computed_.find(value); known != computed_.end()) return known->second;
  std::string expression;
  if (const auto bound = bound_.find(value); bound != bound_.end()) {
    expression = bound->second;
  } else if (std::ranges::find(nodes_, value->producer()) != nodes_.end()) {
    expression = compute_node(*value->producer());
  } else if (const Place& place = places_.of(value); place.constant.defined() && place.constant.size() == 1) {
    expression = element_literal(place.constant, 0);
  } else {
    expression = read(place, is_float(value->dtype()));
  }
  return computed_[value] = define(computed_type(value->dtype()), expression);
}

void BodyWriter::store(const Place& place, const std::string& expression, DType dtype) {
  const std::string name = formatted("y{}", names_++);
  const std::string scaling = place.storage.scale == 1 ? "" : " * " + float_literal(1 / place.storage.scale);
  before_lanes_ += formatted("    Vector<{}, {}> {};\n", computed_type(dtype), space_.width, name);
  lanes_ += formatted("      {}.at[lane] = {}{};\n", name, expression, scaling);

  const std::string pointer = kernel_.pointer(place, true);
  if (space_.width == 1 ||
      (moves_as_vectors(place, space_.indices[space_.vector_index], space_.width) && !has_tail())) {
    after_lanes_ +=
        formatted("    store_run({} + {}, {});\n", pointer, kernel_.offset(place.layout, space_.indices), name);
    return;
  }
  const std::string guard = has_tail() ? formatted("if (lane_at[{0}] == at[{0}] + lane) ", space_.vector_index) : "";
  after_lanes_ +=
      over_lanes(space_.width, lane_point() + formatted("      {}{}[{}] = narrow<{}>({}.at[lane]);\n", guard, pointer,
                                                        kernel_.offset(place.layout, space_.indices, "lane_at"),
                                                        stored_type(place.storage), name));
}

void BodyWriter::store(const Values& outputs) {
  for (const Value* output : outputs) store(places_.of(output), compute(output), output->dtype());
}

std::string BodyWriter::take_lanes(const std::string& last_statements) {
  std::string text = before_lanes_ + over_lanes(space_.width, lanes_ + last_statements) + after_lanes_;
  before_lanes_.clear();
  lanes_.clear();
  after_lanes_.clear();
  computed_.clear();
  return text;
}

std::string BodyWriter::finish_store() {
  return formatted(
      "  template <class Anchor>\n  static INGOT_DEVICE void store(const Args& args, const {}& at, const Fixed& fixed, "
      "const Loaded& in, const Anchor& anchor) {{\n{}  }}\n",
      point_type(), take_lanes(""));
}

std::string BodyWriter::finish_returning(const std::string& expression, DType dtype) {
  return formatted("    Vector<{}, {}> result;\n{}    return result;\n", computed_type(dtype), space_.width,
                   take_lanes(formatted("      result.at[lane] = {};\n", expression)));
}

std::string BodyWriter::finish_reader(const std::string& name, const std::string& expression, DType dtype) {
  // Operands that were not loaded are zeros, which is already the answer if nothing is computed from them.
  const bool only_loads = computed_.size() <= 1 && operands_.size() == 1;
  const bool zero_stays = only_loads && std::ranges::none_of(computed_, [&](const auto& entry) {
                            return std::ranges::find(nodes_, entry.first->producer()) != nodes_.end();
                          });
  const std::string result =
      zero_stays ? expression : formatted("valid ? {} : {}{{}}", expression, computed_type(dtype));
  return formatted(
      "  struct {0}_reader {{\n{1}  }};\n  static INGOT_DEVICE Vector<{2}, {3}> {0}(const Args& args, const {4}& at, "
      "bool valid = true) {{\n"
      "    {0}_reader::Fixed fixed{{}};\n    {0}_reader::Loaded in{{}};\n"
      "    if (valid) fixed = {0}_reader::load_fixed(args, at), in = {0}_reader::load(args, at);\n{5}  }}\n",
      name, loaders(), computed_type(dtype), space_.width, point_type(), finish_returning(result, dtype));
}

std::string BodyWriter::loaders() const {
  std::string text;
  for (const bool fixed : {true, false}) {
    std::string members;
    std::string statements;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].fixed != fixed) continue;
      members += formatted("    {} x{};\n", operands_[i].type, i);
      statements += operands_[i].statement;
    }
    text += formatted(
        "  struct {0} {{\n{1}  }};\n  static INGOT_DEVICE {0} {2}(const Args& args, const {3}& at) {{\n    {0} "
        "{4};\n{5}    return {4};\n  }}\n",
        fixed ? "Fixed" : "Loaded", members, fixed ? "load_fixed" : "load", point_type(), fixed ? "fixed" : "in",
        statements);
  }
  return text;
}

int BodyWriter::operand_registers(bool fixed) const {
  int registers = 0;
  for (const Operand& operand : operands_) registers += operand.fixed == fixed ? (operand.bytes + 3) / 4 : 0;
  return registers;
}

}  // namespace ingot::cuda
