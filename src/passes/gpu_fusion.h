#pragma once

#include "passes/fusion.h"

namespace ingot {

/// What the GPU's kernels absorb. The GPU target refines it where a layout or a chip decides: a first convolution may
/// fuse its loads, and a row may be too long to hold. The simulation of its rounding takes it as it is.
FusionPolicy gpu_fusion_policy();

}  // namespace ingot
