#pragma once

#include <string_view>

namespace ingot::tools {

/// The files of page/ as one document, on either side of the place for its JSON.
std::string_view page_before_data();
std::string_view page_after_data();

}  // namespace ingot::tools
