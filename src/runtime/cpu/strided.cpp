#include "runtime/cpu/strided.h"

namespace ingot::cpu {

Strided::Strided(const View& view, const Bindings& bindings)
    : buffer(view.buffer),
      dtype(view.dtype),
      scale(view.scale),
      offset(view.offset.evaluate(bindings) * size_of(dtype)),
      shape(evaluate(view.shape, bindings)) {
  for (const Extent& stride : view.strides) strides.push_back(stride.evaluate(bindings) * size_of(dtype));
}

void collapse(Dims& shape, const std::vector<Dims*>& strides, int kept) {
  const auto erase = [&](int axis) {
    shape.erase(shape.begin() + axis);
    for (Dims* list : strides) list->erase(list->begin() + axis);
  };
  for (int axis = static_cast<int>(shape.size()) - kept - 1; axis >= 0; --axis) {
    const auto runs_on = [&](const Dims* list) { return (*list)[axis] == (*list)[axis + 1] * shape[axis + 1]; };
    if (shape[axis] == 1) {
      erase(axis);
    } else if (axis + 1 + kept < std::ssize(shape) && std::all_of(strides.begin(), strides.end(), runs_on)) {
      shape[axis + 1] *= shape[axis];
      erase(axis);
    }
  }
  while (shape.size() < 2) {
    shape.insert(shape.begin(), 1);
    for (Dims* list : strides) list->insert(list->begin(), 0);
  }
}

void lengthen_rows(Dims& shape, const std::vector<Dims*>& strides) {
  const std::size_t last = shape.size() - 1;
  if (shape[last] > 4 || shape[last - 1] < kMaxLanes) return;
  std::swap(shape[last], shape[last - 1]);
  for (Dims* list : strides) std::swap((*list)[last], (*list)[last - 1]);
}

}  // namespace ingot::cpu
