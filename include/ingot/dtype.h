#pragma once

#include <cstdint>
#include <string>

namespace ingot {

/// Element types, numbered as in ONNX. A bool takes one byte, 0 or 1.
enum class DType : std::uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

int size_of(DType dtype);
bool is_float(DType dtype);
bool is_integer(DType dtype);  ///< False for bool.
bool is_signed(DType dtype);
std::string to_string(DType dtype);  ///< As NumPy spells it: "float32".

}  // namespace ingot
