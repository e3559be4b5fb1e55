#include "runtime/cpu/epilogue.h"

#include <cmath>

namespace ingot::cpu {
namespace {

/// The position of the only instruction that uses this result, or -1.
int sole_user(const std::vector<Program::Code>& code, int result) {
  int user = -1;
  for (int i = result + 1; i < std::ssize(code); ++i) {
    for (const int operand : code[i].operands) {
      if (operand != result) continue;
      if (user >= 0) return -1;
      user = i;
    }
  }
  return user;
}

std::optional<float> constant_number(const Program::Code& code, const Plan& plan) {
  if (code.kind != Instruction::Kind::kLoad || code.access.dtype != DType::kFloat32) return std::nullopt;
  const std::optional<Tensor>& constant = plan.buffers[code.access.buffer].constant;
  if (!constant || constant->size() != 1 || std::isnan(constant->as<float>()[0])) return std::nullopt;
  return constant->as<float>()[0];
}

}  // namespace

Epilogue::Epilogue(const Step& step, const Setting& setting, bool quantized) : program_(step, setting, true) {
  const std::vector<Program::Code>& code = program_.code();
  ensure(!code.empty() && code[0].kind == Instruction::Kind::kAnchor, "an epilogue begins with its anchor");
  int result = 0;
  int user = sole_user(code, result);
  for (; user >= 0 && absorb(code[user], result, setting, quantized); user = sole_user(code, result)) result = user;

  const auto stores = [](const Program::Code& each) { return each.kind == Instruction::Kind::kStore; };
  if (user >= 0 && stores(code[user]) && std::count_if(code.begin(), code.end(), stores) == 1) {
    out_ = as_matrix(code[user].access, quantized && activation_.rounding_scale == 0);
  }
  program_.begin_at(result);
}

std::optional<Epilogue::Matrix> Epilogue::as_matrix(const Strided& access, bool quantized) const {
  const bool bytes = quantized && access.scale != 0 && access.strides.back() == 1;
  if (!bytes && !program_.is_plain(access)) return std::nullopt;
  Dims shape = program_.shape();
  Dims strides = access.strides;
  collapse(shape, {&strides}, 1);
  if (shape.size() != 2) return std::nullopt;
  return Matrix{access.buffer, access.offset, strides[0], access.scale};
}

bool Epilogue::absorb(const Program::Code& user, int result, const Setting& setting, bool quantized) {
  if (activation_.rounding_scale != 0) return false;
  if (user.kind == Instruction::Kind::kRound && quantized && user.storage.dtype == DType::kInt8) {
    activation_.rounding_scale = user.storage.scale;
    return true;
  }
  if (user.kind != Instruction::Kind::kApply || user.operands.size() > 2) return false;
  const Program::Code& other = program_.code()[user.operands[0] == result ? user.operands.back() : user.operands[0]];
  const bool activated = activation_.leaks || activation_.clamps;

  if (user.fn == Fn::kAdd) {
    if (activated || addend_ || other.kind != Instruction::Kind::kLoad) return false;
    const std::optional<Matrix> matrix = as_matrix(other.access, quantized);
    if (matrix) (matrix->stride == 0 && matrix->scale == 0 && !bias_ ? bias_ : addend_) = matrix;
    return matrix.has_value();
  }

  const std::optional<float> number = user.fn == Fn::kRelu ? 0 : constant_number(other, setting.plan);
  if (!number) return false;
  if (user.fn == Fn::kPrelu && user.operands[0] == result && !activated) {
    activation_.leaks = true;
    activation_.slope = *number;
  } else if ((user.fn == Fn::kRelu || user.fn == Fn::kMax) && *number <= activation_.high) {
    activation_.clamps = true;
    activation_.low = std::max(activation_.low, *number);
  } else if (user.fn == Fn::kMin) {
    activation_.clamps = true;
    activation_.high = std::min(activation_.high, *number);
  } else {
    return false;
  }
  return true;
}

Sink Epilogue::sink(Frame frame, Index row, Index column, float* staging, Index staging_stride) const {
  Sink sink = activation_;
  sink.out = out_ ? out_->at(frame, row, column) : reinterpret_cast<std::byte*>(staging);
  sink.out_stride = out_ ? out_->stride : staging_stride * kFloatBytes;
  sink.out_scale = out_ ? out_->scale : 0;
  if (bias_) sink.bias = reinterpret_cast<const float*>(bias_->at(frame, 0, column));
  if (addend_) {
    sink.addend = addend_->at(frame, row, column);
    sink.addend_stride = addend_->stride;
    sink.addend_scale = addend_->scale;
  }
  return sink;
}

}  // namespace ingot::cpu
