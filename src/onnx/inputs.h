#pragma once

#include <vector>

#include "graph/op.h"
#include "ingot/options.h"
#include "onnx/proto.h"

namespace ingot::onnx {

struct OpenExtent {
  Symbol symbol;
  bool given = true;  ///< Otherwise some profile leaves it to its default range.
  Dims opts;          ///< Its opt value in each profile.
  /// Why its default range was narrowed, from below and from above. Empty if it was not.
  std::string why_no_less, why_no_more;
};
using OpenExtents = std::map<std::string, OpenExtent>;

/// Throws unless one of them has this name.
void require_input(const std::vector<const ValueInfoProto*>& inputs, std::string_view name);

/// The axes that the model leaves open, over all profiles. Axes with one name are one extent. Throws if the profiles
/// do not fit the inputs.
OpenExtents open_extents(const std::vector<const ValueInfoProto*>& inputs, const std::vector<Profile>& profiles);

/// Nothing if the input has no declared rank and no profile names it.
std::optional<Shape> input_shape(const ValueInfoProto& input, const std::vector<Profile>& profiles,
                                 const OpenExtents& extents);

}  // namespace ingot::onnx
