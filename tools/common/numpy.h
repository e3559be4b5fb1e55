#pragma once

#include <string>

#include "common/files.h"
#include "ingot/options.h"

namespace ingot::tools {

/// By its extension.
bool names_arrays(const std::string& path);

bool is_npy(std::string_view bytes);
bool is_npz(std::string_view bytes);

/// Takes any byte order and Fortran order. The tensor points into `contents` where it can.
Tensor parse_npy(const FileContents& contents);
Tensor read_npy(const std::string& path);
/// Takes stored and compressed archives, of any size.
NamedTensors read_npz(const std::string& path);

/// NumPy has no bfloat16, so that type is written as float32.
void write_npy(const std::string& path, const Tensor& tensor);
void write_npz(const std::string& path, const NamedTensors& tensors);

}  // namespace ingot::tools
