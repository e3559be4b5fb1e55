#pragma once

#include <vector>

#include "graph/graph.h"
#include "onnx/inputs.h"

namespace ingot::onnx {

/// Narrows the default ranges to what the requirements allow, and moves their typical values to ones that fit. Returns
/// whether anything changed. Throws if a range that the caller gave holds sizes that cannot work.
bool fit_ranges(const std::vector<Requirement>& requirements, OpenExtents& extents);

/// Adds a requirement for each end of a range that was narrowed. It always holds within the range, and is there to
/// tell whoever goes outside it that another profile would not help.
void note_narrowing(const OpenExtents& extents, std::vector<Requirement>& requirements);

}  // namespace ingot::onnx
