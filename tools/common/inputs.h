#pragma once

#include <string>
#include <vector>

#include "common/preprocess.h"
#include "ingot/report.h"

namespace ingot::tools {

/// The inputs of a model or an engine.
using Signature = std::vector<TensorInfo>;

/// A model's inputs, without a build. Throws what a build would, if they cannot be told.
Signature signature_of_model(const std::string& model_path, const BuildOptions& options);
/// An unknown name throws, with the list of real ones.
const TensorInfo& input_named(const Signature& signature, const std::string& name);
/// Throws unless the tensors name exactly the signature's inputs.
void require_all_inputs(const NamedTensors& tensors, const Signature& signature);

/// Converts among floating-point types, and among integer types where every value fits. Anything else throws.
Tensor in_type_of(const TensorInfo& input, const Tensor& tensor);

/// The arrays in those of `load_inputs`' arguments that name their own: the .npz files.
NamedTensors load_named_arrays(const std::vector<std::string>& arguments);
/// Each argument is FILE or NAME=FILE: an .npz, an .npy or an image. Images for the same input form a batch.
NamedTensors load_inputs(const std::vector<std::string>& arguments, const Signature& signature,
                         const Preprocessing& preprocessing);

}  // namespace ingot::tools
