// Shapes at the values that their symbols are tuned for.
#pragma once

#include "base/extent.h"

namespace ingot {

/// Leaves alone the symbols that are bound already.
inline void bind_typical(const Shape& extents, Bindings& bindings) {
  for (const Extent& extent : extents) {
    for (const Symbol& symbol : extent.symbols()) bindings.try_emplace(symbol.name, symbol.typical);
  }
}

inline Dims typical_dims(const Shape& shape) {
  Dims dims;
  for (const Extent& extent : shape) dims.push_back(extent.typical());
  return dims;
}

}  // namespace ingot
