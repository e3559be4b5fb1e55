#pragma once

#include <cstdint>

namespace ingot {

/// Bit patterns of the 16-bit floating-point types. Narrowing rounds to nearest, ties to even.
std::uint16_t float_to_half(float value);
float half_to_float(std::uint16_t bits);
std::uint16_t float_to_bfloat(float value);
float bfloat_to_float(std::uint16_t bits);

}  // namespace ingot
