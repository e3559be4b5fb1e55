#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/extent.h"

// What an Extent is made of. Only the extent*.cpp files use this.

namespace ingot {

/// A factor that is not itself a polynomial.
struct Atom {
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax };
  Kind kind = Kind::kSymbol;
  Symbol symbol;
  Extent left, right;
  Interval bounds{};
  int depth = 0;
  /// Atoms in the expression written out as a tree.
  int size = 1;
  std::size_t hash = 0;

  bool divides_by_constant() const { return kind == Kind::kFloorDiv && right.is_constant(); }
};
using AtomPointer = std::shared_ptr<const Atom>;

inline constexpr int kDeepestAtom = 200;

struct Term {
  std::int64_t coefficient = 1;
  /// In ascending order. A power repeats its atom.
  std::vector<AtomPointer> factors;
};

/// In graded lexicographic order, so the constant is last. No coefficient is zero.
using Polynomial = std::vector<Term>;

struct Extent::Terms {
  Polynomial all;
};

struct ExtentAlgebra {
  static Polynomial terms(const Extent& extent);
  /// Without a copy. The extent must not be constant.
  static const Polynomial& symbolic_terms(const Extent& extent) { return extent.terms_->all; }
  /// The terms may be in any order, and alike.
  static Extent sum(Polynomial terms);
  /// Null unless the expression is one atom and nothing else.
  static const Atom* as_atom(const Extent& extent);
};

/// Total orders: negative, zero or positive.
int compare(const Atom& a, const Atom& b);
int compare(const Extent& a, const Extent& b);

/// Applies any kind but kSymbol, simplifying where it can.
Extent apply_atom(Atom::Kind kind, const Extent& left, const Extent& right);
/// The atom as it stands, or the constant that its bounds leave.
Extent make_atom(Atom::Kind kind, const Extent& left, const Extent& right);
Interval atom_bounds(Atom::Kind kind, const Extent& left, const Extent& right);

// These throw on overflow and on division by zero.
std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_multiply(std::int64_t a, std::int64_t b);
std::int64_t checked_floor_div(std::int64_t a, std::int64_t b);

}  // namespace ingot
