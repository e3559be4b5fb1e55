#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Keeps the first of each name. One node of the model may become several, which then come together again.
inline void drop_repeated_origins(std::vector<std::string>& origins) {
  std::unordered_set<std::string> seen;
  std::erase_if(origins, [&](const std::string& origin) { return !seen.insert(origin).second; });
}

/// Appends those of `more` that are new.
inline void add_origins(std::vector<std::string>& origins, const std::vector<std::string>& more) {
  origins.insert(origins.end(), more.begin(), more.end());
  drop_repeated_origins(origins);
}

inline std::vector<std::string> origins_of(const std::vector<Node*>& nodes) {
  std::vector<std::string> origins;
  for (const Node* node : nodes) origins.insert(origins.end(), node->origins.begin(), node->origins.end());
  drop_repeated_origins(origins);
  return origins;
}

}  // namespace ingot
