// A copy goes tile by tile: gathered along the source's fastest axis, converted, and written along the target's.
#include "runtime/cuda/weights.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/float16.h"
#include "base/parallel.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace ingot::cuda {
namespace {

constexpr std::int64_t kTileElements = 2048;
constexpr std::int64_t kElementsPerJob = 1 << 18;
/// Below this many jobs, starting threads costs more than it saves.
constexpr std::size_t kFewestParallelJobs = 4;

struct CopyAxis {
  std::int64_t extent = 1;
  std::int64_t source = 0, target = 0, scale = 0;  ///< Strides.
};

struct TiledCopy {
  const WeightCopy* copy;
  DType dtype;
  std::byte* target;
  CopyAxis rows, columns;  ///< A tile's axes.
  std::int64_t tile_rows = 1, tile_columns = 1;
  std::vector<CopyAxis> outer;  ///< Fastest first.
  std::int64_t tiles = 1;
};

void require_inside(const Buffer& buffer, const Dims& extents, const Dims& strides, std::int64_t offset,
                    std::int64_t size) {
  bool inside = strides.size() == extents.size();
  std::int64_t low = offset;
  std::int64_t high = offset;
  for (std::size_t axis = 0; inside && axis < extents.size(); ++axis) {
    std::int64_t reach = 0;
    std::int64_t& end = strides[axis] < 0 ? low : high;
    inside =
        !__builtin_mul_overflow(extents[axis] - 1, strides[axis], &reach) && !__builtin_add_overflow(end, reach, &end);
  }
  if (!inside || low < 0 || high >= size) {
    throw error(ErrorCode::kInvalidEngine,
                "a copy into weight '{}' with extents {}, strides {} and offset {} strays outside its {} elements",
                buffer.name, extents, strides, offset, size);
  }
}

/// Axes in the order of the target, fastest first, with neighbours merged.
std::vector<CopyAxis> merged_axes(const WeightCopy& copy) {
  std::vector<CopyAxis> axes;
  for (std::size_t i = 0; i < copy.extents.size(); ++i) {
    if (copy.extents[i] == 1) continue;
    axes.push_back({copy.extents[i], copy.source_strides[i], copy.target_strides[i],
                    copy.scales.empty() ? 0 : copy.scale_strides[i]});
  }
  std::ranges::sort(axes, {}, [](const CopyAxis& axis) { return std::abs(axis.target); });
  std::vector<CopyAxis> merged;
  for (const CopyAxis& axis : axes) {
    CopyAxis* inner = merged.empty() ? nullptr : &merged.back();
    if (inner != nullptr && axis.source == inner->source * inner->extent &&
        axis.target == inner->target * inner->extent && axis.scale == inner->scale * inner->extent) {
      inner->extent *= axis.extent;
    } else {
      merged.push_back(axis);
    }
  }
  merged.resize(std::max<std::size_t>(merged.size(), 2));
  return merged;
}

std::int64_t tiles_along(std::int64_t extent, std::int64_t tile) { return (extent + tile - 1) / tile; }

TiledCopy tile_copy(const WeightCopy& copy, const WeightTarget& target) {
  const Buffer& buffer = *target.buffer;
  require_inside(buffer, copy.extents, copy.source_strides, copy.source_offset, copy.source.size());
  require_inside(buffer, copy.extents, copy.target_strides, copy.target_offset,
                 buffer.bytes.constant() / size_of(buffer.dtype));
  if (!copy.scales.empty()) {
    require_inside(buffer, copy.extents, copy.scale_strides, copy.scale_offset, std::ssize(copy.scales));
  }
  TiledCopy tiled{&copy, buffer.dtype, target.zeros};
  tiled.outer = merged_axes(copy);
  tiled.columns = tiled.outer.front();
  tiled.outer.erase(tiled.outer.begin());
  const auto rows = std::ranges::min_element(tiled.outer, {}, [](const CopyAxis& a) { return std::abs(a.source); });
  tiled.rows = *rows;
  tiled.outer.erase(rows);

  const std::int64_t least_rows = tiled.columns.source == 1 ? 1 : std::min<std::int64_t>(tiled.rows.extent, 32);
  tiled.tile_columns = std::min(tiled.columns.extent, kTileElements / least_rows);
  tiled.tile_rows = std::min(tiled.rows.extent, kTileElements / tiled.tile_columns);
  tiled.tiles = tiles_along(tiled.columns.extent, tiled.tile_columns) * tiles_along(tiled.rows.extent, tiled.tile_rows);
  for (const CopyAxis& axis : tiled.outer) tiled.tiles *= axis.extent;
  return tiled;
}

/// Strides of a tile's rows and columns, in elements.
struct TileStrides {
  std::int64_t row, column;
};

template <std::int64_t kBytes>
void move_elements(std::byte* to, TileStrides to_strides, const std::byte* from, TileStrides from_strides,
                   std::int64_t rows, std::int64_t columns) {
  if (to_strides.column == 1 && from_strides.column == 1) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + row * to_strides.row * kBytes, from + row * from_strides.row * kBytes, columns * kBytes);
    }
    return;
  }
  for (std::int64_t column = 0; column < columns; ++column) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + (row * to_strides.row + column * to_strides.column) * kBytes,
                  from + (row * from_strides.row + column * from_strides.column) * kBytes, kBytes);
    }
  }
}

auto mover_of(DType dtype) {
  const int bytes = size_of(dtype);
  if (bytes <= 2) return bytes == 1 ? move_elements<1> : move_elements<2>;
  return bytes == 4 ? move_elements<4> : move_elements<8>;
}

#if defined(__x86_64__)
__attribute__((target("avx,f16c"))) std::int64_t narrow_with_f16c(std::uint16_t* to, const float* from,
                                                                  std::int64_t count) {
  std::int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(to + i, &halves, sizeof(halves));
  }
  return i;
}
#endif

void narrow_to_half(std::uint16_t* to, const float* from, std::int64_t count) {
  std::int64_t i = 0;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) i = narrow_with_f16c(to, from, count);  // Every AVX2 processor has F16C.
#elif defined(__aarch64__)
  for (; i < count; ++i) to[i] = std::bit_cast<std::uint16_t>(static_cast<__fp16>(from[i]));
#endif
  for (; i < count; ++i) to[i] = float_to_half(from[i]);
}

/// Rounds to nearest, ties to even, and saturates. NaN gives zero.
template <class T>
void round_to_integers(T* to, const float* from, std::int64_t count) {
  constexpr double kRounder = 0x1.8p52;  // Adding it leaves no bits below the point.
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = from[i] == from[i] ? from[i] : 0;
    const double clamped = std::clamp<double>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    to[i] = static_cast<T>(clamped + kRounder - kRounder);
  }
}

/// Tiles in turn, with the scratch memory that they need.
class TilePacker {
 public:
  explicit TilePacker(const TiledCopy& tiled)
      : tiled_(tiled),
        copy_(*tiled.copy),
        gathered_(copy_.source.dtype(), {tiled.tile_rows * tiled.tile_columns}),
        narrowed_(tiled.dtype, gathered_.dims()) {}

  void pack(std::int64_t tile) {
    CopyAxis origin{1, copy_.source_offset, copy_.target_offset, copy_.scale_offset};
    const auto advance = [&](const CopyAxis& axis, std::int64_t step) {
      const std::int64_t steps = tiles_along(axis.extent, step);
      const std::int64_t index = tile % steps * step;
      tile /= steps;
      origin.source += index * axis.source;
      origin.target += index * axis.target;
      origin.scale += index * axis.scale;
      return std::min(step, axis.extent - index);
    };
    const std::int64_t columns = advance(tiled_.columns, tiled_.tile_columns);
    const std::int64_t rows = advance(tiled_.rows, tiled_.tile_rows);
    for (const CopyAxis& axis : tiled_.outer) advance(axis, 1);

    const DType from = copy_.source.dtype();
    const auto* source = static_cast<const std::byte*>(copy_.source.data()) + origin.source * size_of(from);
    mover_of(from)(static_cast<std::byte*>(gathered_.data()), {columns, 1}, source,
                   {tiled_.rows.source, tiled_.columns.source}, rows, columns);
    const void* converted = convert(origin.scale, rows, columns);
    mover_of(tiled_.dtype)(tiled_.target + origin.target * size_of(tiled_.dtype),
                           {tiled_.rows.target, tiled_.columns.target}, static_cast<const std::byte*>(converted),
                           {columns, 1}, rows, columns);
  }

 private:
  const void* convert(std::int64_t first_scale, std::int64_t rows, std::int64_t columns) {
    const std::int64_t count = rows * columns;
    const DType to = tiled_.dtype;
    const bool scaled = !copy_.scales.empty();
    if (!scaled && gathered_.dtype() == to) return gathered_.data();
    if (!scaled && (gathered_.dtype() != DType::kFloat32 || !is_float(to))) return cast(gathered_, count, to);

    auto* values = static_cast<float*>(gathered_.dtype() == DType::kFloat32 ? gathered_.data()
                                                                            : cast(gathered_, count, DType::kFloat32));
    for (std::int64_t row = 0; scaled && row < rows; ++row) {
      const float* scales = copy_.scales.data() + first_scale + row * tiled_.rows.scale;
      const std::int64_t stride = tiled_.columns.scale;
      for (std::int64_t column = 0; column < columns; ++column)
        values[row * columns + column] /= scales[column * stride];
    }
    void* result = narrowed_.data();
    switch (to) {
      case DType::kFloat16:
        narrow_to_half(static_cast<std::uint16_t*>(result), values, count);
        return result;
      case DType::kBfloat16:
        std::transform(values, values + count, static_cast<std::uint16_t*>(result), float_to_bfloat);
        return result;
      case DType::kInt8:
        round_to_integers(static_cast<std::int8_t*>(result), values, count);
        return result;
      case DType::kUint8:
        round_to_integers(static_cast<std::uint8_t*>(result), values, count);
        return result;
      case DType::kInt32:
        round_to_integers(static_cast<std::int32_t*>(result), values, count);
        return result;
      case DType::kFloat32:
        return values;
      default:
        return cast(Tensor::borrow(DType::kFloat32, {count}, values), count, to);
    }
  }

  void* cast(const Tensor& tile, std::int64_t count, DType to) {
    cast_ = Tensor::borrow(tile.dtype(), {count}, tile.data()).converted(to);
    return cast_.data();
  }

  const TiledCopy& tiled_;
  const WeightCopy& copy_;
  Tensor gathered_;
  Tensor narrowed_;
  Tensor cast_;
};

}  // namespace

void pack_weights(std::span<const WeightTarget> targets) {
  struct Job {
    std::size_t copy;
    std::int64_t first_tile, end_tile;
  };
  std::vector<TiledCopy> copies;
  std::vector<Job> jobs;
  std::int64_t elements = 0;
  for (const WeightTarget& target : targets) {
    for (const WeightCopy& copy : target.buffer->copies) {
      if (element_count(copy.extents) == 0) continue;
      elements += element_count(copy.extents);
      const TiledCopy& tiled = copies.emplace_back(tile_copy(copy, target));
      const std::int64_t step = kElementsPerJob / (tiled.tile_rows * tiled.tile_columns);
      for (std::int64_t tile = 0; tile < tiled.tiles; tile += step) {
        jobs.push_back({copies.size() - 1, tile, std::min(tile + step, tiled.tiles)});
      }
    }
  }
  const bool parallel = elements >= kElementsPerJob * std::int64_t{kFewestParallelJobs};
  run_jobs(jobs.size(), parallel ? 0 : 1, [&](std::size_t index) {
    const Job& job = jobs[index];
    TilePacker packer(copies[job.copy]);
    for (std::int64_t tile = job.first_tile; tile < job.end_tile; ++tile) packer.pack(tile);
  });
}

}  // namespace ingot::cuda
