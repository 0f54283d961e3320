// The pattern driver: what it erases, what it carries over, and graphs far deeper than the stack.
#include <boost/test/unit_test.hpp>

#include "passes/checks.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::test {
using namespace passes;

using namespace ir;

namespace {

constexpr int kLongChain = 100'000;

Value* addNamed(Graph& graph, const std::string& name, const Op& op, std::vector<Value*> inputs) {
  return Editor(graph, {{name}}).add(op, std::move(inputs));
}

Value* addVector(Graph& graph) { return graph.addInput("x", {DataType::FLOAT, {4}}); }

}  // namespace

BOOST_AUTO_TEST_SUITE(driver)

BOOST_AUTO_TEST_CASE(aFusedNodeHasTheNamesAndPlacementOfItsParts) {
  Graph graph;
  Value* x = addVector(graph);
  Value* gate = addNamed(graph, "gate", op::Sigmoid, {x});
  gate->producer()->origin.chip = 3;
  graph.addOutput("y", addNamed(graph, "product", op::Mul, {x, gate}));

  BOOST_REQUIRE(recognizeActivations(graph));
  BOOST_REQUIRE_EQUAL(opsOf(graph), "Silu");
  BOOST_CHECK_EQUAL(graph.nodes().front().origin.describe(), "nodes 'gate', 'product'");
  BOOST_CHECK(graph.nodes().front().origin.chip == 3);
}

BOOST_AUTO_TEST_CASE(aPartThatIsAlsoAnOutputSurvives) {
  checkBecomes("Sigmoid Silu", "(float[8] x) => (y, s) { s = Sigmoid(x)  y = Mul(x, s) }");
}

BOOST_AUTO_TEST_CASE(newNodesAreMatchedToo) {
  const auto turning = [](const Op& from, const Op& to) {
    return [&from, &to](Rewriter& rewriter, Node& node) {
      return node.is(from) && rewriter.replace(rewriter.add(to, node.inputs()));
    };
  };
  Graph graph = graphOf("(float[8] x) => (y) { s = Sin(x)  y = Cos(s) }");
  BOOST_CHECK(applyPatterns(graph, {turning(op::Cos, op::Tan), turning(op::Sin, op::Cos)}));
  BOOST_CHECK_EQUAL(opsOf(graph), "Tan Tan");
}

BOOST_AUTO_TEST_CASE(aLongChainCollapses) {
  Graph graph;
  Value* value = addVector(graph);
  for (int i = 0; i < kLongChain; ++i)
    value = addNamed(graph, std::to_string(i), i % 4 < 2 ? op::Neg : op::Relu, {value});
  graph.addOutput("y", value);
  optimize(graph);
  BOOST_CHECK_EQUAL(opsOf(graph), "Relu");
}

BOOST_AUTO_TEST_CASE(aLongChainIsErased) {
  Graph graph;
  Value* x = addVector(graph);
  Value *dead = x, *unchosen = x;
  for (int i = 0; i < kLongChain / 2; ++i) {
    dead = addNamed(graph, "dead", op::Cos, {dead});
    unchosen = addNamed(graph, std::to_string(i), op::Sin, {unchosen});
  }
  Value* condition = Editor(graph).scalar(DataType::BOOL, 1);
  graph.addOutput("y",
                  addNamed(graph, "choice", op::Where, {condition, addNamed(graph, "live", op::Exp, {x}), unchosen}));
  optimize(graph);
  BOOST_CHECK_EQUAL(opsOf(graph), "Exp");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
