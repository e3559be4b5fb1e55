#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "ingot/ingot.h"

// The native module is thin: the Python package checks and converts arrays, and gives the API its form.
//
// Every call that can log releases the GIL. The log's sink takes the GIL under the log's lock, so holding the GIL
// while waiting for that lock would deadlock.

namespace ingot::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using HostArrays = std::map<std::string, HostArray>;
using NumpyArray = nb::ndarray<nb::numpy>;

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

inline void* pointer_at(std::uintptr_t address) { return reinterpret_cast<void*>(address); }
/// Names from a model need not be valid UTF-8.
inline nb::object lenient_text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}
inline std::string_view bytes_of(const HostArray& array) {
  return {static_cast<const char*>(array.data()), array.nbytes()};
}

using ProfileTuples = std::vector<std::map<std::string, std::tuple<Dims, Dims, Dims>>>;
std::vector<Profile> profiles_of(const ProfileTuples& tuples);

DType dtype_named(const std::string& name);
/// The tensors share the arrays' elements, and keep them alive.
NamedTensors tensors_of(const HostArrays& arrays);
/// NumPy has no bfloat16, so that type becomes float32.
NumpyArray array_of(const Tensor& tensor);
nb::dict arrays_of(const NamedTensors& tensors);

void bind_arrays(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_model(nb::module_& module);
void bind_runtime(nb::module_& module);

}  // namespace ingot::python
