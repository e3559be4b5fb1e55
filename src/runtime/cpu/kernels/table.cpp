#include "runtime/cpu/kernels/quantized.h"
#include "runtime/cpu/kernels/reductions.h"
#include "runtime/cpu/kernels/windows.h"
#include "runtime/cpu/kernels/winograd.h"

#define INGOT_QUOTE_EXPANDED(name) #name
#define INGOT_QUOTE(name) INGOT_QUOTE_EXPANDED(name)

namespace ingot::cpu::INGOT_ISA {

extern const Kernels kKernels = {
    .name = INGOT_QUOTE(INGOT_ISA),
    .lanes = kLanes,
    .panel_columns = kPanelVectors * kLanes,
    .multiply = &multiply<FloatArithmetic>,
    .multiply_quantized = &multiply<QuantizedArithmetic>,
    .quantized_offset = kQuantizedOffset,
    .rescale = &rescale,
    .pointwise = &find_pointwise,
    .accumulate = &accumulate,
    .quantize = &quantize,
    .dequantize = &dequantize,
    .exponentiate = &exponentiate,
    .blend = &blend,
    .depthwise3x3 = &depthwise3x3,
    .window = &window,
    .winograd2 = {&transform_weights<2>, &transform_input<2>, &transform_output<2>},
    .winograd4 = {&transform_weights<4>, &transform_input<4>, &transform_output<4>},
};

}  // namespace ingot::cpu::INGOT_ISA
