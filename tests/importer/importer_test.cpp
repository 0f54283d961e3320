// What the importer makes that a run does not show: symbolic shapes, guards, origins and weights that stay in place.
#include <boost/test/unit_test.hpp>
#include <functional>
#include <numeric>

#include "import_text.hpp"
#include "willow/ir/ops.hpp"
#include "willow/ir/verifier.hpp"
#include "willow/onnx/import/tensor_proto.hpp"

namespace willow::test {
namespace {

std::string resultType(const ir::Graph& graph) {
  ir::verify(graph);
  return graph.outputs()[0].value->type().toString();
}

bool admits(const ir::Graph& graph, const Shape& symbols) {
  return std::ranges::all_of(graph.symbols().guards(),
                             [&](const ir::Guard& guard) { return guard.holds(guard.dim.evaluate(symbols)); });
}

std::string opsOf(const ir::Graph& graph) {
  std::string ops;
  for (const ir::Node& node : graph.nodes()) ops += (ops.empty() ? "" : " ") + std::string(node.op().name);
  return ops;
}

/// A length-delimited field of protobuf's wire format.
std::string field(int number, const std::string& payload) {
  std::string bytes(1, static_cast<char>(number << 3 | 2));
  size_t length = payload.size();
  for (; length >= 128; length >>= 7) bytes += static_cast<char>(length | 128);
  return bytes + static_cast<char>(length) + payload;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sizes)

BOOST_AUTO_TEST_CASE(shapeArithmeticLeavesNoNodes) {
  const ir::Graph graph =
      importText(R"(g (float[N,6,W] x) => (float[1] y) <int64[1] zero = {0}, int64[2] rest = {2,-1}> {
      s = Shape(x)  n = Gather(s, zero)  t = Concat<axis = 0>(n, rest)  y = Reshape(x, t) })",
                 {{"x", {2, 6, 5}}});
  BOOST_TEST(resultType(graph) == "float32[s0,2,3*s1]");
  BOOST_TEST(opsOf(graph) == "Reshape");
  BOOST_TEST(graph.symbols().guards().empty());
}

BOOST_AUTO_TEST_CASE(slicesNeedNoGuards) {
  for (const auto& [bounds, type] :
       std::map<std::string, std::string>{{"a = {0}, int64[1] b = {9223372036854775807}", "float32[s0]"},
                                          {"a = {0}, int64[1] b = {4}", "float32[min(s0,4)]"},
                                          {"a = {1}, int64[1] b = {9223372036854775807}", "float32[s0-min(s0,1)]"}}) {
    const ir::Graph graph =
        importText("g (float[N] x) => (float[] y) <int64[1] " + bounds + "> { y = Slice(x, a, b) }", {{"x", {9}}});
    BOOST_TEST(resultType(graph) == type);
    BOOST_TEST(graph.symbols().guards().empty());
  }
}

BOOST_AUTO_TEST_CASE(samePaddingKeepsSizesSimple) {
  const ir::Graph graph = importText(R"(g (float[1,1,W] x, float[1,1,3] w) => (float[] y) {
      y = Conv<auto_pad = "SAME_UPPER", strides = [2]>(x, w) })",
                                     {{"x", {1, 1, 8}}});
  BOOST_TEST(resultType(graph) == "float32[1,1,div(s0+1,2)]");
  for (int64_t width = 1; width < 20; ++width) BOOST_TEST(admits(graph, {width}));
}

BOOST_AUTO_TEST_CASE(aNameIsSharedOnlyWhereExamplesAgree) {
  const ir::Graph graph = importText("g (float[N,N,N,?,-1] x, float[N,?] z, float[] u) => (float[] y) { y = Neg(x) }",
                                     {{"x", {2, 2, 3, 2, 2}}, {"z", {3, 2}}, {"u", {2}}});
  BOOST_TEST(graph.inputs()[0]->type().toString() == "float32[s0,s0,s1,s2,s3]");
  BOOST_TEST(graph.inputs()[1]->type().toString() == "float32[s1,s4]");
  BOOST_TEST(graph.inputs()[2]->type().toString() == "float32[s5]");
}

BOOST_AUTO_TEST_CASE(aSmallInputBecomesSymbols) {
  const std::string text = "g (float[1] x, int64[2] shape) => (float[] y) { y = Expand(x, shape) }";
  BOOST_CHECK_THROW(importText(text), importer::NeedsValues);
  const ir::Graph graph = importText(text, {}, {{"shape", Tensor::of<int64_t>({2}, {3, 4})}});
  BOOST_TEST(resultType(graph) == "float32[s0,s1]");
  BOOST_TEST(admits(graph, {7, 1}));
  BOOST_TEST(!admits(graph, {-1, 1}));
}

BOOST_AUTO_TEST_CASE(onlyFailuresOnOpenSizesAreUnsuitable) {
  const auto isUnsuitable = [](const Error& error) { return dynamic_cast<const importer::UnsuitableSizes*>(&error); };
  BOOST_CHECK_THROW(importText("g (float[N] x, float[3] z) => (float[] y) { y = Add(x, z) }", {{"x", {2}}}),
                    importer::UnsuitableSizes);
  BOOST_CHECK_EXCEPTION(importText("g (float[2] x, float[3] z) => (float[] y) { y = Add(x, z) }"), Error,
                        std::not_fn(isUnsuitable));
  BOOST_CHECK_EXCEPTION(importText("g (float[N] x) => (float[] y) { y = Cast<to = 14>(x) }", {{"x", {2}}}), Error,
                        std::not_fn(isUnsuitable));
}

BOOST_AUTO_TEST_CASE(anIfOnSizesIsInlinedUnderAGuard) {
  const ir::Graph graph = importText(R"(g (float[N] x) => (float[] y) <int64 four = {4}> {
      n = Size(x)  c = Less(n, four)
      y = If(c) <then_branch = t () => (float[] a) { a = Neg(x) }, else_branch = e () => (float[] b) { b = Abs(x) }> })",
                                     {{"x", {2}}});
  BOOST_TEST(opsOf(graph) == "Neg");
  BOOST_TEST(admits(graph, {3}));
  BOOST_TEST(!admits(graph, {4}));
}

BOOST_AUTO_TEST_CASE(anIfOnDataCapturesAllButConstants) {
  const ir::Graph graph = importText(R"(g (bool c, float[N] x, float[N] z) => (float[] y) <float k = {2}> {
      y = If(c) <then_branch = t () => (float[] a) { a = Mul(x, k) }, else_branch = e () => (float[] b) { b = Abs(z) }> })",
                                     {{"x", {2}}, {"z", {2}}});
  BOOST_TEST(resultType(graph) == "float32[s0]");
  BOOST_REQUIRE_EQUAL(opsOf(graph), "If");
  const ir::Node& node = graph.nodes().front();
  BOOST_TEST(node.inputs() == graph.inputs());
  BOOST_TEST(opsOf(*node[ir::key::thenBranch]) == "Constant Mul");
  BOOST_TEST(opsOf(*node[ir::key::elseBranch]) == "Abs");
}

BOOST_AUTO_TEST_CASE(nodesPastTheOutputsGiveTypesButNoGuards) {
  const importer::Imported imported = importer::import(
      filesFromText("g (float[N] x, float[3] z) => (float[] y) { a = Neg(x)  b = Add(a, z)  y = NonZero(b) }"),
      {{{"x", {3}}, {"z", {3}}}, {}}, {.outputs = {"a"}});
  BOOST_TEST(opsOf(imported.graph) == "Neg");
  BOOST_TEST(imported.graph.symbols().guards().empty());
  BOOST_REQUIRE_EQUAL(imported.tensors.size(), 5);
  BOOST_CHECK(imported.tensors[2].shape == Shape{-1});
  BOOST_CHECK(imported.tensors[3].shape == Shape{3});
  BOOST_CHECK(imported.tensors[4].name == "y" && !imported.tensors[4].shape);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(provenance)

BOOST_AUTO_TEST_CASE(originsHoldNamesAndPlacement) {
  const ir::Graph graph = importText(R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
      g (float[2] x) => (float[] y) {
        a = Neg<__ipu_number = 1, __other = "ignored">(x)
        [block] y = local.F<__pipeline_stage = 3>(a)
      }
      <domain: "local", opset_import: ["" : 21]> F (p) => (q) { [inner] q = Abs(p) })");
  const ir::Node& first = graph.nodes().front();
  BOOST_CHECK(first.origin.names == std::vector<std::string>{"Neg:a"});
  BOOST_CHECK(first.origin.chip == 1 && !first.origin.pipelineStage);
  const ir::Node& second = graph.nodes().back();
  BOOST_CHECK(second.origin.names == std::vector<std::string>{"block/inner"});
  BOOST_CHECK(!second.origin.chip && second.origin.pipelineStage == 3);
  BOOST_TEST(second.output()->name == "y");
}

BOOST_AUTO_TEST_CASE(alignedWeightsStayInTheModel) {
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 0);
  const std::string initializer = importer::serializeTensorProto(NamedTensor{"w", Tensor::of({1000}, values)});
  // A ModelProto's graph, with an initializer and an output.
  const std::string model = field(7, field(5, initializer) + field(12, field(1, "w")));
  int shared = 0;
  for (size_t shift = 0; shift < sizeof(float); ++shift) {
    const SharedBytes bytes = SharedBytes::of(std::string(shift, ' ') + model).slice(shift, model.size());
    const Tensor weight = importer::import({bytes, {}}, {}, {}).graph.outputs()[0].value->recipe()->evaluate();
    BOOST_TEST(reinterpret_cast<uintptr_t>(weight.data()) % sizeof(float) == 0);
    BOOST_TEST(std::ranges::equal(weight.values<float>(), values));
    shared += static_cast<int>(weight.data() >= bytes.bytes.begin() && weight.data() < bytes.bytes.end());
  }
  BOOST_TEST(shared == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
