// Convolutions on the tuned path, against the textbook.
#include <limits>
#include <nlohmann/json.hpp>

#include "on_each_isa.hpp"
#include "oracle.hpp"
#include "test_tensors.hpp"

using namespace willow;
using namespace willow::test;

namespace {

/// Of the largest output: the accuracy that full precision promises.
constexpr double kModelTolerance = 1e-4;
/// Of each output: a few roundings of values below 2.
constexpr double kFoldingTolerance = 1e-6;

void checkConvolution(const Tensor& x, const Tensor& weights, int64_t padding) {
  const Tensor bias = uniform({weights.shape()[0]}, -1, 1, 3);
  const std::vector<double> expected = convolve(x, weights, bias, padding);
  for (const bool fed : {false, true}) {
    BOOST_TEST_CONTEXT((fed ? "fed weights" : "constant weights")) {
      const auto builder = Builder::create();
      NamedTensors feed;
      const std::vector<TensorId> operands{addOperand(*builder, x, &feed),
                                           addOperand(*builder, weights, fed ? &feed : nullptr),
                                           addOperand(*builder, bias, fed ? &feed : nullptr)};
      const TensorId y = builder->aiOnnxOpset11().conv(operands, {}, 1, {}, Shape(4, padding));
      onEachIsa(*builder, y, feed,
                [&](const Tensor& got, auto&) { BOOST_TEST(relativeError(got, expected) <= kModelTolerance); });
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_pointwise_conv_and_its_batch_norm_become_one_step) {
  constexpr float kEpsilon = 1e-5F;
  const Tensor x = uniform({2, 3, 3, 3}, 0, 1, 1), weights = uniform({3, 3, 1, 1}, -0.5, 0.5, 2),
               bias = uniform({3}, -0.5, 0.5, 3);
  const Tensor scale = uniform({3}, 0.5, 1, 4), shift = uniform({3}, -0.5, 0.5, 5);
  const Tensor mean = uniform({3}, -0.5, 0.5, 6), variance = uniform({3}, 0.5, 1, 7);
  std::vector<double> unfused = convolve(x, weights, bias, 0);
  for (size_t i = 0; i < unfused.size(); ++i) {
    const auto of = [&](const Tensor& tensor) { return double{tensor.values<float>()[i / 9 % 3]}; };
    unfused[i] = (unfused[i] - of(mean)) / std::sqrt(of(variance) + kEpsilon) * of(scale) + of(shift);
  }

  const auto builder = Builder::create();
  auto onnx = builder->aiOnnxOpset11();
  NamedTensors feed;
  const TensorId conv =
      onnx.conv({addOperand(*builder, x, &feed), addWeight(*builder, weights), addWeight(*builder, bias)}, {}, 1, {},
                {}, {}, "conv");
  const TensorId y = onnx.batchnormalization({conv, addWeight(*builder, scale), addWeight(*builder, shift),
                                              addWeight(*builder, mean), addWeight(*builder, variance)},
                                             1, kEpsilon, 0.9F, "norm")[0];
  onEachIsa(*builder, y, feed, [&](const Tensor& got, const std::string& report) {
    auto steps = nlohmann::json::parse(report).at("steps").get<std::vector<nlohmann::json>>();
    std::erase_if(steps, [](const nlohmann::json& step) { return step.at("kernel") == "cpu.Copy"; });
    BOOST_TEST(nlohmann::json(steps).dump() == R"([{"kernel":"cpu.Conv","nodes":["conv","norm"]}])");
    for (size_t i = 0; i < unfused.size(); ++i)
      BOOST_TEST(std::abs(got.values<float>()[i] - unfused[i]) <= kFoldingTolerance);
  });
}

BOOST_AUTO_TEST_CASE(a_large_3x3_convolution_is_right) {
  checkConvolution(uniform({60, 256, 12, 8}, -1, 1, 1), uniform({512, 256, 3, 3}, -1, 1, 2), 1);
}

BOOST_AUTO_TEST_CASE(an_infinity_or_nan_spoils_only_the_windows_that_hold_it) {
  for (const Shape& taps : {Shape{3, 3}, {5, 5}, {1, 5}, {3, 1}}) {
    const Tensor x = uniform({2, 48, 21, 22}, -1, 1, 1);
    x.values<float>()[5 * 22 + 6] = std::numeric_limits<float>::infinity();
    x.values<float>()[9 * 21 * 22 - 1] = std::numeric_limits<float>::quiet_NaN();
    checkConvolution(x, uniform({70, 48, taps[0], taps[1]}, -1, 1, 2), 1);
  }
}

BOOST_AUTO_TEST_CASE(a_constant_picture_and_badly_scaled_channels_are_right) {
  const Tensor weights = uniform({64, 64, 3, 3}, -1, 1, 2), x = uniform({1, 64, 30, 30}, -1, 1, 1);
  checkConvolution(uniform(x.shape(), 255, 255, 1), weights, 0);
  for (int64_t i = 0; i < x.size(); ++i) x.values<float>()[i] *= std::pow(10.0F, static_cast<float>(i / 900 % 9 - 4));
  checkConvolution(x, weights, 1);
}
