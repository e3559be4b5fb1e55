#include "runtime/input_shapes.h"

#include "engine/symbols.h"
#include "graph/interpreter.h"

namespace ingot {
namespace {

// Why the shapes are outside the profile, or nothing if they are inside.
std::optional<std::string> profile_misfit(const Graph& graph, const std::vector<Dims>& shapes, const Profile& profile) {
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const std::string& name = graph.inputs()[i]->name;
    const ShapeRange& range = profile.at(name);
    for (std::size_t axis = 0; axis < shapes[i].size(); ++axis) {
      if (shapes[i][axis] >= range.min[axis] && shapes[i][axis] <= range.max[axis]) continue;
      return formatted("takes '{}' from {} to {}, not {}", name, range.min, range.max, shapes[i]);
    }
  }
  return std::nullopt;
}

void check_profiles(const Graph& graph, const std::vector<Dims>& shapes, const std::vector<Profile>& profiles) {
  std::vector<std::string> misfits;
  for (const Profile& profile : profiles) {
    const auto misfit = profile_misfit(graph, shapes, profile);
    if (!misfit) return;
    misfits.push_back(formatted("profile {} {}", misfits.size(), *misfit));
  }
  if (misfits.empty()) return;
  throw error(ErrorCode::kShapeOutsideProfile, "the input shapes fit no profile of this engine: {}",
              join(misfits, "; "))
      .hint("rebuild with a profile that holds them");
}

Error disagreement(const Graph& graph, const std::vector<Dims>& shapes, std::size_t index, std::size_t axis,
                   std::int64_t expected) {
  const Value& input = *graph.inputs()[index];
  const Extent& extent = input.shape()[axis];
  std::string source = "the other inputs";
  for (std::size_t other = index + 1; other-- > 0;) {
    const Shape& shape = graph.inputs()[other]->shape();
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] != extent || shapes[other][i] != expected) continue;
      source = formatted("input '{}' of shape {}", graph.inputs()[other]->name, shapes[other]);
    }
  }
  return error(ErrorCode::kShapeOutsideProfile, "input '{}' has shape {}, but its axis {} is {}, which is {} by {}",
               input.name, shapes[index], axis, extent, expected, source);
}

std::string advice_outside_range(const Graph& graph, const Extent& extent, std::int64_t value) {
  const Interval bounds = extent.bounds();
  const bool above = value > bounds.max;
  for (const Requirement& needed : graph.requirements) {
    if (needed.equal || needed.left != (above ? extent : bounds.min) || needed.right != (above ? bounds.max : extent))
      continue;
    return "the model itself sets this limit: " + needed.reason;
  }
  return above ? formatted("split the input, or rebuild with a maximum {} of at least {}", extent, value)
               : formatted("pad the input, or rebuild with a minimum {} of at most {}", extent, value);
}

Profile complete_profile(const Graph& graph, const Profile& given) {
  Bindings least, typical, most;
  for (const Value* input : graph.inputs()) {
    const auto found = given.find(input->name);
    if (found == given.end() || is_static(input->shape())) continue;
    bind_symbols(input->shape(), found->second.min, least);
    bind_symbols(input->shape(), found->second.opt, typical);
    bind_symbols(input->shape(), found->second.max, most);
  }
  Profile profile;
  for (const Value* input : graph.inputs()) {
    ShapeRange range = range_of(input->shape());
    for (int axis = 0; axis < input->rank(); ++axis) {
      const Symbol* symbol = input->shape()[axis].as_symbol();
      if (symbol == nullptr || !least.contains(symbol->name)) continue;
      range.min[axis] = least[symbol->name];
      range.opt[axis] = typical[symbol->name];
      range.max[axis] = most[symbol->name];
    }
    profile[input->name] = std::move(range);
  }
  return profile;
}

}  // namespace

void check_input_shape(const Graph& graph, std::size_t index, const Dims& dims) {
  const Value& input = *graph.inputs()[index];
  if (dims.size() != input.shape().size()) {
    throw error(ErrorCode::kInvalidArgument, "input '{}' has shape {}, but the model takes {} axes: {}", input.name,
                dims, input.rank(), input.shape());
  }
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const Extent& extent = input.shape()[axis];
    const Interval bounds = extent.bounds();
    if (dims[axis] < 0) {
      throw error(ErrorCode::kInvalidArgument, "input '{}' has shape {}, with a negative extent", input.name, dims);
    }
    if (dims[axis] >= bounds.min && dims[axis] <= bounds.max) continue;
    if (extent.is_constant()) {
      throw error(ErrorCode::kShapeOutsideProfile, "input '{}' has shape {}, but this engine takes {}", input.name,
                  dims, input.shape())
          .hint(formatted("give axis {} an extent of {}, or if the model leaves it open, rebuild with a range", axis,
                          extent));
    }
    throw error(ErrorCode::kShapeOutsideProfile, "input '{}' has shape {}, but this engine accepts {} from {} to {}",
                input.name, dims, extent, bounds.min, bounds.max)
        .hint(advice_outside_range(graph, extent, dims[axis]));
  }
}

Bindings bind_input_shapes(const Graph& graph, const std::vector<Dims>& shapes, const std::vector<Profile>& profiles) {
  Bindings bindings;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    check_input_shape(graph, i, shapes[i]);
    bind_symbols(graph.inputs()[i]->shape(), shapes[i], bindings);
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Dims expected = evaluate(graph.inputs()[i]->shape(), bindings);
    for (std::size_t axis = 0; axis < expected.size(); ++axis) {
      if (expected[axis] != shapes[i][axis]) throw disagreement(graph, shapes, i, axis, expected[axis]);
    }
  }
  check_profiles(graph, shapes, profiles);
  check_requirements(graph.requirements, bindings);
  return bindings;
}

std::vector<Profile> complete_profiles(const Graph& graph, const std::vector<Profile>& given) {
  if (given.empty()) return {complete_profile(graph, {})};
  std::vector<Profile> profiles;
  profiles.reserve(given.size());
  for (const Profile& profile : given) profiles.push_back(complete_profile(graph, profile));
  return profiles;
}

ShapeRange range_of(const Shape& shape) {
  ShapeRange range;
  for (const Extent& extent : shape) {
    const Interval bounds = extent.bounds();
    range.min.push_back(std::max<std::int64_t>(bounds.min, 0));
    range.opt.push_back(extent.typical());
    range.max.push_back(bounds.max);
  }
  return range;
}

Dims known_dims(const Shape& shape, const Bindings& bindings) {
  Dims dims;
  for (const Extent& extent : shape) dims.push_back(is_bound(extent, bindings) ? extent.evaluate(bindings) : -1);
  return dims;
}

}  // namespace ingot
