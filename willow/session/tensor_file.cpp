// Reads and writes tensor files, in the format that their extension names.
#include <array>

#include "willow/onnx/import/tensor_proto.hpp"
#include "willow/session/npy.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"
#include "willow/tensorfile.hpp"

namespace willow {
namespace {

enum class Format { Npy, TensorProto };

Format formatOf(const std::filesystem::path& path) {
  if (path.extension() == ".npy") return Format::Npy;
  if (path.extension() == ".pb") return Format::TensorProto;
  fail("{}: the name of a tensor file must end in .npy or .pb", path.string());
}

}  // namespace

NamedTensor readTensor(const std::filesystem::path& path) {
  const Format format = formatOf(path);
  const SharedBytes file = readFile(path);
  const auto parse = [&] {
    return format == Format::Npy ? NamedTensor{"", parseNpy(file.bytes)} : importer::parseTensorProto(file.bytes);
  };
  return withPlace([&] { return path.string(); }, parse);
}

void writeTensor(const std::filesystem::path& path, const NamedTensor& tensor) {
  const auto place = [&] { return path.string(); };
  if (formatOf(path) == Format::TensorProto) {
    return writeFileAtomically(path, withPlace(place, [&] { return importer::serializeTensorProto(tensor); }));
  }
  const std::string header = withPlace(place, [&] { return npyHeader(tensor.tensor); });
  const std::string_view elements(static_cast<const char*>(tensor.tensor.data()), tensor.tensor.bytes());
  writeFileAtomically(path, std::array<std::string_view, 2>{header, elements});
}

}  // namespace willow
