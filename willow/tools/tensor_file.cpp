// Reads and writes tensor files, in the format that their extension names.
#include <zip.h>

#include <array>
#include <boost/algorithm/string/case_conv.hpp>

#include "willow/onnx/import/tensor_proto.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"
#include "willow/tensorfile.hpp"
#include "willow/tools/npy.hpp"

namespace willow {
namespace {

enum class Format { Npy, TensorProto };

std::string extensionOf(const std::filesystem::path& path) { return boost::to_lower_copy(path.extension().string()); }

Format formatOf(const std::filesystem::path& path) {
  if (extensionOf(path) == ".npy") return Format::Npy;
  if (extensionOf(path) == ".pb") return Format::TensorProto;
  fail("{}: the name of a tensor file must end in .npy or .pb", path.string());
}

NamedTensors parseNpz(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> errorOwner(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr, zip_discard);
  if (!archive) {
    zip_source_free(source);
    fail("this is not a sound .npz file: {}", zip_error_strerror(&error));
  }
  NamedTensors arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen_index(archive.get(), i, 0), zip_fclose);
    zip_stat_t status;
    if (!entry || zip_stat_index(archive.get(), i, 0, &status) != 0) fail("{}", zip_strerror(archive.get()));
    std::string_view name = status.name;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    withPlace([&] { return fmt::format("array '{}'", name); },
              [&] {
                // Its pages are touched only as they are read, whatever size it claims. The read past its end checks
                // its sum.
                const Tensor content(DataType::UINT8, {static_cast<int64_t>(status.size)});
                char beyond = 0;
                if (zip_fread(entry.get(), content.data(), status.size) != content.size() ||
                    zip_fread(entry.get(), &beyond, 1) != 0)
                  fail("it is damaged: {}", zip_file_strerror(entry.get()));
                arrays.set(name, parseNpy({static_cast<const char*>(content.data()), status.size}));
              });
  }
  if (arrays.size() == 0) fail("the archive holds no arrays");
  return arrays;
}

}  // namespace

NamedTensors readTensors(const std::filesystem::path& path) {
  if (extensionOf(path) != ".npz") return {readTensor(path)};
  const SharedBytes file = readFile(path);
  return withPlace([&] { return path.string(); }, [&] { return parseNpz(file.bytes); });
}

void writeFile(const std::filesystem::path& path, std::string_view content) { writeFileAtomically(path, content); }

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
