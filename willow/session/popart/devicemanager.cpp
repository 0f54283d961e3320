#include "willow/devicemanager.hpp"

#include <bit>

#include "willow/support/fail.hpp"

namespace willow {
namespace {

constexpr std::string_view kNoHardware = "this build of Willow has no target for accelerator hardware";

}  // namespace

std::vector<std::shared_ptr<DeviceInfo>> DeviceManager::enumerateDevices() const { return {}; }

std::shared_ptr<DeviceInfo> DeviceManager::tryAcquireAvailableDevice(int count) const {
  if (count < 1 || !std::has_single_bit(static_cast<unsigned>(count))) {
    fail("the number of chips to acquire must be a power of two, but is {}", count);
  }
  return nullptr;
}

std::shared_ptr<DeviceInfo> DeviceManager::tryAcquireDeviceById(int id) const {
  const std::vector<std::shared_ptr<DeviceInfo>> devices = enumerateDevices();
  return id >= 0 && id < std::ssize(devices) ? devices[id] : nullptr;
}

std::shared_ptr<DeviceInfo> DeviceManager::acquireAvailableDevice(int count) const {
  if (auto device = tryAcquireAvailableDevice(count)) return device;
  fail("cannot acquire a device of {} {}: {}", count, count == 1 ? "chip" : "chips", kNoHardware);
}

std::shared_ptr<DeviceInfo> DeviceManager::acquireDeviceById(int id) const {
  if (auto device = tryAcquireDeviceById(id)) return device;
  fail("cannot acquire the device with id {}: {}", id, kNoHardware);
}

}  // namespace willow
