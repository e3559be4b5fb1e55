#include "graph/loops.h"

#include <algorithm>
#include <cstring>

namespace ingot {
namespace {

template <class T>
void copy_strided(const T* from, T* to, Dims dims, Dims strides) {
  merge_axes(dims, {&strides});
  if (dims.size() == 1) {
    dims.insert(dims.begin(), 1);
    strides.insert(strides.begin(), 0);
  }
  // The last axis is copied in tiles with the axis that the source holds densely, which keeps both sides in cache.
  const Dims to_strides = row_major_strides(dims);
  const std::size_t last = dims.size() - 1;
  const auto dense = static_cast<std::size_t>(std::find(strides.begin(), strides.end(), 1) - strides.begin());
  const std::size_t across = dense < last ? dense : last - 1;
  const std::int64_t rows = dims[across];
  const std::int64_t columns = dims[last];
  const std::int64_t step = strides[last];
  const std::int64_t tile = step == 0 || step == 1 ? columns : 32;
  dims[across] = dims[last] = 1;
  Dims index(dims.size(), 0);
  do {
    const T* plane = from + offset_of(index, strides);
    T* to_plane = to + offset_of(index, to_strides);
    for (std::int64_t first = 0; first < columns; first += tile) {
      const std::int64_t count = std::min(tile, columns - first);
      for (std::int64_t row = 0; row < rows; ++row) {
        const T* in = plane + row * strides[across] + first * step;
        T* out = to_plane + row * to_strides[across] + first;
        if (step == 1) {
          std::copy_n(in, count, out);
        } else {
          for (std::int64_t i = 0; i < count; ++i) out[i] = in[i * step];
        }
      }
    }
  } while (next_index(index, dims));
}

}  // namespace

AxisSplit split_at(const Dims& dims, int axis) {
  return {element_count(Dims(dims.begin(), dims.begin() + axis)), dims[axis],
          element_count(Dims(dims.begin() + axis + 1, dims.end()))};
}

Dims row_major_strides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (std::size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

Dims broadcast_strides(const Dims& dims, int rank) {
  Dims strides = row_major_strides(dims);
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - dims.size(), 0);
  return strides;
}

bool next_index(Dims& index, const Dims& dims) {
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    if (++index[axis] < dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::int64_t offset_of(const Dims& index, const Dims& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

void merge_axes(Dims& dims, const std::vector<Dims*>& strides) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const std::int64_t extent = dims[axis];
    if (extent == 1) continue;
    bool joins = kept > 0;
    for (const Dims* walk : strides) joins = joins && (*walk)[kept - 1] == (*walk)[axis] * extent;
    if (!joins) dims[kept++] = 1;
    dims[kept - 1] *= extent;
    for (Dims* walk : strides) (*walk)[kept - 1] = (*walk)[axis];
  }
  dims.resize(kept);
  for (Dims* walk : strides) walk->resize(kept);
  if (kept > 0) return;
  dims.push_back(1);
  for (Dims* walk : strides) walk->push_back(0);
}

Tensor strided_copy(const Tensor& source, const Dims& dims, const Dims& strides, std::int64_t offset) {
  Tensor result(source.dtype(), dims);
  if (result.size() == 0) return result;
  with_bits_type(source.dtype(), [&]<class T>(T) {
    copy_strided(source.as<T>().data() + offset, result.as<T>().data(), dims, strides);
  });
  return result;
}

Tensor broadcast_to(const Tensor& source, const Dims& dims) {
  if (source.size() == element_count(dims)) return source.reshaped(dims);
  return strided_copy(source, dims, broadcast_strides(source.dims(), static_cast<int>(dims.size())));
}

Tensor transposed(const Tensor& source, const std::vector<int>& order) {
  const Dims source_strides = row_major_strides(source.dims());
  Dims dims;
  Dims strides;
  for (const int axis : order) {
    dims.push_back(source.dims()[axis]);
    strides.push_back(source_strides[axis]);
  }
  Dims merged = dims;
  merge_axes(merged, {&strides});
  return (merged.size() == 1 ? source : strided_copy(source, merged, strides)).reshaped(dims);
}

Tensor take_along(const Tensor& source, int axis, const Dims& positions, const Tensor& fill) {
  Dims dims = source.dims();
  dims[axis] = static_cast<std::int64_t>(positions.size());
  Tensor result(source.dtype(), dims);
  if (result.size() == 0) return result;
  const AxisSplit split = split_at(source.dims(), axis);
  with_bits_type(source.dtype(), [&]<class T>(T) {
    const T filler = fill.defined() ? fill.as<T>()[0] : T{};
    T* out = result.as<T>().data();
    for (std::int64_t outer = 0; outer < split.outer; ++outer) {
      const T* slices = source.as<T>().data() + outer * split.extent * split.inner;
      for (const std::int64_t position : positions) {
        out = position < 0 ? std::fill_n(out, split.inner, filler)
                           : std::copy_n(slices + position * split.inner, split.inner, out);
      }
    }
  });
  return result;
}

Tensor filled(DType dtype, const Dims& dims, double value) {
  return broadcast_to(Tensor::borrow(DType::kFloat64, {}, &value).converted(dtype).clone(), dims);
}

}  // namespace ingot
