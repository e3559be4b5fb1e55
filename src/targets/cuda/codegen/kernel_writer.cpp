#include "targets/cuda/codegen/kernel_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ingot::cuda {
namespace {

/// Kernels round extents up to whole tiles and grids, so 32 bits need some room to spare.
constexpr std::int64_t kNarrowLimit = (std::int64_t{1} << 31) - (1 << 24);

bool is_wide(const Extent& value) {
  const Interval bounds = value.bounds();
  return bounds.max > kNarrowLimit || bounds.min < -kNarrowLimit;
}

template <class T>
std::size_t find_or_add(std::vector<T>& items, const T& item) {
  const auto found = std::ranges::find(items, item);
  if (found != items.end()) return found - items.begin();
  items.push_back(item);
  return items.size() - 1;
}

}  // namespace

std::string stored_type(const Storage& storage) {
  switch (storage.dtype) {
    case DType::kFloat32:
      return storage.tf32 ? "tf32" : "float";
    case DType::kFloat64:
      return "double";
    case DType::kFloat16:
      return "f16";
    case DType::kBfloat16:
      return "bf16";
    case DType::kBool:
      return "bool";
    default:
      return formatted("{}{}", is_signed(storage.dtype) ? "i" : "u", 8 * size_of(storage.dtype));
  }
}

std::string computed_type(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBfloat16 ? "float" : stored_type({dtype});
}

std::string float_literal(float value) {
  return std::isfinite(value) ? formatted("{:.9e}F", static_cast<double>(value))
                              : formatted("float_from_bits({}U)", std::bit_cast<std::uint32_t>(value));
}

std::string element_literal(const Tensor& tensor, std::int64_t index) {
  if (tensor.dtype() == DType::kFloat64) {
    return formatted("double_from_bits({}ULL)", std::bit_cast<std::uint64_t>(tensor.number_at(index)));
  }
  if (is_float(tensor.dtype())) return float_literal(static_cast<float>(tensor.number_at(index)));
  return formatted("static_cast<{}>({}ULL)", computed_type(tensor.dtype()),
                   static_cast<std::uint64_t>(tensor.integer_at(index)));
}

Place add_own_buffer(Tactic& tactic, Buffer::Kind kind, std::string name, Storage storage, const Shape& shape,
                     std::vector<WeightCopy> copies) {
  tactic.buffers.push_back({kind, std::move(name), shape, storage.dtype, element_count(shape) * size_of(storage.dtype),
                            0, std::move(copies)});
  return {Tactic::own_buffer(static_cast<int>(tactic.buffers.size()) - 1), {}, storage, Layout::dense(shape)};
}

std::string KernelWriter::argument(const Extent& value, const char* type) {
  if (value.is_constant()) return formatted("{}{{{}}}", type, value.constant());
  return formatted("static_cast<{}>(args.extents[{}])", type, find_or_add(launch_.extents, value));
}

void KernelWriter::counts_to(const Extent& value) { wide_index_ = wide_index_ || is_wide(value); }

std::string KernelWriter::extent(const Extent& value) {
  counts_to(value);
  return argument(value, "Index");
}

std::string KernelWriter::stride(const Extent& value) {
  wide_offset_ = wide_offset_ || is_wide(value);
  return argument(value, "Offset");
}

Address KernelWriter::address(const Place& place, bool written) {
  int buffer = place.buffer;
  if (const Tensor& constant = place.constant; constant.defined()) {
    const Dims flat{constant.size()};
    // The same elements may be here as packed weights too, but those are copied along several axes.
    const auto holds_it = [&](const Buffer& own) {
      return own.copies.size() == 1 && own.copies.front().source.data() == constant.data() &&
             own.copies.front().extents == flat && own.dtype == constant.dtype();
    };
    const auto found = std::ranges::find_if(tactic_.buffers, holds_it);
    buffer = found != tactic_.buffers.end() ? Tactic::own_buffer(static_cast<int>(found - tactic_.buffers.begin()))
                                            : add_own_buffer(tactic_, Buffer::Kind::kWeight, "constant", place.storage,
                                                             to_shape(flat), {{constant, flat, {1}, {1}}})
                                                  .buffer;
  }
  const Buffer& whole = buffer < 0 ? tactic_.buffers[Tactic::own_buffer(buffer)] : stage_buffers_[buffer];
  wide_offset_ = wide_offset_ || is_wide(element_count(whole.shape));
  return {buffer, place.layout.offset * size_of(place.storage.dtype), written, place.part};
}

std::string KernelWriter::pointer(const Place& place, bool written) {
  return formatted("static_cast<{}{}*>(args.pointers[{}])", written ? "" : "const ", stored_type(place.storage),
                   find_or_add(launch_.pointers, address(place, written)));
}

std::string KernelWriter::offset(const Layout& layout, const std::vector<std::vector<int>>& indices,
                                 const std::string& at) {
  std::vector<std::string> terms;
  for (std::size_t index = 0; index < indices.size(); ++index) {
    const Factors factors = layout.merged(indices[index]);
    Extent inner = 1;
    for (auto factor = factors.rbegin(); factor != factors.rend(); ++factor) {
      if (factor->stride != 0) {
        std::string digit = formatted("{}[{}]", at, index);
        if (inner != 1) digit = formatted("quotient({}, {})", digit, extent(inner));
        if (factor + 1 != factors.rend()) digit = formatted("modulo({}, {})", digit, extent(factor->extent));
        terms.push_back(formatted("{} * {}", digit, stride(factor->stride)));
      }
      inner *= factor->extent;
    }
  }
  return terms.empty() ? "0" : "(" + join(terms, " + ") + ")";
}

void KernelWriter::set(const std::string& name, std::int64_t value) {
  config_ += formatted("  static constexpr int {} = {};\n", name, value);
}

void KernelWriter::set_flag(const std::string& name, bool value) {
  config_ += formatted("  static constexpr bool {} = {};\n", name, value);
}

void KernelWriter::set_type(const std::string& name, const std::string& type) {
  config_ += formatted("  using {} = {};\n", name, type);
}

void KernelWriter::set_number(const std::string& name, float value) {
  config_ += formatted("  static INGOT_DEVICE float {}() {{ return {}; }}\n", name, float_literal(value));
}

void KernelWriter::set_extent(const std::string& name, const Extent& value) {
  config_ += formatted("  static INGOT_DEVICE Index {}(const Args& args) {{ return {}; }}\n", name, extent(value));
}

void KernelWriter::set_extents(const std::string& name, const Shape& values) {
  std::vector<std::string> texts;
  for (const Extent& value : values) texts.push_back(extent(value));
  config_ += formatted("  static INGOT_DEVICE Point<{}> {}(const Args& args) {{ return {{{{{}}}}}; }}\n", values.size(),
                       name, join(texts));
}

void KernelWriter::set_pointer(const std::string& name, const Place& place, bool written) {
  config_ +=
      formatted("  static INGOT_DEVICE auto {}(const Args& args) {{ return {}; }}\n", name, pointer(place, written));
}

void KernelWriter::set_rows(const std::string& name, const Place& place, const std::vector<std::vector<int>>& indices) {
  const std::string first = pointer(place);
  config_ += formatted("  static INGOT_DEVICE auto {}(const Args& args, const Point<{}>& at) {{ return {} + {}; }}\n",
                       name, indices.size(), first, offset(place.layout, indices));
}

void KernelWriter::set_meeting_place(const Extent& share_words, const Extent& counters) {
  set_pointer("shares", add_own_buffer(tactic_, Buffer::Kind::kArena, "partial sums", {}, {share_words}), true);
  set_pointer("counters", add_own_buffer(tactic_, Buffer::Kind::kCounters, "counters", {DType::kInt32}, {counters}),
              true);
}

void KernelWriter::add_struct(const std::string& name, const std::string& members) {
  structs_ += formatted("struct {} {{\n{}}};\n\n", name, members);
}

void KernelWriter::finish(const std::string& entry, const std::string& header, const std::string& statement,
                          LaunchShape shape) {
  if (shape.takes_hints) {
    launch_.pointers.push_back(launch_.pointers.front());
    launch_.extents.insert(launch_.extents.end(), 2, 0);
  }
  std::string members;
  if (!launch_.maps.empty()) members += formatted("  TensorMap maps[{}];\n", launch_.maps.size());
  members += formatted("  void* pointers[{}];\n", launch_.pointers.size());
  if (!launch_.extents.empty()) members += formatted("  i64 extents[{}];\n", launch_.extents.size());

  std::string text = formatted(
      "#include \"device.cuh\"\n\nusing Index = {};\nusing Offset = {};\nconstexpr bool kFastMath = {};\n\n"
      "struct Args {{\n{}}};\n\n#include \"{}\"\n\nstruct Config {{\n{}}};\n\n{}INGOT_KERNEL({}, {}, {}) {{ {}; }}\n",
      wide_index_ ? "i64" : "i32", wide_index_ || wide_offset_ ? "i64" : "i32", fast_math_, members, header, config_,
      structs_, entry, shape.threads, shape.resident_blocks, statement);

  launch_.kernel = static_cast<int>(tactic_.kernels.size());
  launch_.grid = std::move(shape.grid);
  launch_.grid.resize(3, 1);
  launch_.threads = shape.threads;
  launch_.shared_bytes = shape.shared_bytes;
  launch_.cluster = shape.cluster;
  tactic_.kernels.push_back({entry, std::move(text), shape.takes_hints});
  tactic_.launches.push_back(std::move(launch_));
}

}  // namespace ingot::cuda
