// A folder that lasts as long as a test.
#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <vector>

namespace willow::test {

struct TemporaryFolder {
  TemporaryFolder() { std::filesystem::create_directory(path); }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::vector<std::filesystem::path> entries() const { return {std::filesystem::directory_iterator(path), {}}; }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("willow-test-" + std::to_string(std::random_device()()));
};

}  // namespace willow::test
