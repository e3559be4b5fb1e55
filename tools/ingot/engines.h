#pragma once

#include "commands.h"
#include "ingot/compare.h"
#include "ingot/context.h"

namespace ingot::tools {

/// Builds the model that the arguments name, showing progress. `options` are theirs, or derived from theirs.
Engine build_engine(const Arguments& arguments, BuildOptions options);

/// Against the model that the arguments name, on their `--data`, or else on `fallback`, or else on synthetic inputs.
Comparison compare_with_model(const Arguments& arguments, const Engine& engine, SampleSource fallback = {});

SampleSource one_sample(const NamedTensors& inputs);

/// A context, and the inputs that `--input` names.
struct Session {
  Context context;
  NamedTensors inputs;
};

/// Loads an engine, or builds a model for the shapes of its inputs. With `make_up_inputs`, having no `--input` means
/// synthetic ones.
Session open_session(const Arguments& arguments, bool make_up_inputs = false);

/// To an .npy file if the path says so, otherwise to an .npz.
void save_outputs(const std::string& path, const NamedTensors& outputs);

}  // namespace ingot::tools
