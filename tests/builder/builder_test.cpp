// The Builder's C++ interface. tests/python/test_builder.py judges what it writes, with ONNX's checker and runtime.
#include "willow/builder.hpp"

#include <boost/test/unit_test.hpp>
#include <fstream>
#include <functional>
#include <sstream>

#include "temporary_folder.hpp"
#include "willow/half.hpp"

using namespace willow;
using Ids = std::vector<TensorId>;

namespace {

struct Fixture {
  TensorId input(const Shape& shape, const std::string& name = {}) {
    return builder->addInputTensor("FLOAT", shape, name);
  }

  // The call must throw an error that holds `words`, and leave the model as it was.
  void checkRefused(const std::function<void()>& call, const std::string& words) const {
    const std::string before = builder->getModelProto();
    try {
      call();
      BOOST_ERROR("nothing was thrown; expected: " << words);
    } catch (const Error& error) {
      BOOST_TEST(std::string(error.what()).find(words) != std::string::npos, error.what() << " lacks: " << words);
    }
    BOOST_TEST((builder->getModelProto() == before));
  }

  std::unique_ptr<Builder> builder = Builder::create();
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(builder, Fixture)

BOOST_AUTO_TEST_CASE(ids_follow_names_ops_and_scopes) {
  auto onnx = builder->aiOnnxOpset9();
  const float one = 1;
  const TensorId a = input({2});
  const TensorId b = input({2});
  const TensorId weight = builder->addInitializedInputTensor({&one, {"FLOAT", {}}});
  onnx.add({a, b}, "label");
  onnx.add({a, b}, "label");
  builder->pushNameScope("a");
  builder->pushNameScope("b");
  BOOST_TEST(builder->getNameScope() == "a/b/");
  onnx.split({a}, 2);
  builder->popNameScope();
  builder->addOutputTensor(onnx.constant({&one, {"FLOAT", {}}}));
  builder->popNameScope();

  BOOST_TEST(builder->getInputTensorIds() == (Ids{"input", "input/1", "init_input"}));
  BOOST_TEST(builder->getValueTensorIds() == (Ids{"Add:0", "Add:0/1", "a/b/Split:0", "a/b/Split:1", "a/Constant:0"}));
  BOOST_TEST(builder->getOutputTensorIds() == Ids{"a/Constant:0"});
  BOOST_TEST(builder->getTrainableTensorIds() == Ids{weight});
  BOOST_TEST(builder->isInitializer(weight));
  BOOST_TEST(!builder->isInitializer(a));
  checkRefused([&] { builder->popNameScope(); }, "no name scope");
}

BOOST_AUTO_TEST_CASE(arguments_come_in_popart_order) {
  auto onnx = builder->aiOnnxOpset11();
  const TensorId conv = onnx.conv({input({1, 4, 8, 8}), input({6, 2, 3, 3})}, {}, 2, {3, 3}, {1, 1, 1, 1}, {2, 2}, "c");
  BOOST_TEST(builder->getTensorShape(conv) == (Shape{1, 6, 4, 4}));
  BOOST_TEST(builder->getInt64NodeAttribute("group", {conv}) == 2);
  BOOST_TEST(builder->getInt64VectorNodeAttribute("strides", {conv}) == (Shape{2, 2}));
  BOOST_TEST(builder->getInt64VectorNodeAttribute("pads", {conv}) == (Shape{1, 1, 1, 1}));
  BOOST_TEST(!builder->nodeHasAttribute("dilations", {conv}));
  BOOST_TEST(!builder->nodeHasAttribute("auto_pad", {conv}));

  const Ids pooled = onnx.maxpool({conv}, 2, {2, 2}, 0, {}, {}, 0, {2, 2});
  BOOST_TEST(builder->getTensorShape(pooled[0]) == (Shape{1, 6, 2, 2}));
  BOOST_TEST(builder->getTensorDataType(pooled[1]) == DataType::INT64);
  BOOST_TEST(builder->getTensorDataType(onnx.cast({conv}, "FLOAT16")) == DataType::FLOAT16);

  const TensorId leaky = onnx.leakyrelu({conv});
  BOOST_TEST(builder->getFloatNodeAttribute("alpha", {leaky}) == 0.01f);
  checkRefused([&] { builder->getInt64NodeAttribute("alpha", {leaky}); }, "is FLOAT, not INT");
  checkRefused([&] { builder->nodeHasAttribute("alpha", {leaky, conv}); }, "different nodes");
}

BOOST_AUTO_TEST_CASE(a_string_after_a_constant_is_its_name) {
  auto onnx = builder->aiOnnxOpset11();
  const float values[] = {0, 2};
  const ConstVoidData data(values, {"FLOAT", {2}});
  BOOST_TEST(builder->nodeHasAttribute("value", {onnx.constant(data, "name")}));
  BOOST_TEST(builder->nodeHasAttribute("value", {onnx.constant(data, false, "name")}));
  BOOST_TEST(builder->nodeHasAttribute("sparse_value", {onnx.constant(data, /*sparse=*/true)}));
}

BOOST_AUTO_TEST_CASE(the_first_op_that_succeeds_fixes_the_opset) {
  const TensorId x = input({2});
  const TensorId scaled = builder->aiGraphcoreOpset1().scale({x}, 2);
  checkRefused([&] { builder->aiOnnxOpset9().relu({"missing"}); }, "no tensor 'missing'");
  builder->aiOnnxOpset13().relu({scaled});
  BOOST_TEST(builder->getOpset() == 13);
  checkRefused([&] { builder->aiOnnxOpset9().relu({x}); }, "in opset 13");
  checkRefused([&] { builder->aiOnnxOpset13().upsample({x, x}); }, "removed this op in opset 10");
}

BOOST_AUTO_TEST_CASE(mistakes_throw_at_the_call) {
  auto onnx = builder->aiOnnxOpset9();
  const TensorId x = input({1, 32, 5, 5}, "x");
  const TensorId w = input({8, 32, 3, 3});
  const TensorId wide = input({8, 64, 3, 3});
  const TensorId huge = input({8, 32, 7, 7});
  const TensorId seven = input({7});
  const TensorId matrix = input({2, 3});
  const TensorId whole = builder->addInputTensor("INT32", {7});

  checkRefused([&] { onnx.conv({x, wide}, {}, 1, {}, {}, {}, "c"); },
               "node 'c' (Conv, opset 9): the weights expect 64 input channels, but 'x' is float32[1,32,5,5]");
  checkRefused([&] { onnx.conv({x, w, seven}); }, "the bias must have the shape [8]");
  checkRefused([&] { onnx.conv({x, huge}); }, "would have the size -1");
  checkRefused([&] { onnx.conv({x, matrix}); }, "the ranks must agree");
  checkRefused([&] { onnx.conv({x, w}, {}, 1, {}, {}, {0, 0}); }, "'strides' must be positive");
  checkRefused([&] { onnx.conv({x, w}, {}, 1, {2, 2}); }, "'kernel_shape' is [2,2]");
  checkRefused([&] { onnx.gemm({matrix, matrix, seven}); }, "the inner sizes 3 and 2 differ");
  checkRefused([&] { onnx.batchnormalization({x, seven, seven, seven, seven}, 1); }, "the scale must have");
  checkRefused([&] { onnx.matmul({matrix, matrix}); }, "is float32[2,3]");
  checkRefused([&] { onnx.add({matrix, seven}); }, "Add, opset 9");
  checkRefused([&] { onnx.add({seven, whole}); }, "is int32[7]");
  checkRefused([&] { onnx.add({seven}); }, "input size 1");
  checkRefused([&] { onnx.softmax({matrix}, 2); }, "the axis is 2");
  checkRefused([&] { onnx.cast({matrix}, "FLAOT"); }, "not an element type");
  checkRefused([&] { onnx.split({matrix}, 0); }, "cannot have 0 outputs");
  checkRefused([&] { builder->reshape_const(onnx, {matrix}, {5}); }, "holds 5 elements");
  checkRefused([&] { builder->aiGraphcoreOpset1().groupnormalization({x, seven, seven}, 2); }, "holds 32 elements");
  checkRefused([&] { builder->addInitializedInputTensor({nullptr, {"FLOAT", {2}}}); }, "null pointer");
  BOOST_TEST(onnx.conv({x, w}) == "Conv:0");
}

BOOST_AUTO_TEST_CASE(mistakes_that_would_crash_onnx_throw) {
  auto onnx = builder->aiOnnxOpset13();
  const TensorId x = input({2});
  const TensorId indices = builder->addInputTensor("INT64", {2, 1});
  const TensorId nothing = onnx.constant({nullptr, {"INT64", {0}}});
  checkRefused([&] { onnx.gathernd({x, indices}, -7); }, "cannot be negative");
  checkRefused([&] { onnx.onehot({indices, nothing, x}); }, "the depth");
}

BOOST_AUTO_TEST_CASE(shape_arithmetic_is_followed) {
  auto onnx = builder->aiOnnxOpset17();
  const Shape values = {1, -1};
  const TensorId x = input({2, 3, 4});
  const TensorId rows = onnx.gather({onnx.shape({x}), onnx.constant({&values[0], {"INT64", {1}}})});
  const TensorId shape = onnx.concat({rows, onnx.constant({&values[1], {"INT64", {1}}})}, 0);
  BOOST_TEST(builder->getTensorShape(onnx.reshape({x, shape})) == (Shape{3, 8}));
  BOOST_TEST(builder->getTensorShape(onnx.relu({input({-1, 3})})) == (Shape{-1, 3}));
}

BOOST_AUTO_TEST_CASE(a_loop_keeps_the_sizes_that_its_body_keeps) {
  Builder& body = builder->createSubgraphBuilder();
  body.addUntypedInputTensor();
  body.addOutputTensor(body.addUntypedInputTensor());
  const TensorId steady = body.addUntypedInputTensor();
  const TensorId growing = body.addUntypedInputTensor();
  body.addOutputTensor(body.aiOnnxOpset11().relu({steady}));
  body.addOutputTensor(body.aiOnnxOpset11().concat({growing, steady}, 0));

  const TensorId trips = builder->addInputTensor("INT64", {});
  const TensorId x = input({2, 3});
  const TensorId other = input({2, 4});
  checkRefused([&] { builder->aiOnnxOpset11().loop({trips, "", x, other}, 2, body); }, "Concat");
  const Ids results = builder->aiOnnxOpset11().loop({trips, "", x, x}, 2, body);
  BOOST_TEST(builder->getTensorShape(results[0]) == (Shape{2, 3}));
  BOOST_TEST(builder->getTensorShape(results[1]) == (Shape{-1, 3}));
}

BOOST_AUTO_TEST_CASE(subgraphs_see_outwards_only) {
  auto onnx = builder->aiOnnxOpset11();
  const TensorId x = input({2});
  const TensorId flag = builder->addInputTensor("BOOL", {});
  Builder& inner = builder->createSubgraphBuilder().createSubgraphBuilder();
  inner.addInputTensorFromParentGraph(x);
  const TensorId hidden = inner.aiOnnxOpset11().relu({x});

  checkRefused([&] { onnx.relu({hidden}); }, "no tensor 'Relu:0'");
  checkRefused([&] { inner.addInputTensorFromParentGraph("missing"); }, "no graph around");
  checkRefused([&] { onnx.logical_if({flag}, 1, *builder, *builder); }, "cannot run itself");
  checkRefused([&] { onnx.logical_if({flag}, 1, inner, inner); }, "no outputs");
  checkRefused([&] { onnx.logical_if({flag}, 1, *Builder::create(), inner); }, "createSubgraphBuilder");
}

BOOST_AUTO_TEST_CASE(a_loaded_model_is_continued) {
  const TensorId y = builder->aiOnnxOpset13().transpose({input({2, 3})});
  builder->addOutputTensor(y);
  const auto loaded = Builder::createFromOnnxModel(builder->getModelProto());
  BOOST_TEST((loaded->getModelProto() == builder->getModelProto()));
  BOOST_TEST(loaded->getTensorShape(y) == (Shape{3, 2}));
  BOOST_TEST(loaded->aiOnnxOpset13().transpose({y}) == "Transpose:0/1");
  checkRefused([] { Builder::createFromOnnxModel("missing.onnx"); }, "missing.onnx: cannot open");
  checkRefused([] { Builder::createFromOnnxModel("\x01\x02\x03"); }, "not an ONNX model");
}

BOOST_AUTO_TEST_CASE(initializers_are_saved_apart_and_read_back) {
  const test::TemporaryFolder folder;
  const std::string text = "sixteen bytes...";
  const TensorId weight = builder->addInitializedInputTensor({text.data(), {"UINT8", {16}}});
  builder->addOutputTensor(builder->aiOnnxOpset13().identity({weight}));
  builder->saveInitializersExternally({weight}, folder.path / "weights");
  builder->saveModelProto(folder.path / "model.onnx");

  const auto contentOf = [&](const char* name) {
    return (std::ostringstream() << std::ifstream(folder.path / name).rdbuf()).str();
  };
  BOOST_TEST(contentOf("weights") == text);
  BOOST_TEST(contentOf("model.onnx").find(text) == std::string::npos);
  BOOST_TEST((Builder::createFromOnnxModel(folder.path / "model.onnx")->getModelProto() == builder->getModelProto()));
}

BOOST_AUTO_TEST_CASE(placement_is_stored_and_checked) {
  const TensorId x = input({2, 2}, "x");
  const TensorId y = builder->aiOnnxOpset11().matmul({x, x});
  builder->virtualGraph(y, 31);
  builder->pipelineStage(y, 32);
  builder->setAvailableMemoryProportion(y, 0.25);
  builder->setPartialsType(y, "HALF");
  // A key, and then the tag and the length of its value.
  for (const char* entry : {"willow.chip\022\00231", "willow.pipeline_stage\022\00232",
                            "willow.available_memory_proportion\022\0040.25", "willow.partials_type\022\004half"}) {
    BOOST_TEST(builder->getModelProto().find(entry) != std::string::npos, entry);
  }
  checkRefused([&] { builder->virtualGraph(x, 0); }, "no node of this graph makes 'x'");
  BOOST_CHECK_THROW(builder->setAvailableMemoryProportion(y, 2), Error);
  BOOST_CHECK_THROW(builder->setPartialsType(y, "INT8"), Error);
}

BOOST_AUTO_TEST_CASE(attributes_of_every_kind_are_read) {
  auto onnx = builder->aiOnnxOpset13();
  const TensorId x = input({1, 1, 2});
  BOOST_TEST(builder->getBoolNodeAttribute("keepdims", {onnx.reducemax({x})}));
  BOOST_TEST(builder->getStringNodeAttribute("mode", {onnx.pad({x, builder->addInputTensor("INT64", {6})})}) ==
             "constant");
  const std::vector<NodeAttribute> attributes = {
      {"hidden_size", int64_t{1}}, {"activations", Ids{"Elu"}}, {"activation_alpha", std::vector{0.5f}}};
  const TensorId y = builder->addNode(13, "RNN", {x, x, input({1, 1, 1})}, 1, attributes)[0];
  BOOST_TEST(builder->getStringVectorNodeAttribute("activations", {y}) == Ids{"Elu"});
  BOOST_TEST(builder->getFloatVectorNodeAttribute("activation_alpha", {y}) == std::vector{0.5f});
}

BOOST_AUTO_TEST_CASE(the_oldest_opset_is_6) {
  const TensorId flags = builder->addInputTensor("BOOL", {2});
  BOOST_TEST(builder->aiOnnxOpset6().logical_and({flags, flags}) == "And:0");
  BOOST_TEST(builder->getOpset() == 6);
}

BOOST_AUTO_TEST_CASE(a_long_chain_builds) {
  auto onnx = builder->aiOnnxOpset11();
  TensorId x = input({2});
  for (int i = 0; i < 10'000; ++i) x = onnx.relu({x}, "layer");
  BOOST_TEST(x == "Relu:0/9999");
}

BOOST_AUTO_TEST_CASE(tensor_info_counts) {
  const TensorInfo info("FLOAT16", {2, 3});
  BOOST_TEST(info.nelms() == 6);
  BOOST_TEST(info.nbytes() == 12);
  BOOST_TEST(info.rank() == 2);
  BOOST_TEST(info.shape() == (Shape{2, 3}));
  BOOST_TEST(info.dataType() == DataType::FLOAT16);
  BOOST_TEST(info.dim(1) == 3);
  BOOST_TEST(TensorInfo(DataType::INT32, {}).nbytes() == 4);
  BOOST_CHECK_THROW(info.dim(2), Error);
  BOOST_CHECK_THROW(TensorInfo("FLOAT", {-1}).nelms(), Error);
}

BOOST_AUTO_TEST_CASE(float16_converts_compares_and_prints) {
  const float16_t rounded = 2049, half = 0.5;
  BOOST_TEST(float(rounded) == 2048);
  BOOST_TEST((half < rounded && half == float16_t(0.5)));
  BOOST_TEST((std::ostringstream() << half).str() == "0.5");
}

BOOST_AUTO_TEST_SUITE_END()
