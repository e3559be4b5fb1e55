#include "common/preprocess.h"

#include <algorithm>
#include <cmath>

#include "common/image.h"
#include "common/text.h"

namespace ingot::tools {
namespace {

struct ImageLayout {
  bool channels_last = false;
  std::int64_t channels = 0, height = 0, width = 0;  // Negative where open.
};

ImageLayout image_layout_of(const TensorInfo& input) {
  const auto is_channels = [](std::int64_t extent) { return extent == 1 || extent == 3; };
  if (input.dims.size() == 3 || input.dims.size() == 4) {
    const std::int64_t* last = &input.dims[input.dims.size() - 3];
    if (is_channels(last[0])) return {false, last[0], last[1], last[2]};
    if (is_channels(last[2])) return {true, last[2], last[0], last[1]};
  }
  throw bad_argument("input '{}' has shape [{}], which is not that of an image with 1 or 3 channels", input.name,
                     joined(input.shape))
      .hint("give it an .npy or .npz file");
}

Image scaled_for(const Image& image, const ImageLayout& layout, const Dims& resize) {
  if (resize.size() == 2) return resized(image, resize[0], resize[1]);
  if (resize.size() == 1) {
    const std::int64_t shorter = std::min(image.height, image.width);
    return resized(image, image.height * resize[0] / shorter, image.width * resize[0] / shorter);
  }
  return resized(image, layout.height < 0 ? image.height : layout.height,
                 layout.width < 0 ? image.width : layout.width);
}

/// Models give their means for pixels of 0 to 1 or of 0 to 255, and the wrong kind yields plausible nonsense.
void require_mean_among_pixels(const Preprocessing& preprocessing) {
  const double mean = *std::ranges::max_element(preprocessing.mean), brightest = 255 * preprocessing.scale;
  if (mean <= 2 * brightest) return;
  throw bad_argument("--mean is {}, but the scaled pixels only reach {:g}", mean, brightest)
      .hint("for a mean in pixels of 0 to 255, add --scale 1");
}

void check_preprocessing(const Preprocessing& preprocessing, const TensorInfo& input, std::int64_t channels) {
  for (const auto* values : {&preprocessing.mean, &preprocessing.deviation}) {
    if (values->size() != 1 && std::ssize(*values) != channels) {
      throw bad_argument("--mean and --std take one value or one for each channel, and input '{}' has {}", input.name,
                         channels);
    }
  }
  if (std::ranges::count(preprocessing.deviation, 0.0) > 0) throw bad_argument("--std cannot be zero");
  if (is_float(input.dtype)) return require_mean_among_pixels(preprocessing);
  if (input.dtype == DType::kInt8 || input.dtype == DType::kBool) {
    throw bad_argument("input '{}' is {}, which cannot hold pixels", input.name, to_string(input.dtype));
  }
  const Preprocessing plain;
  const bool scales = preprocessing.scale != plain.scale && preprocessing.scale != 1;
  if (scales || preprocessing.mean != plain.mean || preprocessing.deviation != plain.deviation) {
    throw bad_argument("input '{}' is {} and takes plain pixels", input.name, to_string(input.dtype))
        .hint("leave out --scale, --mean and --std");
  }
}

/// Writes the centre of the image, at the layout's size.
void store_pixels(const Image& image, const ImageLayout& layout, const Preprocessing& steps, float* target) {
  const auto margin = [](std::int64_t excess) { return std::lrint(static_cast<double>(excess) / 2); };
  const std::int64_t top = margin(image.height - layout.height), left = margin(image.width - layout.width);
  for (std::int64_t y = 0; y < layout.height; ++y) {
    for (std::int64_t x = 0; x < layout.width; ++x) {
      const std::uint8_t* rgb = &image.pixels[((top + y) * image.width + left + x) * 3];
      for (std::int64_t c = 0; c < layout.channels; ++c) {
        const double pixel = layout.channels == 1 ? std::round(0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2])
                                                  : rgb[steps.bgr ? 2 - c : c];
        const std::int64_t index = layout.channels_last ? (y * layout.width + x) * layout.channels + c
                                                        : (c * layout.height + y) * layout.width + x;
        target[index] = static_cast<float>((pixel * steps.scale - steps.mean[c % steps.mean.size()]) /
                                           steps.deviation[c % steps.deviation.size()]);
      }
    }
  }
}

}  // namespace

Tensor load_images(const std::vector<std::string>& paths, const TensorInfo& input, const Preprocessing& preprocessing) {
  const ImageLayout declared = image_layout_of(input);
  check_preprocessing(preprocessing, input, declared.channels);
  Preprocessing steps = preprocessing;
  if (!is_float(input.dtype)) steps.scale = 1;

  Tensor batch;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const Image image = scaled_for(read_image(paths[i]), declared, steps.resize);
    ImageLayout layout = declared;
    if (layout.height < 0) layout.height = image.height;
    if (layout.width < 0) layout.width = image.width;
    if (image.height < layout.height || image.width < layout.width) {
      throw bad_argument("--resize makes '{}' {}x{}, but input '{}' needs {}x{}", paths[i], image.height, image.width,
                         input.name, layout.height, layout.width);
    }
    Dims dims = layout.channels_last ? Dims{layout.height, layout.width, layout.channels}
                                     : Dims{layout.channels, layout.height, layout.width};
    const std::int64_t image_size = element_count(dims);
    if (input.dims.size() == 4 || paths.size() > 1) dims.insert(dims.begin(), std::ssize(paths));
    if (i == 0) batch = Tensor(DType::kFloat32, dims);
    if (dims != batch.dims()) {
      throw bad_argument("'{}' and '{}' differ in size, so they cannot share a batch", paths[0], paths[i])
          .hint("give --resize HEIGHTxWIDTH");
    }
    store_pixels(image, layout, steps, batch.as<float>().data() + i * image_size);
  }
  return batch.converted(input.dtype);
}

}  // namespace ingot::tools
