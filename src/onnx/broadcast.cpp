#include "onnx/broadcast.h"

#include <algorithm>

#include "graph/ops/movement.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"

namespace ingot::onnx {
namespace {

bool follows_data(const Extent& extent) {
  return std::ranges::any_of(extent.symbols(), [](const Symbol& s) { return s.name.find('#') != std::string::npos; });
}

bool can_be_one(const Extent& extent) { return is_equal(extent, 1) != Verdict::kDisproven; }

bool is_one_at_some_opt(const OpenExtents& extents, const Extent& own, const Extent& other) {
  if (own.typical() == 1 && other.typical() != 1) return true;
  const std::size_t profiles = extents.empty() ? 0 : extents.begin()->second.opts.size();
  for (std::size_t profile = 1; profile < profiles; ++profile) {
    Bindings opt;
    for (const auto& [name, extent] : extents) opt[name] = extent.opts.at(profile);
    if (own.evaluate(opt) == 1 && other.evaluate(opt) != 1) return true;
  }
  return false;
}

bool should_stretch(const GraphInProgress& target, const Extent& own, const Extent& other) {
  if (own.is_constant() || other == 1 || own == other || !can_be_one(own) || follows_data(other)) return false;
  if (follows_data(own) || std::ranges::count(target.stretched, own) > 0) return true;
  const Symbol* axis = own.as_symbol();
  const bool asked_for = axis != nullptr && target.open_extents.at(axis->name).given && !can_be_one(other);
  return asked_for || is_one_at_some_opt(target.open_extents, own, other);
}

/// Whether a few pointwise nodes and views make it of the inputs, so that there is little fusion to lose.
bool is_near_inputs(const Value* value, int depth = 0) {
  constexpr int kDeepest = 6;
  const Node* node = value->producer();
  if (node == nullptr) return depth > 0 || value->constant() == nullptr;
  if (depth == kDeepest) return false;
  const auto near = [&](const Value* operand) { return is_near_inputs(operand, depth + 1); };
  if (node->as<Gather>() != nullptr) return node->input(1)->produced_by<Iota>() != nullptr && near(node->input(0));
  return (node->as<Pointwise>() != nullptr || node->as<Cast>() != nullptr || node->as<Reshape>() != nullptr ||
          node->as<Transpose>() != nullptr) &&
         std::ranges::all_of(node->inputs(), near);
}

/// Whether neither the model nor the profiles say anything of how the two relate.
bool are_unrelated(const OpenExtents& extents, const Extent& a, const Extent& b) {
  if (a.is_constant() || b.is_constant() || follows_data(a) || follows_data(b)) return false;
  const std::vector<Symbol> others = b.symbols();
  const auto is_free = [&](const Symbol& symbol) { return !extents.at(symbol.name).given; };
  return std::ranges::all_of(others, is_free) && std::ranges::all_of(a.symbols(), [&](const Symbol& symbol) {
           return is_free(symbol) && std::ranges::count(others, symbol.name, &Symbol::name) == 0;
         });
}

/// The result's extent where either may be 1.
Extent joint_extent(const Extent& a, const Extent& b) {
  if (is_at_most(1, min(a, b)) == Verdict::kProven) return max(a, b);
  return max(a, b) * min(min(a, b), 1);
}

/// `back` is 1 for the last axis.
void stretch_one_axis(Emitter& e, Values& operands, int back) {
  const auto extent = [&](const Value* x) { return x->rank() >= back ? x->shape()[x->rank() - back] : 1; };
  std::vector<Value**> stretching;
  std::optional<Extent> kept, joint;
  for (Value*& x : operands) {
    const Extent own = extent(x);
    if (own == 1) continue;
    const auto meets = [&](const Value* other) {
      return should_stretch(e.target(), own, extent(other)) ||
             (can_be_one(own) && are_unrelated(e.target().open_extents, own, extent(other)) && is_near_inputs(x) &&
              is_near_inputs(other));
    };
    if (std::ranges::any_of(operands, meets)) {
      stretching.push_back(&x);
      joint = joint ? joint_extent(*joint, own) : own;
    } else if (!kept) {
      kept = own;
    }
  }
  for (Value** x : stretching) *x = stretch_axis(e, *x, (*x)->rank() - back, kept ? *kept : *joint);
}

}  // namespace

Value* stretch_axis(Emitter& e, Value* x, int axis, const Extent& wanted) {
  const Extent own = x->shape()[axis];
  if (own == wanted) return x;
  e.require_one_or_equal(own, wanted);
  if (std::ranges::count(e.target().stretched, own) == 0) e.target().stretched.push_back(own);
  // A gather clamps its indices, so a single element is repeated.
  return e.emit(Gather{axis}, {x, e.positions(wanted)});
}

Values stretch_open_axes(Emitter& e, Values operands, int kept_axes) {
  int rank = 0;
  for (const Value* x : operands) rank = std::max(rank, x->rank());
  for (int back = kept_axes + 1; back <= rank; ++back) stretch_one_axis(e, operands, back);
  return operands;
}

Value* stretch_open_axes(Emitter& e, Value* x, const Shape& other) {
  for (int back = 1; back <= std::min(x->rank(), static_cast<int>(other.size())); ++back) {
    const int axis = x->rank() - back;
    const Extent& wanted = other[other.size() - back];
    if (should_stretch(e.target(), x->shape()[axis], wanted)) x = stretch_axis(e, x, axis, wanted);
  }
  return x;
}

}  // namespace ingot::onnx
