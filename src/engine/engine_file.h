#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/container.h"
#include "engine/contents.h"

namespace ingot {

inline constexpr ContainerKind kEngineFile{"\x89INGOT\r\n", "engine", 1};

void write_engine(const EngineContents& contents, const Metadata& metadata, const ByteSink& sink);

struct OpenedEngine {
  EngineContents contents;
  Metadata metadata;
};

/// Weights point into `bytes` and keep `owner` alive. Throws kInvalidEngine, calling the file `subject`.
OpenedEngine read_engine(std::string_view bytes, std::shared_ptr<const void> owner, const std::string& subject);

bool starts_like_tensorrt_engine(std::string_view bytes);

}  // namespace ingot
