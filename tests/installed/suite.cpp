// Which tensors a session knows, after a compile and after a cache hit. It is run in an empty folder.
#define BOOST_TEST_MODULE suite
#include <boost/test/unit_test.hpp>
#include <testdevice.hpp>
#include <willow/builder.hpp>
#include <willow/ndarraywrapper.hpp>
#include <willow/session.hpp>

using namespace willow;

namespace {

// sum = (a · b)² + a · c
struct Model {
  std::unique_ptr<InferenceSession> createSession(const std::shared_ptr<DeviceInfo>& device) const {
    return InferenceSession::createFromOnnxModel(builder->getModelProto(), DataFlow(1, {sum}), device, {}, options);
  }

  std::unique_ptr<Builder> builder = Builder::create();
  AiOnnxOpset9 onnx = builder->aiOnnxOpset9();
  float two = 2;
  TensorId a = builder->addInputTensor("FLOAT", {1, 2}, "a");
  TensorId b = builder->addInputTensor("FLOAT", {2, 2}, "b");
  TensorId c = builder->addInputTensor("FLOAT", {2, 2}, "c");
  TensorId first = onnx.matmul({a, b});
  TensorId second = onnx.matmul({a, c});
  TensorId exponent = onnx.constant({&two, {"FLOAT", {}}});
  TensorId power = onnx.pow({first, exponent});
  TensorId sum = onnx.add({power, second});
  std::set<TensorId> all = {a, b, c, first, second, exponent, power, sum};
  SessionOptions options;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(all_tensor_ids_are_known_after_prepare_device, Model) {
  const auto device = createTestDevice(TEST_TARGET);
  BOOST_TEST(device->toString() == "ipu2");
  const auto session = createSession(device);
  session->prepareDevice();
  BOOST_TEST(session->getAllTensorIds() == all, boost::test_tools::per_element());

  float row[] = {1, 2}, left[] = {1, 2, 3, 4}, right[] = {5, 6, 7, 8}, result[2] = {};
  NDArrayWrapper<float> inA(row, {1, 2}), inB(left, {2, 2}), inC(right, {2, 2}), out(result, {1, 2});
  StepIO io({{a, inA}, {b, inB}, {c, inC}}, {{sum, out}});
  session->run(io);
  BOOST_TEST(result[0] == 7 * 7 + 19);
  BOOST_TEST(result[1] == 10 * 10 + 22);
}

BOOST_FIXTURE_TEST_CASE(an_offline_cache_hit_knows_inputs_and_outputs, Model) {
  options.enableEngineCaching = true;
  const auto device = createTestDevice(TestDeviceType::OfflineIpu, 1, 0, SyncPattern::Full, {{"ipuVersion", "ipu2"}});
  const auto compiled = createSession(device), cached = createSession(device);
  compiled->prepareDevice(false);
  BOOST_TEST(compiled->getSummaryReport().find(R"("cache": "miss")") != std::string::npos);
  BOOST_TEST(compiled->getAllTensorIds() == all, boost::test_tools::per_element());

  cached->prepareDevice(false);
  BOOST_TEST(cached->getSummaryReport().find(R"("cache": "hit")") != std::string::npos);
  BOOST_TEST(cached->getAllTensorIds() == (std::set{a, b, c, sum}), boost::test_tools::per_element());
}
