#pragma once

// Slow to compile: include it only where JSON is written.
#include <nlohmann/json.hpp>
#include <string>

namespace ingot::tools {

using Json = nlohmann::ordered_json;

/// A model's names need not be valid UTF-8, so such bytes are replaced.
inline std::string dumped(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace ingot::tools
