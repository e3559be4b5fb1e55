// Copies an operand of a product into the form that the fast kernels read: its type, dense rows, zeros up to a whole
// number of 16-byte chunks. `C::x` takes {batch, row, depth}.
#pragma once

#include "fragments.cuh"

template <class C>
INGOT_DEVICE void pack_operand(const Args& args) {
  constexpr int kChunk = 16 / sizeof(typename C::Element);
  wait_for_inputs();
  release_dependents();

  const Index chunks = tiles_over(C::depth(args), kChunk), rows = C::packed_rows(args);
  const Index item = Index{block_x()} * C::kThreads + thread_index();
  if (item >= C::batches(args) * rows * chunks) return;
  // Neighbouring threads follow whichever axis is contiguous in the source.
  const Index row = modulo(C::kRowsFirst ? item : quotient(item, chunks), rows);
  const Index chunk = modulo(C::kRowsFirst ? quotient(item, rows) : item, chunks);
  const Index batch = quotient(item, rows * chunks);
  const Index source_row = C::kInterleaved ? interleaved_column(row) : row;

  auto values = filled<kChunk>(0.0F);
  INGOT_UNROLL
  for (int first = 0; first < kChunk; first += C::kWidth) {
    const Index k = chunk * kChunk + first;
    if (source_row >= C::rows(args) || k >= C::depth(args)) continue;
    const auto x = C::x(args, Point<3>{{batch, source_row, k}});
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) values.at[first + lane] = x.at[lane] * C::inverse_scale();
  }
  store_run(C::packed(args) + ((Offset{batch} * rows + row) * chunks + chunk) * kChunk, values);
}
