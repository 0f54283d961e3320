// Fuzzes .npy and .npz files. What is read must come back the same when it is written and read again.
#include <stdexcept>

#include "fuzz/harness.hpp"
#include "willow/tensorfile.hpp"

namespace willow::fuzzing {

void fuzz(std::string_view input) {
  const auto bytesOf = [](const Tensor& x) { return std::string_view(static_cast<const char*>(x.data()), x.bytes()); };
  for (const NamedTensor& array : readTensors(fileOf(input, input.starts_with("PK") ? ".npz" : ".npy"))) {
    const std::filesystem::path path = fileOf("", ".npy");
    writeTensor(path, array);
    const Tensor again = readTensor(path).tensor;
    if (again.describe() != array.tensor.describe() || bytesOf(again) != bytesOf(array.tensor))
      throw std::logic_error("an array has changed");
  }
}

}  // namespace willow::fuzzing
