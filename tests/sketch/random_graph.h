#pragma once

#include "sketch/sketch.h"

namespace ingot::test {

/// Grows a graph of about `steps` operators from the sketch's seed. It has shared values, views, broadcasts,
/// spelled-out patterns and inner values that are also outputs. Every function in it is continuous and every value
/// stays near 1, so that rounding errors stay small.
void draw_random_graph(Sketch& s, int steps);

}  // namespace ingot::test
