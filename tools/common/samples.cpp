#include "common/samples.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/files.h"
#include "common/numpy.h"
#include "common/text.h"

namespace ingot::tools {
namespace {

bool names_image(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png";
}

const Dims& tuned_dims(const TensorInfo& input) { return input.range.opt.empty() ? input.dims : input.range.opt; }

std::int64_t tuned_batch(const TensorInfo& input) { return std::max<std::int64_t>(tuned_dims(input).at(0), 1); }

/// `count` rows from `first` on, going round at the end.
Tensor rows_of(const Tensor& array, std::int64_t first, std::int64_t count) {
  Dims dims = array.dims();
  const std::int64_t rows = std::exchange(dims[0], count);
  Tensor result(array.dtype(), dims);
  const std::size_t row_bytes = array.bytes() / rows;
  for (std::int64_t i = 0; i < count && row_bytes > 0; ++i) {
    std::memcpy(static_cast<char*>(result.data()) + i * row_bytes,
                static_cast<const char*>(array.data()) + (first + i) % rows * row_bytes, row_bytes);
  }
  return result;
}

/// One input's array from a file, seen as a list of samples.
class SampleArray {
 public:
  SampleArray(const TensorInfo& input, Tensor array)
      : input_(&input), given_(dims_text(array.dims())), array_(std::move(array)) {
    if (array_.rank() + 1 == std::ssize(input.dims)) {
      Dims dims = array_.dims();
      dims.insert(dims.begin(), 1);
      array_ = array_.reshaped(dims);
    }
  }

  /// The builder would find this too, but could not name the file.
  void require_fitting_shape() const {
    const Dims found = sample(0).dims();
    const auto fits = [](std::int64_t extent, std::int64_t wanted) { return wanted < 0 || extent == wanted; };
    if (input_->dims.empty() || std::ranges::equal(found, input_->dims, fits)) return;
    throw bad_argument("an array of {} holds no samples for input '{}', which is [{}]", given_, input_->name,
                       joined(input_->shape));
  }

  std::int64_t count() const {
    if (has_sample_axis()) return array_.dims()[0];
    return is_whole() ? 1 : (array_.dims()[0] + tuned_batch(*input_) - 1) / tuned_batch(*input_);
  }

  Tensor sample(std::int64_t index) const {
    if (has_sample_axis()) {
      return in_type_of(*input_, rows_of(array_, index, 1).reshaped({array_.dims().begin() + 1, array_.dims().end()}));
    }
    if (is_whole()) return in_type_of(*input_, array_);
    const std::int64_t batch = tuned_batch(*input_), first = index * batch;
    const std::int64_t smallest = input_->range.min.empty() ? batch : std::min(input_->range.min[0], batch);
    return in_type_of(*input_, rows_of(array_, first, std::clamp(array_.dims()[0] - first, smallest, batch)));
  }

 private:
  bool has_sample_axis() const { return array_.rank() == std::ssize(input_->dims) + 1; }
  bool is_whole() const { return array_.rank() == 0 || array_.rank() != std::ssize(input_->dims); }

  const TensorInfo* input_;
  std::string given_;
  Tensor array_;
};

class SampleReader {
 public:
  SampleReader(const std::string& path, Signature signature, Preprocessing preprocessing)
      : signature_(std::move(signature)), preprocessing_(std::move(preprocessing)) {
    for (const std::string& file : sample_files(path))
      (names_image(file) ? image_paths_ : array_paths_).push_back(file);
    if (!sample(0)) {
      throw bad_argument("'{}' holds no samples", path).hint("give .npz, .npy, JPEG or PNG files, or a folder of them");
    }
  }

  std::optional<NamedTensors> sample(std::size_t index) {
    const std::size_t batches = (image_paths_.size() + images_in_batch() - 1) / images_in_batch();
    return index < batches ? image_batch(index) : array_sample(index - batches);
  }

 private:
  const TensorInfo& only_input(const std::string& path) const {
    if (signature_.size() == 1) return signature_[0];
    throw bad_argument("'{}' can feed one input, but the model has {}", path, signature_.size())
        .hint("give .npz files with an array for each input");
  }

  std::size_t images_in_batch() const {
    if (image_paths_.empty()) return 1;
    const TensorInfo& input = only_input(image_paths_[0]);
    return input.dims.size() == 4 ? tuned_batch(input) : 1;
  }

  NamedTensors image_batch(std::size_t index) const {
    TensorInfo input = only_input(image_paths_[0]);
    input.dims = Dims(tuned_dims(input));
    std::vector<std::string> paths;
    for (std::size_t i = 0; i < images_in_batch(); ++i) {
      paths.push_back(image_paths_[(index * images_in_batch() + i) % image_paths_.size()]);
    }
    return {{input.name, load_images(paths, input, preprocessing_)}};
  }

  std::optional<NamedTensors> array_sample(std::size_t index) {
    if (index < first_) next_file_ = first_ = count_ = 0;
    while (index >= first_ + count_) {
      if (next_file_ == array_paths_.size()) return std::nullopt;
      open_next_file();
    }
    NamedTensors tensors;
    try {
      for (const auto& [name, array] : arrays_) {
        tensors[name] = array.sample(array.count() == 1 ? 0 : static_cast<std::int64_t>(index - first_));
      }
    } catch (Error& error) {
      throw error.during(fmt::format("reading samples from '{}'", array_paths_[next_file_ - 1]));
    }
    return tensors;
  }

  void open_next_file() {
    const std::string& path = array_paths_[next_file_];
    const NamedTensors tensors =
        is_npy(read_file(path).bytes) ? NamedTensors{{only_input(path).name, read_npy(path)}} : read_npz(path);
    std::map<std::string, SampleArray> arrays;
    std::int64_t count = 1;
    try {
      // Other arrays, such as labels, often lie beside the inputs.
      NamedTensors inputs = tensors;
      std::erase_if(inputs,
                    [&](auto& entry) { return !std::ranges::count(signature_, entry.first, &TensorInfo::name); });
      require_all_inputs(inputs.empty() ? tensors : inputs, signature_);
      for (const auto& [name, tensor] : inputs) {
        const SampleArray& array = arrays.try_emplace(name, input_named(signature_, name), tensor).first->second;
        const std::int64_t own = array.count();
        if (own > 0) array.require_fitting_shape();
        if (own != 1 && count != 1 && own != count) {
          throw bad_argument("input '{}' has {} samples, and another has {}", name, own, count);
        }
        if (own != 1) count = own;
      }
    } catch (Error& error) {
      throw error.during(fmt::format("reading samples from '{}'", path));
    }
    arrays_ = std::move(arrays);
    first_ += std::exchange(count_, count);
    ++next_file_;
  }

  Signature signature_;
  Preprocessing preprocessing_;
  std::vector<std::string> image_paths_, array_paths_;
  // The open file holds `count_` samples, from number `first_` on.
  std::map<std::string, SampleArray> arrays_;
  std::size_t next_file_ = 0, first_ = 0, count_ = 0;
};

}  // namespace

std::vector<std::string> sample_files(const std::string& path) {
  if (!is_folder(path)) return {path};
  std::vector<std::string> files = list_files(path);
  std::erase_if(files, [](const std::string& file) { return !names_image(file) && !names_arrays(file); });
  return files;
}

SampleSource open_samples(const std::string& path, const Signature& signature, const Preprocessing& preprocessing) {
  return [reader = std::make_shared<SampleReader>(path, signature, preprocessing)](std::size_t index) {
    return reader->sample(index);
  };
}

}  // namespace ingot::tools
