#include "common/inputs.h"

#include <algorithm>
#include <cmath>

#include "common/console.h"
#include "common/files.h"
#include "common/image.h"
#include "common/numpy.h"
#include "common/text.h"
#include "ingot/build.h"

namespace ingot::tools {
namespace {

std::string input_names(const Signature& signature) {
  std::vector<std::string> names;
  for (const TensorInfo& input : signature) names.push_back("'" + input.name + "'");
  return names.empty() ? "none" : joined(names);
}

/// Names and paths may both hold '=', so the model's names decide where to cut.
std::pair<std::string, std::string> name_and_path(const std::string& argument, const Signature& signature) {
  if (file_exists(argument)) return {"", argument};
  for (const TensorInfo& input : signature) {
    if (argument.starts_with(input.name + "=")) return {input.name, argument.substr(input.name.size() + 1)};
  }
  const std::size_t cut = argument.find('=');
  if (cut == std::string::npos) return {"", argument};
  return {argument.substr(0, cut), argument.substr(cut + 1)};
}

bool fits_model(const TensorInfo& input, const Dims& dims) {
  const auto fits = [](std::int64_t declared, std::int64_t given) { return declared < 0 || declared == given; };
  return std::ranges::equal(input.dims, dims, fits);
}

std::string shape_hint(const TensorInfo& input, const Dims& dims) {
  if (!input.dims.empty()) {
    Dims batched = dims;
    batched.insert(batched.begin(), input.dims[0]);
    if (fits_model(input, batched)) return "add a batch axis, as in x[None]";
  }
  if (dims.size() == 4 && fits_model(input, {dims[0], dims[3], dims[1], dims[2]})) {
    return "put the channels first, as in x.transpose(0, 3, 1, 2)";
  }
  if (dims.size() == 4 && fits_model(input, {dims[0], dims[2], dims[3], dims[1]})) {
    return "put the channels last, as in x.transpose(0, 2, 3, 1)";
  }
  return "give it that shape, or export the model and build again for the shape that it has";
}

void require_model_shape(const TensorInfo& input, const Dims& dims) {
  if (fits_model(input, dims)) return;
  throw bad_argument("input '{}' has shape {}, but the model takes [{}]", input.name, dims_text(dims),
                     joined(input.shape))
      .hint(shape_hint(input, dims));
}

}  // namespace

Signature signature_of_model(const std::string& model_path, const BuildOptions& build_options) {
  const BuildOptions options{
      .target = "reference", .profiles = build_options.profiles, .input_values = build_options.input_values};
  const MutedLog muted;  // The build that follows says the same things.
  const ModelReport report = inspect_model(model_path, options);
  if (report.inputs.empty() && !report.blockers.empty()) return build(model_path, options).inputs();
  return report.inputs;
}

const TensorInfo& input_named(const Signature& signature, const std::string& name) {
  const auto found = std::ranges::find(signature, name, &TensorInfo::name);
  if (found == signature.end()) {
    const char* advice = name == "arr_0" ? "; name each array, as in numpy.savez(file, NAME=x)" : "";
    throw bad_argument("the model has no input '{}'", name).hint("its inputs are " + input_names(signature) + advice);
  }
  return *found;
}

void require_all_inputs(const NamedTensors& tensors, const Signature& signature) {
  for (const auto& entry : tensors) input_named(signature, entry.first);
  for (const TensorInfo& input : signature) {
    if (tensors.contains(input.name)) continue;
    throw bad_argument("input '{}' ({}, [{}]) is missing", input.name, to_string(input.dtype), joined(input.shape))
        .hint("give an .npz file with an array for each of " + input_names(signature));
  }
}

Tensor in_type_of(const TensorInfo& input, const Tensor& tensor) {
  if (tensor.dtype() == input.dtype) return tensor;
  const bool integers = is_integer(tensor.dtype()) && is_integer(input.dtype);
  if (!integers && !(is_float(tensor.dtype()) && is_float(input.dtype))) {
    throw bad_argument("input '{}' is {}, but the model takes {}", input.name, to_string(tensor.dtype()),
                       to_string(input.dtype))
        .hint(fmt::format("if the values are as they should be, save them with .astype('{}')", to_string(input.dtype)));
  }
  Tensor converted = tensor.converted(input.dtype);
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double before = tensor.number_at(i), after = converted.number_at(i);
    if (integers ? before != after : std::isinf(after) && !std::isinf(before)) {
      throw bad_argument("input '{}' holds {}, which the model's {} cannot", input.name, before,
                         to_string(input.dtype));
    }
  }
  return converted;
}

NamedTensors load_named_arrays(const std::vector<std::string>& arguments) {
  NamedTensors tensors;
  for (const std::string& path : arguments) {
    if (file_exists(path) && is_npz(read_file(path).bytes)) tensors.merge(read_npz(path));
  }
  return tensors;
}

NamedTensors load_inputs(const std::vector<std::string>& arguments, const Signature& signature,
                         const Preprocessing& preprocessing) {
  NamedTensors tensors;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    const TensorInfo& input = input_named(signature, name);
    require_model_shape(input, tensor.dims());
    if (!tensors.emplace(name, in_type_of(input, tensor)).second) throw bad_argument("input '{}' is given twice", name);
  };

  std::map<std::string, std::vector<std::string>> image_paths;
  for (const std::string& argument : arguments) {
    auto [name, path] = name_and_path(argument, signature);
    const FileContents contents = read_file(path);
    if (is_npz(contents.bytes)) {
      if (!name.empty()) throw bad_argument("'{}' names its own arrays", path).hint("leave out '" + name + "='");
      for (const auto& [key, tensor] : read_npz(path)) add(key, tensor);
      continue;
    }
    if (!is_npy(contents.bytes) && !is_image(contents.bytes)) {
      throw bad_argument("'{}' is {}", path, contents.bytes.empty() ? "empty" : "not an .npz, .npy, JPEG or PNG file")
          .hint("write one with numpy.savez, keyed by the model's inputs: " + input_names(signature));
    }
    if (name.empty() && signature.size() != 1) {
      throw bad_argument("'{}' does not say which input it is for", path)
          .hint("write NAME=FILE; the inputs are " + input_names(signature));
    }
    if (name.empty()) name = signature[0].name;
    if (is_npy(contents.bytes)) {
      add(name, read_npy(path));
    } else {
      image_paths[name].push_back(path);
    }
  }
  for (const auto& [name, paths] : image_paths) {
    add(name, load_images(paths, input_named(signature, name), preprocessing));
  }
  require_all_inputs(tensors, signature);
  return tensors;
}

}  // namespace ingot::tools
