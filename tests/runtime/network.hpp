// The model that the runtime's tests share.
#pragma once

#include <nlohmann/json.hpp>

#include "temporary_folder.hpp"
#include "test_tensors.hpp"
#include "willow/engine.hpp"
#include "willow/ndarraywrapper.hpp"
#include "willow/session.hpp"

namespace willow::test {

inline nlohmann::json reportOf(const Engine& engine) { return nlohmann::json::parse(engine.report()); }

/// Large enough that every layer is shared among threads.
struct Network {
  Network() {
    const auto builder = Builder::create();
    auto onnx = builder->aiOnnxOpset11();
    const auto conv = [&](const TensorId& from, const Shape& filter, int64_t groups, unsigned seed) {
      return onnx.conv({from, addWeight(*builder, uniform(filter, -0.1F, 0.1F, seed))}, {}, groups, {},
                       Shape(4, filter[2] / 2));
    };
    x = addOperand(*builder, uniform({2, 32, 37, 41}, -1, 1, 1), &feed);
    const TensorId wide = onnx.relu({conv(x, {96, 32, 3, 3}, 1, 2)});
    const TensorId block = onnx.add({wide, conv(onnx.tanh({conv(wide, {96, 1, 3, 3}, 96, 3)}), {96, 96, 1, 1}, 1, 4)});
    y = onnx.softmax({onnx.flatten({onnx.globalaveragepool({block})})});
    builder->addOutputTensor(y);
    model = builder->getModelProto();
  }

  /// Runs it in a session of its own, and gives that session's report.
  nlohmann::json runSession(int threads, const Tensor& result) const {
    const SessionOptions options{.threads = threads, .enableEngineCaching = true, .cachePath = folder.path};
    const auto session = InferenceSession::createFromOnnxModel(
        model, DataFlow(1, {y}), DeviceManager::createDeviceManager().createCpuDevice(), {}, options);
    session->prepareDevice();
    NDArrayWrapper<float> input(feed.at(x).values<float>().data(), feed.at(x).shape()),
        output(result.values<float>().data(), result.shape());
    StepIO io({{x, input}}, {{y, output}});
    session->run(io);
    return nlohmann::json::parse(session->getSummaryReport());
  }

  std::string model;
  TensorId x, y;
  NamedTensors feed;
  TemporaryFolder folder;
};

}  // namespace willow::test
