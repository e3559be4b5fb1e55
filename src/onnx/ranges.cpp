#include "onnx/ranges.h"

#include <algorithm>

#include "base/log.h"

namespace ingot::onnx {
namespace {

using Needs = std::vector<const Requirement*>;

/// How far from a default typical value to look for one that fits.
constexpr std::int64_t kFarthestTypical = 4096;

/// The requirements on each extent, leaving out those that also depend on the data.
std::map<std::string, Needs> needs_by_extent(const std::vector<Requirement>& requirements, const OpenExtents& extents) {
  std::map<std::string, Needs> needs;
  for (const Requirement& needed : requirements) {
    std::vector<Symbol> symbols = needed.left.symbols();
    for (const Symbol& symbol : needed.right.symbols()) symbols.push_back(symbol);
    if (!std::ranges::all_of(symbols, [&](const Symbol& symbol) { return extents.contains(symbol.name); })) continue;
    for (const Symbol& symbol : symbols) {
      Needs& list = needs[symbol.name];
      if (list.empty() || list.back() != &needed) list.push_back(&needed);
    }
  }
  return needs;
}

/// A requirement that no value from `low` to `high` can meet, whatever the other extents are. Null if there is none.
const Requirement* excluding(const Needs& needs, const std::string& name, std::int64_t low, std::int64_t high) {
  const std::map<std::string, Extent> within{{name, Extent::of({name, low, low, high})}};
  for (const Requirement* needed : needs) {
    try {
      const auto compare = needed->equal ? is_equal : is_at_most;
      if (compare(needed->left.substitute(within), needed->right.substitute(within)) == Verdict::kDisproven)
        return needed;
    } catch (const Error&) {
      return needed;  // These sizes overflow, or divide by zero.
    }
  }
  return nullptr;
}

/// Cuts off both ends of the range as far as they are proven impossible, and notes why. `cause` is one such reason.
Symbol possible_part(const Needs& needs, OpenExtent& extent, const Requirement*& cause) {
  Symbol symbol = extent.symbol;
  for (const bool upper : {true, false}) {
    std::int64_t cut = 0;
    for (std::int64_t too_many = symbol.max - symbol.min + 1; too_many - cut > 1;) {
      // Most ranges lose nothing, which the first probe shows.
      const std::int64_t count = cut == 0 ? 1 : cut + (too_many - cut) / 2;
      const std::int64_t low = upper ? symbol.max - count + 1 : symbol.min;
      const Requirement* found = excluding(needs, symbol.name, low, low + count - 1);
      (found != nullptr ? cut : too_many) = count;
      if (found == nullptr) continue;
      cause = found;
      (upper ? extent.why_no_more : extent.why_no_less) = found->reason;
    }
    (upper ? symbol.max : symbol.min) += upper ? -cut : cut;
  }
  symbol.typical = std::clamp(symbol.typical, symbol.min, symbol.max);
  return symbol;
}

const Requirement* first_broken(const Needs& needs, const Bindings& bindings) {
  for (const Requirement* needed : needs) {
    try {
      const std::int64_t left = needed->left.evaluate(bindings);
      const std::int64_t right = needed->right.evaluate(bindings);
      if (needed->equal ? left != right : left > right) return needed;
    } catch (const Error&) {
      return needed;
    }
  }
  return nullptr;
}

/// The values nearest to the typical one that meet the needs, while the other extents keep theirs.
Dims nearest_fits(const Needs& needs, const Symbol& symbol, Bindings bindings, std::size_t most) {
  Dims fits;
  for (std::int64_t step = 0; step <= 2 * kFarthestTypical && fits.size() < most; ++step) {
    const std::int64_t value = bindings[symbol.name] = symbol.typical + (step % 2 == 1 ? step / 2 + 1 : -step / 2);
    if (value >= symbol.min && value <= symbol.max && first_broken(needs, bindings) == nullptr) fits.push_back(value);
  }
  return fits;
}

Error cannot_honour(const Requirement& cause, const std::string& asked, const std::string& works) {
  return error(ErrorCode::kInvalidArgument, "the model cannot take {}: {}", asked, cause.reason)
      .hint(works + "; give such shapes, or export the model with that axis dynamic");
}

bool fit_bounds(const std::map<std::string, Needs>& needs, OpenExtents& extents) {
  bool changed = false;
  for (const auto& [name, list] : needs) {
    OpenExtent& extent = extents.at(name);
    const Requirement* cause = nullptr;
    const Symbol possible = possible_part(list, extent, cause);
    if (cause == nullptr) continue;
    const std::string works = possible.min == possible.max
                                  ? formatted("{} = {}", name, possible.min)
                                  : formatted("{} from {} to {}", name, possible.min, possible.max);
    if (extent.given) {
      throw cannot_honour(*cause, formatted("{} from {} to {}", name, extent.symbol.min, extent.symbol.max),
                          "it works for " + works);
    }
    log_line(possible.min == possible.max ? Severity::kWarning : Severity::kVerbose,
             formatted("the engine takes only {}, because {}", works, cause->reason));
    extent.symbol = possible;
    changed = true;
  }
  return changed;
}

bool fit_typical_values(const std::map<std::string, Needs>& needs, OpenExtents& extents) {
  Bindings typical;
  for (const auto& [name, extent] : extents) typical[name] = extent.symbol.typical;
  bool changed = false;
  // A total is better raised to the sum of its parts than a part lowered to fit.
  for (const bool may_lower : {false, true}) {
    for (const auto& [name, list] : needs) {
      OpenExtent& extent = extents.at(name);
      if (extent.given || first_broken(list, typical) == nullptr) continue;
      const Dims fits = nearest_fits(list, extent.symbol, typical, 1);
      if (fits.empty() || (fits[0] < extent.symbol.typical && !may_lower)) continue;
      typical[name] = extent.symbol.typical = fits[0];
      changed = true;
    }
  }
  for (const auto& [name, list] : needs) {
    const OpenExtent& extent = extents.at(name);
    const Requirement* cause = first_broken(list, typical);
    if (cause == nullptr || !extent.given) continue;
    const Dims fits = nearest_fits(list, extent.symbol, typical, 2);
    if (fits.empty()) continue;
    throw cannot_honour(*cause, formatted("the opt shapes, where {} is {}", name, extent.symbol.typical),
                        formatted("it works where {} is {}", name, join(fits, " or ")));
  }
  return changed;
}

}  // namespace

bool fit_ranges(const std::vector<Requirement>& requirements, OpenExtents& extents) {
  const std::map<std::string, Needs> needs = needs_by_extent(requirements, extents);
  const bool narrowed = fit_bounds(needs, extents);
  return fit_typical_values(needs, extents) || narrowed;
}

void note_narrowing(const OpenExtents& extents, std::vector<Requirement>& requirements) {
  for (const auto& [name, extent] : extents) {
    const Extent own = Extent::of(extent.symbol);
    if (extent.given || own.is_constant()) continue;
    if (!extent.why_no_less.empty()) requirements.push_back({extent.symbol.min, own, false, extent.why_no_less});
    if (!extent.why_no_more.empty()) requirements.push_back({own, extent.symbol.max, false, extent.why_no_more});
  }
}

}  // namespace ingot::onnx
