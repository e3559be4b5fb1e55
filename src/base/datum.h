#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/extent.h"
#include "ingot/tensor.h"

namespace ingot {

class Graph;

/// A self-describing tree. Any struct that lists its fields converts to and from one, and printing, hashing,
/// comparing, saving and loading are written once, for the tree.
///
///     struct Concat {
///       int axis = 0;
///       static constexpr auto fields() { return std::tuple{Field{"axis", &Concat::axis}}; }
///     };
struct Datum {
  using List = std::vector<Datum>;
  struct Record {
    std::vector<std::string> names;
    List values;
    /// Null if there is no such field.
    const Datum* find(std::string_view name) const;
  };

  std::variant<std::monostate, std::int64_t, double, std::string, Extent, Tensor, std::shared_ptr<Graph>, List, Record>
      value;

  template <class T>
  const T& as() const {
    const T* held = std::get_if<T>(&value);
    if (held == nullptr) throw Error(ErrorCode::kInvalidEngine, "a stored field has the wrong type");
    return *held;
  }
};

/// Tensors compare by their contents, graphs by identity.
bool operator==(const Datum& a, const Datum& b);
std::size_t hash(const Datum& datum);
std::string to_string(const Datum& datum);

template <class Owner, class Member>
struct Field {
  const char* name;
  Member Owner::*member;
};
template <class Owner, class Member>
Field(const char*, Member Owner::*) -> Field<Owner, Member>;

/// A struct of the public API cannot list its own fields, so whoever stores it specialises this.
template <class T>
inline constexpr auto kFieldsOf = nullptr;
template <class T>
requires requires { T::fields(); }
inline constexpr auto kFieldsOf<T> = T::fields();

namespace detail {
template <class T>
inline constexpr bool kHasFields = !std::is_null_pointer_v<decltype(kFieldsOf<T>)>;
template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
}  // namespace detail

/// Enumerations are stored by number, so new enumerators go at the end.
template <class T>
Datum to_datum(const T& value) {
  if constexpr (std::is_same_v<T, Datum>) {
    return value;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return {static_cast<std::int64_t>(value)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {static_cast<double>(value)};
  } else if constexpr (detail::kIsOptional<T>) {
    return value ? to_datum(*value) : Datum{};
  } else if constexpr (detail::kIsVector<T>) {
    Datum::List items;
    items.reserve(value.size());
    for (const typename T::value_type& item : value) items.push_back(to_datum(item));
    return {std::move(items)};
  } else if constexpr (requires { typename T::mapped_type; }) {
    Datum::List items;  // Keys and values by turns.
    for (const auto& [key, item] : value) {
      items.push_back(to_datum(key));
      items.push_back(to_datum(item));
    }
    return {std::move(items)};
  } else if constexpr (detail::kHasFields<T>) {
    Datum::Record record;
    const auto add = [&](const auto&... field) {
      ((record.names.emplace_back(field.name), record.values.push_back(to_datum(value.*field.member))), ...);
    };
    std::apply(add, kFieldsOf<T>);
    return {std::move(record)};
  } else {
    return {value};
  }
}

/// A field that the datum lacks keeps its default, which is how stored structs grow.
template <class T>
T from_datum(const Datum& datum) {
  if constexpr (std::is_same_v<T, Datum>) {
    return datum;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<T>(datum.as<std::int64_t>());
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(datum.as<double>());
  } else if constexpr (detail::kIsOptional<T>) {
    if (std::holds_alternative<std::monostate>(datum.value)) return std::nullopt;
    return from_datum<typename T::value_type>(datum);
  } else if constexpr (detail::kIsVector<T>) {
    T items;
    for (const Datum& item : datum.as<Datum::List>()) items.push_back(from_datum<typename T::value_type>(item));
    return items;
  } else if constexpr (requires { typename T::mapped_type; }) {
    T map;
    const auto& items = datum.as<Datum::List>();
    for (std::size_t i = 1; i < items.size(); i += 2) {
      map.emplace(from_datum<typename T::key_type>(items[i - 1]), from_datum<typename T::mapped_type>(items[i]));
    }
    return map;
  } else if constexpr (detail::kHasFields<T>) {
    T result{};
    const auto& record = datum.as<Datum::Record>();
    [[maybe_unused]] const auto read = [&]<class Member>(const Field<T, Member>& field) {
      if (const Datum* found = record.find(field.name)) result.*field.member = from_datum<Member>(*found);
    };
    std::apply([&](const auto&... field) { (read(field), ...); }, kFieldsOf<T>);
    return result;
  } else {
    return datum.as<T>();
  }
}

}  // namespace ingot
