// A model to build and the settings to make sessions of it with.
#pragma once

#include <boost/test/unit_test.hpp>
#include <testdevice.hpp>

#include "temporary_folder.hpp"
#include "willow/builder.hpp"
#include "willow/ndarraywrapper.hpp"
#include "willow/session.hpp"
#include "willow/tensordebuginfo.hpp"

namespace willow::test {

using Floats = std::vector<float>;

inline auto says(const std::string& words) {
  return [words](const error& thrown) { return std::string(thrown.what()).find(words) != std::string::npos; };
}

template <class T>
NDArrayWrapper<T> wrap(std::vector<T>& values) {
  return {values.data(), {std::ssize(values)}};
}

/// Runs a step of one input and one anchor.
inline Floats runOnce(InferenceSession& session, const TensorId& input, Floats data, const TensorId& anchor) {
  Floats result(session.getAnchorInfo(anchor).nelms());
  auto in = wrap(data), out = wrap(result);
  StepIO io({{input, in}}, {{anchor, out}});
  session.run(io);
  return result;
}

/// The CPU or, where the program is called as `test_session -- TILES`, the simulator with that many tiles a chip.
inline std::shared_ptr<DeviceInfo> chosenDevice(int chips = 1) {
  const auto& program = boost::unit_test::framework::master_test_suite();
  if (program.argc < 2) return createTestDevice(TestDeviceType::Cpu);
  return createTestDevice(TestDeviceType::IpuModel2, chips, std::stoi(program.argv[1]));
}

struct Fixture {
  std::unique_ptr<InferenceSession> create(const DataFlow& flow) const {
    return InferenceSession::createFromOnnxModel(builder->getModelProto(), flow, device, shapes, options, patterns);
  }

  std::unique_ptr<InferenceSession> prepare(const DataFlow& flow) const {
    auto session = create(flow);
    session->prepareDevice();
    return session;
  }

  std::unique_ptr<Builder> builder = Builder::create();
  AiOnnxOpset11 onnx = builder->aiOnnxOpset11();
  std::shared_ptr<DeviceInfo> device = chosenDevice();
  InputShapeInfo shapes;
  SessionOptions options;
  Patterns patterns;
};

}  // namespace willow::test
