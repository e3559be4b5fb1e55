// A convolution over at most four channels, such as a network's first, on tensor cores. It reads its input in whatever
// type and layout it has, and keeps a patch in shared memory as pixels of four 16-bit channels. One step of the product
// takes four taps, so that a lane's share of a fragment is exactly one pixel.
//
// With `C::kPooled`, a tile's results go through `Activation` into shared memory, and `Body` stores their max pooling.
#pragma once

#include "fragments.cuh"

template <class C, class Activation, class Body>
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

  /// How many pooling windows lie wholly in a tile. Without pooling, each pixel is one.
  static constexpr int kWindowsDown = (kTileRows - C::kPoolHeight) / C::kPoolStrideY + 1;
  static constexpr int kWindowsAcross = (16 - C::kPoolBreadth) / C::kPoolStrideX + 1;
  static constexpr int kResultPitch = 2 * C::kColumns + 16;
  using Stores = FragmentStores<Activation, C::kSlabs, C::kColumns, C::kColumns / 32>;

  /// Its first pixel, and its first pooling window.
  struct Tile {
    Index image, y, x, window_y, window_x;
  };

  const Args& args;
  /// The next tile's patch, in flight while this one is multiplied.
  Vector<float, 4> fetched[kPasses];

  static INGOT_DEVICE Pixel* weights() { return reinterpret_cast<Pixel*>(shared_memory()); }
  static INGOT_DEVICE Pixel* patch() { return reinterpret_cast<Pixel*>(shared_memory() + kWeightBytes); }

  static INGOT_DEVICE char* results() { return shared_memory() + kWeightBytes + (kPatchPixels + 1) / 2 * 16; }

  INGOT_DEVICE Index down() const { return tiles_over(C::pooled_extent(args)[0], kWindowsDown); }
  INGOT_DEVICE Index across() const { return tiles_over(C::pooled_extent(args)[1], kWindowsAcross); }
  INGOT_DEVICE Tile locate(Index index) const {
    const Index y = modulo(quotient(index, across()), down()) * kWindowsDown,
                x = modulo(index, across()) * kWindowsAcross;
    const Point<2> pad = C::pool_pad_before(args);
    return {quotient(index, down() * across()), y * C::kPoolStrideY - pad[0], x * C::kPoolStrideX - pad[1], y, x};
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

  INGOT_DEVICE void pool(const float (&sums)[C::kSlabs][C::kColumns / 2], const Stores& stores,
                         const Tile& tile) const {
    INGOT_UNROLL
    for (int i = 0; i < Stores::kGroups * Stores::kRows; ++i) {
      const int group = i / Stores::kRows, row = i % Stores::kRows;
      const int pixel = thread_index() / 32 * C::kSlabs * 16 + 8 * row + thread_index() % 32 / 4;
      auto* place = reinterpret_cast<Element*>(results() + pixel * kResultPitch) + 32 * group + thread_index() % 4 * 8;
      store_run(place, Activation::activate(stores.fixed[group], vector_of(sums, group, row)));
      if (stores.rows[row] < 0) store_run(place, filled<8>(lowest<float>()));
    }
    sync_block();

    constexpr int kVectors = C::kColumns / 8;
    const Point<2> size = C::pooled_extent(args);
    for (int item = thread_index(); item < kWindowsDown * kWindowsAcross * kVectors; item += kThreads) {
      const int y = item / kVectors / kWindowsAcross, x = item / kVectors % kWindowsAcross,
                channel = item % kVectors * 8;
      const char* corner = results() + (y * C::kPoolStrideY * 16 + x * C::kPoolStrideX) * kResultPitch + 2 * channel;
      auto best = load_run<8>(reinterpret_cast<const Element*>(corner));
      INGOT_UNROLL
      for (int tap = 1; tap < C::kPoolHeight * C::kPoolBreadth; ++tap) {
        const int pixel = tap / C::kPoolBreadth * 16 + tap % C::kPoolBreadth;
        const auto next = load_run<8>(reinterpret_cast<const Element*>(corner + pixel * kResultPitch));
        INGOT_UNROLL
        for (int word = 0; word < 4; ++word)
          best.words.at[word] = max_pair<Element>(best.words.at[word], next.words.at[word]);
      }
      Vector<float, 8> values;
      INGOT_UNROLL
      for (int lane = 0; lane < 8; ++lane) values.at[lane] = widen(best[lane]) * C::result_scale();
      const Point<4> at{{tile.image, stores.first_column + channel, tile.window_y + y, tile.window_x + x}};
      if (at[1] < stores.end_column && at[2] < size[0] && at[3] < size[1]) finish_vector<Body>(args, at, values);
    }
  }

  INGOT_DEVICE void run() {
    copy_weights();
    Stores stores(args);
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
        stores.rows[row] = within(y, size[0]) && within(x, size[1]) ? (tile.image * size[0] + y) * size[1] + x : -1;
      }
      stores.fetch_early_operands();
      float sums[C::kSlabs][C::kColumns / 2] = {};
      multiply(sums);
      if constexpr (C::kPooled) {
        pool(sums, stores, tile);
      } else {
        stores.store(sums);
        sync_block();
      }
    }
  }
};
