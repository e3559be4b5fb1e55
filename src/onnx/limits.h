#pragma once

#include <cstddef>
#include <cstdint>

#include "base/extent.h"

namespace ingot::onnx {

// Far above any real model, so that a hostile file is refused quickly and in little memory. docs/onnx.md lists them.
inline constexpr std::size_t kMaxRank = 32;
/// Of subgraphs and calls of functions.
inline constexpr int kMaxNesting = 32;
/// In the file, and again once functions are expanded and loops unrolled.
inline constexpr std::size_t kMaxNodes = 1'000'000;
/// Names, attributes, initializers and axes, all together.
inline constexpr std::size_t kMaxEntries = 8'000'000;
/// Of one extent, and of a tensor whose shape is fixed.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;

inline constexpr std::int64_t kOldestOpset = 7;
inline constexpr std::int64_t kNewestOpset = 28;

/// Throws past the limits on rank and size.
void require_within_limits(const Shape& shape);

}  // namespace ingot::onnx
