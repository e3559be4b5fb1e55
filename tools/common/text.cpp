#include "common/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace ingot::tools {
namespace {

constexpr std::array<std::pair<std::string_view, Precision>, 6> kPrecisionNames{{{"fp32", Precision::kFp32},
                                                                                 {"tf32", Precision::kTf32},
                                                                                 {"fp16", Precision::kFp16},
                                                                                 {"bf16", Precision::kBf16},
                                                                                 {"int8", Precision::kInt8},
                                                                                 {"best", Precision::kBest}}};

template <class T>
std::optional<T> whole_text_as(std::string_view text) {
  T value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t cut; (cut = text.find(separator)) != std::string_view::npos; text.remove_prefix(cut + 1)) {
    parts.emplace_back(text.substr(0, cut));
  }
  parts.emplace_back(text);
  return parts;
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += separator;
    text += items[i];
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const unsigned char c : text) lower += static_cast<char>(std::tolower(c));
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string printable(std::string_view text, bool keep_line_breaks) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are control characters too.
    if (c == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80) {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if ((c < 0x20 || c == 0x7f) && !(keep_line_breaks && c == '\n')) {
      safe += fmt::format("\\x{:02x}", c);
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::string dims_text(const Dims& dims) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : dims) extents.push_back(std::to_string(extent));
  return dims.empty() ? "scalar" : joined(extents, "x");
}

std::string bytes_text(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.1f} {}", bytes, kUnits[unit]);
}

std::string precision_text(Precision precision) {
  return std::string(std::ranges::find(kPrecisionNames, precision, [](auto entry) { return entry.second; })->first);
}

double parse_number(std::string_view text) {
  const auto number = whole_text_as<double>(trimmed(text));
  if (!number || !std::isfinite(*number)) throw bad_argument("'{}' is not a number", text);
  return *number;
}

std::int64_t parse_integer(std::string_view text) {
  const auto number = whole_text_as<std::int64_t>(trimmed(text));
  if (!number) throw bad_argument("'{}' is not a whole number", text);
  return *number;
}

Dims parse_dims(std::string_view text) {
  if (text == "scalar") return {};
  Dims dims;
  for (const std::string& part : split(lower_case(text), 'x')) {
    const auto extent = whole_text_as<std::int64_t>(part);
    if (!extent || *extent < 0) {
      throw bad_argument("'{}' is not a shape", text).hint("join the extents with x, as in 1x3x224x224");
    }
    dims.push_back(*extent);
  }
  return dims;
}

std::pair<std::string, ShapeRange> parse_shape_flag(std::string_view text) {
  const std::size_t cut = text.rfind('=');
  const auto shapes = split(text.substr(cut + 1), ':');
  if (cut == std::string_view::npos || cut == 0 || (shapes.size() != 1 && shapes.size() != 3)) {
    throw bad_argument("'{}' is neither NAME=DIMS nor NAME=MIN:OPT:MAX", text)
        .hint("write input=1x3x224x224, or input=1x3x224x224:8x3x224x224:32x3x224x224");
  }
  return {std::string(text.substr(0, cut)),
          {parse_dims(shapes.front()), parse_dims(shapes[shapes.size() / 2]), parse_dims(shapes.back())}};
}

std::uint64_t parse_bytes(std::string_view text, std::uint64_t bare_unit) {
  const std::string lower = lower_case(trimmed(text));
  const std::size_t cut = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const auto number = whole_text_as<double>(std::string_view(lower).substr(0, cut));
  const std::string_view suffix = trimmed(std::string_view(lower).substr(cut));

  double unit = suffix.empty() ? static_cast<double>(bare_unit) : suffix == "b" ? 1 : 0;
  if (unit == 0) {
    const std::size_t power = std::string_view("kmgt").find(suffix[0]);
    const std::string_view rest = suffix.substr(1);
    if (power != std::string_view::npos && (rest.empty() || rest == "b" || rest == "ib" || rest == "i")) {
      unit = std::pow(1024.0, static_cast<double>(power + 1));
    }
  }
  if (!number || unit == 0 || *number * unit >= 0x1p63) {
    throw bad_argument("'{}' is not a size", text).hint("write a number and a unit, as in 512M or 1.5G");
  }
  return static_cast<std::uint64_t>(*number * unit);
}

Precision parse_precision(std::string_view text) {
  for (const auto& [name, precision] : kPrecisionNames) {
    if (name == lower_case(text)) return precision;
  }
  throw bad_argument("'{}' is not a precision", text).hint("choose fp32, tf32, fp16, bf16, int8 or best");
}

Calibrator parse_calibrator(std::string_view text) {
  if (text == "auto") return Calibrator::kAuto;
  if (text == "entropy") return Calibrator::kEntropy;
  if (text == "minmax") return Calibrator::kMinMax;
  if (text == "percentile") return Calibrator::kPercentile;
  if (text == "least-squares") return Calibrator::kLeastSquares;
  throw bad_argument("'{}' is not a calibrator", text)
      .hint("choose auto, entropy, minmax, percentile or least-squares");
}

std::optional<TensorFormat::Layout> find_layout(std::string_view name) {
  using Layout = TensorFormat::Layout;
  if (name == "chw16") return Layout::kChw16;
  if (name == "chw32") return Layout::kChw32;
  if (name == "dla_linear") return Layout::kDlaLinear;
  if (name == "dla_hwc4") return Layout::kDlaHwc4;
  return std::nullopt;
}

}  // namespace ingot::tools
