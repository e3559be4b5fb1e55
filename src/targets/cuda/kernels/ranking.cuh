// Choosing and sorting the best of many elements, by one block.
#pragma once

#include "functions.cuh"

/// Bytes of the keys of a type.
template <class T>
constexpr int kKeyBytes = sizeof(T) > 4 ? 8 : 4;

/// An unsigned number that rises with `x`, or falls if not `kRising`. The two zeros share one, and NaN is above all.
template <bool kRising, class T>
INGOT_DEVICE u64 order_key(T x) {
  constexpr u64 kAll = ~u64{0} >> (64 - 8 * kKeyBytes<T>);
  constexpr u64 kSign = kAll / 2 + 1;
  u64 key;
  if constexpr (kIsFloat<T>) {
    union {
      T number;
      u32 narrow;
      u64 wide;
    } pun{x == 0 ? T{0} : x};
    key = sizeof(T) == 4 ? pun.narrow : pun.wide;
    key = x != x ? kAll : key ^ ((key & kSign) != 0 ? kAll : kSign);
  } else {
    key = (static_cast<u64>(x) ^ (kIsSigned<T> ? kSign : 0)) & kAll;
  }
  return kRising ? key : key ^ kAll;
}

/// A higher key is better, and of equal keys the earlier position. A negative position stands for nothing.
struct alignas(16) Entry {
  u64 key;
  i64 position;

  INGOT_DEVICE bool beats(const Entry& other) const {
    return key > other.key || (key == other.key && position < other.position);
  }
};

/// The sum of `value` over this lane and those before it, by `combine`.
template <class T, class Combine>
INGOT_DEVICE T scan_lanes(T value, Combine combine) {
  const int lane = thread_index() % 32;
  INGOT_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = shuffle(value, greater(lane - distance, 0));
    if (lane >= distance) value = combine(earlier, value);
  }
  return value;
}

/// What `choose_best` keeps in shared memory.
struct alignas(16) Tally {
  int bins[256];
  int bin, above, chosen;
};

/// Finds, with one warp, the bin that holds the `wanted`th entry from the top, or else the lowest.
INGOT_DEVICE void find_bin(Tally& tally, Index wanted) {
  const int top = 255 - 8 * thread_index();
  int own = 0;
  for (int i = 0; i < 8; ++i) own += tally.bins[top - i];
  int above = scan_lanes(own, [](int a, int b) { return a + b; }) - own;
  for (int bin = top; bin > top - 8; above += tally.bins[bin--]) {
    if (above >= wanted || (above + tally.bins[bin] < wanted && bin > 0)) continue;
    tally.bin = bin;
    tally.above = above;
  }
}

/// The worst entry that can be among the best `wanted`, found a byte at a time from the top. The bytes of the position
/// follow those of the key, and are needed only among ties.
template <int kThreads, int kBytes, class Source>
INGOT_DEVICE Entry find_cut(Index count, Index wanted, Tally& tally, Source source) {
  constexpr u64 kLastPosition = ~u64{0} >> (65 - 8 * sizeof(Index));
  // The bytes found so far, of the key and of the position's distance from the last.
  u64 key = 0, key_mask = 0, rest = 0, rest_mask = 0;
  INGOT_NO_UNROLL
  for (int byte = kBytes + sizeof(Index) - 1; byte >= 0 && count > wanted; --byte) {
    const bool in_key = byte >= sizeof(Index);
    const int shift = 8 * (in_key ? byte - sizeof(Index) : byte);
    for (int bin = thread_index(); bin < 256; bin += kThreads) tally.bins[bin] = 0;
    sync_block();
    for (Index i = thread_index(); i < count; i += kThreads) {
      const Entry entry = source(i);
      const u64 distance = kLastPosition - entry.position;
      if (entry.position < 0 || (entry.key & key_mask) != key || (distance & rest_mask) != rest) continue;
      atomic_add(&tally.bins[(in_key ? entry.key : distance) >> shift & 255], 1);
    }
    sync_block();
    if (thread_index() < 32) find_bin(tally, wanted);
    sync_block();
    const u64 found = static_cast<u64>(tally.bin) << shift, mask = u64{255} << shift;
    key |= in_key ? found : 0;
    key_mask |= in_key ? mask : 0;
    rest |= in_key ? 0 : found;
    rest_mask |= in_key ? 0 : mask;
    wanted -= tally.above;
    const bool takes_whole_bin = tally.bins[tally.bin] <= wanted;
    sync_block();
    if (takes_whole_bin) break;
  }
  return {key, static_cast<i64>(kLastPosition - rest)};
}

/// Puts the best `wanted` of `source(0)` to `source(count - 1)` into `chosen`, in no order, and says how many there
/// were. Keys have `kBytes`. The whole block calls it, and `wanted` is positive.
template <int kThreads, int kBytes, class Source>
INGOT_DEVICE Index choose_best(Index count, Index wanted, Entry* chosen, Tally& tally, Source source) {
  const Entry cut = find_cut<kThreads, kBytes>(count, wanted, tally, source);
  if (thread_index() == 0) tally.chosen = 0;
  sync_block();
  for (Index i = thread_index(); i < count; i += kThreads) {
    const Entry entry = source(i);
    if (entry.position >= 0 && !cut.beats(entry)) chosen[atomic_add(&tally.chosen, 1)] = entry;
  }
  sync_block();
  const Index found = tally.chosen;
  sync_block();
  return found;
}

/// Best first, by a bitonic network in which every comparison goes the same way, so that any count will do.
template <int kThreads>
INGOT_DEVICE void sort_entries(Entry* entries, Index count) {
  for (Index run = 1; run < count; run *= 2) {
    for (Index distance = run; distance > 0; distance /= 2) {
      for (Index pair = thread_index();; pair += kThreads) {
        const Index low = 2 * pair - (pair & (distance - 1));
        const Index high = low ^ (distance == run ? 2 * run - 1 : distance);
        if (low >= count) break;
        if (high >= count) continue;
        const Entry a = entries[low], b = entries[high];
        if (!b.beats(a)) continue;
        entries[low] = b;
        entries[high] = a;
      }
      sync_block();
    }
  }
}
