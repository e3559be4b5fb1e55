// Matrix products and convolutions on Hopper. One warp feeds a ring of stages by TMA, and one or two warpgroups
// multiply them with wgmma. Blocks are persistent, so that the ring fills for the next tile while this one is stored.
//
//   C::kAlternate   The two warpgroups take turns, a tile each, so that one stores while the other multiplies.
//   C::kSplit       The blocks of a cluster share a tile's depth, and exchange sums through their shared memory.
//   C::kPair        Two blocks work on tiles one above the other, and each fetches half of the second operand for both.
#pragma once

#include "cluster_exchange.cuh"
#include "hopper_pipeline.cuh"

template <class C, class Body>
struct HopperProduct {
  using Element = typename C::Element;
  using Sum = typename SumOf<Element>::Type;
  using Stores = FragmentStores<Body, C::kSlabs, C::kColumns, C::kAhead>;

  static constexpr int kTileGroups = C::kAlternate ? 1 : C::kGroups;
  static constexpr int kTileRows = kTileGroups * C::kSlabs * 64;
  static constexpr int kTileWarps = 4 * kTileGroups;
  static constexpr int kDepth = C::kRowBytes / sizeof(Element);
  static constexpr int kBytesA = kTileRows * C::kRowBytes;
  static constexpr int kBytesB = C::kColumns * C::kRowBytes;
  static constexpr int kStageBytes = kBytesA + kBytesB;
  static constexpr int kSharers = C::kPair ? 2 : 1;
  static constexpr int kCluster = C::kSplit * kSharers;
  using Exchange = ClusterExchange<Stores, kTileWarps, C::kSplit>;
  static_assert(kStageBytes % (8 * C::kRowBytes) == 0, "a swizzled tile must start on a whole pattern");
  static_assert(C::kSplit == 1 || (!C::kAlternate && !C::kPair));

  using Cursor = typename Ring<C::kStages>::Cursor;
  struct Barriers : Ring<C::kStages> {
    Barrier inbox;
  };

  const Args& args;
  int rank, first_step, steps;
  Index first_tile, tile_stride, tiles;

  static INGOT_DEVICE char* stage_memory(int stage) { return shared_memory() + stage * kStageBytes; }
  static INGOT_DEVICE char* inbox() { return stage_memory(C::kStages); }
  static INGOT_DEVICE Barriers& barriers() { return *reinterpret_cast<Barriers*>(inbox() + Exchange::kInboxBytes); }

  INGOT_DEVICE explicit HopperProduct(const Args& arguments) : args(arguments), rank(block_x() % kCluster) {
    const int all_steps = C::kTaps * steps_per_tap();
    first_step = C::kSplit > 1 ? all_steps * rank / C::kSplit : 0;
    steps = C::kSplit > 1 ? all_steps * (rank + 1) / C::kSplit - first_step : all_steps;
    first_tile = block_x() / kCluster;
    tile_stride = grid_x() / kCluster;
    tiles =
        C::batches(args) * tiles_over(C::rows(args), kTileRows * kSharers) * tiles_over(C::columns(args), C::kColumns);
  }

  INGOT_DEVICE int steps_per_tap() const { return tiles_over(C::channels(args), kDepth); }

  INGOT_DEVICE TilePosition<C> locate(Index index) const {
    TilePosition<C> tile(args, directed(args, index, tiles), kTileRows * kSharers, C::kColumns);
    if constexpr (C::kPair) tile.row += rank * kTileRows;
    return tile;
  }

  // The producer.

  /// The image and the corner of the window of a tile's first row.
  INGOT_DEVICE Point<3> first_window(const TilePosition<C>& tile) const {
    if constexpr (C::kWindowed) {
      const Point<2> size = C::output_extent(args), stride = C::stride(args), pad = C::pad_before(args);
      return {{quotient(tile.row, size[0] * size[1]), modulo(quotient(tile.row, size[1]), size[0]) * stride[0] - pad[0],
               modulo(tile.row, size[1]) * stride[1] - pad[1]}};
    } else {
      return {};
    }
  }

  INGOT_DEVICE void fetch_a(const TilePosition<C>& tile, const Point<3>& window, int step, int stage) const {
    Barrier* full = &barriers().full[stage];
    if constexpr (C::kWindowed) {
      const int tap = quotient(step, steps_per_tap());
      const int channel = (step - tap * steps_per_tap()) * kDepth + tile.batch * C::channels(args);
      load_windows(stage_memory(stage), &args.maps[0], full, channel, window[2], window[1], window[0],
                   modulo(tap, C::size(args)[1]) * C::dilation(args)[1],
                   quotient(tap, C::size(args)[1]) * C::dilation(args)[0]);
    } else {
      load_tile(stage_memory(stage), &args.maps[0], full, step * kDepth, tile.row, C::kBatchedA ? tile.batch : 0);
    }
  }

  INGOT_DEVICE void fetch_b(const TilePosition<C>& tile, int step, int stage) const {
    Barrier* full = &barriers().full[stage];
    char* target = stage_memory(stage) + kBytesA;
    const int batch = C::kBatchedB ? tile.batch : 0;
    arrive_expecting(full, kStageBytes);
    if constexpr (C::kPair) {
      multicast_tile(target + rank * (kBytesB / 2), &args.maps[1], full, step * kDepth,
                     tile.column + rank * (C::kColumns / 2), batch, 0b11);
    } else {
      load_tile(target, &args.maps[1], full, step * kDepth, tile.column, batch);
    }
  }

  /// Fills the ring with weights, and draws the rest of this tile's into L2, while the launch before still runs.
  INGOT_DEVICE int fetch_weights_early(const TilePosition<C>& tile) const {
    if constexpr (!C::kConstantB) return 0;
    const int early = lesser(steps, C::kStages);
    INGOT_NO_UNROLL
    for (int step = 0; step < early; ++step) fetch_b(tile, first_step + step, step);
    if (!C::kPair && tile.row == 0) {
      INGOT_NO_UNROLL
      for (int step = early; step < lesser(steps, early + kMostPrefetches); ++step) {
        prefetch_tile(&args.maps[1], (first_step + step) * kDepth, tile.column, C::kBatchedB ? tile.batch : 0);
      }
    }
    return early;
  }
  static constexpr int kMostPrefetches = 16;

  INGOT_DEVICE void produce() const {
    TilePosition<C> tile = locate(first_tile);
    Point<3> window = first_window(tile);
    int step = fetch_weights_early(tile);
    wait_for_inputs();
    Cursor cursor;
    INGOT_NO_UNROLL
    for (int early = 0; early < step; ++early, cursor.advance()) fetch_a(tile, window, first_step + early, early);
    release_dependents();

    for (Index index = first_tile;;) {
      INGOT_NO_UNROLL
      for (; step < steps; ++step, cursor.advance()) {
        wait_phase(&barriers().empty[cursor.stage], cursor.parity ^ 1);
        fetch_b(tile, first_step + step, cursor.stage);
        fetch_a(tile, window, first_step + step, cursor.stage);
      }
      index += tile_stride;
      if (index >= tiles) return prefetch_later_weights(args);
      tile = locate(index);
      window = first_window(tile);
      step = 0;
    }
  }

  // The consumers.

  INGOT_DEVICE void release(int stage) const {
    if constexpr (C::kPair) {
      if (thread_index() % 32 < 2) arrive_at_peer(&barriers().empty[stage], thread_index() % 32);
    } else {
      arrive_as_warp(&barriers().empty[stage]);
    }
  }

  INGOT_DEVICE void multiply(Sum (&sums)[C::kSlabs][C::kColumns / 2], Cursor& cursor, int group) const {
    const int first_row = C::kAlternate ? 0 : group * C::kSlabs * 64;
    const u64 first_a = describe_tile<C::kRowBytes>(stage_memory(0) + first_row * C::kRowBytes);
    const u64 first_b = describe_tile<C::kRowBytes>(stage_memory(0) + kBytesA);
    int previous = 0;
    INGOT_NO_UNROLL
    for (int step = 0; step < steps; ++step, cursor.advance()) {
      const int stage_offset = cursor.stage * (kStageBytes / 16);
      wait_phase(&barriers().full[cursor.stage], cursor.parity);
      begin_products();
      INGOT_UNROLL
      for (int chunk = 0; chunk < C::kRowBytes / 16; chunk += 2) {
        INGOT_UNROLL
        for (int slab = 0; slab < C::kSlabs; ++slab) {
          multiply_async<Element, C::kColumns>(sums[slab], first_a + (stage_offset + slab * 4 * C::kRowBytes + chunk),
                                               first_b + (stage_offset + chunk), chunk > 0 || step > 0 ? 1 : 0);
        }
      }
      commit_products();
      wait_products<1>();
      if (step > 0) release(previous);
      previous = cursor.stage;
    }
    if constexpr (C::kAlternate) arrive_as_warp(&barriers().turn[group ^ 1]);
    finish_products(sums);
    release(previous);
  }

  INGOT_DEVICE Exchange exchange() const { return {inbox(), &barriers().inbox, rank}; }

  INGOT_DEVICE void consume(int group) const {
    Cursor cursor;
    int turn_parity = group ^ 1;
    if (C::kAlternate && group == 1) cursor.skip(steps);
    const int turns = C::kAlternate ? 2 : 1;

    INGOT_NO_UNROLL
    for (Index index = first_tile + (C::kAlternate ? group * tile_stride : 0); index < tiles;
         index += turns * tile_stride) {
      const TilePosition<C> tile = locate(index);
      Stores stores(args);
      tile.aim(args, stores, 0);
      stores.place(tile.row + (C::kAlternate ? 0 : group * C::kSlabs * 64) + thread_index() / 32 % 4 * 16, 64,
                   C::rows(args));
      if constexpr (C::kSplit > 1) stores.owned = exchange().owned();
      stores.fetch_early_fixed();
      wait_for_inputs();
      release_dependents();
      stores.fetch_early_operands();

      Sum sums[C::kSlabs][C::kColumns / 2];
      if constexpr (C::kAlternate) wait_phase(&barriers().turn[group], turn_parity);
      multiply(sums, cursor, group);
      if constexpr (C::kAlternate) {
        cursor.skip(steps);
        turn_parity ^= 1;
      }
      if constexpr (C::kSplit > 1) exchange().run(sums);
      stores.store(sums);
      if constexpr (C::kSplit > 1) return;  // The inbox holds one tile, so the grid has a cluster for each.
    }
  }

  INGOT_DEVICE void set_up() const {
    prefetch_map(&args.maps[0]);
    prefetch_map(&args.maps[1]);
    barriers().set_up(kTileWarps * kSharers);
    if constexpr (C::kSplit > 1) exchange().set_up();
    publish_barriers();
  }

  INGOT_DEVICE void run() const {
    if (thread_index() == 128 * C::kGroups) set_up();
    sync_block();
    if constexpr (kCluster > 1) {
      arrive_cluster_relaxed();
      wait_cluster();
    }

    take_roles<C::kGroups, C::kTradesRegisters>([&] { produce(); }, [&](int group) { consume(group); });
    if constexpr (C::kPair) {
      // A block must outlive its partner's arrivals at its barriers.
      arrive_cluster_relaxed();
      wait_cluster();
    }
  }
};
