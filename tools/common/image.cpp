#include "common/image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>

// After <cstdio>, which jpeglib.h uses and does not include.
#include <jerror.h>
#include <jpeglib.h>
#include <png.h>

#include "common/files.h"
#include "common/text.h"

namespace ingot::tools {
namespace {

constexpr std::string_view kJpegMagic = "\xff\xd8\xff";
constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::int64_t kMaxPixels = std::int64_t{1} << 28;

Image blank_image(std::int64_t height, std::int64_t width) {
  if (height < 1 || width < 1 || height > kMaxPixels / width) {
    throw bad_argument("an image must have from 1 to {} pixels, not {}x{}", kMaxPixels, height, width);
  }
  return {height, width, std::vector<std::uint8_t>(height * width * 3)};
}

// Both libraries want an error handler that does not return. Ours throw.
[[noreturn]] void throw_jpeg_error(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  throw bad_argument("the JPEG cannot be decoded: {}", message.data());
}

Image decode_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = throw_jpeg_error;
  errors.emit_message = [](j_common_ptr source, int level) {
    // Left alone, the library would paint the missing part grey.
    const int code = source->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER)) throw_jpeg_error(source);
  };
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> cleanup(&decoder, jpeg_destroy_decompress);

  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  Image image = blank_image(decoder.image_height, decoder.image_width);
  const bool inks = decoder.num_components == 4;
  decoder.out_color_space = inks ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&decoder);
  std::vector<std::uint8_t> ink_row(image.width * 4);
  for (std::int64_t y = 0; y < image.height; ++y) {
    std::uint8_t* row = &image.pixels[y * image.width * 3];
    JSAMPROW target = inks ? ink_row.data() : row;
    jpeg_read_scanlines(&decoder, &target, 1);
    for (std::int64_t x = 0; inks && x < image.width; ++x) {  // Stored inverted: 255 is no ink.
      for (int c = 0; c < 3; ++c) row[x * 3 + c] = (ink_row[x * 4 + c] * ink_row[x * 4 + 3] + 127) / 255;
    }
  }
  return image;
}

struct PngDecoder {
  png_structp state = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp message) { throw bad_argument("the PNG cannot be decoded: {}", message); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(state);
  ~PngDecoder() { png_destroy_read_struct(&state, &info, nullptr); }
};

Image decode_png(std::string_view bytes) {
  const PngDecoder png;
  png_set_read_fn(png.state, &bytes, [](png_structp state, png_bytep target, std::size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(state));
    if (count > rest.size()) png_error(state, "the file is cut short");
    std::memcpy(target, rest.data(), count);
    rest.remove_prefix(count);
  });
  png_read_info(png.state, png.info);
  Image image = blank_image(png_get_image_height(png.state, png.info), png_get_image_width(png.state, png.info));
  png_set_expand(png.state);
  png_set_strip_16(png.state);
  png_set_strip_alpha(png.state);
  png_set_gray_to_rgb(png.state);
  const int passes = png_set_interlace_handling(png.state);
  png_read_update_info(png.state, png.info);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::int64_t y = 0; y < image.height; ++y)
      png_read_row(png.state, &image.pixels[y * image.width * 3], nullptr);
  }
  return image;
}

/// Scales each row to `width` and transposes, so that two calls resize both axes.
Image scale_rows_and_transpose(const Image& image, std::int64_t width) {
  Image result = blank_image(width, image.height);
  const double step = static_cast<double>(image.width) / static_cast<double>(width);
  const double radius = std::max(step, 1.0);
  std::vector<double> weights;
  for (std::int64_t x = 0; x < width; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * step;
    const auto first = std::max<std::int64_t>(std::llround(centre - radius), 0);
    const auto end = std::min<std::int64_t>(std::llround(centre + radius), image.width);
    weights.clear();
    double total = 0;
    for (std::int64_t i = first; i < end; ++i) {
      total += weights.emplace_back(std::max(0.0, 1 - std::abs(static_cast<double>(i) + 0.5 - centre) / radius));
    }
    for (std::int64_t y = 0; y < image.height; ++y) {
      const std::uint8_t* source = &image.pixels[(y * image.width + first) * 3];
      for (int c = 0; c < 3; ++c) {
        double sum = 0;
        for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * source[i * 3 + c];
        result.pixels[(x * image.height + y) * 3 + c] = static_cast<std::uint8_t>(std::lround(sum / total));
      }
    }
  }
  return result;
}

}  // namespace

bool is_image(std::string_view bytes) { return bytes.starts_with(kJpegMagic) || bytes.starts_with(kPngMagic); }

Image read_image(const std::string& path) {
  const FileContents contents = read_file(path);
  try {
    if (!is_image(contents.bytes)) throw bad_argument("this is neither a JPEG nor a PNG");
    return contents.bytes.starts_with(kJpegMagic) ? decode_jpeg(contents.bytes) : decode_png(contents.bytes);
  } catch (Error& error) {
    throw error.during(fmt::format("reading '{}'", path));
  }
}

Image resized(const Image& image, std::int64_t height, std::int64_t width) {
  if (height == image.height && width == image.width) return image;
  return scale_rows_and_transpose(scale_rows_and_transpose(image, width), height);
}

}  // namespace ingot::tools
