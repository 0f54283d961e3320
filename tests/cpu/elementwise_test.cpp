// Elementwise ops on the tuned path, against the C++ library, with the second operand both constant and fed.
#include <limits>

#include "on_each_isa.hpp"
#include "oracle.hpp"
#include "test_tensors.hpp"

using namespace willow;
using namespace willow::test;

namespace {

/// Of each result.
constexpr double kPowTolerance = 2e-6;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN(), kInfinity = std::numeric_limits<float>::infinity();

Tensor scalar(float value) { return Tensor::of<float>({}, {value}); }

Tensor wholeNumbers(const Shape& shape, float low, float high, unsigned seed) {
  Tensor tensor = uniform(shape, low, high, seed);
  for (float& value : tensor.values<float>()) value = std::round(value);
  return tensor;
}

/// `make(opset, a, b)` adds the op, and `isRight(result, i, a, b)` judges one element.
template <class Make, class IsRight>
void checkBinary(const Tensor& a, const Tensor& b, const Make& make, const IsRight& isRight) {
  for (const bool fed : {false, true}) {
    const auto builder = Builder::create();
    NamedTensors feed;
    const TensorId left = addOperand(*builder, a, &feed), right = addOperand(*builder, b, fed ? &feed : nullptr);
    onEachIsa(*builder, make(builder->aiOnnxOpset13(), left, right), feed, [&](const Tensor& got, auto&) {
      BOOST_REQUIRE(got.size() >= std::max(a.size(), b.size()));
      for (int64_t i = 0; i < got.size(); ++i) {
        const float x = broadcastElement(a, got.shape(), i), y = broadcastElement(b, got.shape(), i);
        if (!isRight(got, i, x, y)) BOOST_FAIL("wrong for " << x << " and " << y << (fed ? ", fed" : ", constant"));
      }
    });
  }
}

void checkPow(const Tensor& base, const Tensor& exponent) {
  checkBinary(
      base, exponent, [](auto onnx, auto& a, auto& b) { return onnx.pow({a, b}); },
      [](const Tensor& result, int64_t i, double a, double b) {
        const double got = result.values<float>()[i], expected = std::pow(a, b);
        if (!std::isfinite(expected)) return got == expected || (std::isnan(got) && std::isnan(expected));
        return std::abs(got - expected) <= kPowTolerance * std::abs(expected);
      });
}

template <class Make, class Compare>
void checkComparison(const Make& make, Compare compare) {
  // Few distinct values, so that there are many ties.
  const Tensor x = wholeNumbers({3, 5, 37}, -2, 2, 1);
  std::ranges::copy(std::vector{kNan, kInfinity, -kInfinity, -0.0F, std::nextafter(1.0F, 2.0F)},
                    x.values<float>().begin());
  const auto isRight = [&](const Tensor& got, int64_t i, float a, float b) {
    return got.values<bool>()[i] == compare(a, b);
  };
  for (const Tensor& other :
       {wholeNumbers(x.shape(), -2, 2, 2), wholeNumbers({5, 1}, -2, 2, 3), x, scalar(1), scalar(0), scalar(kNan)}) {
    checkBinary(x, other, make, isRight);
    checkBinary(other, x, make, isRight);
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(pow_with_a_scalar_exponent) {
  for (const float exponent : {0.0F, 1.0F, 2.0F, 3.0F, 4.0F, -1.0F, -2.0F, 7.0F, 0.5F, -0.5F, 2.5F, 1.0F / 3}) {
    checkPow(uniform({5, 201}, -50, 50, 1), scalar(exponent));
    checkPow(Tensor::of<float>({6}, {0, -0.0F, 1, kInfinity, -kInfinity, kNan}), scalar(exponent));
  }
}

BOOST_AUTO_TEST_CASE(pow_with_tensor_exponents_broadcast_from_either_side) {
  for (const auto& [left, right] : {std::pair<Shape, Shape>{{4, 3, 35}, {4, 3, 35}},
                                    {{4, 3, 35}, {3, 1}},
                                    {{35}, {4, 3, 35}},
                                    {{4, 1, 35}, {3, 1}},
                                    {{}, {3, 35}}}) {
    checkPow(uniform(left, 0.01F, 100, 1), uniform(right, -15, 15, 2));
    checkPow(uniform(left, -20, -0.05F, 3), wholeNumbers(right, -15, 15, 4));
  }
}

BOOST_AUTO_TEST_CASE(the_six_comparisons_are_exact) {
  checkComparison([](auto onnx, auto& a, auto& b) { return onnx.equal({a, b}); }, std::equal_to());
  checkComparison([](auto onnx, auto& a, auto& b) { return onnx.logical_not({onnx.equal({a, b})}); },
                  std::not_equal_to());
  checkComparison([](auto onnx, auto& a, auto& b) { return onnx.less({a, b}); }, std::less());
  checkComparison([](auto onnx, auto& a, auto& b) { return onnx.lessorequal({a, b}); }, std::less_equal());
  checkComparison([](auto onnx, auto& a, auto& b) { return onnx.greater({a, b}); }, std::greater());
  checkComparison([](auto onnx, auto& a, auto& b) { return onnx.greaterorequal({a, b}); }, std::greater_equal());
}

BOOST_AUTO_TEST_CASE(clip_is_exact_with_any_bounds) {
  using Bound = std::optional<float>;
  const Tensor x = uniform({101, 1}, -3, 3, 1);
  std::ranges::copy(std::vector{kNan, kInfinity, -kInfinity, -1.0F, 2.0F}, x.values<float>().begin());
  for (const auto& bounds : {std::pair<Bound, Bound>{-1, {}}, {{}, 2}, {-1, 2}, {2, -1}, {0, {}}}) {
    const Bound low = bounds.first, high = bounds.second;
    // On its own with constant bounds and with fed ones, and as the epilogue of a product with 1.
    for (const std::string_view form : {"constant", "fed", "epilogue"}) {
      const auto builder = Builder::create();
      auto onnx = builder->aiOnnxOpset13();
      NamedTensors feed;
      TensorId input = addOperand(*builder, x, &feed);
      if (form == "epilogue") input = onnx.matmul({input, addOperand(*builder, Tensor::of<float>({1, 1}, {1}), &feed)});
      const auto add = [&](Bound bound) {
        return bound ? addOperand(*builder, scalar(*bound), form == "fed" ? &feed : nullptr) : "";
      };
      const TensorId y = onnx.clip({input, add(low), add(high)});
      std::vector<double> expected;
      for (float value : x.values<float>()) {
        if (low && value < *low) value = *low;
        expected.push_back(high && value > *high ? *high : value);
      }
      onEachIsa(*builder, y, feed,
                [&](const Tensor& got, auto&) { BOOST_TEST(relativeError(got, expected) == 0, form); });
    }
  }
}
