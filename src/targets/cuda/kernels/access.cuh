// Coordinates, and the loading and storing of a few neighbouring elements. The source that includes this has defined
// `Index`, which holds any coordinate, and `Offset`, which holds any distance in memory.
#pragma once

#include "device.cuh"

template <int kCount>
struct Point {
  Index at[kCount > 0 ? kCount : 1];
  INGOT_DEVICE Index& operator[](int axis) { return at[axis]; }
  INGOT_DEVICE const Index& operator[](int axis) const { return at[axis]; }
};

// Coordinates are never negative, and dividing them as unsigned numbers takes fewer instructions.
INGOT_DEVICE Index quotient(Index a, Index b) {
  if (sizeof(Index) == 8 && (static_cast<u64>(a | b) >> 32) != 0) return static_cast<u64>(a) / static_cast<u64>(b);
  return static_cast<u32>(a) / static_cast<u32>(b);
}
INGOT_DEVICE Index modulo(Index a, Index b) { return a - quotient(a, b) * b; }
INGOT_DEVICE Index tiles_over(Index extent, Index tile) { return quotient(extent + tile - 1, tile); }
INGOT_DEVICE bool within(Index coordinate, Index extent) {
  if constexpr (sizeof(Index) == 8) return static_cast<u64>(coordinate) < static_cast<u64>(extent);
  return static_cast<u32>(coordinate) < static_cast<u32>(extent);
}

template <class T>
INGOT_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
INGOT_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

/// A number as a type, so that a generic lambda can use it as a constant.
template <int kNumber>
struct Constant {
  static constexpr int kValue = kNumber;
};

/// Neighbouring elements as they lie in memory. Narrow ones stay packed in words until they are used.
template <class T, int kCount, bool kPacked = sizeof(T) < 4 && sizeof(T) * kCount >= 4>
struct Run {
  Vector<T, kCount> elements;
  INGOT_DEVICE T operator[](int lane) const { return elements.at[lane]; }
};

template <class T, int kCount>
struct Run<T, kCount, true> {
  static constexpr int kPerWord = 4 / sizeof(T);
  Vector<u32, kCount / kPerWord> words;

  INGOT_DEVICE T operator[](int lane) const {
    const u32 bits = words.at[lane / kPerWord] >> (lane % kPerWord * 8 * sizeof(T));
    if constexpr (kSame<T, f16> || kSame<T, bf16>) {
      return T{static_cast<u16>(bits)};
    } else if constexpr (kSame<T, bool>) {
      return (bits & 0xff) != 0;
    } else {
      return static_cast<T>(bits);
    }
  }
};

template <int kCount, class T>
INGOT_DEVICE Run<T, kCount> load_run(const T* first) {
  return *reinterpret_cast<const Run<T, kCount>*>(first);
}

template <class T>
INGOT_DEVICE T widen(T value) {
  return value;
}
INGOT_DEVICE float widen(tf32 value) { return value.value; }

/// Tensor cores drop the low 13 bits of a float. This makes that a rounding to nearest.
INGOT_DEVICE u32 round_to_tf32(u32 bits) { return (bits & 0x7fffffffU) < 0x7f800000U ? bits + 0x1000U : bits; }

/// A computed value as it is stored.
template <class Stored, class T>
INGOT_DEVICE Stored narrow(T value) {
  if constexpr (kSame<Stored, f16> || kSame<Stored, bf16>) {
    return Stored{static_cast<u16>(pack_pair<Stored>(value, 0.0F))};
  } else if constexpr (kSame<Stored, tf32>) {
    return Stored{value != value ? value : float_from_bits(round_to_tf32(bits_of(value)) & ~0x1fffU)};
  } else if constexpr (kSame<Stored, i8> && kSame<T, float>) {
    return round_to_int8(value);
  } else {
    return value;
  }
}

template <class Stored, class T, int kCount>
INGOT_DEVICE void store_run(Stored* first, const Vector<T, kCount>& values) {
  Run<Stored, kCount> run;
  if constexpr ((kSame<Stored, f16> || kSame<Stored, bf16>)&&kCount >= 2) {
    INGOT_UNROLL
    for (int word = 0; word < kCount / 2; ++word) {
      run.words.at[word] = pack_pair<Stored>(values.at[2 * word], values.at[2 * word + 1]);
    }
  } else if constexpr (kSame<Stored, i8> && kSame<T, float> && kCount >= 4) {
    INGOT_UNROLL
    for (int word = 0; word < kCount / 4; ++word) {
      const float* four = values.at + 4 * word;
      run.words.at[word] = pack_int8(four[0], four[1], four[2], four[3]);
    }
  } else if constexpr (sizeof(Stored) < 4 && sizeof(Stored) * kCount >= 4) {
    constexpr int kBits = 8 * sizeof(Stored);
    run = {};
    INGOT_UNROLL
    for (int lane = 0; lane < kCount; ++lane) {
      const u32 bits = static_cast<u32>(values.at[lane]) & ((1U << kBits) - 1);
      run.words.at[lane * kBits / 32] |= bits << (lane * kBits % 32);
    }
  } else {
    INGOT_UNROLL
    for (int lane = 0; lane < kCount; ++lane) run.elements.at[lane] = narrow<Stored>(values.at[lane]);
  }
  *reinterpret_cast<Run<Stored, kCount>*>(first) = run;
}

template <int kCount, class T>
INGOT_DEVICE Vector<T, kCount> filled(T value) {
  Vector<T, kCount> result;
  INGOT_UNROLL
  for (int lane = 0; lane < kCount; ++lane) result.at[lane] = value;
  return result;
}

/// Loads, computes and stores one vector of a fusion's outputs, given the anchor's result there.
template <class Body, int kIndices, class Result>
INGOT_DEVICE void finish_vector(const Args& args, const Point<kIndices>& at, const Result& anchor) {
  Body::store(args, at, Body::load_fixed(args, at), Body::load(args, at), anchor);
}

/// The whole block calls this once its share of some work is in memory. It is true in the last of `blocks` to do so,
/// which may then read all the shares with `load_coherent`. It uses the first word of shared memory.
INGOT_DEVICE bool is_last_to_arrive(int* counter, int blocks) {
  auto* verdict = reinterpret_cast<int*>(shared_memory());
  sync_block();
  if (thread_index() == 0) {
    fence_device();
    *verdict = atomic_add(counter, 1) == blocks - 1 ? 1 : 0;
    if (*verdict != 0) *counter = 0;
    fence_device();
  }
  sync_block();
  const bool last = *verdict != 0;
  sync_block();
  return last;
}
