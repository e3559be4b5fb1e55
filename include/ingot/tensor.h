#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "ingot/dtype.h"

namespace ingot {

using Dims = std::vector<std::int64_t>;

/// Throws on a negative extent and on overflow.
std::int64_t element_count(const Dims& dims);

/// A dense row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  /// No tensor at all: `defined()` is false.
  Tensor() = default;
  /// Uninitialised elements, aligned to 64 bytes.
  Tensor(DType dtype, Dims dims);
  static Tensor zeros(DType dtype, Dims dims);
  /// Memory that is not copied. `owner`, if given, is kept alive as long as the tensor is.
  static Tensor borrow(DType dtype, Dims dims, const void* data, std::shared_ptr<const void> owner = nullptr);

  bool defined() const { return defined_; }
  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  std::int64_t size() const { return size_; }
  std::size_t bytes() const { return static_cast<std::size_t>(size_) * size_of(dtype_); }
  void* data() { return data_; }
  const void* data() const { return data_; }

  /// The elements in place. `float` and `double` must be their type; any other T of their size gives their bits.
  template <class T>
  std::span<T> as() {
    require_elements(sizeof(T), std::is_floating_point_v<T>);
    return {static_cast<T*>(data_), static_cast<std::size_t>(size_)};
  }
  template <class T>
  std::span<const T> as() const {
    require_elements(sizeof(T), std::is_floating_point_v<T>);
    return {static_cast<const T*>(data_), static_cast<std::size_t>(size_)};
  }

  /// One element of any type, converted.
  double number_at(std::int64_t index) const;
  std::int64_t integer_at(std::int64_t index) const;

  /// The same elements under other extents.
  Tensor reshaped(Dims dims) const;
  /// Converted as ONNX's Cast does. Shares the elements if the type is already right.
  Tensor converted(DType dtype) const;
  Tensor clone() const;

 private:
  void require_elements(std::size_t bytes, bool real) const;

  bool defined_ = false;
  DType dtype_ = DType::kFloat32;
  Dims dims_;
  std::int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace ingot
