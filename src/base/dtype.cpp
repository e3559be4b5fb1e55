#include "ingot/dtype.h"

#include "base/error.h"

namespace ingot {
namespace {

enum class Family { kFloat, kSigned, kUnsigned, kBool };

struct DTypeFacts {
  const char* name;
  int bytes;
  Family family;
};

DTypeFacts facts_of(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return {"float32", 4, Family::kFloat};
    case DType::kUint8: return {"uint8", 1, Family::kUnsigned};
    case DType::kInt8: return {"int8", 1, Family::kSigned};
    case DType::kUint16: return {"uint16", 2, Family::kUnsigned};
    case DType::kInt16: return {"int16", 2, Family::kSigned};
    case DType::kInt32: return {"int32", 4, Family::kSigned};
    case DType::kInt64: return {"int64", 8, Family::kSigned};
    case DType::kBool: return {"bool", 1, Family::kBool};
    case DType::kFloat16: return {"float16", 2, Family::kFloat};
    case DType::kFloat64: return {"float64", 8, Family::kFloat};
    case DType::kUint32: return {"uint32", 4, Family::kUnsigned};
    case DType::kUint64: return {"uint64", 8, Family::kUnsigned};
    case DType::kBfloat16: return {"bfloat16", 2, Family::kFloat};
  }
  // clang-format on
  throw error(ErrorCode::kInvalidArgument, "there is no element type {}", static_cast<int>(dtype));
}

}  // namespace

int size_of(DType dtype) { return facts_of(dtype).bytes; }
bool is_float(DType dtype) { return facts_of(dtype).family == Family::kFloat; }
bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::kBool; }
bool is_signed(DType dtype) { return is_float(dtype) || facts_of(dtype).family == Family::kSigned; }
std::string to_string(DType dtype) { return facts_of(dtype).name; }

}  // namespace ingot
