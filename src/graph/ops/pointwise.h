#pragma once

#include "graph/op.h"

namespace ingot {

/// Functions of one element from each operand, with ONNX's meaning. Maximum, minimum and ReLU pass NaN on. Integer
/// arithmetic wraps, its division truncates, and dividing by zero gives zero.
// clang-format off
enum class Fn {
  // One operand.
  kNeg, kAbs, kSign, kFloor, kCeil, kRound, kSqrt, kReciprocal, kExp, kLog, kErf,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kRelu, kSigmoid, kSoftplus, kSilu, kGelu, kGeluTanh, kIsNan,
  kNot,  // Logical for bool, bitwise for integers, as are kAnd, kOr and kXor.
  // Two operands of one type.
  kAdd, kSub, kMul, kDiv, kPow, kMax, kMin,
  kMod,    // Takes the divisor's sign.
  kFmod,   // Takes the dividend's sign.
  kPrelu,  // x < 0 ? x * slope : x
  kAnd, kOr, kXor, kShiftLeft, kShiftRight, kEqual, kLess, kLessEqual,
  // condition ? a : b
  kSelect,
};

// clang-format on

int arity(Fn fn);
/// In lower case: "less_equal".
std::string to_string(Fn fn);

/// Applies a function to operands that broadcast as in NumPy. Whether an axis broadcasts is settled by the types:
/// only the constant extent 1 does.
struct Pointwise {
  static constexpr std::string_view kName = "pointwise";
  Fn fn = Fn::kAdd;

  static constexpr auto fields() { return std::tuple{Field{"fn", &Pointwise::fn}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

struct Cast {
  static constexpr std::string_view kName = "cast";
  DType to = DType::kFloat32;

  static constexpr auto fields() { return std::tuple{Field{"to", &Cast::to}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
