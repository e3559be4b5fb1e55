// One thread for each vector of a fusion's outputs. The anchor, if there is one, is a sampler: something that computes
// a vector from its coordinates alone.
#pragma once

#include "functions.cuh"

struct NoSampler {
  template <class At>
  static INGOT_DEVICE int sample(const Args& /*args*/, const At& /*at*/) {
    return 0;
  }
};

/// `Body` has `count`, the number of vectors, and `locate`, the coordinates of one.
template <class Body, class Sampler, int kThreads, int kVectorsPerThread>
INGOT_DEVICE void map(const Args& args) {
  const Index first = Index{block_x()} * (kThreads * kVectorsPerThread) + thread_index();
  const Index count = Body::count(args);
  decltype(Body::locate(args, 0)) at[kVectorsPerThread];
  typename Body::Fixed fixed[kVectorsPerThread];
  typename Body::Loaded loaded[kVectorsPerThread];

  INGOT_UNROLL
  for (int i = 0; i < kVectorsPerThread; ++i) {
    at[i] = Body::locate(args, lesser(first + i * kThreads, count - 1));
    fixed[i] = Body::load_fixed(args, at[i]);
  }
  wait_for_inputs();
  release_dependents();
  INGOT_UNROLL
  for (int i = 0; i < kVectorsPerThread; ++i) loaded[i] = Body::load(args, at[i]);
  INGOT_UNROLL
  for (int i = 0; i < kVectorsPerThread; ++i) {
    if (first + i * kThreads < count) Body::store(args, at[i], fixed[i], loaded[i], Sampler::sample(args, at[i]));
  }
}
