// Devices for a test suite. The CMake target willow::testing gives this header as <testdevice.hpp>.
#pragma once

#include "willow/devicemanager.hpp"

/// The device that a suite is built for. A build may define it, as in -DTEST_TARGET=willow::TestDeviceType::Cpu.
#ifndef TEST_TARGET
#define TEST_TARGET ::willow::TestDeviceType::IpuModel2
#endif

namespace willow {

/// The CPU, the simulators of ipu2 and ipu21, and an offline device, which is an ipu2 unless its options say otherwise.
enum class TestDeviceType { Cpu, IpuModel2, IpuModel21, OfflineIpu };

constexpr bool isIpuModel(TestDeviceType type) {
  return type == TestDeviceType::IpuModel2 || type == TestDeviceType::IpuModel21;
}

/// 0 tiles means as many as the chip has. An entry of `options` overrides the other arguments. The CPU ignores them
/// all.
inline std::shared_ptr<DeviceInfo> createTestDevice(TestDeviceType type, int numIPUs = 1, int tilesPerIPU = 0,
                                                    SyncPattern /*pattern*/ = SyncPattern::Full,
                                                    DeviceOptions options = {}) {
  const DeviceManager& manager = DeviceManager::createDeviceManager();
  if (type == TestDeviceType::Cpu) return manager.createCpuDevice();
  options.emplace("ipuVersion", type == TestDeviceType::IpuModel21 ? "ipu21" : "ipu2");
  options.emplace("numIPUs", std::to_string(numIPUs));
  if (tilesPerIPU != 0) options.emplace("tilesPerIPU", std::to_string(tilesPerIPU));
  return isIpuModel(type) ? manager.createIpuModelDevice(options) : manager.createOfflineIPUDevice(options);
}

}  // namespace willow
