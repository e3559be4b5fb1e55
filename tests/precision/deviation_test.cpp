#include "precision/deviation.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "graph/loops.h"
#include "precision/built.h"

namespace ingot::test {
namespace {

// [rows, levels.size()], each column from half its level to its level.
Tensor columns(Random& random, std::int64_t rows, const std::vector<float>& levels) {
  Tensor tensor = random.tensor(DType::kFloat32, {rows, std::ssize(levels)}, 0.5, 1);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.as<float>()[i] *= levels[i % levels.size()];
  return tensor;
}

Tensor with_last_column_times(const Tensor& tensor, float factor) {
  Tensor changed = tensor.clone();
  const std::int64_t width = tensor.dims().back();
  for (std::int64_t i = width - 1; i < tensor.size(); i += width) changed.as<float>()[i] *= factor;
  return changed;
}

Tensor without_scores(const Tensor& tensor) { return with_last_column_times(tensor, 0); }

double error_over(const std::vector<Tensor>& answers, const std::function<Tensor(const Tensor&)>& engine,
                  Yardstick yardstick = {}) {
  for (const Tensor& answer : answers) yardstick.learn(answer);
  Deviation found(yardstick);
  for (const Tensor& answer : answers) found.add(engine(answer), answer);
  return found.error();
}

std::vector<Tensor> drawn(std::size_t count, const std::function<Tensor()>& draw) {
  std::vector<Tensor> tensors;
  while (tensors.size() < count) tensors.push_back(draw());
  return tensors;
}

const std::vector<float> kBoxesAndScore{600, 600, 600, 600, 1};

TEST(Deviation, SmallChannelsAreJudgedOnTheirOwn) {
  Random random(1);
  const Tensor detections = columns(random, 50, kBoxesAndScore);
  Tensor scores_lost = without_scores(detections);
  EXPECT_EQ(deviation(scores_lost, detections), 1);
  EXPECT_LT(deviation(round_through(detections, {DType::kFloat16}), detections), 1e-3);
  scores_lost.as<float>()[0] = NAN;
  EXPECT_EQ(deviation(scores_lost, detections), INFINITY);
  EXPECT_EQ(deviation(scores_lost, scores_lost), 0);
}

TEST(Deviation, ChannelsOfOneElementAreJudgedOverTheSamples) {
  Random random(1);
  EXPECT_NEAR(error_over(drawn(4, [&] { return columns(random, 1, kBoxesAndScore); }), without_scores), 1, 1e-9);
  // One sample is enough where chance could hardly have done it.
  const Tensor lone = columns(random, 1, {600, 600, 600, 600, 1, 1});
  EXPECT_GT(deviation(without_scores(lone), lone), 0.1);
}

TEST(Deviation, ChannelsThatAreMostlyZerosAreJudged) {
  Random random(1);
  Tensor detections = columns(random, 100, kBoxesAndScore);
  for (int row = 5; row < 100; ++row) detections.as<float>()[row * 5 + 4] = 0;
  EXPECT_EQ(deviation(without_scores(detections), detections), 1);
}

TEST(Deviation, MiddlingChannelsBridgeNothing) {
  Random random(1);
  for (const float step : {1.5F, 3.0F, 7.0F}) {
    std::vector<float> levels{600};
    while (levels.back() > 1) levels.push_back(levels.back() / step);
    const Tensor detections = columns(random, 50, levels);
    EXPECT_GT(deviation(without_scores(detections), detections), 0.1) << step;
  }
}

TEST(Deviation, WhatTheModelJoinsIsHeldToTheToleranceItself) {
  Sketch s;
  Value* joined = s.concat(0, {s.input({4, 1}), s.input({2, 1}), s.input({1, 1})});
  const Value* output = s.mul(s.reshape(s.transpose(joined, {1, 0}), {1, 1, 7}), 2);
  Random random(1);
  const std::vector<Tensor> answers{columns(random, 1, {90, 90, 90, 90, 15, 4, 1}).reshaped({1, 1, 7})};
  const auto engine = [](const Tensor& answer) { return with_last_column_times(answer, 1.2F); };
  EXPECT_LT(error_over(answers, engine), 0.1);
  EXPECT_NEAR(error_over(answers, engine, Yardstick(*output)), 0.2, 1e-6);
}

TEST(Deviation, NeitherAMaskNorALargeBatchHidesALoss) {
  Random random(1);
  for (const float sentinel : {-1e4F, -1e9F}) {
    Tensor logits = random.tensor(DType::kFloat32, {20, 20}, -3, 3);
    Tensor lost = Tensor::zeros(DType::kFloat32, logits.dims());
    for (int i = 0; i < 400; i += 3) logits.as<float>()[i] = lost.as<float>()[i] = sentinel;
    EXPECT_EQ(deviation(lost, logits), 1);
  }
  const Tensor batch = random.tensor(DType::kFloat32, {500, 10}, -3, 3);
  Tensor one_lost = batch.clone();
  std::fill_n(one_lost.as<float>().begin() + 70, 10, 0);
  EXPECT_GT(deviation(one_lost, batch), 0.1);
}

TEST(Deviation, WhatIsNearZeroByChanceRaisesNoAlarm) {
  Random random(1);
  const auto noisy = [&](const Tensor& answer) {
    Tensor result = answer.clone();
    for (float& number : result.as<float>()) number += static_cast<float>(random.between(-1e-3, 1e-3));
    return result;
  };
  for (const Dims& dims : {Dims{1}, Dims{1, 2}, Dims{1, 10}, Dims{4, 10}, Dims{1, 1000}}) {
    const auto logits = [&] { return random.tensor(DType::kFloat32, dims, -1, 1); };
    EXPECT_LT(error_over(drawn(200, logits), noisy), 1e-2) << join(dims);
  }
  for (int model = 0; model < 50; ++model) {
    const Tensor logits = random.tensor(DType::kFloat32, {1, 1000}, -1, 1);
    EXPECT_LT(deviation(noisy(logits), logits), 2e-3);
  }
}

TEST(Deviation, AControlTellsChanceFromKind) {
  Random random(1);
  for (const auto& [count, size] : {std::pair{1, 3e-8F}, std::pair{6, 3e-4F}}) {
    const auto logits = [&, count = count](float small) {
      Tensor drawn = random.tensor(DType::kFloat32, {1, 1000}, 0.5, 1);
      for (float& number : drawn.as<float>().first(count)) number *= small;
      return drawn;
    };
    const Tensor answer = logits(size);
    Tensor lost = answer.clone();
    std::ranges::fill(lost.as<float>().first(count), 0.0F);
    const auto error_given = [&](const Tensor& control) {
      Yardstick yardstick;
      yardstick.learn(answer);
      yardstick.learn_control(control);
      return Deviation(yardstick).add(lost, answer);
    };
    EXPECT_LT(error_given(logits(1)), 1e-4) << count;
    EXPECT_GT(error_given(logits(10 * size)), 0.1) << count;
  }
}

TEST(Deviation, LoudSamplesDoNotExcuseQuietOnes) {
  int count = 0;
  const auto lone_number = [&] { return filled(DType::kFloat32, {1}, ++count % 2 == 0 ? 1e4 : 1); };
  const auto coarse = [](const Tensor& answer) { return round_through(answer, {DType::kInt8, 100}); };
  EXPECT_EQ(error_over(drawn(20, lone_number), coarse), 0.5);
}

TEST(Deviation, LoneLabelsCountOverAllSamples) {
  const std::vector<Tensor> labels(50, filled(DType::kInt64, {1}, 3));
  int count = 0;
  const auto engine = [&](const Tensor& /*answer*/) { return filled(DType::kInt64, {1}, ++count <= 2 ? 4 : 3); };
  EXPECT_EQ(error_over(labels, engine), 2.0 / 50);
}

}  // namespace
}  // namespace ingot::test
