#include <cmath>
#include <limits>

#include "operators/cases.h"

namespace ingot::test {
namespace {

constexpr DType kAllTypes[] = {DType::kFloat32, DType::kFloat16, DType::kBfloat16, DType::kFloat64, DType::kInt8,
                               DType::kUint8,   DType::kInt16,   DType::kUint16,   DType::kInt32,   DType::kUint32,
                               DType::kInt64,   DType::kUint64,  DType::kBool};

// One output for each function. They all read the result of one node, which makes them one kernel.
void output_each(Sketch& s, std::initializer_list<Fn> fns, const std::vector<Operand>& operands) {
  for (const Fn fn : fns) s.output(s.fn(fn, operands));
}

Value* unary_functions(Sketch& s, DType dtype) {
  Value* x = s.fn(Fn::kNeg, {s.input({7, 43}, dtype, -6, 6)});
  output_each(
      s, {Fn::kAbs,      Fn::kSign, Fn::kFloor, Fn::kCeil,     Fn::kRound, Fn::kExp,   Fn::kErf,        Fn::kSin,
          Fn::kCos,      Fn::kAtan, Fn::kSinh,  Fn::kCosh,     Fn::kTanh,  Fn::kAsinh, Fn::kRelu,       Fn::kSigmoid,
          Fn::kSoftplus, Fn::kSilu, Fn::kGelu,  Fn::kGeluTanh, Fn::kSqrt,  Fn::kLog,   Fn::kReciprocal, Fn::kAcosh},
      {x});
  output_each(s, {Fn::kAsin, Fn::kAcos, Fn::kAtanh, Fn::kTan}, {s.mul(x, 0.125)});
  return nullptr;
}

Value* binary_functions(Sketch& s, DType dtype) {
  const double high = is_float(dtype) ? 5 : std::min(std::exp2(8 * size_of(dtype) - 1) - 1, 1e15);
  const bool has_sign = is_float(dtype) || is_signed(dtype);
  Value* x = s.input({5, 37}, dtype, has_sign ? -high : 0, has_sign ? high : 2 * high);
  Value* y = s.input({37}, dtype, has_sign ? -4 : 0, 4);
  x = s.fn(Fn::kMax, {x, x});
  output_each(
      s, {Fn::kAdd, Fn::kSub, Fn::kMul, Fn::kDiv, Fn::kMax, Fn::kMin, Fn::kMod, Fn::kFmod, Fn::kEqual, Fn::kLessEqual},
      {x, y});
  s.output(s.fn(Fn::kSelect, {s.fn(Fn::kLess, {x, y}), y, x}));
  if (is_float(dtype)) {
    output_each(s, {Fn::kPrelu}, {x, y});
    return s.fn(Fn::kPow, {s.fn(Fn::kMax, {s.fn(Fn::kAbs, {x}), 0.5}), y});
  }
  output_each(s, {Fn::kAnd, Fn::kOr, Fn::kXor}, {x, y});
  output_each(s, {Fn::kNot, Fn::kAbs, Fn::kSign}, {x});
  if (!has_sign) output_each(s, {Fn::kShiftLeft, Fn::kShiftRight}, {x, y});
  return s.fn(Fn::kPow, {s.fn(Fn::kMod, {x, 4.0}), s.fn(Fn::kAbs, {y})});
}

// Every type holds these numbers. A cast of one that it does not hold has no defined result.
Value* casts_from(Sketch& s, DType from) {
  Value* x = s.input({3, 23}, from, 0, 20);
  x = s.fn(from == DType::kBool ? Fn::kAnd : Fn::kMax, {x, x});
  for (const DType to : kAllTypes) s.output(s.cast(x, to));
  return nullptr;
}

Value* special_numbers(Sketch& s) {
  const double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> numbers{std::nan(""), infinity, -infinity, 0, 0.5, 1.5, 2.5, -0.5, -2.5, 100, -100};
  // Adding an input of zeros keeps the constants from being folded.
  Value* x = s.add(s.input({11}, DType::kFloat32, 0, 0), s.listed({11}, numbers));
  output_each(s, {Fn::kRelu, Fn::kIsNan, Fn::kRound, Fn::kSigmoid, Fn::kTanh, Fn::kErf, Fn::kSoftplus}, {x});
  output_each(s, {Fn::kMax, Fn::kMin, Fn::kEqual, Fn::kLess, Fn::kLessEqual}, {x, 1.5});
  output_each(s, {Fn::kMax, Fn::kMin}, {1.5, x});
  output_each(s, {Fn::kSilu, Fn::kGelu, Fn::kGeluTanh}, {s.fn(Fn::kMin, {s.fn(Fn::kMax, {x, -200.0}), 200.0})});
  return s.cast(x, DType::kBool);
}

}  // namespace

Cases pointwise_cases() {
  Cases cases{
      {"special_numbers", "fp32", special_numbers},
      {"logic", "",
       [](Sketch& s) {
         Value* a = s.fn(Fn::kNot, {s.input({3, 21}, DType::kBool)});
         output_each(s, {Fn::kAnd, Fn::kOr, Fn::kXor, Fn::kEqual}, {a, s.input({3, 1}, DType::kBool)});
         return a;
       }},
      {"broadcasts", "fp32_dynamic",
       [](Sketch& s) {
         const Extent n = s.open("n", {5, 1, 16});
         const Extent m = s.open("m", {7, 8, 1});
         Value* column = s.fn(Fn::kExp, {s.input({n, 1, 1})});
         Value* y = s.add(column, s.input({3, m}));
         y = s.mul(y, s.input({2, 1, 1, m}));
         return s.sub(y, s.input({}));
       }},
      {"scalars", "", [](Sketch& s) { return s.mul(s.fn(Fn::kExp, {s.input({})}), 3.0); }},
      {"empty_tensor", "",
       [](Sketch& s) {
         return s.relu(s.input({3, s.open("n", {0, 2}), 4}));
       }},
      {"many_elements", "",
       [](Sketch& s) {
         return s.relu(s.add(s.input({s.open("n", {100003, 7})}), 0.5));
       }},
      {"positions_and_sizes", "fp32_dynamic",
       [](Sketch& s) {
         const Extent n = s.open("n", {9, 1, 40});
         Value* position = s.cast(s.op(Iota{n}, {}), DType::kFloat32);
         Value* size = s.cast(s.op(ExtentValues{{1}, {n * 2 + 1}}, {}), DType::kFloat32);
         return s.add(s.input({3, n}), s.div(position, size));
       }},
      {"sum_of_many_inputs", "",
       [](Sketch& s) {
         Value* sum = s.input({4, 9});
         for (int i = 0; i < 40; ++i) sum = s.add(s.fn(Fn::kTanh, {sum}), s.input({4, 9}));
         return sum;
       }},
      {"rounding_through_narrow_types", "",  // A Cast in the model rounds, even inside a kernel.
       [](Sketch& s) {
         Value* x = s.input({5, 31}, DType::kFloat32, -100, 100);
         for (const DType narrow : {DType::kFloat16, DType::kBfloat16, DType::kInt8}) {
           s.output(s.sub(x, s.cast(s.cast(x, narrow), DType::kFloat32)));
         }
         return nullptr;
       }},
  };
  for (const DType dtype : kAllTypes) {
    const std::string name = to_string(dtype);
    const char* sampled = dtype == DType::kFloat32 || dtype == DType::kInt64 || dtype == DType::kUint8 ? "fp32" : "";
    cases.push_back({"casts_from_" + name, sampled, [=](Sketch& s) { return casts_from(s, dtype); }});
    if (dtype != DType::kBool)
      cases.push_back({"binary_" + name, sampled, [=](Sketch& s) { return binary_functions(s, dtype); }});
    if (is_float(dtype))
      cases.push_back({"unary_" + name, sampled, [=](Sketch& s) { return unary_functions(s, dtype); }});
  }
  return cases;
}

}  // namespace ingot::test
