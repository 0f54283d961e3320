// The devices that a session can run on.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace willow {

enum class DeviceType { Cpu };

class DeviceInfo {
 public:
  DeviceInfo(DeviceType type, std::string name) : type_(type), name_(std::move(name)) {}

  DeviceType getType() const { return type_; }
  /// The device as `CompileOptions::device` names it.
  const std::string& toString() const { return name_; }

 private:
  DeviceType type_;
  std::string name_;
};

class DeviceManager {
 public:
  static DeviceManager& createDeviceManager() {
    static DeviceManager manager;
    return manager;
  }

  /// The host's processors. Any number of sessions may share the device.
  std::shared_ptr<DeviceInfo> createCpuDevice() const { return std::make_shared<DeviceInfo>(DeviceType::Cpu, "cpu"); }

  /// The accelerator hardware that Willow can run on: none, since this build has no target for any.
  std::vector<std::shared_ptr<DeviceInfo>> enumerateDevices() const;
  /// These throw if there is no such device. `count`, the number of chips, must be a power of two.
  std::shared_ptr<DeviceInfo> acquireAvailableDevice(int count = 1) const;
  std::shared_ptr<DeviceInfo> acquireDeviceById(int id) const;
  /// These return null instead.
  std::shared_ptr<DeviceInfo> tryAcquireAvailableDevice(int count = 1) const;
  std::shared_ptr<DeviceInfo> tryAcquireDeviceById(int id) const;
};

}  // namespace willow
