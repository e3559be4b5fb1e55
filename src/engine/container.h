// The envelope of every file that Ingot keeps: a header, a datum, its tensors and a checksum.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/datum.h"

namespace ingot {

struct ContainerKind {
  std::string_view magic;  ///< Eight bytes.
  std::string_view noun;   ///< "engine", for messages.
  int version;             ///< The one that is written. Every one up to it is read.
};

using ByteSink = std::function<void(std::string_view)>;

/// Hands the file over piece by piece. Tensors are not copied.
void write_container(const ContainerKind& kind, const Datum& contents, const ByteSink& sink);

/// Whether the bytes begin as this kind does, allowing for one damaged byte and for truncation.
bool starts_like(const ContainerKind& kind, std::string_view bytes);

struct OpenedContainer {
  int version = 0;
  Datum contents;
};

/// Checks every byte. Tensors point into `bytes`, which must be aligned for them, and keep `owner` alive.
/// Throws kInvalidEngine, calling the file `subject`.
OpenedContainer read_container(const ContainerKind& kind, std::string_view bytes, std::shared_ptr<const void> owner,
                               const std::string& subject);

/// "SUBJECT is damaged: FAULT".
Error damaged(const std::string& subject, const std::string& fault);

}  // namespace ingot
