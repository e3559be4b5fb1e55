#pragma once

#include <functional>
#include <string>
#include <vector>

#include "builder/pipeline.h"
#include "sketch/sketch.h"

namespace ingot::test {

BuildOptions for_dla(const std::string& target = "dla:orin");

/// Builds quietly. Without `chains`, the options name the target.
Engine build_sketch(const Sketch& s, const BuildOptions& options, std::vector<TargetChain> chains = {});

std::vector<Tensor> run_engine(const Engine& engine, const std::vector<Tensor>& inputs);

/// Fails the test unless the engine is within the error that float16 is allowed, on fresh inputs.
void expect_accurate(Sketch& s, const Engine& engine);

int count_pieces(const Engine& engine);
/// The distinct reasons for which nodes are not on the DLA, one a line.
std::string reasons(const Engine& engine);
/// The text of the Error that `call` throws, or nothing.
std::string failure_of(const std::function<void()>& call);

}  // namespace ingot::test
