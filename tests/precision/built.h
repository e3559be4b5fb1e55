#pragma once

#include <string>
#include <vector>

#include "base/failure.h"
#include "ingot/engine.h"
#include "sketch/blocks.h"

namespace ingot::test {

/// A sketch, built as a user would build a model. The target is the reference unless the options name another.
class Built {
 public:
  Built(Sketch& sketch, BuildOptions options);

  /// The worst output's deviation from the sketch's own meaning, on inputs that the build has not seen.
  double fresh_error();
  const Graph& graph() const;
  PrecisionReport report() const { return engine_.report().precision; }
  double share(const std::string& type) const { return report().work_share[type]; }
  /// What each product multiplies in, in order: "fp16 int8".
  std::string arithmetic() const;
  /// How many lines of the log hold these words.
  int said(const std::string& words) const;

 private:
  Sketch& sketch_;
  std::vector<std::string> log_;
  Engine engine_;
};

/// Draws them now, so that every walk sees the same ones.
SampleSource samples_of(Sketch& sketch, std::size_t count);

/// An image through a first convolution and `depth` more, each followed by ReLU and a multiplication by `gain`.
void convolution_chain(Sketch& sketch, int depth, double gain = 1);

}  // namespace ingot::test
