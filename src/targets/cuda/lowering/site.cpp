#include "targets/cuda/lowering/site.h"

#include <algorithm>

#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/window.h"
#include "passes/match.h"

namespace ingot::cuda {
namespace {

/// An approximate quotient or root can fall just short of a whole number: floor(41 / 41) must not be 0.
bool must_be_exact(const Node* node) {
  const auto* reduce = node->as<Reduce>();
  const auto* pool = node->as<Pool>();
  const bool approximates = passes::applies(*node, Fn::kDiv) || passes::applies(*node, Fn::kReciprocal) ||
                            passes::applies(*node, Fn::kSqrt) ||
                            (reduce != nullptr && reduce->kind == Reduce::Kind::kMean) ||
                            (pool != nullptr && pool->kind == Pool::Kind::kAverage);
  return approximates && is_float(node->output()->dtype()) && passes::may_be_rounded(node->output());
}

}  // namespace

BodyWriter Site::body(KernelWriter& kernel, Space space) const {
  if (std::ranges::any_of(fusion->nodes, must_be_exact)) kernel.forbid_fast_math();
  return {kernel, stage->places, fusion->nodes, std::move(space)};
}

bool Site::computes(int operand) const {
  return std::ranges::find(fusion->nodes, anchor().input(operand)->producer()) != fusion->nodes.end();
}

Storage Site::narrowed(int operand) const {
  const std::vector<Storage>& narrowed = anchor().narrowed_operands;
  return operand < static_cast<int>(narrowed.size()) ? narrowed[operand] : Storage{anchor().input(operand)->dtype()};
}

Extent Site::bytes() const {
  Extent total = 0;
  for (const Values* values : {&fusion->inputs, &fusion->outputs}) {
    for (const Value* value : *values) {
      const bool is_weights =
          fusion->anchor != nullptr && !anchor().narrowed_operands.empty() && value == anchor().input(1);
      Extent bytes = size_of(is_weights ? narrowed(1).dtype : place(value).storage.dtype);
      for (const Factor& factor : place(value).layout.merged(axis_range(0, value->rank()))) {
        if (factor.stride != 0) bytes *= factor.extent;
      }
      const bool is_table = fusion->anchor != nullptr && anchor().as<Gather>() != nullptr && value == anchor().input(0);
      total += is_table ? min(bytes, element_count(fusion->shape) * size_of(place(value).storage.dtype)) : bytes;
    }
  }
  return total;
}

double Site::pointwise_instructions() const {
  double instructions = 0;
  for (const Node* node : fusion->nodes) {
    const auto* pointwise = node->as<Pointwise>();
    if (pointwise == nullptr) continue;
    const Fn fn = pointwise->fn;
    instructions += (arity(fn) == 1 && fn != Fn::kRelu) || fn == Fn::kPow ? 9 : 1;
  }
  return instructions;
}

void Site::add_reader(KernelWriter& kernel, const std::string& name, int operand, Space space) const {
  const Value* value = anchor().input(operand);
  BodyWriter reader = body(kernel, std::move(space));
  std::string expression = reader.compute(value);
  const bool is_narrowed = operand < static_cast<int>(anchor().narrowed_operands.size());
  if (is_narrowed && (computes(operand) || place(value).storage != narrowed(operand))) {
    expression = rounded_through(expression, narrowed(operand));
  }
  kernel.add_to_config(reader.finish_reader(name, expression, value->dtype()));
}

BodyWriter Site::after_anchor(KernelWriter& kernel, Space space, const Rescale& rescale) const {
  BodyWriter writer = body(kernel, std::move(space));
  if (fusion->anchor != nullptr && !anchor().inputs().empty()) {
    std::string result = "anchor.at[lane]";
    if (rescale.by_channel.defined()) {
      result +=
          " * " + writer.read({0, rescale.by_channel, {}, Layout::dense(to_shape(rescale.by_channel.dims()))}, true);
    }
    if (rescale.factor != 1) result += " * " + float_literal(rescale.factor);
    writer.bind(anchor().output(), result);
  }
  return writer;
}

BodyWriter Site::stores(KernelWriter& kernel, Space space, const Rescale& rescale, std::string& text) const {
  BodyWriter writer = after_anchor(kernel, std::move(space), rescale);
  writer.store(fusion->outputs);
  const std::string store = writer.finish_store();
  text = writer.loaders() + store;
  return writer;
}

BodyWriter Site::add_stores(KernelWriter& kernel, Space space, const Rescale& rescale) const {
  std::string text;
  BodyWriter writer = stores(kernel, std::move(space), rescale, text);
  kernel.add_struct("Body", text);
  return writer;
}

std::optional<int> Site::count_channel_constants() const {
  int count = 0;
  for (const Node* node : fusion->nodes) {
    if (node != &anchor() && node->as<Pointwise>() == nullptr) return std::nullopt;
    for (const Value* operand : node->inputs()) {
      if (node == &anchor() || std::ranges::count(fusion->nodes, operand->producer()) > 0) continue;
      if (operand->constant() == nullptr) return std::nullopt;
      const Layout layout = place(operand).layout.expanded(anchor().output()->shape());
      if (operand->constant()->size() == 1) continue;
      if (layout.stride({1}) != Extent(1) || layout.shape()[1] != operand->constant()->size()) return std::nullopt;
      ++count;
    }
  }
  return count;
}

void Site::add_activation(KernelWriter& kernel, const std::string& name, const Space& space, const Rescale& rescale,
                          float next_scale) const {
  BodyWriter writer = after_anchor(kernel, space, rescale);
  const std::string result =
      formatted("{} * {}", writer.compute(fusion->outputs.front()), float_literal(1 / next_scale));
  const std::string statements = writer.finish_returning(result, DType::kFloat32);
  kernel.add_struct(
      name,
      formatted(
          "{}  static INGOT_DEVICE auto activate(const Fixed& fixed, const Vector<float, {}>& anchor) {{\n{}  }}\n",
          writer.loaders(), space.width, statements));
}

bool is_chain(std::span<const Site> sites) {
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (sites[i].fusion == nullptr || sites[i].fusion->anchor == nullptr) return false;
    if (i == 0) continue;
    const Values& passed = sites[i - 1].fusion->outputs;
    const Values& taken = sites[i].anchor().inputs();
    if (passed.size() != 1 || !passed.front()->has_one_use() || taken.empty() || taken.front() != passed.front())
      return false;
  }
  return true;
}

Extent chain_bytes(std::span<const Site> chain) {
  Extent bytes = chain.back().bytes();
  for (const Site& site : chain.first(chain.size() - 1)) {
    const Value* passed = site.fusion->outputs.front();
    bytes += site.bytes() - 2 * element_count(passed->shape()) * size_of(site.place(passed).storage.dtype);
  }
  return bytes;
}

void add_place_reader(const StageContext& stage, KernelWriter& kernel, const std::string& name, const Place& place,
                      Space space) {
  BodyWriter reader(kernel, stage.places, {}, std::move(space));
  kernel.add_to_config(reader.finish_reader(name, reader.read(place, true), DType::kFloat32));
}

}  // namespace ingot::cuda
