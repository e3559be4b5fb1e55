#pragma once

#include "runtime/cpu/kernels.h"

namespace ingot::cpu {

/// Multiplies `block`, however deep, in pieces whose weights stay cached while all the rows pass, and meanwhile fetches
/// the next piece if `streams`. `partial` has room for the block's sums in rows of `Kernels::panel_columns`.
void multiply_deep(const Kernels& kernels, MultiplyKernel multiply, const Block& block, const Sink& sink, void* partial,
                   bool streams);

}  // namespace ingot::cpu
