#pragma once

#include <map>
#include <string>
#include <vector>

#include "targets/cuda/codegen/kernel_writer.h"

namespace ingot::cuda {

/// How a kernel's coordinates cover a shape.
struct Space {
  Shape shape;
  /// Each coordinate is a row-major index over some of the axes.
  std::vector<std::vector<int>> indices;
  /// A thread handles `width` neighbours along this coordinate, starting at a multiple of `width`.
  int vector_index = 0;
  int width = 1;

  /// A coordinate for each axis.
  static Space by_axis(Shape shape, int vector_axis = 0, int width = 1);
  Extent extent(int index) const;
};

bool is_multiple(const Extent& value, std::int64_t divisor);
/// Whether these axes are contiguous in runs of `width` elements, each aligned for one vector access.
bool moves_as_vectors(const Place& place, const std::vector<int>& axes, int width);
/// The widest such run, up to `most`.
int widest_vector(const Place& place, const std::vector<int>& axes, int most = 8);

/// Writes the pointwise nodes of a fusion as straight-line code over the lanes of a vector. Operands are loaded apart
/// from their use, so that a kernel can have many loads in flight:
///
///     struct Fixed;    load_fixed(args, at)   weights that vary along the vector's coordinate alone
///     struct Loaded;   load(args, at)         all the other operands
///     store(args, at, fixed, in, anchor)      computes and writes the outputs
class BodyWriter {
 public:
  /// `nodes` are computed here, and whatever else they need is read from its place.
  BodyWriter(KernelWriter& kernel, const Places& places, std::vector<Node*> nodes, Space space)
      : kernel_(kernel), places_(places), nodes_(std::move(nodes)), space_(std::move(space)) {}

  /// Gives a value an expression of its own, which may use `lane` and `anchor`.
  void bind(const Value* value, std::string expression) { bound_[value] = std::move(expression); }
  /// The expression for one lane of a value. The statements that it needs go to the function being written.
  std::string compute(const Value* value);
  /// The same for a tensor in memory, as a float if `scaled` (which narrowed storage must be).
  std::string read(const Place& place, bool scaled);

  void store(const Place& place, const std::string& expression, DType dtype);
  void store(const Values& outputs);

  // Each of these ends the function being written.

  /// `store`.
  std::string finish_store();
  /// Statements that return the expression's vector.
  std::string finish_returning(const std::string& expression, DType dtype);
  /// `name(args, at, valid = true)`, which does its own loading and gives zeros where not `valid`.
  std::string finish_reader(const std::string& name, const std::string& expression, DType dtype);

  /// `Fixed`, `Loaded` and their loaders, for all the functions written so far.
  std::string loaders() const;
  /// Registers that one vector's operands take.
  int operand_registers(bool fixed) const;
  std::string point_type() const { return formatted("Point<{}>", space_.indices.size()); }

 private:
  struct Operand {
    std::string key, type, statement, lane;
    bool fixed = false;
    int bytes = 0;
  };

  std::string compute_node(const Node& node);
  std::string position(const Shape& shape);
  std::string define(const std::string& type, const std::string& expression);
  /// Declares `lane_at`, the lane's coordinates, kept inside the space.
  std::string lane_point();
  bool has_tail() const;
  std::string take_lanes(const std::string& last_statements);

  KernelWriter& kernel_;
  const Places& places_;
  std::vector<Node*> nodes_;
  Space space_;
  std::map<const Value*, std::string> bound_;
  std::vector<Operand> operands_;

  // The function being written.
  std::map<const Value*, std::string> computed_;
  std::string before_lanes_, lanes_, after_lanes_;
  int names_ = 0;
};

/// The expression as it reads back after being stored in this form.
std::string rounded_through(const std::string& expression, const Storage& storage);

}  // namespace ingot::cuda
