#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot::onnx {

/// Reads a model, with its weights mapped in place. Symbols range over all the profiles, and are typical for the
/// first; an extent that the profiles leave no freedom is a constant. Inputs and outputs keep their names and order.
Graph import_file(const std::string& path, const std::vector<Profile>& profiles = {});

/// The same from memory, which is copied. External data is looked for in `folder`.
Graph import_bytes(std::string_view bytes, const std::string& folder, const std::vector<Profile>& profiles = {});

}  // namespace ingot::onnx
