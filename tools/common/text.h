#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/error.h"
#include "ingot/options.h"

namespace ingot::tools {

/// An error in what the user gave.
template <class... Args>
Error bad_argument(std::string_view pattern, const Args&... args) {
  return Error(ErrorCode::kInvalidArgument, fmt::vformat(pattern, fmt::make_format_args(args...)));
}

std::vector<std::string> split(std::string_view text, char separator);
std::string joined(const std::vector<std::string>& items, std::string_view separator = ", ");
std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

/// Escapes control characters, so that a name from a model cannot steer the terminal.
std::string printable(std::string_view text, bool keep_line_breaks = false);

/// "1x3x224x224", or "scalar".
std::string dims_text(const Dims& dims);
/// "1.5 GiB".
std::string bytes_text(double bytes);
std::string precision_text(Precision precision);

// Each of these throws an error that quotes the text and shows the right form.

double parse_number(std::string_view text);
std::int64_t parse_integer(std::string_view text);
Dims parse_dims(std::string_view text);
/// "NAME=DIMS" or "NAME=MIN:OPT:MAX". The name may hold any character.
std::pair<std::string, ShapeRange> parse_shape_flag(std::string_view text);
/// "512M", "1.5GiB", "2gb": units are powers of 1024. A bare number counts in `bare_unit`.
std::uint64_t parse_bytes(std::string_view text, std::uint64_t bare_unit = 1);
Precision parse_precision(std::string_view text);
Calibrator parse_calibrator(std::string_view text);

/// "chw16", "chw32", "dla_linear" or "dla_hwc4".
std::optional<TensorFormat::Layout> find_layout(std::string_view name);

}  // namespace ingot::tools
