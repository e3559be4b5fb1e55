#include "precision/calibration_cache.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <sstream>

#include "base/error.h"

namespace ingot {
namespace {

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

}  // namespace

NamedScales parse_calibration_cache(std::string_view text, const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::size_t kDigits = 8;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  NamedScales scales;
  bool has_header = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = text.find('\n');
    const bool unfinished = end == std::string_view::npos;
    const std::string_view line = without_blanks(text.substr(0, end));
    text.remove_prefix(unfinished ? text.size() : end + 1);
    if (line.empty()) continue;
    if (!has_header) {
      has_header = line.starts_with("TRT-");
      if (has_header) continue;
      throw error(ErrorCode::kInvalidArgument, "'{}' is not a calibration cache: it does not start with 'TRT-'", path);
    }

    // Names may hold colons too.
    const std::size_t colon = line.rfind(':');
    const std::string_view digits = colon == std::string_view::npos ? "" : without_blanks(line.substr(colon + 1));
    std::uint32_t bits = 0;
    const auto [stop, status] = std::from_chars(digits.data(), digits.data() + digits.size(), bits, 16);
    // Some writers drop leading zeros, so only a last line that is short and has no end has been cut.
    const bool whole =
        status == std::errc{} && stop == digits.data() + digits.size() && (digits.size() >= kDigits || !unfinished);
    const auto scale = std::bit_cast<float>(bits);
    if (!whole || std::isnan(scale) || scale < 0) {
      throw error(ErrorCode::kInvalidArgument, "the calibration cache '{}' is {} at line {}", path,
                  unfinished ? "cut short" : "damaged", number);
    }
    scales[std::string(line.substr(0, colon))] = scale;
  }
  if (scales.empty()) throw error(ErrorCode::kInvalidArgument, "the calibration cache '{}' holds no scales", path);
  return scales;
}

std::string format_calibration_cache(const ListedScales& scales, Calibrator calibrator) {
  // TensorRT knows no other names for scales that were found before fusion.
  std::string text =
      calibrator == Calibrator::kMinMax ? "TRT-8601-MinMaxCalibration\n" : "TRT-8601-EntropyCalibration2\n";
  for (const auto& [name, scale] : scales) text += formatted("{}: {:08x}\n", name, std::bit_cast<std::uint32_t>(scale));
  return text;
}

std::string calibration_cache_of_only(const std::unordered_set<std::string>& tensors, std::string_view text) {
  std::istringstream lines{std::string(text)};
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (kept.empty() || tensors.contains(line.substr(0, line.rfind(':')))) kept += line + '\n';
  }
  return kept;
}

}  // namespace ingot
