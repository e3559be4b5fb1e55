#include "onnx/broadcast.h"

#include <algorithm>

#include "graph/ops/movement.h"

namespace ingot::onnx {
namespace {

bool follows_data(const Extent& extent) {
  return std::ranges::any_of(extent.symbols(), [](const Symbol& s) { return s.name.find('#') != std::string::npos; });
}

bool may_stretch(const Extent& own, const Extent& other) {
  if (own.is_constant() || other == 1 || own == other || is_equal(own, 1) == Verdict::kDisproven) return false;
  if (follows_data(other)) return false;
  return follows_data(own) || (own.typical() == 1 && other.typical() != 1);
}

}  // namespace

Value* stretch_open_axes(Emitter& e, Value* x, const Shape& other) {
  for (int back = 1; back <= std::min(x->rank(), static_cast<int>(other.size())); ++back) {
    const int axis = x->rank() - back;
    const Extent own = x->shape()[axis];
    const Extent& wanted = other[other.size() - back];
    if (!may_stretch(own, wanted)) continue;
    e.require_one_or_equal(own, wanted);
    // A gather clamps its indices, so a single element is repeated.
    x = e.emit(Gather{axis}, {x, e.positions(wanted)});
  }
  return x;
}

}  // namespace ingot::onnx
