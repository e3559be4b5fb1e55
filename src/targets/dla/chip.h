// The limits of NVIDIA's Deep Learning Accelerator, as its documentation gives them.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::dla {

struct Limit {
  std::int64_t most;
  /// False where the only source is old, second-hand or about the other chip. Messages then say so.
  bool confirmed = true;
};

struct Chip {
  std::string_view name;  ///< As `--target` spells it.
  int cores = 2;
  Limit pieces{16};
  Limit batch{4096};
  Limit extent{8192};
  Limit piece_tensor_bytes{1'000'000'000};

  Limit conv_size{32};
  Limit conv_stride{8};
  Limit conv_dilation{32};
  Limit conv_banks{16};
  Limit transposed_size{32};
  Limit transposed_square{22};  ///< For square windows and strides.
  Limit pool_size{8};
  Limit pool_stride{16};
  Limit pool_pad{7};
  Limit relu_clip{127};
  Limit nearest_factor{32};
  Limit linear_factor{4};
  Limit lone_softmax_length{8192};  ///< Where every other axis but the batch is 1.
  Limit softmax_length{1024};

  bool has_softmax = false;
  bool has_shuffle = false;
  bool averages_without_padding = false;

  std::uint64_t sram_bytes = 1 << 20;
  std::uint64_t local_dram_bytes = 1 << 30;
  std::uint64_t global_dram_bytes = 512 << 20;
  int image_row_bytes = 32;  ///< What the rows of a dla_hwc4 input are padded to.
};

inline constexpr Chip kXavier{.name = "dla:xavier"};
inline constexpr Chip kOrin{.name = "dla:orin",
                            .conv_banks = {16, false},
                            .has_softmax = true,
                            .has_shuffle = true,
                            .averages_without_padding = true,
                            .image_row_bytes = 64};

/// Null if the name is no chip's.
inline const Chip* find_chip(std::string_view name) {
  return name == kOrin.name ? &kOrin : name == kXavier.name ? &kXavier : nullptr;
}

}  // namespace ingot::dla
