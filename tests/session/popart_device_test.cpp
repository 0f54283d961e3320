// The simulated and offline devices, as a C++ program makes them. tests/python/test_session.py has more on their use.
#include "popart_fixture.hpp"

using namespace willow;
using namespace willow::test;

BOOST_AUTO_TEST_SUITE(popart_devices)

BOOST_AUTO_TEST_CASE(a_device_knows_its_figures) {
  const auto whole = createTestDevice(TEST_TARGET);
  BOOST_TEST((whole->getType() == DeviceType::IpuModel));
  BOOST_TEST(whole->toString() == "ipu2");
  BOOST_TEST(whole->getNumIpus() == 1);
  BOOST_TEST(whole->getTilesPerIPU() == 1472);
  BOOST_TEST(whole->getBytesPerTile() == 624 * 1024);
  BOOST_TEST(whole->getNumWorkerContexts() == 6);
  BOOST_TEST(!whole->canCompileOffline());
  BOOST_TEST(whole->attach());

  const auto offline = createTestDevice(TestDeviceType::OfflineIpu, 2, 4, SyncPattern::Full, {{"ipuVersion", "ipu1"}});
  BOOST_TEST(offline->getIpuVersion() == "ipu1");
  BOOST_TEST(offline->getNumIpus() == 2);
  BOOST_TEST(offline->getTilesPerIPU() == 4);
  BOOST_TEST(offline->getBytesPerTile() == 256 * 1024);
  BOOST_TEST(offline->canCompileOffline());
  BOOST_TEST(!offline->attach());

  BOOST_TEST(createTestDevice(TestDeviceType::IpuModel21, 4)->toString() == "ipu21:4");
  BOOST_TEST(createTestDevice(TestDeviceType::Cpu, 4)->toString() == "cpu");
  BOOST_CHECK_EXCEPTION(createTestDevice(TEST_TARGET, 0), error, says("'numIPUs'"));
  BOOST_CHECK_EXCEPTION(createTestDevice(TEST_TARGET, 1, -4), error, says("'tilesPerIPU'"));
}

BOOST_FIXTURE_TEST_CASE(a_model_that_does_not_fit_fails_to_prepare, Fixture) {
  const TensorId x = builder->addInputTensor("FLOAT", {1024, 1024});
  const DataFlow flow(1, {onnx.neg({x})});
  for (const TestDeviceType type : {TestDeviceType::IpuModel2, TestDeviceType::OfflineIpu}) {
    device = createTestDevice(type, 1, 4);
    BOOST_CHECK_EXCEPTION(create(flow)->prepareDevice(false), memory_allocation_err, says("tile"));
    device = createTestDevice(type, 1, 64);
    create(flow)->prepareDevice(false);
  }
}

BOOST_AUTO_TEST_SUITE_END()
