// Bounds of extents, and the proofs that rest on them.

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/polynomial.h"

namespace ingot {
namespace {

// The two limits stand for "no bound", and stay so under arithmetic.
constexpr std::int64_t kNoFloor = INT64_MIN;
constexpr std::int64_t kNoCeiling = INT64_MAX;

bool unbounded(std::int64_t limit) { return limit == kNoFloor || limit == kNoCeiling; }

std::int64_t saturating_add(std::int64_t a, std::int64_t b, std::int64_t sticky) {
  std::int64_t sum = 0;
  if (a == sticky || b == sticky) return sticky;
  return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? kNoFloor : kNoCeiling) : sum;
}

std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (a == 0 || b == 0) return 0;
  if (!unbounded(a) && !unbounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? kNoFloor : kNoCeiling;
}

Interval add_intervals(Interval a, Interval b) {
  return {saturating_add(a.min, b.min, kNoFloor), saturating_add(a.max, b.max, kNoCeiling)};
}

Interval multiply_intervals(Interval a, Interval b) {
  const auto [least, most] = std::minmax({saturating_multiply(a.min, b.min), saturating_multiply(a.min, b.max),
                                          saturating_multiply(a.max, b.min), saturating_multiply(a.max, b.max)});
  return {least, most};
}

Interval lesser(Interval a, Interval b) { return {std::min(a.min, b.min), std::min(a.max, b.max)}; }
Interval greater(Interval a, Interval b) { return {std::max(a.min, b.min), std::max(a.max, b.max)}; }

// As if no two terms had anything in common.
Interval termwise_bounds(const Extent& extent) {
  if (extent.is_constant()) return {extent.constant(), extent.constant()};
  Interval total{0, 0};
  for (const Term& term : ExtentAlgebra::symbolic_terms(extent)) {
    Interval product{term.coefficient, term.coefficient};
    for (const AtomPointer& atom : term.factors) product = multiply_intervals(product, atom->bounds);
    total = add_intervals(total, product);
  }
  return total;
}

// Tightens termwise bounds by opening atoms, so that h - 2*(h/2) lies in [0, 1] and x - min(x, 8) is not negative.
class BoundsSearch {
 public:
  Interval of(const Extent& extent) {
    const Interval loose = termwise_bounds(extent);
    if (extent.is_constant() || steps_left_-- <= 0) return loose;
    const Polynomial& terms = ExtentAlgebra::symbolic_terms(extent);
    if (terms.size() == 1 || terms[1].factors.empty()) return loose;
    try {
      const Interval open = opened(extent, terms);
      return {std::max(loose.min, open.min), std::min(loose.max, open.max)};
    } catch (const Error&) {
      return loose;  // A coefficient overflowed.
    }
  }

 private:
  Interval opened(const Extent& extent, const Polynomial& terms) {
    const Term* deepest = nullptr;
    for (const Term& term : terms) {
      if (term.factors.size() != 1) continue;
      const Atom& atom = *term.factors[0];
      if (atom.kind == Atom::Kind::kSymbol || (atom.kind == Atom::Kind::kFloorDiv && !atom.right.is_constant()))
        continue;
      if (deepest == nullptr || atom.depth > deepest->factors[0]->depth) deepest = &term;
    }
    return deepest != nullptr ? without_atom(extent - ExtentAlgebra::sum({*deepest}), *deepest) : at_corners(terms);
  }

  Interval without_atom(const Extent& rest, const Term& term) {
    const Atom& atom = *term.factors[0];
    const std::int64_t c = term.coefficient;
    if (atom.kind != Atom::Kind::kFloorDiv) {
      const Interval first = of(rest + atom.left * c);
      const Interval second = of(rest + atom.right * c);
      return (atom.kind == Atom::Kind::kMin) == (c > 0) ? lesser(first, second) : greater(first, second);
    }
    // d * (rest + c*(x/d)) = d*rest + c*x - c*r, where r is from 0 to d - 1.
    const std::int64_t d = atom.right.constant();
    const Interval scaled = add_intervals(of(rest * d + atom.left * c), multiply_intervals({c, c}, {1 - d, 0}));
    return {scaled.min == kNoFloor ? kNoFloor : -checked_floor_div(-scaled.min, d),
            scaled.max == kNoCeiling ? kNoCeiling : checked_floor_div(scaled.max, d)};
  }

  // A polynomial that is linear in an atom has its extremes at that atom's ends.
  Interval at_corners(const Polynomial& terms) {
    for (const Term& holder : terms) {
      for (const AtomPointer& atom : holder.factors) {
        if (unbounded(atom->bounds.min) || unbounded(atom->bounds.max)) continue;
        Polynomial with;
        Polynomial without;
        bool linear = true;
        for (Term term : terms) {
          const auto power = std::erase_if(term.factors, [&](const AtomPointer& f) { return compare(*f, *atom) == 0; });
          linear = linear && power <= 1;
          (power > 0 ? with : without).push_back(std::move(term));
        }
        if (!linear || with.size() < 2) continue;
        const Extent slope = ExtentAlgebra::sum(std::move(with));
        const Extent rest = ExtentAlgebra::sum(std::move(without));
        const Interval low = of(rest + slope * atom->bounds.min);
        const Interval high = of(rest + slope * atom->bounds.max);
        return {std::min(low.min, high.min), std::max(low.max, high.max)};
      }
    }
    return {kNoFloor, kNoCeiling};
  }

  int steps_left_ = 48;
};

std::optional<Extent> difference_of(const Extent& a, const Extent& b) {
  try {
    return a - b;
  } catch (const Error&) {
    return std::nullopt;  // It overflows, which proves nothing.
  }
}

// 2*h + 1 is never zero.
bool misses_zero_by_parity(const Extent& extent) {
  std::int64_t step = 0;
  std::int64_t offset = 0;
  for (const Term& term : ExtentAlgebra::terms(extent)) {
    if (term.coefficient == INT64_MIN) return false;
    if (term.factors.empty()) {
      offset = term.coefficient;
    } else {
      step = std::gcd(step, term.coefficient);
    }
  }
  return step != 0 && offset % step != 0;
}

}  // namespace

Interval Extent::bounds() const { return BoundsSearch().of(*this); }

Interval atom_bounds(Atom::Kind kind, const Extent& left, const Extent& right) {
  const Interval a = left.bounds();
  const Interval b = right.bounds();
  if (kind != Atom::Kind::kFloorDiv) return kind == Atom::Kind::kMin ? lesser(a, b) : greater(a, b);
  if (b.min < 0 || b.max < 1) {
    const std::int64_t reach = std::max(saturating_multiply(a.min, -1), a.max);
    return {saturating_multiply(reach, -1), reach};
  }
  const std::int64_t least = std::max<std::int64_t>(b.min, 1);  // Dividing by zero gives no value at all.
  return {a.min == kNoFloor ? kNoFloor : checked_floor_div(a.min, a.min < 0 ? least : b.max),
          a.max == kNoCeiling ? kNoCeiling : checked_floor_div(a.max, a.max < 0 ? b.max : least)};
}

Verdict is_equal(const Extent& a, const Extent& b) {
  if (a == b) return Verdict::kProven;
  if (a.is_constant() && b.is_constant()) return Verdict::kDisproven;
  const std::optional<Extent> difference = difference_of(a, b);
  if (!difference) return Verdict::kUnknown;
  const Interval range = difference->bounds();
  if (range.min > 0 || range.max < 0 || misses_zero_by_parity(*difference)) return Verdict::kDisproven;
  return range.min == range.max ? Verdict::kProven : Verdict::kUnknown;
}

Verdict is_at_most(const Extent& a, const Extent& b) {
  const Interval first = termwise_bounds(a);
  const Interval second = termwise_bounds(b);
  if (first.max <= second.min) return Verdict::kProven;
  if (first.min > second.max) return Verdict::kDisproven;
  const std::optional<Extent> difference = difference_of(a, b);
  if (!difference) return Verdict::kUnknown;
  const Interval range = difference->bounds();
  return range.max <= 0 ? Verdict::kProven : range.min > 0 ? Verdict::kDisproven : Verdict::kUnknown;
}

}  // namespace ingot
