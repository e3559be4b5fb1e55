#pragma once

#include <string>

#include "ingot/engine.h"
#include "trace.h"

// The files that trtexec writes, in its layouts.

namespace ingot::tools {

void export_times(const std::string& path, const Trace& trace);
void export_profile(const std::string& path, const LayerProfile& profile);
void export_outputs(const std::string& path, const Engine& engine, const NamedTensors& outputs);
/// One file for each tensor, in the working folder: NAME.ROLE.1.3.8.8.fp32.raw.
void export_raw_bindings(const NamedTensors& tensors, const std::string& role);

}  // namespace ingot::tools
