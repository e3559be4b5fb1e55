#pragma once

#include <string>

#include "ingot/context.h"

// TensorRT's API passes bare addresses, of the GPU's memory or, here, of the host's.

namespace ingot::compat {

Tensor read_memory(const void* address, DType dtype, const Dims& dims);
/// Copies a data-dependent output of the last run, and waits until it is there.
void store_late_output(const Context& context, const std::string& name, void* address, void* stream);

}  // namespace ingot::compat
