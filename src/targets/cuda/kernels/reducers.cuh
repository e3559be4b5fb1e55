// Running reductions. `add` takes one element, `seal` ends the adding, and `merge` takes another sealed reducer.
#pragma once

#include "functions.cuh"

#define INGOT_SIMPLE_REDUCER(Name, start, combine, answer)                                      \
  template <class T>                                                                            \
  struct Name {                                                                                 \
    T total;                                                                                    \
    INGOT_DEVICE void clear() { total = start; }                                                \
    INGOT_DEVICE void add(T x) { total = fn::combine(total, x); }                               \
    INGOT_DEVICE void seal() {}                                                                 \
    INGOT_DEVICE void merge(const Name& other) { add(other.total); }                            \
    INGOT_DEVICE T result(int /*which*/, [[maybe_unused]] Index count) const { return answer; } \
  };

INGOT_SIMPLE_REDUCER(Sum, T{0}, add, total)
INGOT_SIMPLE_REDUCER(Mean, T{0}, add, fn::div(total, static_cast<T>(count)))
INGOT_SIMPLE_REDUCER(Product, T{1}, mul, total)
INGOT_SIMPLE_REDUCER(Max, lowest<T>(), max, total)
INGOT_SIMPLE_REDUCER(Min, highest<T>(), min, total)

/// Sums are taken around the first element, `origin`, and merged by Chan's rule, so that a large mean cancels nothing.
/// Once sealed, the mean is `origin + shift`. The two stay apart, since their sum would round away the gaps' digits.
template <class T>
struct MeanAndVariance {
  T count, origin, squares, shift;

  INGOT_DEVICE void clear() { count = origin = squares = shift = 0; }
  INGOT_DEVICE void add(T x) {
    origin = count == 0 ? x : origin;
    shift += x - origin;
    squares += (x - origin) * (x - origin);
    count += 1;
  }
  INGOT_DEVICE void seal() {
    const T total = shift;
    shift = fn::div(total, greater<T>(count, 1));
    squares -= total * shift;
  }
  INGOT_DEVICE void merge(const MeanAndVariance& other) {
    origin = count == 0 ? other.origin : origin;
    const T share = fn::div(other.count, greater<T>(count + other.count, 1));
    const T gap = (other.origin - origin) + (other.shift - shift);
    shift += gap * share;
    squares += other.squares + gap * (count * share) * gap;
    count += other.count;
  }
  INGOT_DEVICE T result(int which, Index elements) const {
    return which == 0 ? origin + shift : fn::div(fn::relu(squares), static_cast<T>(elements));
  }
};

template <class T>
struct MaxAndExpSum {
  T peak, sum;

  INGOT_DEVICE void clear() {
    peak = lowest<T>();
    sum = 0;
  }
  INGOT_DEVICE void add(T x) { merge({x, 1}); }
  INGOT_DEVICE void seal() {}
  INGOT_DEVICE void merge(const MaxAndExpSum& other) {
    // Only the lower side is rescaled, so one exponential serves. Two infinities must not be subtracted.
    const T ratio = other.peak == peak ? T{1} : fn::exp(-fn::abs(other.peak - peak));
    sum = other.peak > peak ? sum * ratio + other.sum : sum + other.sum * ratio;
    peak = fn::max(peak, other.peak);
  }
  INGOT_DEVICE T result(int which, Index /*elements*/) const { return which == 0 ? peak : sum; }
};

/// A reducer of any type as words, to pass it between threads and blocks.
template <class Reducer>
union ReducerWords {
  static constexpr int kCount = (sizeof(Reducer) + 3) / 4;
  u32 words[kCount];
  Reducer reducer;
};

/// Merges the lanes of a warp that differ in the bits from `kFirst` up to `kEnd`.
template <int kFirst, int kEnd, class Reducer>
INGOT_DEVICE void merge_lanes(Reducer& reducer) {
  INGOT_UNROLL
  for (int distance = kFirst; distance < kEnd; distance *= 2) {
    ReducerWords<Reducer> other{};
    other.reducer = reducer;
    INGOT_UNROLL
    for (int word = 0; word < other.kCount; ++word) other.words[word] = shuffle_xor(other.words[word], distance);
    reducer.merge(other.reducer);
  }
}
