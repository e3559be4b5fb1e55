#pragma once

#include <string>
#include <vector>

#include "targets/cuda/places.h"
#include "targets/cuda/tactic.h"

namespace ingot::cuda {

/// The kernels' name for an element as it is stored: "f16".
std::string stored_type(const Storage& storage);
/// The type that such an element is computed in: "float" for the 16-bit floats too.
std::string computed_type(DType dtype);
/// Exact, infinities and NaN included.
std::string float_literal(float value);
std::string element_literal(const Tensor& tensor, std::int64_t index);

struct LaunchShape {
  Shape grid;  ///< Missing axes are 1.
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;
  /// The compiler keeps registers few enough for this many blocks on a multiprocessor.
  int resident_blocks = 1;
  /// As in `KernelSource`.
  bool takes_hints = false;
};

/// Writes one kernel's source and its launch together, so that they agree on the arguments. The source is a `struct
/// Config`, some generated structs, and a call into a header of the kernels folder. It holds no names from the model
/// and no buffer numbers, so equal layers give equal text.
class KernelWriter {
 public:
  KernelWriter(Tactic& tactic, const std::vector<Buffer>& stage_buffers, bool fast_math)
      : tactic_(tactic), stage_buffers_(stage_buffers), fast_math_(fast_math) {}

  // Expressions for the source: a literal where the value is constant, otherwise an argument.

  /// Of type Index.
  std::string extent(const Extent& value);
  /// Of type Offset.
  std::string stride(const Extent& value);
  /// A typed pointer to the place's first element.
  std::string pointer(const Place& place, bool written = false);
  /// The distance from there to the element at which `at[i]` is a row-major index over the axes `indices[i]`.
  std::string offset(const Layout& layout, const std::vector<std::vector<int>>& indices, const std::string& at = "at");

  /// Makes Index wide enough to count to this.
  void counts_to(const Extent& value);
  /// Keeps the kernel from approximating, whatever the engine's precision.
  void forbid_fast_math() { fast_math_ = false; }
  Address address(const Place& place, bool written = false);
  /// The next of `args.maps`.
  void add_map(TensorMap map) { launch_.maps.push_back(std::move(map)); }

  // Members of Config.

  void set(const std::string& name, std::int64_t value);
  void set_flag(const std::string& name, bool value);
  void set_type(const std::string& name, const std::string& type);
  /// `name()`, a float.
  void set_number(const std::string& name, float value);
  /// `name(args)`, an Index or a Point.
  void set_extent(const std::string& name, const Extent& value);
  void set_extents(const std::string& name, const Shape& values);
  /// `name(args)`, the place's pointer.
  void set_pointer(const std::string& name, const Place& place, bool written = false);
  /// `name(args, at)`, a pointer to the element that `offset` finds.
  void set_rows(const std::string& name, const Place& place, const std::vector<std::vector<int>>& indices);
  /// `shares(args)` and `counters(args)`, through which blocks that split a sum meet.
  void set_meeting_place(const Extent& share_words, const Extent& counters);
  void add_to_config(const std::string& member) { config_ += member; }

  void add_struct(const std::string& name, const std::string& members);

  /// Adds the kernel, whose body is `statement`, and its launch to the tactic.
  void finish(const std::string& entry, const std::string& header, const std::string& statement, LaunchShape shape);

 private:
  std::string argument(const Extent& value, const char* type);

  Tactic& tactic_;
  const std::vector<Buffer>& stage_buffers_;
  bool fast_math_;
  Launch launch_;
  bool wide_index_ = false;
  bool wide_offset_ = false;
  std::string config_;
  std::string structs_;
};

/// A dense tensor of the tactic's own.
Place add_own_buffer(Tactic& tactic, Buffer::Kind kind, std::string name, Storage storage, const Shape& shape,
                     std::vector<WeightCopy> copies = {});

}  // namespace ingot::cuda
