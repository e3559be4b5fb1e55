#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/plan.h"

namespace ingot::cuda {

/// The size of the launch's argument struct, before padding.
std::size_t argument_bytes(const Launch& launch);

/// The struct, padded. `bases` has the address of each buffer.
std::vector<std::byte> encode_arguments(const Driver& gpu, const Launch& launch, const Bindings& bindings,
                                        std::span<char* const> bases);

inline constexpr std::size_t kArgumentPadding = 64;

}  // namespace ingot::cuda
