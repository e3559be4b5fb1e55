#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <vector>

#include "builder/pipeline.h"
#include "graph/builder.h"
#include "ingot/ingot.h"

namespace ingot {

/// Float32 elements from -1 to 1 that depend on the seed alone.
Tensor patterned(const Dims& dims, int seed = 0);
Tensor floats(const Dims& dims, const std::vector<float>& values);
std::vector<float> elements(const Tensor& tensor);

/// A node whose origin and result both have this name.
Value* add_named(Graph& graph, const std::string& name, Op op, Values inputs);
Value* add_named(Graph& graph, const std::string& name, Fn fn, Values inputs);

/// x[batch, 4], for batches of 1 to 8, through 'product', 'bias' and 'relu' to y[batch, 3].
Graph dense_layer();

/// For the reference target, unless the options or the chains name another.
Engine build_graph(const Graph& graph, BuildOptions options = {}, std::vector<TargetChain> chains = {});

/// That `call` throws an Error of this code, whose text holds every one of `words`.
testing::AssertionResult fails(const std::function<void()>& call, ErrorCode code,
                               std::initializer_list<std::string_view> words = {});

/// Eight threads with a context each, over a thousand random shapes, against one thread, bit for bit.
void expect_threads_agree_and_do_not_grow(const BuildOptions& options);

/// Collects warnings while it lives.
struct Warnings {
  Warnings();
  ~Warnings();
  std::vector<std::string> lines;
};

class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::vector<std::string> names() const;
  /// Makes the folders on the way, and returns the path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::string path_;
};

std::string read_file(const std::string& path);

/// Compiles as the reference target does, except for the nodes with the origins that it is given.
struct PickyTarget : Target {
  explicit PickyTarget(std::string title) : title(std::move(title)) {}
  std::string name() const override { return title; }
  std::optional<std::string> refusal(const Node& node) const override;
  CompiledStage compile(Graph graph, const BuildOptions& options) const override;

  std::string title;
  std::set<std::string> refuses;
  std::set<std::string> refuses_late;
  std::function<void(CompiledStage&, const BuildOptions&)> after_compiling;
  mutable int compilations = 0;
};

}  // namespace ingot
