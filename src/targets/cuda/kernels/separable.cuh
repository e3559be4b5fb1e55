// A depthwise convolution with the pointwise one before it (`C::kExpands`), after it (`C::kProjects`), or both, as in
// an inverted residual block. The wide tensors between them live in shared memory alone.
//
// A block takes a tile of pixels and one of `C::kParts` parts of the hidden channels, whose weights it keeps. It goes
// through them `C::kChunk` at a time. If it projects, the parts are the blocks of a cluster, which add up their sums.
#pragma once

#include "depthwise.cuh"
#include "fragments.cuh"
#if INGOT_ARCHITECTURE == 90
#include "cluster_exchange.cuh"
#endif

/// `Expansion` and `Filtering` have `activate`, what follows those convolutions. `Body` stores the last one's result.
template <class C, class Expansion, class Filtering, class Body>
struct Separable {
  using Element = typename C::Element;
  using Values = Vector<float, C::kWidth>;
  using Stores = FragmentStores<Body, C::kSlabs, C::kWarpColumns, C::kAhead>;

  static constexpr int kThreads = 32 * C::kWarps;
  static constexpr int kTaps = C::kHeight * C::kBreadth;
  static constexpr int kPatchPixels = C::kPatchRows * C::kPatchColumns;
  static constexpr int kTilePixels = C::kTileRows * C::kTileColumns;
  static constexpr int kProjectingWarps = C::kWarpsDown * C::kWarpsAcross;
  static constexpr int kPackedOutputs = C::kWarpsAcross * C::kWarpColumns;
  static constexpr bool kExchanges = C::kProjects && C::kParts > 1;
  // Rows that ldmatrix reads are an odd number of chunks apart.
  static constexpr int kPatchPitch = 2 * (C::kExpands ? C::kDepth : C::kPartChannels) + 16;
  static constexpr int kFilteredPitch = 2 * C::kChunk + 16;
  static constexpr int kProjectionPitch = 2 * C::kPartChannels + 16;

  /// The patch is the input that a tile needs, moved to lie within the image.
  struct Tile {
    Index image, y, x, patch_y, patch_x;
  };

  const Args& args;
  int first_channel;

  template <class T = char>
  static INGOT_DEVICE T* shared(int offset) {
    return reinterpret_cast<T*>(shared_memory() + offset);
  }

  INGOT_DEVICE Index down() const { return tiles_over(C::output_extent(args)[0], C::kTileRows); }
  INGOT_DEVICE Index across() const { return tiles_over(C::output_extent(args)[1], C::kTileColumns); }

  INGOT_DEVICE Tile locate(Index index) const {
    const Point<2> size = C::input_extent(args), pad = C::pad_before(args);
    const Index y = modulo(quotient(index, across()), down()) * C::kTileRows,
                x = modulo(index, across()) * C::kTileColumns;
    return {quotient(index, down() * across()), y, x,
            greater<Index>(0, lesser<Index>(y * C::kStrideY - pad[0], size[0] - C::kPatchRows)),
            greater<Index>(0, lesser<Index>(x * C::kStrideX - pad[1], size[1] - C::kPatchColumns))};
  }

  /// `source(row, first element)` gives where a chunk comes from, or null for zeros.
  template <int kRows, int kElements, int kPitch, class Source>
  INGOT_DEVICE void copy_rows(int offset, Source source) const {
    constexpr int kChunks = kElements / 8;
    for (int item = thread_index(); item < kRows * kChunks; item += kThreads) {
      const Element* from = source(item / kChunks, item % kChunks * 8);
      copy_async(shared(offset) + item / kChunks * kPitch + item % kChunks * 16,
                 from != nullptr ? from : C::filters(args), from != nullptr);
    }
  }

  template <class Activation, int kWidth>
  INGOT_DEVICE void keep_fixed(int offset) const {
    static_assert(sizeof(typename Activation::Fixed) <= C::kFixedBytesPerChannel * kWidth);
    for (int vector = thread_index(); vector < C::kPartChannels / kWidth; vector += kThreads) {
      const int channel = first_channel + vector * kWidth;
      shared<typename Activation::Fixed>(offset)[vector] =
          Activation::load_fixed(args, {{0, channel < C::kHidden ? channel : 0, 0, 0}});
    }
  }

  /// Weights past the last hidden channel are zeros.
  INGOT_DEVICE void fetch_weights() const {
    if constexpr (C::kExpands) {
      copy_rows<C::kPartChannels, C::kDepth, kPatchPitch>(C::kExpansionAt, [&](int row, int k) {
        return first_channel + row / 32 * 32 < C::kHidden ? C::expansion(args) + (first_channel + row) * C::kDepth + k
                                                          : nullptr;
      });
    }
    copy_rows<kTaps, C::kPartChannels, 2 * C::kPartChannels>(C::kFiltersAt, [&](int tap, int channel) {
      return first_channel + channel < C::kHidden ? C::filters(args) + tap * C::kHidden + first_channel + channel
                                                  : nullptr;
    });
    if constexpr (C::kProjects) {
      copy_rows<kPackedOutputs, C::kPartChannels, kProjectionPitch>(C::kProjectionAt, [&](int row, int k) {
        const bool exists = row / 32 * 32 < C::kOutputs && first_channel + k < C::kHidden;
        return exists ? C::projection(args) + row * C::kHidden + first_channel + k : nullptr;
      });
    }
    if constexpr (C::kExpands) keep_fixed<Expansion, 8>(C::kExpansionFixedAt);
    keep_fixed<Filtering, C::kWidth>(C::kFilteringFixedAt);
  }

  INGOT_DEVICE void fetch_patch(const Tile& tile) const {
    const Point<2> size = C::input_extent(args);
    copy_rows<kPatchPixels, kPatchPitch / 2 - 8, kPatchPitch>(C::kPatchAt, [&](int pixel, int k) {
      const Index y = tile.patch_y + pixel / C::kPatchColumns, x = tile.patch_x + pixel % C::kPatchColumns;
      const int channel = C::kExpands ? k : first_channel + k;
      return y < size[0] && x < size[1] && channel < C::kInputs ? C::x(args, {{tile.image, channel, y, x}}) : nullptr;
    });
    commit_copies();
  }

  INGOT_DEVICE void expand(int chunk) const {
    constexpr int kRows = 16 * C::kExpandSlabs, kGroups = C::kChunk / 32;
    const int lane = thread_index() % 32;
    INGOT_NO_UNROLL
    for (int unit = thread_index() / 32; unit < (kPatchPixels + kRows - 1) / kRows * kGroups; unit += C::kWarps) {
      const int first_pixel = unit / kGroups * kRows, channel = unit % kGroups * 32;
      float sums[C::kExpandSlabs][16] = {};
      multiply_warp_tile<Element, C::kDepth / 8>(
          sums,
          [&](int row, int k) {
            return shared(C::kPatchAt) + lesser(first_pixel + row, kPatchPixels - 1) * kPatchPitch + 16 * k;
          },
          [&](int row, int k) { return shared(C::kExpansionAt) + (chunk + channel + row) * kPatchPitch + 16 * k; });

      const auto fixed = shared<typename Expansion::Fixed>(C::kExpansionFixedAt)[(chunk + channel) / 8 + lane % 4];
      INGOT_UNROLL
      for (int row = 0; row < 2 * C::kExpandSlabs; ++row) {
        const int pixel = first_pixel + 8 * row + lane / 4;
        if (pixel >= kPatchPixels) break;
        store_run(shared<Element>(C::kHiddenAt + pixel * C::kHiddenPitch) + channel + lane % 4 * 8,
                  Expansion::activate(fixed, vector_of(sums, 0, row)));
      }
    }
  }

  static INGOT_DEVICE Values widened(const Run<Element, C::kWidth>& run) {
    Values values;
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) values.at[lane] = widen(run[lane]);
    return values;
  }

  INGOT_DEVICE void filter(const Tile& tile, int chunk) const {
    constexpr int kVectors = C::kChunk / C::kWidth;
    constexpr int kDown = (C::kTileRows + C::kDown - 1) / C::kDown,
                  kAcross = (C::kTileColumns + C::kAcross - 1) / C::kAcross;
    constexpr int kPitch = C::kExpands ? C::kHiddenPitch : kPatchPitch;
    static_assert(kThreads % kVectors == 0 && C::kTileRows % C::kDown == 0 && C::kTileColumns % C::kAcross == 0);
    const Point<2> input = C::input_extent(args), output = C::output_extent(args), pad = C::pad_before(args);
    const int channel = thread_index() % kVectors * C::kWidth;
    const char* source = C::kExpands ? shared(C::kHiddenAt) + 2 * channel : shared(C::kPatchAt) + 2 * (chunk + channel);
    const auto fixed = shared<typename Filtering::Fixed>(C::kFilteringFixedAt)[(chunk + channel) / C::kWidth];
    Values weights[kTaps];
    INGOT_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      weights[tap] =
          widened(load_run<C::kWidth>(shared<Element>(C::kFiltersAt) + tap * C::kPartChannels + chunk + channel));
    }

    INGOT_NO_UNROLL
    for (int patch = thread_index() / kVectors; patch < kDown * kAcross; patch += kThreads / kVectors) {
      const int y = patch / kAcross * C::kDown, x = patch % kAcross * C::kAcross;
      const Index top = (tile.y + y) * C::kStrideY - pad[0], left = (tile.x + x) * C::kStrideX - pad[1];
      const int corner = static_cast<int>((top - tile.patch_y) * C::kPatchColumns + left - tile.patch_x) * kPitch;
      Values sums[C::kDown][C::kAcross] = {};
      convolve_patch<C>(
          sums, top, left, input,
          [&](Index row, Index column, bool inside) {
            Run<Element, C::kWidth> run{};
            const int offset = corner + static_cast<int>((row - top) * C::kPatchColumns + column - left) * kPitch;
            if (inside) run = load_run<C::kWidth>(reinterpret_cast<const Element*>(source + offset));
            return widened(run);
          },
          [&](int tap) { return weights[tap]; });

      INGOT_UNROLL
      for (int i = 0; i < C::kDown * C::kAcross; ++i) {
        const int row = y + i / C::kAcross, column = x + i % C::kAcross;
        const Values& sum = sums[i / C::kAcross][i % C::kAcross];
        if constexpr (C::kProjects) {
          store_run(shared<Element>(C::kFilteredAt + (row * C::kTileColumns + column) * kFilteredPitch) + channel,
                    Filtering::activate(fixed, sum));
        } else {
          const Point<4> at{{tile.image, first_channel + chunk + channel, tile.y + row, tile.x + column}};
          if (at[1] < C::kHidden && at[2] < output[0] && at[3] < output[1])
            Filtering::store(args, at, fixed, Filtering::load(args, at), sum);
        }
      }
    }
  }

  static INGOT_DEVICE int warp_pixel() { return thread_index() / 32 / C::kWarpsAcross * 16 * C::kSlabs; }
  static INGOT_DEVICE int warp_column() { return thread_index() / 32 % C::kWarpsAcross * C::kWarpColumns; }

  INGOT_DEVICE void project(float (&sums)[C::kSlabs][C::kWarpColumns / 2], int chunk) const {
    multiply_warp_tile<Element, C::kChunk / 8>(
        sums,
        [&](int row, int k) {
          return shared(C::kFilteredAt) + lesser(warp_pixel() + row, kTilePixels - 1) * kFilteredPitch + 16 * k;
        },
        [&](int row, int k) {
          return shared(C::kProjectionAt) + (warp_column() + row) * kProjectionPitch + 2 * chunk + 16 * k;
        });
  }

  INGOT_DEVICE void aim(Stores& stores, const Tile& tile) const {
    const Point<2> size = C::output_extent(args);
    INGOT_UNROLL
    for (int row = 0; row < Stores::kRows; ++row) {
      const int pixel = warp_pixel() + 8 * row + thread_index() % 32 / 4;
      const Index y = tile.y + pixel / C::kTileColumns, x = tile.x + pixel % C::kTileColumns;
      stores.rows[row] =
          pixel < kTilePixels && y < size[0] && x < size[1] ? (tile.image * size[0] + y) * size[1] + x : -1;
    }
  }

#if INGOT_ARCHITECTURE == 90
  INGOT_DEVICE ClusterExchange<Stores, kProjectingWarps, C::kParts> exchange() const {
    return {shared(C::kInboxAt + 16), shared<Barrier>(C::kInboxAt), block_x() % C::kParts};
  }
#endif

  INGOT_DEVICE void join_cluster([[maybe_unused]] Stores& stores) const {
#if INGOT_ARCHITECTURE == 90
    if (thread_index() == 0) {
      exchange().set_up();
      publish_barriers();
    }
    arrive_cluster_relaxed();
    wait_cluster();
    stores.owned = exchange().owned();
#endif
  }

  INGOT_DEVICE void add_parts([[maybe_unused]] float (&sums)[C::kSlabs][C::kWarpColumns / 2]) const {
#if INGOT_ARCHITECTURE == 90
    exchange().run(sums);
#endif
  }

  INGOT_DEVICE void run() {
    first_channel = block_x() % C::kParts * C::kPartChannels;
    fetch_weights();
    const bool projects = C::kProjects && thread_index() < 32 * kProjectingWarps;
    Stores stores(args);
    stores.batch = 0;
    stores.first_column = warp_column();
    stores.end_column = C::kOutputs;
    stores.fetch_early_fixed();
    if constexpr (kExchanges) join_cluster(stores);
    const Index tiles = C::batches(args) * down() * across(), stride = grid_x() / C::kParts;
    Index index = block_x() / C::kParts;
    Tile tile = locate(index);
    wait_for_inputs();
    release_dependents();
    fetch_patch(tile);

    INGOT_NO_UNROLL
    for (; index < tiles; index += stride, tile = locate(index)) {
      aim(stores, tile);
      if (projects) stores.fetch_early_operands();
      float sums[C::kSlabs][C::kWarpColumns / 2] = {};
      wait_copies<0>();
      sync_block();

      INGOT_NO_UNROLL
      for (int chunk = 0; chunk < C::kPartChannels; chunk += C::kChunk) {
        // The next tile's patch can come in as soon as this one has been read for the last time.
        const bool fetches = !kExchanges && chunk + C::kChunk == C::kPartChannels && index + stride < tiles;
        if constexpr (C::kExpands) expand(chunk);
        if (C::kExpands || chunk > 0) sync_block();
        if (C::kExpands && fetches) fetch_patch(locate(index + stride));
        filter(tile, chunk);
        if (C::kProjects || chunk + C::kChunk < C::kPartChannels) sync_block();
        if (!C::kExpands && fetches) fetch_patch(locate(index + stride));
        if (projects) project(sums, chunk);
      }

      if (projects) {
        if constexpr (kExchanges) add_parts(sums);
        stores.store(sums);
      }
      if constexpr (kExchanges) return;  // The inbox holds one tile, so the grid has a cluster for each.
    }
  }
};

/// Stands for the stores of a projection that is not there.
struct NoStores {
  struct Fixed {};
  struct Loaded {};
  static INGOT_DEVICE Fixed load_fixed(const Args& /*args*/, const Point<3>& /*at*/) { return {}; }
  static INGOT_DEVICE Loaded load(const Args& /*args*/, const Point<3>& /*at*/) { return {}; }
  static INGOT_DEVICE void store(const Args& /*args*/, const Point<3>& /*at*/, Fixed /*fixed*/, Loaded /*in*/,
                                 const Vector<float, 8>& /*sums*/) {}
};
