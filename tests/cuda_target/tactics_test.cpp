// The operator tests hold each layer's chosen tactic against the reference. These hold the other tactics against it.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/parallel.h"
#include "emulation/emulated_gpu.h"
#include "passes/simplify.h"
#include "precision/precision.h"
#include "sketch/blocks.h"
#include "targets/cuda/lowering/lower.h"
#include "targets/cuda/tuning/trial.h"
#include "targets/cuda/tuning/tuner.h"

namespace ingot::cuda {
namespace {

using test::Sketch;
using test::square;

struct TacticCase {
  std::string name;
  Precision precision;
  /// The tactics that the emulated GPU runs, separated by spaces. Each is parts of a name, joined by '*'.
  std::string sampled;
  std::function<Value*(Sketch& s)> draw;
  bool dynamic = false;
};

Value* residual_conv(Sketch& s, const Shape& image, const Window& window) {
  Value* x = s.activation(image);
  return s.conv(s.relu(s.add(s.conv(x, image[1].constant(), window), x)), 8);
}

Value* attend(Sketch& s, const Extent& queries, const Extent& keys, std::int64_t depth, bool masked) {
  Values operands{s.input({2, 2, queries, depth}), s.input({2, 2, keys, depth}), s.input({2, 2, keys, depth})};
  if (masked) operands.push_back(s.input({2, 1, 1, keys}));
  return s.op(Attention{0.5F}, operands);
}

std::vector<TacticCase> tactic_cases() {
  constexpr auto kFp16 = Precision::kFp16;
  const auto block = [](Sketch& s, const Shape& image, std::int64_t channels, std::int64_t stride,
                        std::int64_t expansion) {
    return test::inverted_residual(s, s.activation(image), channels, stride, expansion);
  };
  return {
      {"many_tiles", kFp16, "wgmma*alt wgmma*g2*pair wgmma_f16_256x mma_f16_128x128",
       [](Sketch& s) {
         return residual_conv(s, {3, 136, 21, 23}, square(1));
       }},
      {"windows", kFp16, "wgmma*alt*pair wgmma*x32_g1 mma_f16_96x128x64*s3",
       [](Sketch& s) {
         return residual_conv(s, {s.open("batch", {3, 1}), 96, 23, 19}, square(3));
       },
       true},
      {"strided_windows", kFp16, "wgmma*x16_",
       [](Sketch& s) {
         return s.conv(s.activation({2, 16, 31, 29}), 40, {{3, 2}, {2, 3}, {2, 1}, {1, 0}, {2, 1}});
       }},
      {"long_windows", kFp16, "mma*s2 mma*s4",
       [](Sketch& s) {
         return s.conv(s.activation({2, 8, 3, 50}), 40, {{2, 31}, {1, 1}, {1, 1}, {1, 15}, {0, 15}});
       }},
      {"deep", kFp16, "wgmma*split3 wgmma*g2*split8 mma*split4",
       [](Sketch& s) {
         return residual_conv(s, {1, 128, 9, 9}, square(3));
       }},
      {"grouped", kFp16, "wgmma mma",
       [](Sketch& s) {
         return s.conv(s.activation({2, 128, 9, 11}), 80, square(3), 2);
       }},
      {"batched_product", kFp16, "wgmma mma",
       [](Sketch& s) {
         return s.matmul(s.input({3, 70, 52}), s.input({3, 52, 45}));
       }},
      {"integers", Precision::kInt8, "wgmma_i8*split2 mma_i8",
       [](Sketch& s) {
         return residual_conv(s, {1, 64, 11, 9}, square(3));
       }},
      {"bfloat", Precision::kBf16, "wgmma_bf16",
       [](Sketch& s) {
         return residual_conv(s, {2, 64, 11, 9}, square(3));
       }},
      {"tf32", Precision::kTf32, "mma_tf32",
       [](Sketch& s) {
         return residual_conv(s, {2, 24, 11, 9}, square(3));
       }},
      {"floats", Precision::kFp32, "fma*split2 fma_float_128x64",
       [](Sketch& s) {
         return residual_conv(s, {1, 72, 13, 9}, square(3));
       }},
      {"stem", kFp16, "stem_f16_16x16x64_w8 stem*x32_w4",
       [](Sketch& s) {
         return s.relu(s.conv(s.input({3, 3, 61, 45}), 72, square(7, 2)));
       }},
      {"pooled_stem", kFp16, "stempool_f16_16x16x64 stempool_f16_4x",
       [](Sketch& s) {
         return s.pool(Pool::Kind::kMax, s.conv(s.input({2, 3, 61, 45}), 40, square(7, 2)), square(3, 2));
       }},
      {"patches", kFp16, "patch_f16_8x8x32 patch_f16_8x32x64",
       [](Sketch& s) {
         return residual_conv(s, {3, 64, 29, 43}, square(3));
       }},
      {"patches_of_many_steps", kFp16, "patch_f16_8x8x32*r1",
       [](Sketch& s) {
         return s.conv(s.activation({1, 224, 8, 8}), 32, {{1, 3}, {1, 1}, {1, 1}, {0, 1}, {0, 1}});
       }},
      {"pooled_patches", kFp16, "patchpool_f16_8x16x64",
       [](Sketch& s) {
         return s.pool(Pool::Kind::kMax,
                       s.relu(s.conv(s.activation({3, 96, s.open("height", {21, 40}), 35}), 72, square(3))),
                       square(2, 2, 0));
       },
       true},
      {"depthwise", kFp16, "depthwise_w8_2x2 depthwise_w2_7x2",
       [](Sketch& s) {
         return s.conv(s.activation({2, 24, 15, 13}), 24, square(3, 2), 24);
       }},
      {"inverted_residual", kFp16,
       "invertedresidual*c32_p1 invertedresidual*p3 expandfilter*c64_p2 filterproject*c64_p1 filterproject*p5",
       [=](Sketch& s) {
         return block(s, {3, 24, 27, 14}, 24, 1, 6);
       }},
      {"strided_block", kFp16, "invertedresidual*c64_p1_w8",
       [=](Sketch& s) {
         return block(s, {2, 16, s.open("height", {15, 40}), 13}, 72, 2, 6);
       },
       true},
      {"masked_attention", kFp16, "attention_f16_32x32_w1_t1_s3 attention*x64_w2_t4_s1",
       [](Sketch& s) { return attend(s, 75, 133, 40, true); }},
      {"attention", kFp16, "attention*x64_w7_t1 attention*x32_w7_t2",
       [](Sketch& s) {
         return attend(s, 197, s.open("keys", {197, 64}), 64, false);
       },
       true},
      {"layer_norm", kFp16, "rows*t16 rows*t128",
       [](Sketch& s) {
         return test::spelled_out_layer_norm(s, s.input({37, 520}));
       }},
      {"instance_norm", kFp16, "columns*l2_split2 columns*l4_split1",
       [](Sketch& s) {
         return s.op(Normalize{{2, 3}, 1e-5F}, {s.activation({2, 24, 41, 37})});
       }},
      {"two_way_softmax", kFp16, "columns*split2",
       [](Sketch& s) {
         return test::two_way_softmax(s, s.input({1, 300, 32}), s.input({1, 32, 72}));
       }},
  };
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

bool matches(const std::string& name, const std::string& pattern) {
  std::size_t position = 0;
  for (const std::string& part : split(pattern, '*')) {
    const std::size_t found = name.find(part, position);
    if (found == std::string::npos || (position == 0 && found != 0)) return false;
    position = found + part.size();
  }
  return true;
}

struct Contest {
  const Layer* layer;
  std::vector<Tactic> baseline;
  std::vector<const Candidate*> entrants;
};

/// The layers and the shortcuts, those with the most arithmetic first.
std::vector<Contest> list_contests(const Lowered& lowered) {
  std::vector<Contest> contests;
  for (const Layer& layer : lowered.layers) contests.push_back({&layer, {layer.candidates.front().tactic()}});
  for (const Shortcut& shortcut : lowered.shortcuts) {
    Contest contest{&shortcut.layer};
    for (int i = 0; i < shortcut.count; ++i) contest.baseline.push_back(contests[shortcut.first + i].baseline.front());
    contests.push_back(contest);
  }
  std::ranges::stable_sort(contests, std::greater{},
                           [](const Contest& contest) { return contest.layer->record.operations.typical(); });
  return contests;
}

bool enter_best_match(std::vector<Contest>& contests, const std::string& pattern) {
  for (Contest& contest : contests) {
    for (const Candidate* candidate : rank(contest.layer->candidates, 0)) {
      if (!matches(candidate->name, pattern)) continue;
      contest.entrants.push_back(candidate);
      return true;
    }
  }
  return false;
}

/// Enters candidates until each family has shown every value of each of its settings.
void enter_all_settings(std::vector<Contest>& contests) {
  std::set<std::string> shown;
  for (Contest& contest : contests) {
    for (const Candidate* candidate : rank(contest.layer->candidates, 0)) {
      const std::size_t before = shown.size();
      for (const std::string& setting : split(candidate->name, '_')) {
        const std::vector<std::string> extents = split(setting, 'x');
        for (std::size_t i = 0; i < extents.size(); ++i)
          shown.insert(formatted("{} {} {}", candidate->family(), i, extents[i]));
      }
      if (shown.size() > before) contest.entrants.push_back(candidate);
    }
  }
}

void check_tactics(const TacticCase& tactic_case, bool thorough) {
  Sketch sketch(tactic_case.dynamic);
  sketch.output(tactic_case.draw(sketch));
  simplify(sketch.graph());
  assign_precision(sketch.graph(), tactic_case.precision);
  const Gpu gpu = describe_gpu(0);
  const Lowering lowering(std::move(sketch.graph()), gpu);

  std::vector<Contest> contests = list_contests(lowering.lowered());
  if (thorough) {
    enter_all_settings(contests);
  } else {
    for (const std::string& pattern : split(tactic_case.sampled, ' '))
      EXPECT_TRUE(enter_best_match(contests, pattern)) << "no tactic is like " << pattern;
  }
  std::vector<KernelSource> kernels;
  for (const Contest& contest : contests) {
    for (const Candidate* entrant : contest.entrants)
      std::ranges::copy(entrant->tactic().kernels, std::back_inserter(kernels));
  }
  run_jobs(kernels.size(), 0, [&](std::size_t i) { compile_kernel(kernels[i].text, gpu.architecture); });

  Checker checker(gpu);
  for (const Contest& contest : contests) {
    if (contest.entrants.empty()) continue;
    Trial trial(checker, lowering.lowered(), gpu.architecture, contest.baseline, contest.layer->narrowed);
    for (const Candidate* entrant : contest.entrants) {
      try {
        EXPECT_EQ(trial.run(entrant->tactic(), 0).fault.value_or(""), "") << entrant->name;
      } catch (const Error& failure) {
        FAIL() << entrant->name << ": " << failure.what();
      }
    }
  }
}

TEST(Trial, RejectsATacticThatLeavesOutATile) {
  if (const auto refusal = emulation::emulation_refusal()) GTEST_SKIP() << *refusal;
  const emulation::EmulatedGpu emulated(90);
  Sketch sketch;
  sketch.output(sketch.relu(sketch.input({8, 512})));
  const Gpu gpu = describe_gpu(0);
  const Lowering lowering(std::move(sketch.graph()), gpu);
  Tactic tactic = lowering.lowered().layers.front().candidates.front().tactic();
  Checker checker(gpu);
  Trial trial(checker, lowering.lowered(), gpu.architecture, {tactic}, false);
  EXPECT_FALSE(trial.run(tactic, 0).fault);
  tactic.launches.front().grid[0] += -1;
  EXPECT_TRUE(trial.run(tactic, 0).fault);
}

void PrintTo(const TacticCase& tactic_case, std::ostream* stream) { *stream << tactic_case.name; }

class Tactics : public testing::TestWithParam<TacticCase> {};

TEST_P(Tactics, AgreeOnTheEmulatedGpu) {
  if (const auto refusal = emulation::emulation_refusal()) GTEST_SKIP() << *refusal;
  const emulation::EmulatedGpu gpu({.architecture = 90, .multiprocessors = 8});
  check_tactics(GetParam(), false);
}

TEST_P(Tactics, AgreeOnTheGpu) {
  std::string why_not;
  if (!find_device(&why_not)) GTEST_SKIP() << why_not;
  check_tactics(GetParam(), true);
}

INSTANTIATE_TEST_SUITE_P(Cuda, Tactics, testing::ValuesIn(tactic_cases()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace ingot::cuda
