// Convolutions at stride 1 over few channels on Hopper, where fetching each window anew would take longer than the
// arithmetic. A block keeps all its weights in shared memory and fetches each patch of the image once; a tap is then
// just a descriptor that starts some pixels further on. Two warpgroups take tiles in turn.
//
// A slab is 8 by 8 pixels, and a tile is `C::kSlabs` of them side by side. With `C::kPooled`, the result goes through
// `Activation` and a 2 by 2 maximum before `Body` stores it.
#pragma once

#include "fragments.cuh"
#include "hopper_pipeline.cuh"

template <class C, class Activation, class Body>
struct PatchConv {
  using Element = typename C::Element;
  using Sum = typename SumOf<Element>::Type;
  using Sums = Sum[C::kSlabs][C::kColumns / 2];
  using Cursor = typename Ring<C::kStages>::Cursor;

  static constexpr int kTaps = C::kHeight * C::kBreadth;
  static constexpr int kDepth = C::kRowBytes / sizeof(Element);
  static constexpr int kPatchRows = 8 + (C::kHeight - 1) * C::kDilationY;
  static constexpr int kPatchColumns = 8 * C::kSlabs + (C::kBreadth - 1) * C::kDilationX;
  static constexpr int kPatchBytes = kPatchRows * kPatchColumns * C::kRowBytes;
  static constexpr int kStageBytes = (kPatchBytes + 1023) / 1024 * 1024;
  static constexpr int kTapBytes = C::kColumns * C::kRowBytes;
  static constexpr int kWeightBytes = kTaps * C::kSteps * kTapBytes;

  struct Barriers : Ring<C::kStages> {
    Barrier weights;
  };
  struct Tile {
    Index image, y, x;
  };

  const Args& args;

  static INGOT_DEVICE char* stage_memory(int stage) { return shared_memory() + kWeightBytes + stage * kStageBytes; }
  static INGOT_DEVICE Barriers& barriers() { return *reinterpret_cast<Barriers*>(stage_memory(C::kStages)); }

  INGOT_DEVICE Index down() const { return tiles_over(C::output_extent(args)[0], 8); }
  INGOT_DEVICE Index across() const { return tiles_over(C::output_extent(args)[1], 8 * C::kSlabs); }
  INGOT_DEVICE Index tiles() const { return C::batches(args) * down() * across(); }
  INGOT_DEVICE Tile locate(Index turn) const {
    const Index index = directed(args, turn, tiles());
    return {quotient(index, down() * across()), modulo(quotient(index, across()), down()) * 8,
            modulo(index, across()) * 8 * C::kSlabs};
  }

  INGOT_DEVICE void produce() const {
    arrive_expecting(&barriers().weights, kWeightBytes);
    INGOT_NO_UNROLL
    for (int part = 0; part < kTaps * C::kSteps; ++part) {
      load_tile(shared_memory() + part * kTapBytes, &args.maps[1], &barriers().weights, part * kDepth,
                block_y() * C::kColumns, 0);
    }
    wait_for_inputs();
    release_dependents();
    Cursor cursor;
    INGOT_NO_UNROLL
    for (Index index = block_x(); index < tiles(); index += grid_x()) {
      const Tile tile = locate(index);
      INGOT_NO_UNROLL
      for (int step = 0; step < C::kSteps; ++step, cursor.advance()) {
        Barrier* full = &barriers().full[cursor.stage];
        wait_phase(&barriers().empty[cursor.stage], cursor.parity ^ 1);
        arrive_expecting(full, kPatchBytes);
        load_patch(stage_memory(cursor.stage), &args.maps[0], full, step * kDepth, tile.x - C::pad_before(args)[1],
                   tile.y - C::pad_before(args)[0], tile.image);
      }
    }
    if (block_y() == 0) prefetch_later_weights(args);
  }

  static INGOT_DEVICE void multiply(Sums& sums, Cursor& cursor, int group) {
    int previous = 0;
    INGOT_NO_UNROLL
    for (int step = 0; step < C::kSteps; ++step, cursor.advance()) {
      // The swizzle goes by address, so eight rows may start at any pixel.
      const u64 patch = describe_tile<C::kRowBytes, kPatchColumns>(stage_memory(cursor.stage));
      const u64 weights = describe_tile<C::kRowBytes>(shared_memory() + step * kTapBytes);
      wait_phase(&barriers().full[cursor.stage], cursor.parity);
      begin_products();
      INGOT_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int pixel = tap / C::kBreadth * C::kDilationY * kPatchColumns + tap % C::kBreadth * C::kDilationX;
        INGOT_UNROLL
        for (int i = 0; i < C::kRowBytes / 32 * C::kSlabs; ++i) {
          const int chunk = i / C::kSlabs * 2, slab = i % C::kSlabs;
          multiply_async<Element, C::kColumns>(sums[slab], patch + ((pixel + 8 * slab) * C::kRowBytes / 16 + chunk),
                                               weights + (tap * C::kSteps * kTapBytes / 16 + chunk),
                                               tap > 0 || chunk > 0 || step > 0 ? 1 : 0);
        }
      }
      commit_products();
      if (step + 1 == C::kSteps) arrive_as_warp(&barriers().turn[group ^ 1]);
      wait_products<1>();
      if (step > 0) arrive_as_warp(&barriers().empty[previous]);
      previous = cursor.stage;
    }
    finish_products(sums);
    arrive_as_warp(&barriers().empty[previous]);
  }

  /// A thread holds a pixel and the one below it, and the lane four on has the two beside them.
  INGOT_DEVICE void store_pooled(const Sums& sums, const Tile& tile,
                                 const typename Activation::Fixed (&fixed)[C::kColumns / 32]) const {
    static_assert(!C::kPooled || C::kSlabs % 2 == 0);
    const Point<2> size = C::output_extent(args);
    const bool odd = thread_index() / 4 % 2 != 0;
    INGOT_UNROLL
    for (int i = 0; i < C::kColumns / 32 * C::kSlabs / 2; ++i) {
      const int group = i / (C::kSlabs / 2), slab = i % (C::kSlabs / 2) * 2;
      Vector<float, 8> rows[4], best;
      INGOT_UNROLL
      for (int row = 0; row < 4; ++row)
        rows[row] = Activation::activate(fixed[group], vector_of(sums, group, 2 * slab + row));
      // Of two slabs, the even pixel's lanes finish the first and the odd pixel's the second.
      INGOT_UNROLL
      for (int lane = 0; lane < 8; ++lane) {
        const float first = fn::max(rows[0].at[lane], rows[1].at[lane]),
                    second = fn::max(rows[2].at[lane], rows[3].at[lane]);
        best.at[lane] = fn::max(odd ? second : first, shuffle_xor(odd ? first : second, 4));
      }
      const Point<4> at{{tile.image, block_y() * C::kColumns + 32 * group + thread_index() % 4 * 8,
                         tile.y / 2 + thread_index() / 32 % 4,
                         tile.x / 2 + 4 * (slab + (odd ? 1 : 0)) + thread_index() % 32 / 8}};
      if (at[1] < C::columns(args) && at[2] < size[0] / 2 && at[3] < size[1] / 2) finish_vector<Body>(args, at, best);
    }
  }

  INGOT_DEVICE void consume(int group) const {
    FragmentStores<Activation, C::kSlabs, C::kColumns, C::kAhead> stores(args);
    stores.batch = 0;
    stores.first_column = block_y() * C::kColumns;
    stores.end_column = C::columns(args);
    stores.fetch_early_fixed();
    wait_phase(&barriers().weights, 0);
    wait_for_inputs();

    const Point<2> size = C::output_extent(args);
    Cursor cursor;
    cursor.skip(group * C::kSteps);
    int turn_parity = group ^ 1;
    INGOT_NO_UNROLL
    for (Index index = block_x() + group * grid_x(); index < tiles(); index += 2 * grid_x(), turn_parity ^= 1) {
      const Tile tile = locate(index);
      INGOT_UNROLL
      for (int row = 0; row < 2 * C::kSlabs; ++row) {
        const Index y = tile.y + thread_index() / 32 % 4 * 2 + row % 2,
                    x = tile.x + row / 2 * 8 + thread_index() % 32 / 4;
        stores.rows[row] = y < size[0] && x < size[1] ? (tile.image * size[0] + y) * size[1] + x : -1;
      }
      stores.fetch_early_operands();
      Sums sums;
      wait_phase(&barriers().turn[group], turn_parity);
      multiply(sums, cursor, group);
      cursor.skip(C::kSteps);
      if constexpr (C::kPooled) {
        store_pooled(sums, tile, stores.fixed);
      } else {
        stores.store(sums);
      }
    }
  }

  INGOT_DEVICE void run() const {
    if (thread_index() == 256) {
      prefetch_map(&args.maps[0]);
      barriers().set_up(4);
      init_barrier(&barriers().weights, 1);
      publish_barriers();
    }
    sync_block();
    take_roles<2, C::kTradesRegisters>([&] { produce(); }, [&](int group) { consume(group); });
  }
};
