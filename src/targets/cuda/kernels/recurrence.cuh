// A recurrent layer of any length, by a block for each sequence. The states stay in shared memory, and the weights are
// read from the cache at every step.
#pragma once

#include "functions.cuh"

enum class Cell { kTanh, kGru, kLstm };

template <class C>
struct RecurrenceMemory {
  float states[C::kStates][C::kHidden];
  float recurred[C::kGates][C::kHidden];
};

/// A warp takes all the gates of one unit at a time.
template <class C>
INGOT_DEVICE void multiply_state(const Args& args, RecurrenceMemory<C>& shared) {
  const int lane = thread_index() % 32;
  for (Index unit = thread_index() / 32; unit < C::kHidden; unit += C::kThreads / 32) {
    float sums[C::kGates] = {};
    for (Index k = lane; k < C::kHidden; k += 32) {
      INGOT_UNROLL
      for (Index gate = 0; gate < C::kGates; ++gate)
        sums[gate] += shared.states[0][k] * C::weights(args, Point<2>{{gate * C::kHidden + unit, k}}).at[0];
    }
    INGOT_UNROLL
    for (int gate = 0; gate < C::kGates; ++gate) {
      INGOT_UNROLL
      for (int distance = 1; distance < 32; distance *= 2) sums[gate] += shuffle_xor(sums[gate], distance);
      if (lane == 0) shared.recurred[gate][unit] = sums[gate];
    }
  }
}

template <class C>
INGOT_DEVICE void advance_unit(const Args& args, RecurrenceMemory<C>& shared, Index step, Index row, Index unit) {
  const auto own = [&](Index gate) {
    return C::projected(args, Point<3>{{step, row, gate * C::kHidden + unit}}).at[0];
  };
  const auto past = [&](Index gate) {
    return shared.recurred[gate][unit] + C::bias(args, Point<1>{{gate * C::kHidden + unit}}).at[0];
  };
  const auto open = [&](Index gate) { return fn::sigmoid(own(gate) + past(gate)); };
  float& state = shared.states[0][unit];
  if constexpr (C::kCell == Cell::kLstm) {
    float& memory = shared.states[1][unit];
    memory = open(2) * memory + open(0) * fn::tanh(own(3) + past(3));
    state = open(1) * fn::tanh(memory);
  } else if constexpr (C::kCell == Cell::kGru) {
    const float candidate = fn::tanh(own(2) + open(1) * past(2));
    state = candidate + open(0) * (state - candidate);
  } else {
    state = fn::tanh(own(0) + past(0));
  }
}

/// The result takes {step, state, sequence, unit}.
template <class C, class Body>
INGOT_DEVICE void recurrence(const Args& args) {
  wait_for_inputs();
  release_dependents();
  auto& shared = *reinterpret_cast<RecurrenceMemory<C>*>(shared_memory());
  const Index row = block_x();
  for (Index unit = thread_index(); unit < C::kHidden; unit += C::kThreads) {
    for (Index state = 0; state < C::kStates; ++state)
      shared.states[state][unit] = C::initial(args, Point<3>{{state, row, unit}}).at[0];
  }
  for (Index step = 0; step < C::steps(args); ++step) {
    const bool active = C::active(args, Point<2>{{step, row}}).at[0];
    sync_block();
    if (active) multiply_state<C>(args, shared);
    sync_block();
    for (Index unit = thread_index(); unit < C::kHidden; unit += C::kThreads) {
      if (active) advance_unit<C>(args, shared, step, row, unit);
      for (Index state = 0; state < C::kStates; ++state)
        finish_vector<Body>(args, Point<4>{{step, state, row, unit}}, Vector<float, 1>{{shared.states[state][unit]}});
    }
  }
}
