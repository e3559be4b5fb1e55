// The ring of extents: canonical sums and products, and evaluation.

#include "base/extent.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/polynomial.h"

namespace ingot {
namespace {

// Far beyond any real model, and small enough that no input can make the algebra slow.
constexpr std::size_t kMostTerms = 4096;
constexpr std::size_t kMostFactors = 64;
constexpr int kMostAtoms = 100'000;

Error too_complex() { return {ErrorCode::kUnsupported, "an expression over dynamic extents is too complex"}; }

Error overflow(std::int64_t a, char operation, std::int64_t b) {
  return error(ErrorCode::kInvalidArgument, "the extent {} {} {} overflows 64 bits", a, operation, b);
}

template <class T>
int three_way(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return three_way(b.factors.size(), a.factors.size());
  for (std::size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = compare(*a.factors[i], *b.factors[i])) return order;
  }
  return 0;
}

std::size_t stir(std::size_t seed, std::size_t value) { return std::rotl(seed ^ value, 29) * 0x9E3779B97F4A7C15U + 1; }

Extent from_atom(Atom atom) {
  if (atom.bounds.min == atom.bounds.max) return atom.bounds.min;
  return ExtentAlgebra::sum({Term{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

// Without bindings, symbols take their typical values.
std::int64_t value_of(const Extent& extent, const Bindings* bindings);

std::int64_t value_of(const Atom& atom, const Bindings* bindings) {
  if (atom.kind == Atom::Kind::kSymbol) {
    if (bindings == nullptr) return atom.symbol.typical;
    const auto found = bindings->find(atom.symbol.name);
    if (found != bindings->end()) return found->second;
    throw error(ErrorCode::kInvalidArgument, "the extent '{}' has no value yet", atom.symbol.name);
  }
  const std::int64_t left = value_of(atom.left, bindings);
  const std::int64_t right = value_of(atom.right, bindings);
  if (atom.kind == Atom::Kind::kFloorDiv) return checked_floor_div(left, right);
  return atom.kind == Atom::Kind::kMin ? std::min(left, right) : std::max(left, right);
}

std::int64_t value_of(const Extent& extent, const Bindings* bindings) {
  if (extent.is_constant()) return extent.constant();
  std::int64_t total = 0;
  for (const Term& term : ExtentAlgebra::symbolic_terms(extent)) {
    std::int64_t product = term.coefficient;
    for (const AtomPointer& atom : term.factors) product = checked_multiply(product, value_of(*atom, bindings));
    total = checked_add(total, product);
  }
  return total;
}

void collect_symbols(const Extent& extent, std::vector<Symbol>& symbols) {
  if (extent.is_constant()) return;
  for (const Term& term : ExtentAlgebra::symbolic_terms(extent)) {
    for (const AtomPointer& atom : term.factors) {
      const auto same = [&](const Symbol& symbol) { return symbol.name == atom->symbol.name; };
      if (atom->kind == Atom::Kind::kSymbol && std::none_of(symbols.begin(), symbols.end(), same)) {
        symbols.push_back(atom->symbol);
      }
      collect_symbols(atom->left, symbols);
      collect_symbols(atom->right, symbols);
    }
  }
}

}  // namespace

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw overflow(a, '+', b);
  return sum;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw overflow(a, '*', b);
  return product;
}

std::int64_t checked_floor_div(std::int64_t a, std::int64_t b) {
  if (b == 0) throw error(ErrorCode::kInvalidArgument, "the extent {} is divided by zero", a);
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.kind != b.kind) return three_way(a.kind, b.kind);
  if (a.kind == Atom::Kind::kSymbol) return a.symbol.name.compare(b.symbol.name);
  const int order = compare(a.left, b.left);
  return order != 0 ? order : compare(a.right, b.right);
}

int compare(const Extent& a, const Extent& b) {
  if (a.is_constant() && b.is_constant()) return three_way(a.constant(), b.constant());
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? 1 : -1;
  const Polynomial& first = ExtentAlgebra::symbolic_terms(a);
  const Polynomial& second = ExtentAlgebra::symbolic_terms(b);
  if (&first == &second) return 0;
  for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    if (const int order = compare_factors(first[i], second[i])) return order;
    if (const int order = three_way(first[i].coefficient, second[i].coefficient)) return order;
  }
  return three_way(first.size(), second.size());
}

Polynomial ExtentAlgebra::terms(const Extent& extent) {
  if (!extent.is_constant()) return extent.terms_->all;
  return extent.constant_ == 0 ? Polynomial{} : Polynomial{Term{extent.constant_, {}}};
}

Extent ExtentAlgebra::sum(Polynomial terms) {
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  Polynomial merged;
  for (Term& term : terms) {
    if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
    if (merged.back().coefficient == 0) merged.pop_back();
  }
  if (merged.empty()) return 0;
  if (merged.front().factors.empty()) return merged.front().coefficient;
  Extent result;
  result.terms_ = std::make_shared<const Extent::Terms>(Extent::Terms{std::move(merged)});
  return result;
}

const Atom* ExtentAlgebra::as_atom(const Extent& extent) {
  if (extent.is_constant()) return nullptr;
  const Polynomial& all = extent.terms_->all;
  return all.size() == 1 && all[0].coefficient == 1 && all[0].factors.size() == 1 ? all[0].factors[0].get() : nullptr;
}

Extent make_atom(Atom::Kind kind, const Extent& left, const Extent& right) {
  Atom atom{.kind = kind, .left = left, .right = right, .bounds = atom_bounds(kind, left, right), .depth = 1};
  atom.hash = stir(stir(static_cast<std::size_t>(kind), left.hash()), right.hash());
  for (const Extent* side : {&left, &right}) {
    for (const Term& term : ExtentAlgebra::terms(*side)) {
      for (const AtomPointer& factor : term.factors) {
        atom.depth = std::max(atom.depth, factor->depth + 1);
        atom.size += factor->size;
        if (atom.depth > kDeepestAtom || atom.size > kMostAtoms) throw too_complex();
      }
    }
  }
  return from_atom(std::move(atom));
}

Extent Extent::of(const Symbol& symbol) {
  if (symbol.min > symbol.max) {
    throw error(ErrorCode::kInvalidArgument, "the extent '{}' ranges from {} down to {}", symbol.name, symbol.min,
                symbol.max);
  }
  Atom atom{.symbol = symbol, .bounds = {symbol.min, symbol.max}, .hash = std::hash<std::string>{}(symbol.name)};
  atom.symbol.typical = std::clamp(symbol.typical, symbol.min, symbol.max);
  return from_atom(std::move(atom));
}

std::int64_t Extent::constant() const {
  if (!is_constant()) throw error(ErrorCode::kUnsupported, "the extent {} must be fixed here, but is dynamic", *this);
  return constant_;
}

const Symbol* Extent::as_symbol() const {
  const Atom* atom = ExtentAlgebra::as_atom(*this);
  return atom != nullptr && atom->kind == Atom::Kind::kSymbol ? &atom->symbol : nullptr;
}

std::vector<Symbol> Extent::symbols() const {
  std::vector<Symbol> found;
  collect_symbols(*this, found);
  return found;
}

std::int64_t Extent::evaluate(const Bindings& bindings) const { return value_of(*this, &bindings); }

std::int64_t Extent::typical() const { return value_of(*this, nullptr); }

Extent Extent::substitute(const std::map<std::string, Extent>& replacements) const {
  if (is_constant()) return *this;
  Extent total;
  for (const Term& term : terms_->all) {
    Extent product = term.coefficient;
    for (const AtomPointer& atom : term.factors) {
      if (atom->kind == Atom::Kind::kSymbol) {
        const auto found = replacements.find(atom->symbol.name);
        product *= found != replacements.end() ? found->second : of(atom->symbol);
      } else {
        product *= apply_atom(atom->kind, atom->left.substitute(replacements), atom->right.substitute(replacements));
      }
    }
    total += product;
  }
  return total;
}

std::size_t Extent::hash() const {
  std::size_t seed = stir(0, static_cast<std::size_t>(constant_));
  if (is_constant()) return seed;
  for (const Term& term : terms_->all) {
    seed = stir(seed, static_cast<std::size_t>(term.coefficient));
    for (const AtomPointer& atom : term.factors) seed = stir(seed, atom->hash);
  }
  return seed;
}

bool operator==(const Extent& a, const Extent& b) { return compare(a, b) == 0; }

Extent operator+(const Extent& a, const Extent& b) {
  if (a.is_constant() && b.is_constant()) return checked_add(a.constant_, b.constant_);
  Polynomial terms = ExtentAlgebra::terms(a);
  for (Term& term : ExtentAlgebra::terms(b)) terms.push_back(std::move(term));
  if (terms.size() > 2 * kMostTerms) throw too_complex();
  return ExtentAlgebra::sum(std::move(terms));
}

Extent operator-(const Extent& a, const Extent& b) {
  if (!a.is_constant() || !b.is_constant()) return a + b * -1;
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(a.constant_, b.constant_, &difference)) throw overflow(a.constant_, '-', b.constant_);
  return difference;
}

Extent operator*(const Extent& a, const Extent& b) {
  if (a.is_constant() && b.is_constant()) return checked_multiply(a.constant_, b.constant_);
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const Polynomial first = ExtentAlgebra::terms(a);
  const Polynomial second = ExtentAlgebra::terms(b);
  if (first.size() * second.size() > kMostTerms) throw too_complex();
  Polynomial products;
  for (const Term& left : first) {
    for (const Term& right : second) {
      Term& product = products.emplace_back(Term{checked_multiply(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(product.factors),
                 [](const AtomPointer& x, const AtomPointer& y) { return compare(*x, *y) < 0; });
      if (product.factors.size() > kMostFactors) throw too_complex();
    }
  }
  return ExtentAlgebra::sum(std::move(products));
}

Shape to_shape(const Dims& dims) { return {dims.begin(), dims.end()}; }

Extent element_count(const Shape& shape) {
  Extent count = 1;
  for (const Extent& extent : shape) count *= extent;
  return count;
}

bool is_static(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](const Extent& extent) { return extent.is_constant(); });
}

Dims evaluate(const Shape& shape, const Bindings& bindings) {
  Dims dims;
  dims.reserve(shape.size());
  for (const Extent& extent : shape) dims.push_back(extent.evaluate(bindings));
  return dims;
}

}  // namespace ingot
