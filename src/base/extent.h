#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

/// A size that is open until the engine runs. Symbols with one name are one symbol.
struct Symbol {
  std::string name;
  std::int64_t min = 0;
  std::int64_t typical = 1;  ///< The value to tune for.
  std::int64_t max = 0;
};

/// Values of symbols, by name.
using Bindings = std::map<std::string, std::int64_t, std::less<>>;

struct Interval {
  std::int64_t min, max;  ///< Saturated at the limits of the type.
};

/// A 64-bit integer expression over symbols: a polynomial in canonical form, whose factors are symbols, floor
/// divisions, minima and maxima. Immutable and cheap to copy; a constant allocates nothing.
class Extent {
 public:
  Extent(std::int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): a number is an extent.
  /// A symbol whose range is a single value is that constant.
  static Extent of(const Symbol& symbol);

  bool is_constant() const { return terms_ == nullptr; }
  /// Throws unless `is_constant()`.
  std::int64_t constant() const;
  /// The symbol, if the expression is nothing else.
  const Symbol* as_symbol() const;
  std::vector<Symbol> symbols() const;

  /// Throws on an unbound symbol, overflow and division by zero.
  std::int64_t evaluate(const Bindings& bindings) const;
  std::int64_t typical() const;
  Interval bounds() const;
  Extent substitute(const std::map<std::string, Extent>& replacements) const;
  std::size_t hash() const;

  /// A form that keeps the symbols' ranges and that `parse` reads back. `parse` throws on anything else.
  std::string serialize() const;
  static Extent parse(std::string_view text);

  /// Equality of canonical forms, so true means proven and false means not proven.
  friend bool operator==(const Extent& a, const Extent& b);
  friend Extent operator+(const Extent& a, const Extent& b);
  friend Extent operator-(const Extent& a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  Extent& operator+=(const Extent& other) { return *this = *this + other; }
  Extent& operator*=(const Extent& other) { return *this = *this * other; }

 private:
  friend struct ExtentAlgebra;
  struct Terms;

  std::int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

Extent floor_div(const Extent& a, const Extent& b);
Extent ceil_div(const Extent& a, const Extent& b);
Extent floor_mod(const Extent& a, const Extent& b);
Extent round_up(const Extent& a, const Extent& multiple);
Extent min(const Extent& a, const Extent& b);
Extent max(const Extent& a, const Extent& b);
/// The quotient, if `b` provably divides `a`.
std::optional<Extent> exact_div(const Extent& a, const Extent& b);

enum class Verdict { kProven, kDisproven, kUnknown };
Verdict is_equal(const Extent& a, const Extent& b);
Verdict is_at_most(const Extent& a, const Extent& b);

/// For people: "2*batch + 1".
std::string to_string(const Extent& extent);

using Shape = std::vector<Extent>;

Shape to_shape(const Dims& dims);
Extent element_count(const Shape& shape);
bool is_static(const Shape& shape);
Dims evaluate(const Shape& shape, const Bindings& bindings = {});

}  // namespace ingot
