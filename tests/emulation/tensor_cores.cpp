// ldmatrix, mma.sync and wgmma. Operands are gathered as 32-bit words, eight to a row, whatever their type.
#include <bit>
#include <cstring>

#include "base/float16.h"
#include "emulation/grid.h"
#include "emulation/tensor_map.h"

namespace ingot::emulation {
namespace {

using OperandRow = std::array<std::uint32_t, 8>;

/// Eight columns, which is the width of a fragment.
template <class T>
using Eight __attribute__((vector_size(32))) = T;

const float* half_values() {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (std::size_t bits = 0; bits < values.size(); ++bits) values[bits] = half_to_float(bits);
    return values;
  }();
  return table.data();
}

/// Element `k` of a row is written to `values[k * stride]`. Floats hold INT8 products and their sums of 32 exactly.
void widen_row(Operand operand, const OperandRow& row, float* values, int stride) {
  const float* halves = half_values();
  for (const std::uint32_t word : row) {
    const auto put = [&](float value) {
      *values = value;
      values += stride;
    };
    switch (operand) {
      case Operand::kHalf:
        put(halves[word & 0xffff]);
        put(halves[word >> 16]);
        break;
      case Operand::kBfloat:
        put(std::bit_cast<float>(word << 16));
        put(std::bit_cast<float>(word & 0xffff0000));
        break;
      case Operand::kTf32:
        put(std::bit_cast<float>(word & 0xffffe000));
        break;
      case Operand::kInt8:
        for (int shift = 0; shift < 32; shift += 8) put(static_cast<std::int8_t>(word >> shift));
        break;
    }
  }
}

/// sums[lane] += a b^T for each of the warps, with 16 rows of `a` to a warp and 8 rows of `b` to each four sums.
void multiply_rows(Operand operand, const OperandRow* a, int warps, const OperandRow* b, int columns,
                   void* const* sums) {
  const int depth = operand == Operand::kInt8 ? 32 : operand == Operand::kTf32 ? 8 : 16;
  float left[64][32];
  for (int row = 0; row < 16 * warps; ++row) widen_row(operand, a[row], left[row], 1);
  for (int fragment = 0; fragment < columns / 8; ++fragment) {
    float right[32][8];
    for (int column = 0; column < 8; ++column) widen_row(operand, b[8 * fragment + column], &right[0][column], 8);
    for (int first = 0; first < 16 * warps; first += 4) {
      Eight<float> products[4] = {};
      for (int k = 0; k < depth; ++k) {
        Eight<float> across;
        std::memcpy(&across, right[k], sizeof(across));
        for (int i = 0; i < 4; ++i) products[i] += left[first + i][k] * across;
      }
      for (int row = first; row < first + 4; ++row) {
        for (int column = 0; column < 8; ++column) {
          void* sum = sums[32 * (row / 16) + 4 * (row % 8) + column / 2];
          const int place = 4 * fragment + 2 * (row / 8 % 2) + column % 2;
          if (operand == Operand::kInt8) {
            static_cast<unsigned*>(sum)[place] += static_cast<int>(products[row - first][column]);
          } else {
            static_cast<float*>(sum)[place] += products[row - first][column];
          }
        }
      }
    }
  }
}

struct MatrixLoad {
  unsigned* fragment;
  const void* row;
};

void load_matrices(unsigned* fragment, const void* row, bool transposed) {
  checked_shared_address(row, 16, 16, "load_matrices");
  MatrixLoad own{fragment, row};
  const Thread* lanes = meet(32, transposed ? "load_matrices<true>" : "load_matrices<false>", &own);
  if (lanes == nullptr) return;
  const auto of = [&](int lane) { return static_cast<const MatrixLoad*>(lanes[lane].operands); };
  std::uint16_t rows[32][8];
  for (int lane = 0; lane < 32; ++lane) std::memcpy(rows[lane], of(lane)->row, 16);
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane / 4;
    const int pair = 2 * (lane % 4);
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto* at = &rows[8 * matrix];
      const unsigned low = transposed ? at[pair][group] : at[group][pair];
      const unsigned high = transposed ? at[pair + 1][group] : at[group][pair + 1];
      of(lane)->fragment[matrix] = low | (high << 16);
    }
  }
  part(32);
}

struct TileProduct {
  void* sum;
  const unsigned* a;
  unsigned b0, b1;
};

void multiply_tile(Operand operand, void* sum, const unsigned* a, unsigned b0, unsigned b1) {
  TileProduct own{sum, a, b0, b1};
  const Thread* lanes = meet(32, "multiply_tile", &own);
  if (lanes == nullptr) return;
  std::array<OperandRow, 16> left;
  std::array<OperandRow, 8> right;
  std::array<void*, 32> sums;
  for (int lane = 0; lane < 32; ++lane) {
    const auto& given = *static_cast<const TileProduct*>(lanes[lane].operands);
    for (int i = 0; i < 4; ++i) left[lane / 4 + 8 * (i % 2)][lane % 4 + 4 * (i / 2)] = given.a[i];
    right[lane / 4][lane % 4] = given.b0;
    right[lane / 4][lane % 4 + 4] = given.b1;
    sums[lane] = given.sum;
  }
  multiply_rows(operand, left.data(), 1, right.data(), 8, sums.data());
  part(32);
}

/// Reads the rows that a matrix descriptor points to, with the depth along each row.
void read_described_rows(std::uint64_t descriptor, OperandRow* rows, int count) {
  const auto field = [&](int bit) { return static_cast<unsigned>((descriptor >> bit) & 0x3fff) << 4; };
  const int swizzle_bytes = descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62);
  if ((descriptor & 0x3fffc000c000c000) != 0) fail("matrix descriptor {:#x} has stray bits", descriptor);
  const unsigned row_stride = swizzle_bytes == 0 ? 16 : swizzle_bytes;
  const unsigned half_stride = swizzle_bytes == 0 ? field(16) : 16;
  for (int row = 0; row < count; ++row) {
    for (int half = 0; half < 2; ++half) {
      const unsigned address = field(0) + row / 8 * field(32) + row % 8 * row_stride + half * half_stride;
      std::memcpy(&rows[row][4 * half],
                  shared_pointer(*running_thread->block, swizzled(address, swizzle_bytes), 16, "multiply_async"), 16);
    }
  }
}

void finish_product(const Thread* threads, std::size_t index) {
  const Product& product = threads[0].products.operations[index];
  std::array<void*, 128> sums;
  for (int i = 0; i < 128; ++i) {
    const Product& own = threads[i].products.operations[index];
    if (own.a != product.a || own.b != product.b || own.columns != product.columns ||
        own.accumulate != product.accumulate) {
      fail("threads {} and {} give multiply_async different operands", threads[0].index, threads[i].index);
    }
    sums[i] = own.sum;
    if (!product.accumulate) std::memset(own.sum, 0, product.columns / 2 * sizeof(float));
  }
  std::array<OperandRow, 64> left;
  std::array<OperandRow, 256> right;
  read_described_rows(product.a, left.data(), 64);
  read_described_rows(product.b, right.data(), product.columns);
  multiply_rows(product.operand, left.data(), 4, right.data(), product.columns, sums.data());
}

/// Products read shared memory and write their sums only here, as late as they may.
void wait_products(int pending) {
  Thread* threads = meet(128, "wait_products", nullptr);
  if (threads == nullptr) return;
  const std::size_t due = threads[0].products.due(pending);
  for (int i = 0; i < 128; ++i) {
    if (threads[i].products.due(pending) == due) continue;
    fail("threads {} and {} have started different numbers of products", threads[0].index, threads[i].index);
  }
  for (std::size_t index = 0; index < due; ++index) finish_product(threads, index);
  for (int i = 0; i < 128; ++i) threads[i].products.retire(pending);
  part(128);
}

}  // namespace

void install_tensor_cores() {
  machine.load_matrices = load_matrices;
  machine.multiply_tile = multiply_tile;
  machine.begin_products = [] { running_thread->began_products = true; };
  machine.multiply_async = [](Operand operand, int columns, void* sum, unsigned long long a, unsigned long long b,
                              bool accumulate) {
    if (!running_thread->began_products) fail("multiply_async came before any begin_products");
    running_thread->products.operations.push_back({operand, columns, sum, a, b, accumulate});
  };
  machine.commit_products = [] { running_thread->products.commit(); };
  machine.wait_products = wait_products;
}

}  // namespace ingot::emulation
