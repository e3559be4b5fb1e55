#pragma once

/// The whole C++ API. Everything in it reports failure by throwing `ingot::Error`.
///
///     ingot::BuildOptions options;
///     options.precision = ingot::Precision::kFp16;
///     ingot::build("model.onnx", options).save("model.engine");
///
///     ingot::Context context(ingot::Engine::load("model.engine"));
///     ingot::NamedTensors outputs = context.run({{"input", image}});

#include "ingot/build.h"
#include "ingot/compare.h"
#include "ingot/context.h"
#include "ingot/dataflow.h"
#include "ingot/device.h"
#include "ingot/engine.h"
#include "ingot/error.h"
#include "ingot/log.h"
#include "ingot/model.h"
