// Symbolic dimensions against plain integers, guards, recipes, and the graph's own checks.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <random>

#include "willow/ir/editor.hpp"
#include "willow/ir/printer.hpp"
#include "willow/ir/verifier.hpp"

using namespace willow;
using namespace willow::ir;

namespace {

/// A dimension, and its value where the symbols have certain ones.
struct Known {
  Dim dim;
  int64_t value;
};

Known randomExpression(std::mt19937& random, const std::vector<Known>& symbols, int depth) {
  if (depth == 0) {
    const int64_t number = static_cast<int64_t>(random() % 13) - 4;
    return random() % 2 == 0 ? symbols[random() % symbols.size()] : Known{number, number};
  }
  const Known a = randomExpression(random, symbols, depth - 1),
              b = randomExpression(random, symbols, static_cast<int>(random() % depth));
  const long double quotient = static_cast<long double>(a.value) / static_cast<long double>(b.value);
  switch (random() % (b.value == 0 ? 5 : 8)) {
    case 0: return {a.dim + b.dim, a.value + b.value};
    case 1: return {a.dim - b.dim, a.value - b.value};
    case 2: return {a.dim * b.dim, a.value * b.value};
    case 3: return {minOf(a.dim, b.dim), std::min(a.value, b.value)};
    case 4: return {maxOf(a.dim, b.dim), std::max(a.value, b.value)};
    case 5: return {ceilDiv(a.dim, b.dim), static_cast<int64_t>(std::ceil(quotient))};
    default: return {floorDiv(a.dim, b.dim), static_cast<int64_t>(std::floor(quotient))};
  }
}

struct ThreeSizes {
  Symbols symbols;
  Dim n = symbols.add({Symbol::Source::InputSize, 0, 0, 1});
  Dim h = symbols.add({Symbol::Source::InputSize, 0, 1, 32});
  Dim w = symbols.add({Symbol::Source::InputSize, 0, 2, 32});

  bool guardsHold(std::vector<int64_t> values) const {
    return std::ranges::all_of(symbols.guards(),
                               [&](const Guard& guard) { return guard.holds(guard.dim.evaluate(values)); });
  }
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(simplifying_keeps_the_value, ThreeSizes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const std::vector<int64_t> values{int64_t(random() % 3), int64_t(random() % 10), int64_t(random() % 12)};
    const Known known = randomExpression(random, {{n, values[0]}, {h, values[1]}, {w, values[2]}}, 3);
    if (known.dim.evaluate(values) != known.value || (known.dim.provablyNonNegative() && known.value < 0)) {
      BOOST_FAIL(known.dim.toString() << " should be " << known.value << " in trial " << trial);
    }
  }
  BOOST_TEST(symbols.guards().empty());
}

BOOST_FIXTURE_TEST_CASE(usual_shape_arithmetic_simplifies, ThreeSizes) {
  const auto halved = [](const Dim& size) { return floorDiv(size - 1, 2) + 1; };
  BOOST_TEST(halved(halved(halved(h))).toString() == "div(s1+7,8)");
  BOOST_TEST((floorDiv(n * 6 * (h - 2) * (w + 1), (h - 2) * 3) == n * 2 * (w + 1)));
  BOOST_TEST((minOf(minOf(h, 512), h) == minOf(512, h)));
  BOOST_TEST((maxOf(h * w, 0) == w * h));
  BOOST_CHECK_THROW(h * (int64_t{1} << 40) * (int64_t{1} << 40), Error);
}

BOOST_FIXTURE_TEST_CASE(only_an_ambiguous_broadcast_is_guarded, ThreeSizes) {
  BOOST_TEST((symbols.broadcast({n, 1, w}, {h, w}) == Dims{n, h, w}));
  BOOST_TEST(symbols.guards().empty());
  BOOST_TEST((symbols.broadcast({n, h}, {5, w}) == Dims{5, h}));
  BOOST_TEST(guardsHold({1, 7, 7}));
  BOOST_TEST(!guardsHold({5, 7, 7}));
  BOOST_TEST(!guardsHold({1, 7, 1}));
  BOOST_CHECK_THROW(symbols.broadcast({h}, {5}), Error);
}

BOOST_AUTO_TEST_CASE(a_large_recipe_waits_and_runs_a_shared_step_once) {
  int runs = 0;
  const auto derive = [&](std::vector<RecipePtr> operands) {
    return Recipe::derived(DataType::FLOAT, {100000}, {"first", std::make_shared<Attributes>()}, std::move(operands),
                           [&](auto tensors) {
                             ++runs;
                             return tensors[0];
                           });
  };
  const RecipePtr weight = Recipe::weight(Tensor(DataType::FLOAT, {100000}), Hash::of("w"));
  const RecipePtr shared = derive({weight}), both = derive({shared, shared});
  BOOST_TEST(runs == 0);
  BOOST_TEST((derive({weight})->key() == shared->key() && both->key() != shared->key()));
  both->evaluate();
  BOOST_TEST(runs == 2);
}

BOOST_AUTO_TEST_CASE(a_graph_prints_and_its_order_is_verified) {
  Graph graph;
  Editor editor(graph, {{"layer"}});
  Value* x = graph.addInput("x", {DataType::FLOAT, {2, 3}});
  Value* turned = editor.transposeMatrix(x);
  Value* product = editor.add(op::MatMul, {x, turned});
  graph.addOutput("y", product);
  BOOST_TEST(toString(graph) ==
             "graph(%0: float32[2,3]) {\n"
             "  %1: float32[3,2] = Transpose(%0) {permutation=[1,0]}  // layer\n"
             "  %2: float32[2,2] = MatMul(%0, %1)  // layer\n"
             "  return %2\n}");
  BOOST_CHECK_THROW(editor.add(op::MatMul, {x, x}), Error);
  BOOST_CHECK_THROW(graph.replaceUses(turned, x), Error);
  BOOST_CHECK_NO_THROW(verify(graph));
  graph.reorder({product->producer(), turned->producer()});
  BOOST_CHECK_THROW(verify(graph), Error);
}
