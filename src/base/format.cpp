#include "base/format.h"

// fmt is compiled here, once, so that programs need no shared copy of it.
#include <fmt/format-inl.h>

#include <array>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;

namespace ingot {

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return formatted(unit == 0 ? "{:.0f} {}" : "{:.1f} {}", bytes, kUnits[unit]);
}

}  // namespace ingot
