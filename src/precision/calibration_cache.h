// TensorRT's calibration cache: a header line, then "name: bits", where the bits are those of a float32 scale, in hex.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ingot/options.h"

namespace ingot {

/// INT8 scales by tensor name.
using NamedScales = std::map<std::string, float>;

/// The same in the order of a file's lines.
using ListedScales = std::vector<std::pair<std::string, float>>;

/// `path` is for the errors, which name the line.
NamedScales parse_calibration_cache(std::string_view text, const std::string& path);
std::string format_calibration_cache(const ListedScales& scales, Calibrator calibrator);
/// A cache that `format_calibration_cache` wrote, without the lines of other tensors.
std::string calibration_cache_of_only(const std::unordered_set<std::string>& tensors, std::string_view text);

}  // namespace ingot
