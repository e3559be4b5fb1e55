#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/stage.h"
#include "runtime/cuda/plan.h"

namespace ingot::cuda {

struct KernelSource {
  std::string entry;
  std::string text;
  /// Whether its arguments end with hints about the launches around it, which the assembler fills in: a pointer to
  /// weights to draw into L2, then as extents whether to take its tiles backwards, and the bytes of those weights.
  bool takes_hints = false;
};

/// One way to run a layer. Its launches index its own `kernels`. An address names one of the stage's buffers, or by
/// `own_buffer` one of the tactic's weights and workspaces.
struct Tactic {
  std::vector<KernelSource> kernels;
  std::vector<Launch> launches;
  std::vector<Buffer> buffers;

  /// Turns an index into `buffers` into the number that addresses use, and back.
  static int own_buffer(int number) { return ~number; }
};

/// A tactic that is ranked, but not yet written.
struct Candidate {
  /// The kernel's family, an underscore, and its configuration: "wgmma_f16_128x128x64_s4".
  std::string name;
  double estimated_microseconds = 0;
  std::function<void(Tactic&)> write;

  std::string family() const { return name.substr(0, name.find('_')); }
  Tactic tactic() const {
    Tactic result;
    write(result);
    return result;
  }
};
using Candidates = std::vector<Candidate>;

struct Layer {
  LayerRecord record;
  /// The first is the simplest. It needs no workspace, and the others are checked against it.
  Candidates candidates;
  /// Whether it multiplies operands of less than FP32's precision, so that tactics may round differently.
  bool narrowed = false;
};

/// A layer that can take the place of several consecutive ones, if it proves faster than they are together.
struct Shortcut {
  int first = 0;
  int count = 0;
  Layer layer;
};

/// A graph as the tuner sees it.
struct Lowered {
  std::vector<Buffer> buffers;
  std::vector<Layer> layers;
  std::vector<Shortcut> shortcuts;
  /// The values of the symbols to tune for.
  Bindings typical;
};

/// Calls `visit(Address&)` for every address of a launch.
template <class AnyLaunch, class Visit>
void for_each_address(AnyLaunch& launch, Visit visit) {
  for (auto& map : launch.maps) visit(map.base);
  for (auto& pointer : launch.pointers) visit(pointer);
}

}  // namespace ingot::cuda
