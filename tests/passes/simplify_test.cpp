// The passes that tidy a graph: folding, sharing, and the identities of `simplify`.
#include <boost/test/unit_test.hpp>

#include "passes/checks.hpp"
#include "willow/ir/ops.hpp"

namespace willow::test {
using namespace passes;

BOOST_AUTO_TEST_SUITE(folding)

BOOST_AUTO_TEST_CASE(constantsBecomeOne) {
  checkBecomes("Add", "(float[3,2] x, float[2,3] W) => (y) { t = Transpose(W)  e = Exp(t)  y = Add(x, e) }", kExactly);
}

BOOST_AUTO_TEST_CASE(aLargeBroadcastIsNotStored) {
  checkIsLeftBy(foldConstants, "(float[300] W) => (y) { y = Expand(W, #[300,300]) }");
  checkIsLeftBy(foldConstants, "(float[300] W, float[300,1] V) => (y) { y = Mul(W, V) }");
}

BOOST_AUTO_TEST_CASE(broadcastWeightsAreStored) {
  checkBecomes("MatMul", "(float[1,300] x) => (y) { w = Expand(#0.5, #[300,300])  y = MatMul(x, w) }");
}

BOOST_AUTO_TEST_CASE(aConstantOfOpenSizeStays) {
  checkIsLeftBy(foldConstants, "(float[N] x) => (y) { s = Shape(x)  y = Expand(#0.5, s) }");
}

BOOST_AUTO_TEST_CASE(aBadIndexIsLeftForTheRun) {
  ir::Graph graph = graphOf("(float[3] W) => (y) { y = Gather(W, #3) }");
  optimize(graph);
  BOOST_CHECK_EQUAL(opsOf(graph), "Gather");
}

BOOST_AUTO_TEST_CASE(arithmeticOnSizesIsCarriedOut) {
  checkBecomes("Sizes", "(float[N,3] x) => (y) { s = Shape(x)  d = Mul(s, #2)  y = Concat<axis = 0>(d, s) }");
}

BOOST_AUTO_TEST_CASE(arithmeticOnDataStays) {
  checkIsLeftBy(foldShapes, "(float[N,3] x, int64[2] k) => (y) { s = Shape(x)  y = Mul(s, k) }");
  checkIsLeftBy(foldShapes, "(float[N,3] x) => (y) { s = Shape(x)  y = Cast<to = 1>(s) }");
}

BOOST_AUTO_TEST_CASE(equalNodesAreShared) {
  checkBecomes("Add Exp", "(float[8] x) => (y, z) { a = Add(x, #0.5)  b = Add(#0.5, x)  y = Exp(a)  z = Exp(b) }",
               kExactly);
}

BOOST_AUTO_TEST_CASE(differentNodesAreNotShared) {
  const auto pass = eliminateCommonSubexpressions;
  checkIsLeftBy(pass, "(float[3,3] x) => (y, z) { y = Softmax<axis = 0>(x)  z = Softmax<axis = 1>(x) }");
  checkIsLeftBy(pass, "(float[3] a, float[3] b) => (y, z) { y = Sub(a, b)  z = Sub(b, a) }");
  checkIsLeftBy(pass, "(float[8] x, float[8] W, float[8] V) => (y, z) { y = Add(x, W)  z = Add(x, V) }");
  checkIsLeftBy(pass, "(float[3] x) => (y, z) { y = Mul(x, #0.0)  z = Mul(x, #-0.0) }");
}

BOOST_AUTO_TEST_CASE(nodesOnDifferentChipsAreNotShared) {
  ir::Graph graph = graphOf("(float[3] x) => (y, z) { y = Exp(x)  z = Exp(x) }");
  graph.nodes().back().origin.chip = 1;
  BOOST_CHECK(!eliminateCommonSubexpressions(graph));
}

BOOST_AUTO_TEST_CASE(branchesAreOptimised) {
  const ir::Graph graph = checkBecomes("If", R"((bool c, float[3] x) => (y) {
    y = If(c) <then_branch = a () => (p) { n = Neg(x)  m = Neg(n)  p = Exp(m) }, else_branch = b () => (q) { q = Abs(x) }>
  })");
  BOOST_CHECK_EQUAL(opsOf(*graph.nodes().back()[ir::key::thenBranch]), "Exp");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(arithmetic)

std::string onVector(const std::string& nodes) { return "(float[32] x) => (y) { " + nodes + " }"; }

BOOST_AUTO_TEST_CASE(neutralOperandsGo) {
  for (const char* nodes : {"y = Mul(#1.0, x)", "y = Div(x, #1.0)", "y = Pow(x, #1.0)", "y = Sub(x, #0.0)",
                            "y = Add(x, #-0.0)", "y = Max(#-inf, x)", "n = Neg(x)  y = Neg(n)"}) {
    checkBecomes("", onVector(nodes), kExactly);
  }
}

BOOST_AUTO_TEST_CASE(aNeutralOperandStillBroadcasts) {
  checkBecomes("Reshape", onVector("one = Reshape(#1.0, #[1,1])  y = Mul(x, one)"), kExactly);
  checkBecomes("Expand", onVector("ones = Expand(#1.0, #[2,1])  y = Mul(x, ones)"), kExactly);
}

BOOST_AUTO_TEST_CASE(cheaperOpsTakeOver) {
  checkBecomes("Mul", onVector("y = Pow(x, #2.0)"), kExactly);
  checkBecomes("Mul Mul", onVector("y = Pow(x, #3)"), {.specialValues = true});
  checkBecomes("Reciprocal", onVector("y = Div(#1.0, x)"), kExactly);
  checkBecomes("Mul", onVector("y = Div(x, #-8.0)"), kExactly);
  checkBecomes("Relu", onVector("y = Max(x, #0.0)"), kExactly);
  checkBecomes("Relu", onVector("y = Clip(x, #0.0, #inf)"), kExactly);
  checkBecomes("Clip", onVector("r = Relu(x)  y = Min(r, #1.0)"), kExactly);
  checkBecomes("Clip", onVector("m = Min(x, #1.0)  y = Max(m, #-1.0)"), kExactly);
  checkBecomes("Less Where", onVector("l = Less(x, #0.5)  n = Not(l)  y = Where(n, x, #3.0)"), kExactly);
}

BOOST_AUTO_TEST_CASE(nearIdentitiesStay) {
  for (const char* nodes :
       {"y = Add(x, #0.0)", "y = Mul(x, #0.0)", "y = Sub(x, x)", "y = Div(x, x)", "y = Div(x, #3.0)",
        "y = Pow(x, #0.5)", "y = Sub(#0.0, x)", "y = Pow(#2.0, x)", "y = Max(x, #0.1)", "y = Min(x, #0.0)",
        "y = Max(x, #-3.4028235e38)", "m = Min(x, #-1.0)  y = Max(m, #1.0)", "r = Reciprocal(x)  y = Reciprocal(r)",
        "e = Exp(x)  y = Log(e)"}) {
    checkIsLeftBy(simplify, onVector(nodes));
  }
  checkIsLeftBy(simplify, "(int64[8] x) => (y) { y = Div(x, #2) }");
  checkIsLeftBy(simplify, "(float[2] x) => (y) { y = Mul(x, #[1.0,2.0]) }");
}

std::string castTwice(DataType first, DataType middle, DataType last) {
  std::string name(onnxName(first));
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return "(" + name + "[32] x) => (y) { m = Cast<to = " + std::to_string(static_cast<int>(middle)) +
         ">(x)  y = Cast<to = " + std::to_string(static_cast<int>(last)) + ">(m) }";
}

BOOST_AUTO_TEST_CASE(losslessCastsMerge) {
  using enum DataType;
  checkBecomes("", castTwice(FLOAT16, FLOAT, FLOAT16), kExactly);
  checkBecomes("", castTwice(UINT8, FLOAT16, UINT8), kExactly);
  checkBecomes("Cast", castTwice(INT32, INT64, FLOAT), kExactly);
  checkBecomes("Cast", castTwice(BOOL, INT64, FLOAT), kExactly);
}

BOOST_AUTO_TEST_CASE(lossyCastsStay) {
  using enum DataType;
  const DataType chains[][3] = {{FLOAT, FLOAT16, FLOAT}, {FLOAT, INT64, FLOAT},         {INT64, INT32, INT64},
                                {INT32, FLOAT, INT32},   {INT8, UINT32, INT64},         {UINT8, INT8, INT32},
                                {INT32, BOOL, INT32},    {BFLOAT16, FLOAT16, BFLOAT16}, {INT16, FLOAT, INT8}};
  for (const auto& [first, middle, last] : chains) checkIsLeftBy(simplify, castTwice(first, middle, last));
}

BOOST_AUTO_TEST_CASE(anExpandGivesWayToBroadcasting) {
  checkBecomes("Sub", "(float[N,4] x, float[4] b) => (y) { s = Shape(x)  e = Expand(b, s)  y = Sub(x, e) }", kExactly);
  checkBecomes("Exp Expand", "(float[8] x) => (y) { e = Expand(x, #[3,8])  y = Exp(e) }", kExactly);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(movement)

std::string onImage(const std::string& nodes) { return "(float[1,2,6,6] x) => (y) { " + nodes + " }"; }

BOOST_AUTO_TEST_CASE(copiesGo) {
  for (const char* nodes :
       {"y = Pad(x, #[0,0,0,0,0,0,0,0])", "y = Slice(x, #[0], #[99], #[2])", "y = Concat<axis = 1>(x)",
        "y = Resize(x, , #[1.0,1.0,1.0,1.0])", "y = ReduceMax<axes = [0]>(x)", "y = MaxPool<kernel_shape = [1,1]>(x)",
        "e = Slice(x, #[0], #[0], #[1])  y = Concat<axis = 1>(e, x, e)",
        "a = Reshape(x, #[12,6])  b = Reshape(a, #[72])  y = Reshape(b, #[1,2,6,6])",
        "t = Transpose<perm = [0,2,3,1]>(x)  y = Transpose<perm = [0,3,1,2]>(t)"}) {
    checkBecomes("", onImage(nodes), kExactly);
  }
}

BOOST_AUTO_TEST_CASE(aGuardThatIsAlreadyThereCountsAsProof) {
  checkBecomes("Add", "(float[N] x) => (y) { s = Slice(x, #[0], #[1000])  y = Add(s, x) }", kExactly);
}

BOOST_AUTO_TEST_CASE(opsThatOnlyKeepTheShapeStay) {
  for (const char* nodes : {"y = Slice(x, #[-1], #[-99], #[2], #[-1])", "y = Transpose<perm = [0,1,3,2]>(x)",
                            "y = Resize<mode = \"linear\">(x, , #[1.0,1.0,1.1,1.1])",
                            "y = MaxPool<kernel_shape = [3,3], pads = [1,1,1,1]>(x)",
                            "y = MaxPool<kernel_shape = [2,2], pads = [0,0,1,1]>(x)", "y = Softmax<axis = 0>(x)"}) {
    checkIsLeftBy(simplify, onImage(nodes));
  }
}

BOOST_AUTO_TEST_CASE(chainsMerge) {
  checkBecomes("Slice", onImage("s = Slice(x, #[5], #[0], #[3], #[-1])  y = Slice(s, #[1], #[5], #[3], #[2])"),
               kExactly);
  checkBecomes("Transpose", onImage("t = Transpose<perm = [0,2,3,1]>(x)  y = Transpose<perm = [0,2,1,3]>(t)"),
               kExactly);
  checkBecomes("Expand", onImage("e = Expand(x, #[2,2,6,6])  y = Expand(e, #[3,2,2,6,6])"), kExactly);
  checkBecomes("Reshape", onImage("y = Transpose<perm = [1,2,0,3]>(x)"), kExactly);
  checkBecomes("Slice Reshape", onImage("y = Gather<axis = 2>(x, #-2)"), kExactly);
  checkBecomes("Exp Slice", onImage("e = Exp(x)  c = Concat<axis = 2>(x, e)  y = Slice(c, #[7], #[12], #[2])"),
               kExactly);
}

BOOST_AUTO_TEST_CASE(aConcatStartsFromTheOneThatItExtends) {
  const ir::Graph graph = checkBecomes("Exp Concat Sin Concat Cos Concat", onImage(R"(
      a = Exp(x)  two = Concat<axis = 1>(x, a)
      b = Sin(two)  three = Concat<axis = 1>(x, a, b)
      c = Cos(three)  y = Concat<axis = 1>(x, a, b, c))"));
  for (const ir::Node& node : graph.nodes()) BOOST_TEST(node.inputs().size() <= 2);
  for (const std::string earlier : {"a, a", "x, x, a"}) {
    checkIsLeftBy(simplify, onImage("a = Exp(x)  e = Concat<axis = 1>(" + earlier +
                                    ")  b = Sin(e)  y = Concat<axis = 1>(x, a, b)"));
  }
}

BOOST_AUTO_TEST_CASE(whatCannotBeProvedStays) {
  checkIsLeftBy(simplify, onImage("e = Exp(x)  c = Concat<axis = 2>(x, e)  y = Slice(c, #[5], #[7], #[2])"));
  checkIsLeftBy(simplify, onImage("y = Gather<axis = 2>(x, #[1,0])"));
  checkIsLeftBy(simplify, "(float[N,3] x) => (y) { y = Gather(x, #0) }");
  checkIsLeftBy(simplify, "(float[N,3] x) => (y) { y = ReduceMean<axes = [0]>(x) }");
  checkIsLeftBy(simplify, "(float[N,3] x) => (y) { y = Transpose(x) }");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
