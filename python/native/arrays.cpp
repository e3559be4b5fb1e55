#include <cstring>

#include "binding.h"
#include "common/text.h"
#include "shared/raw_memory.h"

namespace ingot::python {
namespace {

constexpr DType kAllTypes[] = {DType::kFloat32, DType::kUint8,  DType::kInt8,    DType::kUint16,  DType::kInt16,
                               DType::kInt32,   DType::kInt64,  DType::kBool,    DType::kFloat16, DType::kFloat64,
                               DType::kUint32,  DType::kUint64, DType::kBfloat16};

nb::dlpack::dtype dlpack_type_of(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed(dtype) ? Code::Int : Code::UInt;
  if (is_float(dtype)) code = dtype == DType::kBfloat16 ? Code::Bfloat : Code::Float;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_of(nb::dlpack::dtype type) {
  for (const DType dtype : kAllTypes) {
    if (dlpack_type_of(dtype) == type) return dtype;
  }
  throw tools::bad_argument("an array's elements are neither real numbers nor booleans");
}

template <class Array>
Dims dims_of(const Array& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

template <class Owner>
nb::capsule capsule_holding(Owner owner) {
  return {new Owner(std::move(owner)), [](void* held) noexcept { delete static_cast<Owner*>(held); }};
}

/// Any DLPack array, kept alive.
struct ArrayView {
  nb::ndarray<nb::ro> array;

  bool is_dense() const {
    std::int64_t expected = 1;
    for (std::size_t axis = array.ndim(); axis-- > 0 && array.size() > 0;) {
      if (array.shape(axis) != 1 && array.stride(axis) != expected) return false;
      expected *= static_cast<std::int64_t>(array.shape(axis));
    }
    return true;
  }
};

nb::tuple allocate_on_device(const std::string& type, const Dims& dims) {
  const DType dtype = dtype_named(type);
  const std::size_t bytes = std::max<std::int64_t>(element_count(dims), 1) * size_of(dtype);
  const DeviceBuffer buffer = without_gil([&] { return DeviceBuffer(bytes); });
  const std::vector<std::size_t> shape(dims.begin(), dims.end());
  nb::ndarray<nb::array_api> array(buffer.data(), shape.size(), shape.data(), capsule_holding(buffer), nullptr,
                                   dlpack_type_of(dtype), nb::device::cuda::value, 0);
  return nb::make_tuple(array.cast(), reinterpret_cast<std::uintptr_t>(buffer.data()));
}

NumpyArray read_memory(std::uintptr_t address, const std::string& type, const Dims& dims) {
  const DType dtype = dtype_named(type);
  return array_of(without_gil([&] { return compat::read_memory(pointer_at(address), dtype, dims); }));
}

}  // namespace

DType dtype_named(const std::string& name) {
  for (const DType dtype : kAllTypes) {
    if (to_string(dtype) == name) return dtype;
  }
  throw tools::bad_argument("'{}' is not an element type", name).hint("spell it as NumPy does: float16");
}

NamedTensors tensors_of(const HostArrays& arrays) {
  NamedTensors tensors;
  for (const auto& [name, array] : arrays) {
    tensors[name] =
        Tensor::borrow(dtype_of(array.dtype()), dims_of(array), array.data(), std::make_shared<HostArray>(array));
  }
  return tensors;
}

NumpyArray array_of(const Tensor& tensor) {
  Tensor held = tensor.dtype() == DType::kBfloat16 ? tensor.converted(DType::kFloat32) : tensor;
  const std::vector<std::size_t> shape(held.dims().begin(), held.dims().end());
  return {held.data(), shape.size(), shape.data(), capsule_holding(held), nullptr, dlpack_type_of(held.dtype())};
}

nb::dict arrays_of(const NamedTensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[lenient_text(name)] = array_of(tensor).cast();
  return arrays;
}

void bind_arrays(nb::module_& module) {
  nb::class_<ArrayView>(module, "ArrayView")
      .def(nb::init<nb::ndarray<nb::ro>>(), nb::arg().noconvert())
      .def_prop_ro("address", [](const ArrayView& view) { return reinterpret_cast<std::uintptr_t>(view.array.data()); })
      .def_prop_ro("shape", [](const ArrayView& view) { return dims_of(view.array); })
      .def_prop_ro("dtype", [](const ArrayView& view) { return to_string(dtype_of(view.array.dtype())); })
      .def_prop_ro("nbytes", [](const ArrayView& view) { return view.array.nbytes(); })
      .def_prop_ro("dense", &ArrayView::is_dense);
  nb::class_<Stream>(module, "Stream").def(nb::init<>(), WithoutGil()).def_prop_ro("handle", [](const Stream& stream) {
    return reinterpret_cast<std::uintptr_t>(stream.handle());
  });
  module.def("allocate_on_device", allocate_on_device);
  module.def("read_memory", read_memory);
  module.def(
      "is_device_memory", [](std::uintptr_t address) { return memory_of(pointer_at(address)) == Memory::kDevice; },
      WithoutGil());
}

}  // namespace ingot::python
