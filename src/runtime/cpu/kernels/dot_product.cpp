#include "runtime/cpu/kernels/quantized.h"

// The one kernel that gains from an instruction set's optional dot product of bytes.

namespace ingot::cpu::INGOT_ISA {

extern const MultiplyKernel kMultiplyQuantized = &multiply<QuantizedArithmetic>;

}  // namespace ingot::cpu::INGOT_ISA
