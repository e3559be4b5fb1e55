#pragma once

#include <string>
#include <vector>

#include "common/inputs.h"

namespace ingot::tools {

/// The arrays and images in a folder, or else `path` itself.
std::vector<std::string> sample_files(const std::string& path);

/// Samples from an .npz, an .npy, an image, or a folder of those, read one file at a time. An array that holds many
/// is cut along its first axis into batches of the size that is tuned for.
SampleSource open_samples(const std::string& path, const Signature& signature, const Preprocessing& preprocessing);

}  // namespace ingot::tools
