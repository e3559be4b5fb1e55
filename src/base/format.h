#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ingot {

template <class... Args>
std::string formatted(std::string_view pattern, const Args&... args);

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += formatted("{}", item);
    first = false;
  }
  return text;
}

namespace detail {

template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_convertible_v<const T&, std::string_view>) {
    return value;
  } else if constexpr (kIsVector<T>) {
    return join(value).insert(0, 1, '[') + "]";
  } else {
    return to_string(value);
  }
}

template <class... Args>
std::string format_printable(std::string_view pattern, const Args&... args) {
  return fmt::vformat(pattern, fmt::make_format_args(args...));
}

}  // namespace detail

/// fmt's patterns, for numbers, strings, vectors, and anything with a `to_string`.
template <class... Args>
std::string formatted(std::string_view pattern, const Args&... args) {
  return detail::format_printable(pattern, detail::printable(args)...);
}

/// "1.5 GiB".
std::string format_bytes(double bytes);

}  // namespace ingot
