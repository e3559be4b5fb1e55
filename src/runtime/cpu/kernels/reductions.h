#pragma once

#include "runtime/cpu/kernels/pointwise.h"

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

template <Fn kFn>
HWY_INLINE Floats fold(Floats a, Floats b) {
  return apply<kFn>(a, b, b);
}

/// The fold of all lanes, in lane 0.
template <Fn kFn>
HWY_INLINE Floats fold_lanes(Floats v) {
  if constexpr (kFn == Fn::kAdd) return hn::SumOfLanes(kFloats, v);
  // Highway's plain C++ extremes start from the largest finite number, and so miss a vector of infinities.
  if constexpr ((kFn == Fn::kMax || kFn == Fn::kMin) && HWY_TARGET != HWY_EMU128) {
    if (hn::AllFalse(kFloats, hn::IsNaN(v))) {
      return kFn == Fn::kMax ? hn::MaxOfLanes(kFloats, v) : hn::MinOfLanes(kFloats, v);
    }
  }
  float lanes[kLanes];
  store(v, lanes);
  for (Index i = 1; i < kLanes; ++i) v = fold<kFn>(v, splat(lanes[i]));
  return v;
}

template <class Span>
HWY_INLINE Floats inside_or(Floats v, Span span, float outside) {
  return span.count == kLanes ? v : hn::IfThenElse(hn::FirstN(kFloats, span.count), v, splat(outside));
}

template <Fn kFn>
void accumulate_with(float identity, Operand in, Index rows, Index columns, bool across, float* out, Index stride) {
  if (across) {
    for (Index row = 0; row < rows; ++row) {
      Floats chains[2] = {splat(identity), splat(identity)};  // Taken in turns, to halve the wait for each result.
      for_vectors(columns, [&](Index i, auto span) HWY_ATTR {
        const Floats x = inside_or(load(in.data + row * in.stride + (i & in.mask), span), span, identity);
        chains[0] = std::exchange(chains[1], fold<kFn>(chains[0], x));
      });
      const Floats all = fold_lanes<kFn>(fold<kFn>(chains[0], chains[1]));
      out[row * stride] = hn::GetLane(fold<kFn>(all, splat(out[row * stride])));
    }
    return;
  }
  // Rows that share a result meet in a register first, which also keeps long sums accurate.
  const Index together = stride == 0 ? rows : 1;
  for (Index first = 0; first < rows; first += together) {
    for_vectors(columns, [=](Index i, auto span) HWY_ATTR {
      const float* from = in.data + first * in.stride + (i & in.mask);
      Floats x = load(from, span);
      for (Index row = 1; row < together; ++row) x = fold<kFn>(x, load(from + row * in.stride, span));
      float* to = out + first * stride + i;
      store(fold<kFn>(x, load(to, span)), to, span);
    });
  }
}

inline void accumulate(Combine combine, const Operand& in, Index rows, Index columns, bool across, float* out,
                       Index stride) {
  switch (combine) {
    case Combine::kMax:
      return accumulate_with<Fn::kMax>(-kInfinity, in, rows, columns, across, out, stride);
    case Combine::kMin:
      return accumulate_with<Fn::kMin>(kInfinity, in, rows, columns, across, out, stride);
    case Combine::kProduct:
      return accumulate_with<Fn::kMul>(1, in, rows, columns, across, out, stride);
    default:
      return accumulate_with<Fn::kAdd>(0, in, rows, columns, across, out, stride);
  }
}

inline float exponentiate(float* row, Index count, float scale, const float* bias) {
  Floats largest = splat(-kInfinity);
  for_vectors(count, [&](Index i, auto span) HWY_ATTR {
    const Floats y = hn::MulAdd(load(row + i, span), splat(scale), bias != nullptr ? load(bias + i, span) : zeros());
    store(y, row + i, span);
    largest = hn::Max(largest, inside_or(y, span, -kInfinity));
  });
  largest = hn::MaxOfLanes(kFloats, largest);
  Floats sum = zeros();
  for_vectors(count, [&](Index i, auto span) HWY_ATTR {
    const Floats weight = exponential_of_negative(hn::Sub(load(row + i, span), largest));
    store(weight, row + i, span);
    sum = hn::Add(sum, inside_or(weight, span, 0));
  });
  return hn::GetLane(hn::SumOfLanes(kFloats, sum));
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
