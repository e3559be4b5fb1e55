#pragma once

#include "base/format.h"
#include "ingot/error.h"

namespace ingot {

/// `throw error(ErrorCode::kInvalidModel, "input '{}' has rank {}", name, rank).hint("...")`.
template <class... Args>
Error error(ErrorCode code, std::string_view pattern, const Args&... args) {
  return Error(code, formatted(pattern, args...));
}

/// Guards one of our own invariants. It throws, because the host process must survive our faults.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw error(ErrorCode::kInternal, "internal error: {}", invariant);
}

}  // namespace ingot
