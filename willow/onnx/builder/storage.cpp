#include "willow/onnx/builder/storage.hpp"

#include <algorithm>
#include <charconv>
#include <climits>

#include "willow/onnx/builder/protos.hpp"
#include "willow/onnx/builder/source.hpp"
#include "willow/support/external_data.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"

namespace willow::authoring {
namespace {

namespace fs = std::filesystem;

// Puts external data into the tensors that refer to it, reading each file once.
class ExternalDataReader {
 public:
  explicit ExternalDataReader(std::optional<fs::path> model) : model_(std::move(model)) {}
  /// Takes the files' content, by the locations that the model gives.
  explicit ExternalDataReader(std::map<std::string, SharedBytes> files) : files_(std::move(files)) {}

  /// Reaches every tensor that the importer reads.
  void fill(onnx::ModelProto& model) {
    fill(*model.mutable_graph());
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      fillEach(*function.mutable_attribute_proto());
      fillEach(*function.mutable_node());
    }
  }

 private:
  template <class Message>
  void fillEach(google::protobuf::RepeatedPtrField<Message>& messages) {
    for (Message& message : messages) fill(message);
  }

  void fill(onnx::GraphProto& graph) {
    fillEach(*graph.mutable_initializer());
    fillEach(*graph.mutable_sparse_initializer());
    fillEach(*graph.mutable_node());
  }

  void fill(onnx::NodeProto& node) { fillEach(*node.mutable_attribute()); }

  void fill(onnx::AttributeProto& attribute) {
    if (attribute.has_t()) fill(*attribute.mutable_t());
    if (attribute.has_sparse_tensor()) fill(*attribute.mutable_sparse_tensor());
    if (attribute.has_g()) fill(*attribute.mutable_g());
  }

  void fill(onnx::SparseTensorProto& sparse) {
    if (sparse.has_values()) fill(*sparse.mutable_values());
    if (sparse.has_indices()) fill(*sparse.mutable_indices());
  }

  void fill(onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    std::map<std::string, std::string> entries = {{"offset", "0"}};
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();

    const std::string& location = entries["location"];
    if (!files_.contains(location)) {
      if (!model_) fail("'{}' has external data, so the model must be given by its path", tensor.name());
      files_[location] = readFile(externalPath(*model_, location));
    }
    const std::string_view bytes = files_[location].bytes;
    const std::string& offsetText = entries["offset"];
    size_t offset = 0;
    const auto parsed = std::from_chars(offsetText.data(), offsetText.data() + offsetText.size(), offset);
    const size_t length = infoOf(typeOf(tensor))->nbytes();
    if (parsed.ec != std::errc() || offset > bytes.size() || length > bytes.size() - offset) {
      fail("{} does not hold the {} bytes of '{}' at offset {}", location, length, tensor.name(), offsetText);
    }
    tensor.set_raw_data(bytes.data() + offset, length);
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  std::optional<fs::path> model_;
  std::map<std::string, SharedBytes> files_;
};

onnx::ModelProto parse(std::string_view bytes) {
  onnx::ModelProto model;
  const bool parsed = bytes.size() <= INT_MAX && model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  if (!parsed || !model.has_graph()) fail("this is not an ONNX model");
  return model;
}

}  // namespace

size_t referTo(onnx::TensorProto& tensor, const fs::path& location, size_t offset) {
  const size_t length = tensor.raw_data().size();
  setEntry(*tensor.mutable_external_data(), "location", location.string());
  setEntry(*tensor.mutable_external_data(), "offset", std::to_string(offset));
  setEntry(*tensor.mutable_external_data(), "length", std::to_string(length));
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_raw_data();
  return offset + length;
}

std::string serialize(const onnx::ModelProto& model) {
  if (model.ByteSizeLong() > INT_MAX) {
    fail("the model takes {} bytes, and ONNX allows 2 GiB: keep its initializers in an external file",
         model.ByteSizeLong());
  }
  return model.SerializeAsString();
}

std::string takeExcess(onnx::ModelProto& model, const fs::path& location) {
  // Shapes and the like stay inside, where other runtimes' shape inference reads them.
  constexpr size_t kLeastExternalBytes = 1024;
  std::string data;
  if (model.ByteSizeLong() <= INT_MAX) return data;
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (tensor.raw_data().size() < kLeastExternalBytes) continue;
    const size_t offset = data.size();
    data += tensor.raw_data();
    referTo(tensor, location, offset);
  }
  return data;
}

onnx::ModelProto parseWithData(std::string_view bytes, std::map<std::string, SharedBytes> external) {
  onnx::ModelProto model = parse(bytes);
  ExternalDataReader(std::move(external)).fill(model);
  return model;
}

bool isPath(const std::string& modelOrPath) {
  return std::ranges::none_of(modelOrPath, [](unsigned char byte) { return byte < ' '; });
}

std::string placeOf(const std::string& modelOrPath) { return isPath(modelOrPath) ? modelOrPath : "the model's bytes"; }

onnx::ModelProto loadModel(const std::string& modelOrPath) {
  const bool fromFile = isPath(modelOrPath);
  const SharedBytes content = fromFile ? readFile(modelOrPath) : SharedBytes{modelOrPath};
  const auto place = [&] { return placeOf(modelOrPath); };
  return withPlace(place, [&] {
    onnx::ModelProto model = parse(content.bytes);
    ExternalDataReader(fromFile ? std::optional<fs::path>(modelOrPath) : std::nullopt).fill(model);
    return model;
  });
}

void forEachInitializer(const std::string& modelOrPath, const std::function<void(std::string_view)>& visit) {
  const onnx::ModelProto model = loadModel(modelOrPath);
  for (const onnx::TensorProto& tensor : model.graph().initializer()) visit(tensor.SerializeAsString());
}

void saveWithInitializers(std::string_view source, std::map<std::string, SharedBytes> external,
                          const NamedTensors& values, const fs::path& path) {
  onnx::ModelProto model = parse(source);
  auto& initializers = *model.mutable_graph()->mutable_initializer();
  std::vector<onnx::TensorProto*> apart;
  for (onnx::TensorProto& tensor : initializers) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) apart.push_back(&tensor);
    const Tensor* value = values.find(tensor.name());
    if (!value) continue;
    onnx::TensorProto replacement = tensorOf({value->data(), {value->type(), value->shape()}});
    replacement.set_name(tensor.name());
    tensor = std::move(replacement);
  }
  ExternalDataReader(std::move(external)).fill(model);

  if (!apart.empty()) {
    const fs::path location = path.filename().concat(".data");
    std::vector<std::string_view> parts;
    for (const onnx::TensorProto* tensor : apart) parts.emplace_back(tensor->raw_data());
    writeFileAtomically(path.parent_path() / location, parts);
    size_t offset = 0;
    for (onnx::TensorProto* tensor : apart) offset = referTo(*tensor, location, offset);
  }
  writeFileAtomically(path, serialize(model));
}

}  // namespace willow::authoring
