#pragma once

#include <span>

#include "targets/cuda/compiler.h"

namespace ingot::emulation {

/// Compiles a kernel to a shared library, with the files of headers/ in place of their namesakes. It runs $CXX, or c++.
const cuda::KernelCompiler& host_compiler();

std::span<const cuda::KernelHeader> host_headers();

}  // namespace ingot::emulation
