#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::tools {

/// Rows of pixels, each red, green and blue.
struct Image {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::vector<std::uint8_t> pixels;
};

bool is_image(std::string_view bytes);
/// A JPEG or a PNG. Grey becomes three equal channels, and alpha is dropped.
Image read_image(const std::string& path);

/// Bilinear, over a window that widens as the image shrinks, as in Pillow and torchvision.
Image resized(const Image& image, std::int64_t height, std::int64_t width);

}  // namespace ingot::tools
