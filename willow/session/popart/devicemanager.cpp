#include "willow/devicemanager.hpp"

#include <bit>
#include <charconv>
#include <set>

#include "willow/support/fail.hpp"
#include "willow/targets/tile/machine_description.hpp"

namespace willow {
namespace {

constexpr std::string_view kNoHardware = "this build of Willow has no target for accelerator hardware";

int countOf(const std::string& key, const std::string& text) {
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1) {
    fail("the device option '{}' must be a positive whole number, not '{}'", key, text);
  }
  return count;
}

void checkFlag(const std::string& key, const std::string& text) {
  if (!std::set<std::string>{"true", "True", "1", "false", "False", "0"}.contains(text)) {
    fail("the device option '{}' must be true or false, not '{}'", key, text);
  }
}

/// The value of `CompileOptions::device` for the machine: a preset's short name, if it has one.
std::string nameMachine(const DeviceOptions& options) {
  const std::string version = options.contains("ipuVersion") ? options.at("ipuVersion") : "ipu2";
  if (!tile::namesMachine(version)) {
    fail("the device option 'ipuVersion' must be 'ipu1', 'ipu2', 'bow', 'ipu21' or a JSON file, not '{}'", version);
  }
  sim::MachineT machine = tile::readMachine(version);
  const int allTiles = machine.tiles;
  for (const auto& [key, text] : options) {
    if (key == "numIPUs") {
      machine.chips = countOf(key, text);
    } else if (key == "tilesPerIPU") {
      machine.tiles = countOf(key, text);
    } else if (key == "compileIPUCode") {
      checkFlag(key, text);
    } else if (key != "ipuVersion") {
      fail("there is no device option '{}'; there are numIPUs, tilesPerIPU, ipuVersion and compileIPUCode", key);
    }
  }
  if (version != machine.name || machine.tiles != allTiles) return tile::describeMachine(machine);
  return machine.chips == 1 ? version : fmt::format("{}:{}", version, machine.chips);
}

}  // namespace

DeviceInfo::DeviceInfo(DeviceType type, std::string name) : type_(type), name_(std::move(name)) {
  if (type == DeviceType::Cpu) return;
  const sim::MachineT machine = tile::readMachine(name_);
  version_ = machine.name;
  chips_ = machine.chips;
  tiles_ = machine.tiles;
  workers_ = machine.workers;
  tileBytes_ = machine.tile_bytes;
  clock_ = machine.clock_hz;
}

std::shared_ptr<DeviceInfo> DeviceManager::createIpuModelDevice(const DeviceOptions& options) const {
  return std::make_shared<DeviceInfo>(DeviceType::IpuModel, nameMachine(options));
}

std::shared_ptr<DeviceInfo> DeviceManager::createOfflineIPUDevice(const DeviceOptions& options) const {
  return std::make_shared<DeviceInfo>(DeviceType::OfflineIpu, nameMachine(options));
}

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
