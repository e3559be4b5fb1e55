#pragma once

#include "ingot/engine.h"
#include "settings.h"
#include "trace.h"

// The blocks of the log, in the wording that scripts written for trtexec look for.

namespace ingot::tools {

void say_settings(const Settings& settings);
void say_device();
void say_shape_ranges(const Engine& engine);
void say_performance(const Trace& trace, const ReportSettings& settings);
void say_profile(const LayerProfile& profile);
void say_outputs(const Engine& engine, const NamedTensors& outputs);

}  // namespace ingot::tools
