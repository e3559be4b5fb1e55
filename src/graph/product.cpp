#include "graph/product.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace ingot {
namespace {

// A tile of sums fills eight 128-bit registers. Summing the depth in blocks also keeps the rounding error down.
constexpr int kTileRows = 4;
constexpr int kTileVectors = 2;
constexpr std::int64_t kDepthBlock = 256;

template <class T>
struct Lanes {
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr int kCount = 16 / sizeof(T);
  static constexpr int kTileColumns = kTileVectors * kCount;
};

template <class T>
void add_tile(std::int64_t depth, Rows<const T> a, const T* panel, Rows<T> c, std::int64_t columns) {
  using Vector = typename Lanes<T>::Vector;
  Vector sums[kTileRows][kTileVectors] = {};
  for (std::int64_t p = 0; p < depth; ++p) {
    for (int v = 0; v < kTileVectors; ++v) {
      Vector right;
      std::memcpy(&right, panel + (p * kTileVectors + v) * Lanes<T>::kCount, sizeof(right));
      for (int row = 0; row < kTileRows; ++row) sums[row][v] += right * a.data[row * a.pitch + p];
    }
  }
  T flat[kTileRows][Lanes<T>::kTileColumns];
  std::memcpy(flat, sums, sizeof(flat));
  for (int row = 0; row < kTileRows; ++row) {
    for (std::int64_t j = 0; j < columns; ++j) c.data[row * c.pitch + j] += flat[row][j];
  }
}

// Sums in the same order as a tile, so that a result does not depend on which row it is in.
template <class T>
void add_row(std::int64_t n, std::int64_t depth, const T* a, Rows<const T> b, T* c) {
  constexpr std::int64_t kRun = 256;
  std::array<T, kRun> sums;
  for (std::int64_t first = 0; first < n; first += kRun) {
    const std::int64_t count = std::min(kRun, n - first);
    std::fill_n(sums.begin(), count, T{});
    for (std::int64_t p = 0; p < depth; ++p) {
      for (std::int64_t j = 0; j < count; ++j) sums[j] += a[p] * b.data[p * b.pitch + first + j];
    }
    for (std::int64_t j = 0; j < count; ++j) c[first + j] += sums[j];
  }
}

}  // namespace

template <class T>
void multiply_matrices(std::int64_t m, std::int64_t n, std::int64_t k, Rows<const T> a, Rows<const T> b, Rows<T> c) {
  constexpr std::int64_t kColumns = Lanes<T>::kTileColumns;
  for (std::int64_t row = 0; row < m; ++row) std::fill_n(c.data + row * c.pitch, n, T{});
  const std::int64_t tiled_rows = m - m % kTileRows;
  std::array<T, kDepthBlock * kColumns> panel;
  for (std::int64_t p = 0; p < k; p += kDepthBlock) {
    const std::int64_t depth = std::min(kDepthBlock, k - p);
    for (std::int64_t column = 0; tiled_rows > 0 && column < n; column += kColumns) {
      const std::int64_t columns = std::min(kColumns, n - column);
      for (std::int64_t q = 0; q < depth; ++q) {
        const T* from = b.data + (p + q) * b.pitch + column;
        for (std::int64_t j = 0; j < kColumns; ++j) panel[q * kColumns + j] = j < columns ? from[j] : T{};
      }
      for (std::int64_t row = 0; row < tiled_rows; row += kTileRows) {
        add_tile<T>(depth, {a.data + row * a.pitch + p, a.pitch}, panel.data(),
                    {c.data + row * c.pitch + column, c.pitch}, columns);
      }
    }
    for (std::int64_t row = tiled_rows; row < m; ++row) {
      add_row<T>(n, depth, a.data + row * a.pitch + p, {b.data + p * b.pitch, b.pitch}, c.data + row * c.pitch);
    }
  }
}

template void multiply_matrices(std::int64_t, std::int64_t, std::int64_t, Rows<const float>, Rows<const float>,
                                Rows<float>);
template void multiply_matrices(std::int64_t, std::int64_t, std::int64_t, Rows<const double>, Rows<const double>,
                                Rows<double>);
template void multiply_matrices(std::int64_t, std::int64_t, std::int64_t, Rows<const std::uint64_t>,
                                Rows<const std::uint64_t>, Rows<std::uint64_t>);

}  // namespace ingot
