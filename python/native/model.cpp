#include "binding.h"
#include "shared/layers.h"

namespace ingot::python {
namespace {

nb::list lenient_texts(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(lenient_text(text));
  return list;
}

nb::list nodes_of(const ModelOutline& outline) {
  nb::list nodes;
  for (const ModelOutline::Node& node : outline.nodes) {
    nodes.append(nb::make_tuple(lenient_text(node.name), static_cast<int>(compat::layer_type_of(node.op)),
                                lenient_texts(node.inputs), lenient_texts(node.outputs)));
  }
  return nodes;
}

void bind_outline(nb::module_& module) {
  using Outline = const ModelOutline&;
  nb::class_<ModelOutline>(module, "Outline")
      .def_prop_ro("inputs", [](Outline outline) { return lenient_texts(outline.inputs); })
      .def_prop_ro("outputs", [](Outline outline) { return lenient_texts(outline.outputs); })
      .def_prop_ro("blockers", [](Outline outline) { return lenient_texts(outline.blockers); })
      .def("nodes", nodes_of)
      .def("pin_pattern",
           [](Outline outline, std::size_t node) { return lenient_text(outline.nodes.at(node).pin_pattern); })
      .def("usable_ranges", compat::usable_ranges)
      .def("tensor", [](Outline outline, const std::string& name) -> std::optional<std::tuple<std::string, Dims>> {
        const auto found = outline.tensors.find(name);
        if (found == outline.tensors.end()) return std::nullopt;
        return std::tuple(to_string(found->second.dtype), found->second.dims);
      });
}

}  // namespace

std::vector<Profile> profiles_of(const ProfileTuples& tuples) {
  std::vector<Profile> profiles;
  for (const auto& ranges : tuples) {
    Profile& profile = profiles.emplace_back();
    for (const auto& [name, bounds] : ranges) {
      profile[name] = {std::get<0>(bounds), std::get<1>(bounds), std::get<2>(bounds)};
    }
  }
  return profiles;
}

void bind_model(nb::module_& module) {
  bind_outline(module);
  module.def("supports_operator", [](const std::string& op) { return supports_operator(op); });
  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load, WithoutGil())
      .def_static("deserialize",
                  [](const HostArray& bytes, const std::string& folder) {
                    return without_gil([&] { return Model::deserialize(bytes_of(bytes), folder); });
                  })
      .def("with_edits",
           [](const Model& model, const NamedShapes& shapes, const std::vector<std::string>& outputs,
              const std::map<std::string, std::string>& tensor_names,
              const std::map<std::size_t, std::string>& node_names) {
             return model.with_edits({shapes, outputs, tensor_names, node_names});
           })
      .def(
          "outline",
          [](const Model& model, const ProfileTuples& profiles) { return model.outline(profiles_of(profiles)); },
          WithoutGil())
      .def(
          "nodes_fit_for_dla",
          [](const Model& model, const ProfileTuples& profiles, bool int8) {
            return compat::nodes_fit_for_dla(model, profiles_of(profiles), int8);
          },
          WithoutGil());
}

}  // namespace ingot::python
