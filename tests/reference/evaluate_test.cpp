// What the evaluators promise beyond ONNX's meaning of each op, which tests/python/test_ops*.py checks.
#include "willow/reference/evaluate.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

#include "import_text.hpp"
#include "willow/ir/editor.hpp"

namespace {
int64_t allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace willow::test {
namespace {

namespace key = ir::key;
namespace op = ir::op;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Floats in (0, 1], or indices in [−2, 1].
Tensor randomTensor(const ir::Type& type, std::mt19937& random) {
  Tensor tensor(type.element, ir::examples(type.shape));
  if (type.element == DataType::INT64) {
    for (int64_t& index : tensor.values<int64_t>()) index = static_cast<int64_t>(random() % 4) - 2;
  } else {
    for (float& value : tensor.values<float>()) value = static_cast<float>(random() % 1024 + 1) / 1024;
  }
  return tensor;
}

/// Holds a tensor column-major, backwards and with gaps, so that no two axes can be merged.
class Scattered {
 public:
  explicit Scattered(const Tensor& dense) : dense_(dense), view_(View::of(dense)), width_(bitsOf(dense.type()) / 8) {
    int64_t stride = 2;
    for (int axis = 0; axis < view_.rank(); ++axis) {
      view_.strides[axis] = -stride;
      stride *= view_.shape[axis] + 1;
    }
    storage_ = Tensor(dense.type(), {stride});
    view_.data = static_cast<char*>(storage_.data()) + (stride - 1) * width_;
    std::fill_n(static_cast<char*>(storage_.data()), storage_.bytes(), '\x7f');
  }

  const View& view() const { return view_; }
  void fill() {
    for (int64_t i = 0; i < dense_.size(); ++i) std::copy_n(denseAt(i), width_, at(i));
  }
  bool matches() const {
    for (int64_t i = 0; i < dense_.size(); ++i) {
      if (!std::equal(at(i), at(i) + width_, denseAt(i))) return false;
    }
    return true;
  }

 private:
  const char* denseAt(int64_t position) const { return static_cast<const char*>(dense_.data()) + position * width_; }
  char* at(int64_t position) const {
    int64_t offset = 0;
    for (int axis = view_.rank(); axis-- > 0; position /= view_.shape[axis]) {
      offset += position % view_.shape[axis] * view_.strides[axis];
    }
    return view_.as<char>() + offset * width_;
  }

  Tensor dense_;
  Tensor storage_;
  View view_;
  int64_t width_;
};

void checkOnScatteredViews(const ir::Node& node) {
  std::mt19937 random(1);
  std::vector<Tensor> tensors;
  std::vector<Scattered> inputs;
  std::vector<View> views;
  for (const ir::Value* input : node.inputs()) {
    inputs.emplace_back(tensors.emplace_back(randomTensor(input->type(), random))).fill();
    views.push_back(inputs.back().view());
  }
  const Scattered output(reference::evaluate(node, tensors, {})[0]);
  const int64_t before = allocations;
  reference::evaluatorFor(node.op())({node.attributes(), views, {&output.view(), 1}});
  const int64_t made = allocations - before;
  BOOST_TEST(made == 0, node.op().name << " allocates");
  BOOST_TEST(output.matches(), node.op().name << " depends on strides");
}

template <class Result, class... Operands>
std::vector<Result> resultOf(const ir::Op& op, const ir::Attributes& attributes,
                             const std::vector<Operands>&... operands) {
  ir::Graph graph;
  ir::Editor editor(graph);
  const std::vector<ir::Value*> inputs{editor.constant(Tensor::of({std::ssize(operands)}, operands))...};
  graph.addOutput("y", editor.add(op, inputs, attributes));
  const Tensor result = reference::evaluate(graph, {}, {})[0];
  return {result.values<Result>().begin(), result.values<Result>().end()};
}

using Longs = std::vector<int64_t>;

}  // namespace

BOOST_AUTO_TEST_SUITE(evaluators)

BOOST_AUTO_TEST_CASE(takeAnyStridesAndAllocateNothing) {
  const ir::Graph graph = importText(R"(
    g (float[2,4,5,37] x, float[6,2,2,3] w, float[6] b, float[4] c, float[37] r, float[4,37,40] m, int64[3,2] i)
      => (float[] y0, float[] y1, float[] y2, float[] y3, float[] y4, float[] y5, float[] y6, float[] y7)
      <int64[8] pads = {0,1,2,3,0,0,6,1}, int64[1] zero = {0}, int64[1] last = {-1}, int64[1] back = {-2},
       int64[2] axes = {1,3}, int64[3] shape = {10,2,74}, float[4] scales = {1,1,1.5,0.5}> {
      conv = Conv<group = 2, pads = [1,2,0,1], dilations = [2,1]>(x, w, b)
      pooled = MaxPool<kernel_shape = [2,3], pads = [1,1,0,0]>(conv)
      y0 = AveragePool<kernel_shape = [3,2], strides = [2,2], ceil_mode = 1>(pooled)
      batch = BatchNormalization(x, c, c, c, c)
      instance = InstanceNormalization(batch, c, c)
      layer = LayerNormalization(instance, r, r)
      soft = Softmax<axis = 2>(layer)
      y1 = ReduceSum(soft, axes)
      y2 = MatMul(x, m)
      reflected = Pad<mode = "reflect">(x, pads)
      padded = Pad(reflected, pads)
      y3 = Slice(padded, last, zero, last, back)
      reshaped = Reshape(x, shape)
      y4 = Transpose(reshaped)
      gathered = Gather<axis = 2>(x, i)
      y5 = Concat<axis = 3>(gathered, gathered)
      nearest = Resize(x, "", scales)
      y6 = Resize<mode = "linear">(nearest, "", scales)
      sum = Add(x, r)
      y7 = Cast<to = 10>(sum)
    })");
  for (const ir::Node& node : graph.nodes()) {
    if (!node.is(op::Constant)) checkOnScatteredViews(node);
  }
}

BOOST_AUTO_TEST_CASE(attentionIsItsDefinition) {
  ir::Graph graph = importText(R"(
    g (float[2,3,300] q, float[2,5,300] k, float[2,5,260] v, float[2,1,5] mask) => (float[] y) <float scale = {0.25}> {
      transposed = Transpose<perm = [0,2,1]>(k)
      products = MatMul(q, transposed)
      scaled = Mul(products, scale)
      scores = Add(scaled, mask)
      weights = Softmax(scores)
      y = MatMul(weights, v)
    })");
  const ir::Node& attention =
      ir::Editor(graph).addNode(op::Attention, graph.inputs(), {key::scale(0.25), key::zeroNaNs(false)});
  graph.addOutput("whole", attention.output());
  std::mt19937 random(2);
  std::vector<Tensor> inputs;
  for (const ir::Value* input : graph.inputs()) inputs.push_back(randomTensor(input->type(), random));
  const std::vector<Tensor> outputs = reference::evaluate(graph, inputs, {});
  // The steps round scores of about 20 to float, twice.
  constexpr float kTolerance = 2 * 20 * 0x1p-23F;
  BOOST_TEST(std::ranges::equal(outputs[0].values<float>(), outputs[1].values<float>(),
                                [](float a, float b) { return std::abs(a - b) <= kTolerance; }));
  checkOnScatteredViews(attention);
}

BOOST_AUTO_TEST_CASE(integersWrapAndStayExact) {
  BOOST_TEST(resultOf<int64_t>(op::Add, {}, Longs{kHighest, kHighest - 2}, Longs{1}) == (Longs{kLowest, kHighest - 1}));
  BOOST_TEST(resultOf<int64_t>(op::Div, {}, Longs{kLowest, -7}, Longs{-1, 2}) == (Longs{kLowest, -3}));
  BOOST_TEST(resultOf<int64_t>(op::Mod, {}, Longs{kLowest, -7}, Longs{-1, 2}) == (Longs{0, 1}));
  BOOST_TEST(resultOf<int64_t>(op::Abs, {}, Longs{kLowest, 1 - kHighest}) == (Longs{kLowest, kHighest - 1}));
  BOOST_TEST(resultOf<int64_t>(op::Pow, {}, Longs{3, 2, -1}, Longs{39, -1, -3}) == (Longs{4052555153018976267, 0, -1}));
  BOOST_TEST(resultOf<int64_t>(op::ShiftLeft, {}, Longs{1}, Longs{63, 64, -1}) == (Longs{kLowest, 0, 0}));
  BOOST_TEST(resultOf<int64_t>(op::ShiftRight, {}, Longs{-8}, Longs{1, 64}) == (Longs{-4, -1}));
  BOOST_CHECK_THROW(resultOf<int64_t>(op::Div, {}, Longs{1}, Longs{0}), Error);
}

BOOST_AUTO_TEST_CASE(floatsSaturateToIntegers) {
  const std::vector<float> floats{std::nanf(""), kInfinity, -kInfinity, 0x1p63F, -2.9F};
  BOOST_TEST(resultOf<int64_t>(op::Cast, {key::type(DataType::INT64)}, floats) ==
             (Longs{0, kHighest, kLowest, kHighest, -2}));
  BOOST_TEST(resultOf<uint16_t>(op::Cast, {key::type(DataType::UINT16)}, floats) ==
             (std::vector<uint16_t>{0, 65535, 0, 65535, 0}));
}

BOOST_AUTO_TEST_CASE(convSkipsPadding) {
  const ir::Graph graph =
      importText("g (float[1,1,1] x, float[1,1,3] w) => (float[] y) { y = Conv<pads = [1,1]>(x, w) }");
  const std::vector inputs{Tensor::of<float>({1, 1, 1}, {2}), Tensor::of<float>({1, 1, 3}, {kInfinity, 3, kInfinity})};
  BOOST_TEST(reference::evaluate(graph, inputs, {})[0].values<float>()[0] == 6);
}

BOOST_AUTO_TEST_CASE(outputsShareNothing) {
  const ir::Graph graph =
      importText("g (float[1] x) => (float[] a, float[] b) <float[1] w = {1}> { a = Identity(x) b = Identity(w) }");
  const std::vector inputs{Tensor::of<float>({1}, {2})};
  for (const Tensor& output : reference::evaluate(graph, inputs, {})) output.values<float>()[0] = 7;
  BOOST_TEST(inputs[0].values<float>()[0] == 2);
  BOOST_TEST(reference::evaluate(graph, inputs, {})[1].values<float>()[0] == 1);
}

BOOST_AUTO_TEST_CASE(recipesShareAReshapeAndNeedConstantSizes) {
  const ir::Graph graph =
      importText("g (float[100,100] w, float[N] x) => (float[] a, float[] b) { a = Flatten<axis = 0>(w) b = Neg(x) }",
                 {{"x", {3}}});
  const Tensor weight(DataType::FLOAT, {100, 100});
  const ir::RecipePtr operand = ir::Recipe::weight(weight, Hash::of("w"));
  const Tensor reshaped = reference::recipeFor(graph.nodes().front(), {operand})->evaluate();
  BOOST_TEST(reshaped.describe() == "float32[1,10000]");
  BOOST_TEST(reshaped.data() == weight.data());
  BOOST_TEST(!reference::recipeFor(graph.nodes().back(), {operand}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
