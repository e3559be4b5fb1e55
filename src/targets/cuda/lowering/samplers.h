#pragma once

#include "graph/ops/window.h"
#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

void set_enumerator(KernelWriter& kernel, const std::string& name, const std::string& type, int value);
/// What `for_each_tap` reads of Config.
void set_window(KernelWriter& kernel, const Window& window, const Shape& input_shape);

Candidates list_pool(const Site& site);
Candidates list_gather(const Site& site);
Candidates list_pad(const Site& site);
Candidates list_resize(const Site& site);

}  // namespace ingot::cuda
