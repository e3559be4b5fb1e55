// What a stage's layers read and write, in terms that are the same for every device.
#pragma once

#include <cstdint>
#include <vector>

#include "ingot/dataflow.h"

namespace ingot {

/// The elements from `begin` up to `end`, again and again at each `period` unless that is zero.
struct Stripe {
  std::int64_t begin = 0;
  std::int64_t end = 0;  ///< If it is zero, the stripe is the whole buffer.
  std::int64_t period = 0;

  /// True unless they are known to be apart.
  bool meets(const Stripe& other) const {
    return end == 0 || other.end == 0 || period != other.period || (begin < other.end && other.begin < end);
  }
};

struct StageFlow {
  struct Buffer {
    Dataflow::Buffer facts;
    int input = -1;  ///< Which of the stage's inputs it is, if any.
    int output = -1;
  };
  struct Access {
    int layer = 0;
    int buffer = 0;
    bool written = false;
    Stripe stripe;
  };

  std::vector<Buffer> buffers;
  std::vector<Access> accesses;  ///< In the order in which they happen.
  Dataflow::Stage facts;
};

}  // namespace ingot
