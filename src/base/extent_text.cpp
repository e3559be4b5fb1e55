// Extents as text. The stored form is:
//
//     extent = term {"+" term}
//     term   = integer {"*" atom}
//     atom   = "s" length ":" name "[" min "," typical "," max "]" | ("d" | "n" | "x") "(" extent "," extent ")"
//
// where d is floor division, n the minimum and x the maximum.

#include <charconv>

#include "base/error.h"
#include "base/polynomial.h"

namespace ingot {
namespace {

constexpr std::string_view kAtomLetters = "sdnx";

class ExtentParser {
 public:
  explicit ExtentParser(std::string_view text) : rest_(text) {}

  Extent whole() {
    Extent result = sum(0);
    if (!rest_.empty()) fail();
    return result;
  }

 private:
  Extent sum(int depth) {
    if (depth > kDeepestAtom) fail();
    Extent total;
    do {
      Extent product = integer();
      while (accept('*')) product *= atom(depth);
      total += product;
    } while (accept('+'));
    return total;
  }

  Extent atom(int depth) {
    if (accept('s')) return symbol();
    const std::size_t kind = rest_.empty() ? std::string_view::npos : kAtomLetters.find(rest_.front());
    if (kind == std::string_view::npos) fail();
    rest_.remove_prefix(1);
    expect('(');
    const Extent left = sum(depth + 1);
    expect(',');
    const Extent right = sum(depth + 1);
    expect(')');
    return apply_atom(static_cast<Atom::Kind>(kind), left, right);
  }

  Extent symbol() {
    const auto length = static_cast<std::size_t>(integer());
    expect(':');
    if (length > rest_.size()) fail();
    Symbol read{std::string(rest_.substr(0, length))};
    rest_.remove_prefix(length);
    expect('[');
    read.min = integer();
    expect(',');
    read.typical = integer();
    expect(',');
    read.max = integer();
    expect(']');
    return Extent::of(read);
  }

  std::int64_t integer() {
    std::int64_t value = 0;
    const auto [end, status] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (status != std::errc{}) fail();
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  bool accept(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char wanted) {
    if (!accept(wanted)) fail();
  }

  [[noreturn]] void fail() const {
    throw error(ErrorCode::kInvalidEngine, "it goes wrong {} characters from its end", rest_.size());
  }

  std::string_view rest_;
};

std::string operand_text(const Extent& extent) {
  const bool bare = extent.is_constant() || extent.as_symbol() != nullptr;
  return formatted(bare ? "{}" : "({})", extent);
}

std::string atom_text(const Atom& atom, bool alone) {
  if (atom.kind == Atom::Kind::kSymbol) return atom.symbol.name;
  if (atom.kind == Atom::Kind::kFloorDiv) {
    return formatted(alone ? "{}/{}" : "({}/{})", operand_text(atom.left), operand_text(atom.right));
  }
  return formatted("{}({}, {})", atom.kind == Atom::Kind::kMin ? "min" : "max", atom.left, atom.right);
}

}  // namespace

std::string Extent::serialize() const {
  if (is_constant()) return std::to_string(constant_);
  std::string text;
  for (const Term& term : terms_->all) {
    text += (text.empty() ? "" : "+") + std::to_string(term.coefficient);
    for (const AtomPointer& atom : term.factors) {
      const Symbol& symbol = atom->symbol;
      text +=
          atom->kind == Atom::Kind::kSymbol
              ? formatted("*s{}:{}[{},{},{}]", symbol.name.size(), symbol.name, symbol.min, symbol.typical, symbol.max)
              : formatted("*{}({},{})", kAtomLetters[static_cast<std::size_t>(atom->kind)], atom->left.serialize(),
                          atom->right.serialize());
    }
  }
  return text;
}

Extent Extent::parse(std::string_view text) {
  try {
    return ExtentParser(text).whole();
  } catch (const Error& cause) {
    throw error(ErrorCode::kInvalidEngine, "a stored extent is damaged: {}", cause.message());
  }
}

std::string to_string(const Extent& extent) {
  if (extent.is_constant()) return std::to_string(extent.constant());
  std::string text;
  for (const Term& term : ExtentAlgebra::symbolic_terms(extent)) {
    const bool negative = term.coefficient < 0;
    const bool leading_minus = negative && text.empty();
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    std::vector<std::string> factors;
    const std::string magnitude = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (magnitude != "1" || term.factors.empty()) factors.push_back(magnitude);
    const bool alone = factors.empty() && term.factors.size() == 1 && !leading_minus;
    for (const AtomPointer& atom : term.factors) factors.push_back(atom_text(*atom, alone));
    text += join(factors, "*");
  }
  return text;
}

}  // namespace ingot
