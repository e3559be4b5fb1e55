// Divisions, minima and maxima of extents, and the rules that keep them canonical.

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/polynomial.h"

namespace ingot {
namespace {

std::optional<Term> divide_term(Term dividend, const Term& divisor) {
  if (divisor.coefficient != -1 && dividend.coefficient % divisor.coefficient != 0) return std::nullopt;
  dividend.coefficient = checked_floor_div(dividend.coefficient, divisor.coefficient);
  for (const AtomPointer& factor : divisor.factors) {
    const auto found = std::find_if(dividend.factors.begin(), dividend.factors.end(),
                                    [&](const AtomPointer& other) { return compare(*factor, *other) == 0; });
    if (found == dividend.factors.end()) return std::nullopt;
    dividend.factors.erase(found);
  }
  return dividend;
}

// What is left under the bar has coefficients from 0 to divisor - 1, with no factor common to them and the divisor.
Extent divide_by_positive(const Extent& dividend, std::int64_t divisor) {
  Polynomial whole = ExtentAlgebra::terms(dividend);
  Polynomial left_over = whole;
  std::int64_t common = divisor;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const std::int64_t remainder = whole[i].coefficient % divisor;
    left_over[i].coefficient = remainder < 0 ? remainder + divisor : remainder;
    whole[i].coefficient = checked_floor_div(whole[i].coefficient, divisor);
    if (!whole[i].factors.empty()) common = std::gcd(common, left_over[i].coefficient);
  }
  // (g*x + c) / (g*d) = (x + c/g) / d
  for (Term& term : left_over) term.coefficient /= common;
  divisor /= common;
  Extent quotient = ExtentAlgebra::sum(std::move(whole));
  const Extent rest = ExtentAlgebra::sum(std::move(left_over));
  if (rest.is_constant()) return quotient;

  // (x/e + y) / d = (x + e*y) / (e*d)
  for (const Term& term : ExtentAlgebra::symbolic_terms(rest)) {
    if (term.coefficient != 1 || term.factors.size() != 1 || !term.factors[0]->divides_by_constant()) continue;
    const Atom& inner = *term.factors[0];
    if (inner.right.constant() > INT32_MAX || divisor > INT32_MAX) continue;
    return quotient + floor_div(inner.left + inner.right * (rest - ExtentAlgebra::sum({term})), inner.right * divisor);
  }
  return quotient + make_atom(Atom::Kind::kFloorDiv, rest, divisor);
}

Extent extreme(Atom::Kind kind, const Extent& a, const Extent& b) {
  const auto wins = [&](const Extent& x, const Extent& y) {
    return (kind == Atom::Kind::kMin ? is_at_most(x, y) : is_at_most(y, x)) == Verdict::kProven;
  };
  if (wins(a, b)) return a;
  if (wins(b, a)) return b;
  // min(min(x, 5), 3) = min(x, 3)
  for (const auto& [nested, other] : {std::pair{&a, &b}, std::pair{&b, &a}}) {
    const Atom* inner = ExtentAlgebra::as_atom(*nested);
    if (inner == nullptr || inner->kind != kind) continue;
    if (wins(*other, inner->left)) return extreme(kind, inner->right, *other);
    if (wins(*other, inner->right)) return extreme(kind, inner->left, *other);
  }
  return compare(a, b) < 0 ? make_atom(kind, a, b) : make_atom(kind, b, a);
}

}  // namespace

std::optional<Extent> exact_div(const Extent& a, const Extent& b) {
  if (b == 0) return std::nullopt;
  // Long division. Each step removes the leading term, and a true quotient is no longer than this.
  constexpr int kMostSteps = 4096;
  const Term leading = ExtentAlgebra::terms(b).front();
  Extent quotient;
  Extent rest = a;
  for (int step = 0; rest != 0; ++step) {
    const std::optional<Term> next = divide_term(ExtentAlgebra::terms(rest).front(), leading);
    if (!next || step == kMostSteps) return std::nullopt;
    const Extent part = ExtentAlgebra::sum({*next});
    quotient += part;
    rest = rest - part * b;
  }
  return quotient;
}

Extent floor_div(const Extent& a, const Extent& b) {
  if (b == 0) throw error(ErrorCode::kInvalidArgument, "the extent {} is divided by zero", a);
  if (a.is_constant() && b.is_constant()) return checked_floor_div(a.constant(), b.constant());
  if (b.is_constant()) return b.constant() > 0 ? divide_by_positive(a, b.constant()) : floor_div(0 - a, 0 - b);

  // (p*x) / (p*c) = x / c, where c is the factor common to the divisor's coefficients.
  std::int64_t content = 0;
  for (const Term& term : ExtentAlgebra::symbolic_terms(b)) {
    content = std::gcd(content, checked_multiply(term.coefficient, -1));
  }
  if (const std::optional<Extent> reduced = exact_div(a, floor_div(b, content))) return floor_div(*reduced, content);

  Polynomial whole;
  if (const Polynomial& divisor = ExtentAlgebra::symbolic_terms(b); divisor.size() == 1) {
    for (const Term& term : ExtentAlgebra::terms(a)) {
      if (const std::optional<Term> part = divide_term(term, divisor[0])) whole.push_back(*part);
    }
  }
  Extent quotient = ExtentAlgebra::sum(std::move(whole));
  const Extent rest = a - quotient * b;
  if (is_at_most(0, rest) == Verdict::kProven && is_at_most(b, rest) == Verdict::kDisproven) return quotient;
  return quotient + make_atom(Atom::Kind::kFloorDiv, rest, b);
}

Extent ceil_div(const Extent& a, const Extent& b) {
  if (a.is_constant() && b.is_constant()) return floor_div(a, b) + (floor_mod(a, b) == 0 ? 0 : 1);
  if (const std::optional<Extent> quotient = exact_div(a, b)) return *quotient;
  return b.bounds().min >= 0 ? floor_div(a + b - 1, b) : 0 - floor_div(0 - a, b);
}

Extent floor_mod(const Extent& a, const Extent& b) { return a - floor_div(a, b) * b; }

Extent round_up(const Extent& a, const Extent& multiple) { return ceil_div(a, multiple) * multiple; }

Extent min(const Extent& a, const Extent& b) { return extreme(Atom::Kind::kMin, a, b); }

Extent max(const Extent& a, const Extent& b) { return extreme(Atom::Kind::kMax, a, b); }

Extent apply_atom(Atom::Kind kind, const Extent& left, const Extent& right) {
  return kind == Atom::Kind::kFloorDiv ? floor_div(left, right) : extreme(kind, left, right);
}

}  // namespace ingot
