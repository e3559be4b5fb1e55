#pragma once

#include "NvInfer.h"

/// Ingot loads no plugins. Programs often initialise them and need none, so this succeeds.
inline bool initLibNvInferPlugins(void* /*logger*/, const char* /*plugin_namespace*/) { return true; }
