// RoiAlign and MaxRoiPool. Vectors run along the channels. Positions are doubles, because the result jumps where a
// sample leaves the image or a cell gains one.
#pragma once

#include "map.cuh"

enum class RegionKind { kAverage, kMaxOfWeighted, kMaxOfPixels };

INGOT_DEVICE bool is_finite(double x) { return x - x == 0; }
INGOT_DEVICE double clamped(double x, double low, double high) { return greater(low, lesser(x, high)); }

/// One cell of a region's grid, along one axis.
struct CellSamples {
  double start, spacing, count, first;
  Index visited, size;

  /// Where sample `i` lies between two pixels. False if it is outside the image.
  template <class Number>
  INGOT_DEVICE bool locate(Index i, Index (&pixels)[2], Number (&weights)[2]) const {
    const double position = start + (first + i + 0.5) * spacing;
    if (position < -1 || position > size) return false;
    const double inside = clamped(position, 0, size - 1);
    pixels[0] = static_cast<Index>(inside);
    pixels[1] = lesser<Index>(pixels[0] + 1, size - 1);
    weights[1] = inside - pixels[0];
    weights[0] = 1 - (inside - pixels[0]);
    return true;
  }
};

template <class C>
struct RegionPool {
  using Number = typename C::Number;
  using Result = Vector<Number, C::kWidth>;

  static INGOT_DEVICE CellSamples samples_along(double low, double high, Index cell, Index cells, Index size) {
    const double side = greater<double>(high - low, C::least_side());
    const double length = side / cells, count = C::kSamples > 0 ? C::kSamples : ::ceil(length);
    CellSamples samples{low + cell * side / cells, length / count, count, 0, 0, size};
    if (!(count >= 1 && is_finite(low + side)) || size == 0) return samples;
    // Adaptive samples are at least half a pixel apart, so however large the region, few lie in the image.
    if (C::kSamples == 0) samples.first = greater(::floor((-1 - samples.start) / samples.spacing) - 1, 0.0);
    samples.visited = C::kSamples > 0 ? C::kSamples : clamped(count - samples.first, 0, 2.0 * size + 8);
    return samples;
  }

  template <class Read>
  static INGOT_DEVICE Result interpolate(const CellSamples& rows, const CellSamples& columns, Read read) {
    constexpr bool kAverages = C::kKind == RegionKind::kAverage;
    Result result = filled<C::kWidth>(kAverages ? Number{0} : lowest<Number>());
    Index inside = 0, y[2], x[2];
    Number y_weights[2], x_weights[2];
    for (Index i = 0; i < rows.visited; ++i) {
      if (!rows.locate(i, y, y_weights)) continue;
      for (Index j = 0; j < columns.visited; ++j) {
        if (!columns.locate(j, x, x_weights)) continue;
        ++inside;
        INGOT_UNROLL
        for (int corner = 0; corner < 4; ++corner) {
          const Result pixel = read(y[corner / 2], x[corner % 2]);
          INGOT_UNROLL
          for (int lane = 0; lane < C::kWidth; ++lane) {
            const Number term = y_weights[corner / 2] * x_weights[corner % 2] * pixel.at[lane];
            result.at[lane] = kAverages ? result.at[lane] + term : greater(result.at[lane], term);
          }
        }
      }
    }
    if (inside == 0) return filled<C::kWidth>(Number{0});
    const double all = rows.count * columns.count;
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) {
      if (kAverages) result.at[lane] /= static_cast<Number>(all);
      if (!kAverages && inside < all) result.at[lane] = greater(result.at[lane], Number{0});
    }
    return result;
  }

  /// The first pixel of a cell, and the one after its last.
  static INGOT_DEVICE Point<2> pixels_along(double low, double high, Index cell, Index cells, Index size) {
    const double start = ::round(low), side = greater<double>(::round(high) - start + 1, C::least_side());
    if (!is_finite(start + side)) return {};
    return {{static_cast<Index>(clamped(start + ::floor(cell * side / cells), 0, size)),
             static_cast<Index>(clamped(start + ::ceil((cell + 1) * side / cells), 0, size))}};
  }

  template <class Read>
  static INGOT_DEVICE Result largest_pixel(const Point<2>& rows, const Point<2>& columns, Read read) {
    Result result = filled<C::kWidth>(rows[0] < rows[1] && columns[0] < columns[1] ? lowest<Number>() : Number{0});
    for (Index y = rows[0]; y < rows[1]; ++y) {
      for (Index x = columns[0]; x < columns[1]; ++x) {
        const Result pixel = read(y, x);
        INGOT_UNROLL
        for (int lane = 0; lane < C::kWidth; ++lane) result.at[lane] = greater(result.at[lane], pixel.at[lane]);
      }
    }
    return result;
  }

  static INGOT_DEVICE Result sample(const Args& args, const Point<4>& at) {
    const Point<4> extents = C::input_extent(args);
    const auto corner = [&](Index which) -> double { return C::regions(args, Point<2>{{at[0], which}}).at[0]; };
    const auto image =
        static_cast<Index>(greater<i64>(0, lesser<i64>(C::images(args, Point<1>{{at[0]}}).at[0], extents[0] - 1)));
    const auto read = [&](Index y, Index x) { return C::x(args, Point<4>{{image, at[1], y, x}}); };
    if constexpr (C::kKind == RegionKind::kMaxOfPixels) {
      return largest_pixel(pixels_along(corner(1), corner(3), at[2], C::kCellRows, extents[2]),
                           pixels_along(corner(0), corner(2), at[3], C::kCellColumns, extents[3]), read);
    } else {
      return interpolate(samples_along(corner(1), corner(3), at[2], C::kCellRows, extents[2]),
                         samples_along(corner(0), corner(2), at[3], C::kCellColumns, extents[3]), read);
    }
  }
};
