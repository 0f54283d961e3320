#include "willow/onnx/import/source.hpp"

#include "willow/onnx/import/wire.hpp"
#include "willow/support/fail.hpp"

namespace willow::importer {
namespace {

/// Far beyond real models, and well within the stack.
constexpr int kMaxGraphDepth = 64;

std::string_view canonicalDomain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

void addOpset(Opsets& opsets, std::string_view message) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  std::string_view domain;
  int64_t version = 0;
  for (const Field& field : fieldsOf(message)) {
    if (field.number() == kDomain) domain = canonicalDomain(field.bytes());
    if (field.number() == kVersion) version = field.integer();
  }
  opsets[domain] = std::max(opsets[domain], version);
}

std::vector<DeclaredSize> parseShape(std::string_view message) {
  enum : uint8_t { kDim = 1, kDimValue = 1, kDimParam = 2 };
  std::vector<DeclaredSize> shape;
  for (const Field& dim : fieldsOf(message)) {
    if (dim.number() != kDim) continue;
    DeclaredSize& size = shape.emplace_back();
    for (const Field& field : fieldsOf(dim.bytes())) {
      if (field.number() == kDimValue) size.value = field.integer();
      if (field.number() == kDimParam) size.name = field.bytes();
    }
  }
  return shape;
}

void readTensorType(Declaration& declaration, std::string_view message) {
  enum : uint8_t { kElemType = 1, kShape = 2 };
  for (const Field& field : fieldsOf(message)) {
    if (field.number() == kElemType && field.integer() != 0) declaration.type = dataTypeFromOnnx(field.integer());
    if (field.number() == kShape) declaration.shape = parseShape(field.bytes());
  }
}

/// It goes no deeper than an optional of a sequence or a map, of tensors.
void readType(Declaration& declaration, std::string_view message) {
  enum : uint8_t { kTensorType = 1, kSequenceType = 4, kMapType = 5, kOptionalType = 9 };
  enum : uint8_t { kElemType = 1, kKeyType = 1, kValueType = 2 };
  for (const Field& kind : fieldsOf(message)) {
    if (kind.number() == kTensorType) readTensorType(declaration, kind.bytes());
    if (declaration.form != Form::Tensor) continue;
    if (kind.number() == kOptionalType && !declaration.isOptional) {
      declaration.isOptional = true;
    } else if (kind.number() == kSequenceType || kind.number() == kMapType) {
      declaration.form = kind.number() == kMapType ? Form::Map : Form::Sequence;
    } else {
      continue;
    }
    const bool isMap = kind.number() == kMapType;
    for (const Field& field : fieldsOf(kind.bytes())) {
      if (isMap && field.number() == kKeyType) declaration.keyType = dataTypeFromOnnx(field.integer());
      if (field.number() == (isMap ? kValueType : kElemType)) readType(declaration, field.bytes());
    }
  }
}

Declaration parseDeclaration(std::string_view message) {
  enum : uint8_t { kName = 1, kType = 2 };
  Declaration declaration;
  for (const Field& field : fieldsOf(message)) {
    if (field.number() == kName) declaration.name = field.bytes();
    if (field.number() != kType) continue;
    withPlace([&] { return fmt::format("tensor '{}'", declaration.name); },
              [&] { readType(declaration, field.bytes()); });
  }
  return declaration;
}

/// Parses the messages that may hold tensors. The enums give the field numbers of onnx.proto.
class Parser {
 public:
  Parser(const SharedBytes& bytes, const Hash& seed) : owner_(bytes.owner), seed_(seed) {}

  SourceModel model(std::string_view message) {
    enum : uint8_t {
      kProducer = 2,
      kDomain = 4,
      kVersion = 5,
      kDescription = 6,
      kGraph = 7,
      kOpsetImport = 8,
      kMetadata = 14,
      kFunctions = 25
    };
    SourceModel model;
    bool hasGraph = false;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number()) {
        case kGraph: model.graph = graph(field.bytes(), seed_); break;
        case kOpsetImport: addOpset(model.opsets, field.bytes()); break;
        case kFunctions: model.functions.push_back(function(field.bytes())); break;
        case kProducer: model.about["producer_name"] = field.bytes(); break;
        case kDomain: model.about["domain"] = field.bytes(); break;
        case kVersion: model.about["version"] = std::to_string(field.integer()); break;
        case kDescription: model.about["description"] = field.bytes(); break;
        case kMetadata: model.metadata.emplace(keyAndValue(field.bytes())); break;
        default: break;
      }
      hasGraph = hasGraph || field.number() == kGraph;
    }
    if (!hasGraph) fail("this is not an ONNX model: it has no graph");
    model.about["graph_name"] = model.graph.name;
    model.about["graph_description"] = model.graph.description;
    model.locations = std::move(locations_);
    return model;
  }

  SourceFunction function(std::string_view message) {
    enum : uint8_t {
      kName = 1,
      kInput = 4,
      kOutput = 5,
      kNode = 7,
      kOpsetImport = 9,
      kDomain = 10,
      kDefault = 11,
      kOverload = 13
    };
    SourceFunction function;
    function.bytes = {message, owner_};
    for (const Field& field : fieldsOf(message)) {
      switch (field.number()) {
        case kName: function.name = field.bytes(); break;
        case kInput: function.body.inputs.push_back({field.bytes()}); break;
        case kOutput: function.body.outputs.push_back({field.bytes()}); break;
        case kNode: function.body.nodes.push_back(node(field.bytes())); break;
        case kOpsetImport: addOpset(function.opsets, field.bytes()); break;
        case kDomain: function.domain = canonicalDomain(field.bytes()); break;
        case kDefault: function.defaults.push_back(attribute(field.bytes())); break;
        case kOverload: function.overload = field.bytes(); break;
        default: break;
      }
    }
    return function;
  }

  SourceAttribute attribute(std::string_view message) {
    enum : uint8_t {
      kName = 1,
      kF = 2,
      kI = 3,
      kS = 4,
      kT = 5,
      kG = 6,
      kFloats = 7,
      kInts = 8,
      kStrings = 9,
      kType = 20,
      kReference = 21,
      kSparse = 22
    };
    enum : uint8_t { kFloatType = 1, kIntType = 2, kStringType = 3, kFloatsType = 6, kIntsType = 7, kStringsType = 8 };
    SourceAttribute attribute;
    attribute.message = message;
    int64_t integer = 0;
    std::string_view text;
    std::vector<int64_t> integers;
    std::vector<double> floats;
    Names texts;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number()) {
        case kName: attribute.name = field.bytes(); break;
        case kType: attribute.type = field.integer(); break;
        case kReference: attribute.reference = field.bytes(); break;
        case kI: integer = field.integer(); break;
        case kS: text = field.bytes(); break;
        case kStrings: texts.push_back(field.bytes()); break;
        case kInts: field.appendIntegers(integers); break;
        case kF:
        case kFloats: field.appendFloats(floats); break;
        case kT:
        case kSparse:
          attribute.value = std::make_shared<const StoredTensor>(tensor(field, field.number() == kSparse, newScope()));
          break;
        case kG: attribute.value = std::make_shared<const SourceGraph>(graph(field.bytes(), newScope())); break;
        default: break;
      }
    }
    // A writer may leave out a zero or an empty list, so these go by the type.
    switch (attribute.type) {
      case kFloatType: attribute.value = floats.empty() ? 0.0 : floats.back(); break;
      case kIntType: attribute.value = integer; break;
      case kStringType: attribute.value = text; break;
      case kFloatsType: attribute.value = std::move(floats); break;
      case kStringsType: attribute.value = std::move(texts); break;
      case kIntsType: attribute.value = std::move(integers); break;
      default: break;
    }
    return attribute;
  }

 private:
  SourceGraph graph(std::string_view message, const Hash& scope) {
    enum : uint8_t {
      kNode = 1,
      kName = 2,
      kInitializer = 5,
      kDescription = 10,
      kInput = 11,
      kOutput = 12,
      kSparse = 15
    };
    if (++depth_ > kMaxGraphDepth) fail("subgraphs are nested more than {} deep", kMaxGraphDepth);
    SourceGraph graph;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number()) {
        case kNode: graph.nodes.push_back(node(field.bytes())); break;
        case kName: graph.name = field.bytes(); break;
        case kDescription: graph.description = field.bytes(); break;
        case kInitializer:
        case kSparse: graph.initializers.push_back(tensor(field, field.number() == kSparse, scope)); break;
        case kInput: graph.inputs.push_back(parseDeclaration(field.bytes())); break;
        case kOutput: graph.outputs.push_back(parseDeclaration(field.bytes())); break;
        default: break;
      }
    }
    --depth_;
    return graph;
  }

  SourceNode node(std::string_view message) {
    enum : uint8_t {
      kInput = 1,
      kOutput = 2,
      kName = 3,
      kOp = 4,
      kAttribute = 5,
      kDomain = 7,
      kOverload = 8,
      kMetadata = 9
    };
    SourceNode node;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number()) {
        case kInput: node.inputs.push_back(field.bytes()); break;
        case kOutput: node.outputs.push_back(field.bytes()); break;
        case kName: node.name = field.bytes(); break;
        case kOp: node.op = field.bytes(); break;
        case kAttribute: node.attributes.push_back(attribute(field.bytes())); break;
        case kDomain: node.domain = canonicalDomain(field.bytes()); break;
        case kOverload: node.overload = field.bytes(); break;
        case kMetadata: node.metadata.insert(keyAndValue(field.bytes())); break;
        default: break;
      }
    }
    return node;
  }

  StoredTensor tensor(const Field& field, bool sparse, const Hash& scope) {
    const SharedBytes message{field.bytes(), owner_};
    StoredTensor tensor = sparse ? StoredTensor::sparse(message, scope) : StoredTensor::dense(message, scope);
    std::ranges::copy(tensor.locations(), std::back_inserter(locations_));
    return tensor;
  }

  /// Subgraphs and tensor attributes are numbered in the order of the file.
  Hash newScope() { return seed_.then(++scopes_); }

  std::shared_ptr<const void> owner_;
  Hash seed_;
  int64_t scopes_ = 0;
  int depth_ = 0;
  std::vector<std::string_view> locations_;
};

}  // namespace

const SourceGraph* SourceAttribute::graph() const {
  const auto* held = std::get_if<std::shared_ptr<const SourceGraph>>(&value);
  return held ? held->get() : nullptr;
}

const SourceAttribute* findAttribute(const SourceAttributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &SourceAttribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::string SourceNode::label() const {
  if (!name.empty()) return std::string(name);
  const auto output = std::ranges::find_if_not(outputs, &std::string_view::empty);
  return output == outputs.end() ? std::string(op) : fmt::format("{}:{}", op, *output);
}

std::string SourceNode::qualifiedOp() const { return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", op); }

TensorSpec specOf(const Declaration& declaration) {
  TensorSpec spec{std::string(declaration.name), declaration.type, std::nullopt};
  spec.form = declaration.form;
  spec.isOptional = declaration.isOptional;
  spec.keyType = declaration.keyType;
  if (!declaration.shape) return spec;
  spec.shape.emplace();
  for (const DeclaredSize& size : *declaration.shape) {
    spec.shape->push_back(std::max<int64_t>(size.value, -1));
    spec.sizeNames.emplace_back(size.name);
  }
  return spec;
}

std::set<std::string_view> initializerNames(const SourceGraph& graph) {
  std::set<std::string_view> names;
  for (const StoredTensor& initializer : graph.initializers) names.insert(initializer.name());
  return names;
}

SourceModel parseModel(const SharedBytes& bytes) {
  if (bytes.bytes.starts_with("version https://git-lfs"))
    fail("this is not in ONNX's format, but a pointer of Git LFS: fetch the model with `git lfs pull`");
  return Parser(bytes, Hash::of("initializer")).model(bytes.bytes);
}

SourceFunction parseFunction(const SharedBytes& bytes) {
  return Parser(bytes, Hash::of(bytes.bytes)).function(bytes.bytes);
}

SourceAttribute parseAttribute(const SharedBytes& bytes) {
  return Parser(bytes, Hash::of(bytes.bytes)).attribute(bytes.bytes);
}

}  // namespace willow::importer
