// Lays out a stage's intermediate tensors in one block of memory, by their lifetimes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ingot/error.h"
#include "ingot/tensor.h"

namespace ingot {

struct ArenaRequest {
  std::uint64_t bytes = 0;
  /// The first and the last step that touch it. One that is empty, or has `last_step < first_step`, takes no room.
  int first_step = 0;
  int last_step = -1;
};

struct ArenaOptions {
  std::uint64_t alignment = 256;
  /// Take the memory freed last, which is likeliest to be cached, rather than the gap that fits best.
  bool prefer_recent = true;
  /// Whether request `later` may take memory that `earlier` has finished with. Unset, it always may.
  std::function<bool(int earlier, int later)> may_reuse;
};

struct ArenaLayout {
  std::vector<std::uint64_t> offsets;  ///< One for each request.
  /// For each request, those that held any of its bytes just before it.
  std::vector<std::vector<int>> previous_holders;
  std::uint64_t bytes = 0;
  /// The largest request alive when most bytes are, or -1 if nothing takes room: the one to blame.
  int largest = -1;
};

/// One sweep over the steps.
ArenaLayout lay_out_arena(const std::vector<ArenaRequest>& requests, const ArenaOptions& options = {});

/// The error for an arena that does not fit. `memory` is "GPU memory" or "host memory"; the tensor is the layout's
/// `largest`.
Error arena_does_not_fit(const std::string& memory, std::uint64_t needed_bytes, std::uint64_t available_bytes,
                         const std::string& tensor, const Dims& dims, std::uint64_t tensor_bytes);

}  // namespace ingot
