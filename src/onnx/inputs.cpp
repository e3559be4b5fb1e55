#include "onnx/inputs.h"

#include <algorithm>
#include <set>

#include "onnx/errors.h"
#include "onnx/limits.h"

namespace ingot::onnx {
namespace {

using Axes = std::vector<ValueInfoProto::Axis>;

std::string symbol_name(const ValueInfoProto& input, const Axes& axes, std::size_t axis) {
  const std::string_view name = axes[axis].symbol;
  // Exporters use these for any unknown extent, without meaning that they are equal.
  const bool anonymous = name.empty() || name == "?" || name == "None" || name == "-1" || name == "unk";
  std::string symbol = anonymous ? formatted("{}.{}", input.name, axis) : std::string(name);
  // The names of data-dependent extents have a #, and must stay apart.
  std::ranges::replace(symbol, '#', '_');
  return symbol;
}

std::vector<std::string> declared_shape(const Axes& axes) {
  std::vector<std::string> words;
  for (const auto& axis : axes) {
    words.push_back(axis.size >= 0 ? std::to_string(axis.size) : axis.symbol.empty() ? "?" : std::string(axis.symbol));
  }
  return words;
}

// A decoder's cache of keys and values, which is empty at the first step.
bool is_cache_length(const std::string& name) {
  return name.starts_with("past") && name.find('+') == std::string::npos;
}

/// The table in docs/onnx.md.
Symbol default_range(std::string name, const Axes& axes, std::size_t axis) {
  constexpr std::int64_t kLong = 1 << 20;
  const auto open_axes = std::ranges::count_if(axes, [](const auto& other) { return other.size < 0; });
  if (axis == 0) return {std::move(name), 1, 1, axes.size() <= 2 && open_axes == 1 ? kLong : 4096};
  if (is_cache_length(name)) return {std::move(name), 0, 127, 8192};
  if (axes.size() >= 4) return {std::move(name), 1, axes.size() == 4 ? 224 : 32, 8192};
  return {std::move(name), 1, 128, kLong};
}

void check_range(const ValueInfoProto& input, const Axes& axes, const ShapeRange& range) {
  for (const Dims* dims : {&range.min, &range.opt, &range.max}) {
    bool fits = dims->size() == axes.size();
    for (std::size_t i = 0; fits && i < axes.size(); ++i) fits = axes[i].size < 0 || axes[i].size == (*dims)[i];
    if (!fits) {
      throw error(ErrorCode::kInvalidArgument, "input '{}' has shape {} in the model, but was given {}", input.name,
                  declared_shape(axes), *dims)
          .hint(dims->size() == axes.size() ? "an extent that the model fixes changes only by exporting it again"
                                            : formatted("give {} extents", axes.size()));
    }
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (range.min[i] < 0 || range.min[i] > range.opt[i] || range.opt[i] > range.max[i] || range.max[i] > kMaxElements) {
      throw error(ErrorCode::kInvalidArgument,
                  "axis {} of input '{}' was given {}:{}:{}, but needs 0 <= min <= opt <= max <= 2^48", i, input.name,
                  range.min[i], range.opt[i], range.max[i]);
    }
  }
}

std::optional<Axes> axes_of(const ValueInfoProto& input, const std::vector<Profile>& profiles) {
  std::optional<Axes> axes = input.axes;
  for (const Profile& profile : profiles) {
    const auto found = profile.find(std::string(input.name));
    if (!axes && found != profile.end()) axes = Axes(found->second.opt.size());
  }
  if (axes && axes->size() > kMaxRank) {
    throw unsupported("input '{}' has rank {}, past the limit of {}", input.name, axes->size(), kMaxRank);
  }
  return axes;
}

/// A decoder's mask spans its cache and its new tokens. Exports give that length a name of its own and do not tie it to
/// the other two, yet the model fails with any other.
void fit_mask_to_cache(const std::vector<const ValueInfoProto*>& inputs, const std::vector<std::optional<Axes>>& axes,
                       OpenExtents& extents) {
  std::optional<std::int64_t> cached, fresh;
  std::set<std::string> mask_lengths, others;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto mentions = [&](std::string_view word) { return inputs[i]->name.find(word) != std::string_view::npos; };
    if (mentions("encoder") || mentions("cross")) continue;
    const bool mask = mentions("mask");
    for (std::size_t axis = 1; axes[i] && axis < axes[i]->size(); ++axis) {
      const std::string name = symbol_name(*inputs[i], *axes[i], axis);
      const bool open = (*axes[i])[axis].size < 0;
      const std::int64_t typical = open ? extents.at(name).symbol.typical : (*axes[i])[axis].size;
      if (open) (mask && axis + 1 == axes[i]->size() ? mask_lengths : others).insert(name);
      if (mask) continue;
      // PyTorch's newer exporter numbers the axes, which leaves the input's name to go by.
      const bool cache = is_cache_length(name) || (inputs[i]->name.starts_with("past") && axis + 2 == axes[i]->size());
      if (cache && open && !cached) cached = typical;
      if (!cache && axis == 1 && axes[i]->size() <= 3 && !fresh) fresh = typical;
    }
  }
  if (!cached || !fresh) return;
  for (const std::string& name : mask_lengths) {
    OpenExtent& length = extents.at(name);
    if (!length.given && !others.contains(name)) length.symbol.typical = std::min(*cached + *fresh, length.symbol.max);
  }
}

/// Axes that share a name get what all their ranges allow.
OpenExtents extents_of_profile(const std::vector<const ValueInfoProto*>& inputs,
                               const std::vector<std::optional<Axes>>& axes, const Profile& profile) {
  for (const auto& [name, range] : profile) require_input(inputs, name);
  std::map<std::string, Symbol> given, defaults;
  std::map<std::string, std::string_view> first_holder;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!axes[i]) continue;
    const auto range = profile.find(std::string(inputs[i]->name));
    if (range != profile.end()) check_range(*inputs[i], *axes[i], range->second);
    for (std::size_t axis = 0; axis < axes[i]->size(); ++axis) {
      if ((*axes[i])[axis].size >= 0) continue;
      const std::string name = symbol_name(*inputs[i], *axes[i], axis);
      if (range == profile.end()) {
        defaults.try_emplace(name, default_range(name, *axes[i], axis));
        continue;
      }
      const Symbol asked{name, range->second.min[axis], range->second.opt[axis], range->second.max[axis]};
      Symbol& symbol = given.try_emplace(name, asked).first->second;
      first_holder.try_emplace(name, inputs[i]->name);
      if (asked.min > symbol.max || asked.max < symbol.min) {
        const auto span = [](const Symbol& s) {
          return s.min == s.max ? formatted("{}", s.min) : formatted("{} to {}", s.min, s.max);
        };
        throw error(ErrorCode::kInvalidArgument,
                    "the model's extent '{}' was given as {} for input '{}', but as {} for input '{}'", name,
                    span(symbol), first_holder[name], span(asked), inputs[i]->name)
            .hint("axes with the same name must be equal");
      }
      symbol.min = std::max(symbol.min, asked.min);
      symbol.max = std::min(symbol.max, asked.max);
      symbol.typical = std::clamp(symbol.typical, symbol.min, symbol.max);
    }
  }
  OpenExtents extents;
  for (const auto& [name, symbol] : given) extents[name] = {symbol, true};
  for (const auto& [name, symbol] : defaults) extents.try_emplace(name, OpenExtent{symbol, false});
  fit_mask_to_cache(inputs, axes, extents);
  return extents;
}

}  // namespace

void require_input(const std::vector<const ValueInfoProto*>& inputs, std::string_view name) {
  if (std::ranges::find(inputs, name, &ValueInfoProto::name) != inputs.end()) return;
  std::vector<std::string> names;
  for (const ValueInfoProto* input : inputs) names.push_back(formatted("'{}'", input->name));
  throw error(ErrorCode::kInvalidArgument, "the model has no input named '{}'", name)
      .hint(names.empty() ? "it has no inputs at all" : "its inputs are " + join(names));
}

OpenExtents open_extents(const std::vector<const ValueInfoProto*>& inputs, const std::vector<Profile>& profiles) {
  std::vector<std::optional<Axes>> axes;
  axes.reserve(inputs.size());
  for (const ValueInfoProto* input : inputs) axes.push_back(axes_of(*input, profiles));

  OpenExtents extents;
  for (const Profile& profile : profiles.empty() ? std::vector<Profile>(1) : profiles) {
    for (const auto& [name, own] : extents_of_profile(inputs, axes, profile)) {
      OpenExtent& all = extents.try_emplace(name, own).first->second;
      all.symbol.min = std::min(all.symbol.min, own.symbol.min);
      all.symbol.max = std::max(all.symbol.max, own.symbol.max);
      all.given = all.given && own.given;
      all.opts.push_back(own.symbol.typical);
    }
  }
  return extents;
}

std::optional<Shape> input_shape(const ValueInfoProto& input, const std::vector<Profile>& profiles,
                                 const OpenExtents& extents) {
  const std::optional<Axes> axes = axes_of(input, profiles);
  if (!axes) return std::nullopt;
  Shape shape;
  for (std::size_t axis = 0; axis < axes->size(); ++axis) {
    const std::int64_t size = (*axes)[axis].size;
    shape.push_back(size >= 0 ? size : Extent::of(extents.at(symbol_name(input, *axes, axis)).symbol));
  }
  return shape;
}

}  // namespace ingot::onnx
