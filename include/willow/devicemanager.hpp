// The devices that a session can run on.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace willow {

/// `IpuModel` is the simulator of a tile accelerator. `OfflineIpu` compiles and estimates for one, but cannot run.
enum class DeviceType { Cpu, IpuModel, OfflineIpu };

/// How PopART has chips keep in step. Willow's compiler places each sync itself, so the choice has no effect.
enum class SyncPattern { Full, SinglePipeline, ReplicaAndLadder };

/// "numIPUs" (1), "tilesPerIPU" (all that the chip has), "ipuVersion" and "compileIPUCode", which has no effect.
/// The version is "ipu1", "ipu2" (the default), "bow", "ipu21", or a machine's description as a JSON file or text.
using DeviceOptions = std::map<std::string, std::string>;

class DeviceInfo {
 public:
  /// `name` is a value of `CompileOptions::device`. Throws if a tile accelerator's is wrong.
  DeviceInfo(DeviceType type, std::string name);

  DeviceType getType() const { return type_; }
  bool canCompileOffline() const { return type_ == DeviceType::OfflineIpu; }

  // The CPU counts as one chip with one tile, and has 0 or "" for the other figures.
  int getNumIpus() const { return chips_; }
  int getTilesPerIPU() const { return tiles_; }
  int getTilesPerIpu() const { return tiles_; }
  int getNumWorkerContexts() const { return workers_; }
  int64_t getBytesPerTile() const { return tileBytes_; }
  /// In hertz.
  double getTileClockFrequency() const { return clock_; }
  const std::string& getIpuVersion() const { return version_; }

  /// No device is held exclusively, so attaching only tells whether it can run, and detaching does nothing.
  bool attach() const { return isAttached(); }
  bool isAttached() const { return type_ != DeviceType::OfflineIpu; }
  void detach() const {}

  /// The device as `CompileOptions::device` names it.
  const std::string& toString() const { return name_; }

 private:
  DeviceType type_;
  std::string name_;
  std::string version_;
  int chips_ = 1;
  int tiles_ = 1;
  int workers_ = 0;
  int64_t tileBytes_ = 0;
  double clock_ = 0;
};

class DeviceManager {
 public:
  static DeviceManager& createDeviceManager() {
    static DeviceManager manager;
    return manager;
  }

  /// The host's processors. Any number of sessions may share the device.
  std::shared_ptr<DeviceInfo> createCpuDevice() const { return std::make_shared<DeviceInfo>(DeviceType::Cpu, "cpu"); }
  /// A simulated tile accelerator, of which each session gets a copy. An unknown option or a bad value throws.
  std::shared_ptr<DeviceInfo> createIpuModelDevice(const DeviceOptions& options = {}) const;
  /// The same machine, to compile, cache, export and report for. A run throws.
  std::shared_ptr<DeviceInfo> createOfflineIPUDevice(const DeviceOptions& options = {}) const;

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
