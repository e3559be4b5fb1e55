#include "ingot/tensor.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/host_budget.h"

namespace ingot {
namespace {

constexpr std::size_t kTensorAlignment = 64;

std::int64_t addressable_count(DType dtype, const Dims& dims) {
  const std::int64_t count = element_count(dims);
  if (count > INT64_MAX / size_of(dtype)) {
    throw error(ErrorCode::kOutOfMemory, "a tensor {}{} is too large to address", dtype, dims);
  }
  return count;
}

}  // namespace

std::int64_t element_count(const Dims& dims) {
  // The extents that are not zero must fit too, since strides are their products.
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : dims) {
    if (extent < 0) throw error(ErrorCode::kInvalidArgument, "the shape {} has a negative extent", dims);
    empty = empty || extent == 0;
    if (extent != 0 && __builtin_mul_overflow(count, extent, &count)) {
      throw error(ErrorCode::kInvalidArgument, "the shape {} has more elements than 64 bits can count", dims);
    }
  }
  return empty ? 0 : count;
}

Tensor::Tensor(DType dtype, Dims dims)
    : defined_(true), dtype_(dtype), dims_(std::move(dims)), size_(addressable_count(dtype, dims_)) {
  const std::size_t lines = std::max<std::size_t>((bytes() + kTensorAlignment - 1) / kTensorAlignment, 1);
  const HostClaim claim(bytes(), "a tensor");
  data_ = std::aligned_alloc(kTensorAlignment, lines * kTensorAlignment);
  if (data_ == nullptr) {
    throw error(ErrorCode::kOutOfMemory, "cannot allocate {} for a tensor {}{}",
                format_bytes(static_cast<double>(bytes())), dtype_, dims_);
  }
  owner_ = std::shared_ptr<void>(data_, [](void* memory) { std::free(memory); });
  claim.make_resident(data_);
}

Tensor Tensor::zeros(DType dtype, Dims dims) {
  Tensor result(dtype, std::move(dims));
  std::memset(result.data(), 0, result.bytes());
  return result;
}

Tensor Tensor::borrow(DType dtype, Dims dims, const void* data, std::shared_ptr<const void> owner) {
  Tensor result;
  result.defined_ = true;
  result.dtype_ = dtype;
  result.size_ = addressable_count(dtype, dims);
  result.dims_ = std::move(dims);
  result.data_ = const_cast<void*>(data);
  result.owner_ = std::move(owner);
  if (data == nullptr && result.size_ > 0) {
    throw error(ErrorCode::kInvalidArgument, "a tensor {}{} was given a null pointer", dtype, result.dims_);
  }
  return result;
}

Tensor Tensor::reshaped(Dims dims) const {
  if (element_count(dims) != size_) {
    throw error(ErrorCode::kInvalidArgument, "a tensor of shape {} cannot take the shape {}", dims_, dims);
  }
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

Tensor Tensor::clone() const {
  if (!defined_) return {};
  Tensor result(dtype_, dims_);
  if (size_ > 0) std::memcpy(result.data(), data_, bytes());
  return result;
}

void Tensor::require_elements(std::size_t bytes, bool real) const {
  if (bytes != static_cast<std::size_t>(size_of(dtype_))) {
    throw error(ErrorCode::kInvalidArgument, "a {} tensor cannot be read as elements of {} bytes", dtype_, bytes);
  }
  if (real && !is_float(dtype_)) {
    throw error(ErrorCode::kInvalidArgument, "a {} tensor cannot be read as floating point", dtype_)
        .hint("convert it first");
  }
}

}  // namespace ingot
