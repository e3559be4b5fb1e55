// A convolution over at most four channels, such as a network's first, on tensor cores. It reads its input in whatever
// type and layout it has, and keeps a patch in shared memory as pixels of four 16-bit channels. One step of the product
// takes four taps, so that a lane's share of a fragment is exactly one pixel.
#pragma once

#include "fragments.cuh"

template <class C, class Body>
struct Stem {
  using Element = typename C::Element;
  using Pixel = Vector<u32, 2>;

  static constexpr int kThreads = 32 * C::kWarps;
  static constexpr int kTaps = C::kHeight * C::kBreadth;
  static constexpr int kSteps = (kTaps + 3) / 4;
  /// A tile is 16 pixels across, and each slab is one row of it.
  static constexpr int kTileRows = C::kWarps * C::kSlabs;
  static constexpr int kPatchRows = (kTileRows - 1) * C::kStrideY + (C::kHeight - 1) * C::kDilationY + 1;
  static constexpr int kPatchColumns = 15 * C::kStrideX + (C::kBreadth - 1) * C::kDilationX + 1;
  static constexpr int kPatchPixels = kPatchRows * kPatchColumns;
  static constexpr int kPasses = (kPatchPixels + kThreads - 1) / kThreads;
  static constexpr int kWeightBytes = kSteps * C::kColumns * 4 * sizeof(Pixel);

  struct Tile {
    Index image, y, x;
  };

  const Args& args;
  /// The next tile's patch, in flight while this one is multiplied.
  Vector<float, 4> fetched[kPasses];

  static INGOT_DEVICE Pixel* weights() { return reinterpret_cast<Pixel*>(shared_memory()); }
  static INGOT_DEVICE Pixel* patch() { return reinterpret_cast<Pixel*>(shared_memory() + kWeightBytes); }

  INGOT_DEVICE Index down() const { return tiles_over(C::output_extent(args)[0], kTileRows); }
  INGOT_DEVICE Index across() const { return tiles_over(C::output_extent(args)[1], 16); }
  INGOT_DEVICE Tile locate(Index index) const {
    return {quotient(index, down() * across()), modulo(quotient(index, across()), down()) * kTileRows,
            modulo(index, across()) * 16};
  }

  INGOT_DEVICE void fetch(const Tile& tile) {
    const Point<2> size = C::input_extent(args), pad = C::pad_before(args);
    INGOT_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      const int pixel = pass * kThreads + thread_index();
      const Index y = tile.y * C::kStrideY - pad[0] + pixel / kPatchColumns;
      const Index x = tile.x * C::kStrideX - pad[1] + pixel % kPatchColumns;
      const bool inside = pixel < kPatchPixels && within(y, size[0]) && within(x, size[1]);
      INGOT_UNROLL
      for (int channel = 0; channel < 4; ++channel) {
        fetched[pass].at[channel] =
            channel < C::kChannels ? C::x(args, {{tile.image, channel, y, x}}, inside).at[0] : 0;
      }
    }
  }

  INGOT_DEVICE void deposit() {
    const float scale = C::inverse_scale();
    INGOT_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      const int pixel = pass * kThreads + thread_index();
      const float* x = fetched[pass].at;
      if (pixel < kPatchPixels) {
        patch()[pixel] = {
            {pack_pair<Element>(x[0] * scale, x[1] * scale), pack_pair<Element>(x[2] * scale, x[3] * scale)}};
      }
    }
  }

  static INGOT_DEVICE void multiply(float (&sums)[C::kSlabs][C::kColumns / 2]) {
    const int lane = thread_index() % 32;
    const Pixel* corner =
        patch() + thread_index() / 32 * C::kSlabs * C::kStrideY * kPatchColumns + lane / 4 * C::kStrideX;
    INGOT_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      const int tap = lesser(4 * step + lane % 4, kTaps - 1);  // The taps past the last have zero weights.
      const Pixel* pixel =
          corner + tap / C::kBreadth * C::kDilationY * kPatchColumns + tap % C::kBreadth * C::kDilationX;
      u32 a[C::kSlabs][4];
      INGOT_UNROLL
      for (int slab = 0; slab < C::kSlabs; ++slab) {
        const Pixel near = pixel[slab * C::kStrideY * kPatchColumns];
        const Pixel far = pixel[slab * C::kStrideY * kPatchColumns + 8 * C::kStrideX];
        a[slab][0] = near.at[0], a[slab][1] = far.at[0], a[slab][2] = near.at[1], a[slab][3] = far.at[1];
      }
      INGOT_UNROLL
      for (int column = 0; column < C::kColumns; column += 8) {
        const Pixel b = weights()[(step * C::kColumns + column) * 4 + lane];
        INGOT_UNROLL
        for (int slab = 0; slab < C::kSlabs; ++slab)
          multiply_into<Element>(sums[slab] + column / 2, a[slab], b.at[0], b.at[1]);
      }
    }
  }

  /// The weights are packed as [step][interleaved column][tap of the step][channel].
  INGOT_DEVICE void copy_weights() const {
    constexpr int kStepChunks = C::kColumns * 2;
    for (int chunk = thread_index(); chunk < kSteps * kStepChunks; chunk += kThreads) {
      const int source = chunk / kStepChunks * C::kPackedColumns * 2 + block_y() * kStepChunks + chunk % kStepChunks;
      copy_async(shared_memory() + 16 * chunk, C::weights(args) + 8 * source);
    }
    commit_copies();
  }

  INGOT_DEVICE void run() {
    copy_weights();
    FragmentStores<Body, C::kSlabs, C::kColumns, C::kColumns / 32> stores(args);
    stores.batch = 0;
    stores.first_column = block_y() * C::kColumns;
    stores.end_column = C::columns(args);
    stores.fetch_early_fixed();
    wait_for_inputs();
    release_dependents();

    const Point<2> size = C::output_extent(args);
    const Index tiles = C::batches(args) * down() * across();
    fetch(locate(block_x()));
    wait_copies<0>();
    INGOT_NO_UNROLL
    for (Index index = block_x(); index < tiles; index += grid_x()) {
      deposit();
      sync_block();
      if (index + grid_x() < tiles) fetch(locate(index + grid_x()));

      const Tile tile = locate(index);
      INGOT_UNROLL
      for (int row = 0; row < 2 * C::kSlabs; ++row) {
        const Index y = tile.y + thread_index() / 32 * C::kSlabs + row / 2;
        const Index x = tile.x + row % 2 * 8 + thread_index() % 32 / 4;
        stores.rows[row] = y < size[0] && x < size[1] ? (tile.image * size[0] + y) * size[1] + x : -1;
      }
      stores.fetch_early_operands();
      float sums[C::kSlabs][C::kColumns / 2] = {};
      multiply(sums);
      stores.store(sums);
      sync_block();
    }
  }
};
