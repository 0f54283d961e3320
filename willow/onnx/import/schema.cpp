#include "willow/onnx/import/schema.hpp"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <set>

#include "willow/support/fail.hpp"
#include "willow/support/fork_safe_mutex.hpp"

namespace onnx {
#define WILLOW_SCHEMA(domainName, domain, op, version)            \
  class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, op); \
  template <>                                                     \
  OpSchema GetOpSchema<ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, op)>();
#include "schemas.inc"
#undef WILLOW_SCHEMA
}  // namespace onnx

namespace willow::importer {
namespace {

/// ONNX's own registry builds all its schemas at once, which takes longer than compiling a small model. Here each is
/// built when it is first needed.
struct KnownSchema {
  std::string_view domain, op;
  int64_t version;
  onnx::OpSchema (*build)();

  auto key() const { return std::tuple(domain, op, version); }
};

constexpr KnownSchema kSchemas[] = {
#define WILLOW_SCHEMA(domainName, domain, op, version) \
  {domainName, #op, version, onnx::GetOpSchema<onnx::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, op)>},
#include "schemas.inc"
#undef WILLOW_SCHEMA
};

const onnx::OpSchema& schemaOf(const KnownSchema& known) {
  static std::mutex& mutex = forkSafeMutex();
  static std::array<const onnx::OpSchema*, std::size(kSchemas)> built{};
  const std::lock_guard lock(mutex);
  const onnx::OpSchema*& schema = built[&known - kSchemas];
  if (!schema) {
    auto made = std::make_unique<onnx::OpSchema>(known.build());
    made->Finalize();
    schema = made.release();
  }
  return *schema;
}

using Parameters = std::vector<onnx::OpSchema::FormalParameter>;

/// The last parameter may be variadic.
const onnx::OpSchema::FormalParameter& parameterAt(const Parameters& parameters, size_t index) {
  return parameters[std::min(index, parameters.size() - 1)];
}

void checkNames(const Names& names, const Parameters& parameters, int least, int most, std::string_view kind) {
  if (std::ssize(names) < least || std::ssize(names) > most) {
    const bool tooFew = std::ssize(names) < least;
    const int limit = tooFew ? least : most;
    fail("at this opset the op has {}{} {}{}, but the node has {}",
         least == most ? "" : (tooFew ? "at least " : "at most "), limit, kind, limit == 1 ? "" : "s", names.size());
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const auto& parameter = parameterAt(parameters, i);
    if (names[i].empty() && parameter.GetOption() == onnx::OpSchema::Single) {
      fail("the {} '{}' cannot be left out", kind, parameter.GetName());
    }
  }
}

std::string attributeTypeName(int64_t type) {
  if (!std::in_range<int>(type) || !onnx::AttributeProto::AttributeType_IsValid(static_cast<int>(type)))
    return std::to_string(type);
  return onnx::AttributeProto::AttributeType_Name(static_cast<onnx::AttributeProto::AttributeType>(type));
}

onnx::TypeProto toProto(const ir::Type& type) {
  onnx::TypeProto proto;
  if (type.element == DataType::UNDEFINED) return proto;
  proto.mutable_tensor_type()->set_elem_type(static_cast<int>(type.element));
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const ir::Dim& dim : type.shape) {
    onnx::TensorShapeProto::Dimension& size = *shape.add_dim();
    if (dim.isConstant()) size.set_dim_value(dim.offset());
  }
  return proto;
}

onnx::NodeProto toProto(const SourceNode& node) {
  onnx::NodeProto proto;
  proto.set_op_type(std::string(node.op));
  for (const std::string_view name : node.inputs) proto.add_input(std::string(name));
  for (const std::string_view name : node.outputs) proto.add_output(std::string(name));
  for (const SourceAttribute& attribute : node.attributes) {
    onnx::AttributeProto& added = *proto.add_attribute();
    if (!added.ParseFromString(std::string(attribute.message))) fail("the attribute '{}' is damaged", attribute.name);
    added.set_name(std::string(attribute.name));
  }
  return proto;
}

/// A body names the opset that it is written in, so one for a later opset than the node's serves as well.
int closestVersion(const std::vector<int>& versions, int opset) {
  const auto later = std::ranges::upper_bound(versions, opset);
  return later == versions.begin() ? *later : *(later - 1);
}

}  // namespace

std::optional<int64_t> newestOpset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(domain));
  return found == ranges.end() ? std::nullopt : std::optional<int64_t>(found->second.second);
}

Schema::Schema(const onnx::OpSchema& schema, int64_t opset) : schema_(&schema), opset_(static_cast<int>(opset)) {
  for (const auto& [name, attribute] : schema.attributes()) {
    if (!attribute.default_value.has_type()) continue;
    defaultsBytes_.push_back(SharedBytes::of(attribute.default_value.SerializeAsString()));
    defaults_.push_back(parseAttribute(defaultsBytes_.back()));
  }
}

std::optional<Schema> Schema::find(std::string_view domain, std::string_view op, int64_t opset) {
  if (opset < 1 || opset > newestOpset(domain).value_or(0)) return std::nullopt;
  const KnownSchema* later = std::ranges::upper_bound(kSchemas, std::tuple(domain, op, opset), {}, &KnownSchema::key);
  if (later == kSchemas || later[-1].domain != domain || later[-1].op != op) return std::nullopt;
  return Schema(schemaOf(later[-1]), opset);
}

int64_t Schema::sinceVersion() const { return schema_->SinceVersion(); }

void Schema::check(const SourceNode& node) const {
  // GroupNormalization 18 was deprecated only after models had been written with it.
  if (schema_->Deprecated() && node.op != "GroupNormalization") fail("the op was removed in opset {}", sinceVersion());
  checkNames(node.inputs, schema_->inputs(), schema_->min_input(), schema_->max_input(), "input");
  checkNames(node.outputs, schema_->outputs(), schema_->min_output(), schema_->max_output(), "output");

  std::set<std::string_view> given;
  for (const SourceAttribute& attribute : node.attributes) {
    if (!given.insert(attribute.name).second) fail("the attribute '{}' is given twice", attribute.name);
    if (attribute.name.starts_with("__")) continue;
    const auto declared = schema_->attributes().find(std::string(attribute.name));
    if (declared == schema_->attributes().end()) fail("at this opset the op has no attribute '{}'", attribute.name);
    if (attribute.type != declared->second.type) {
      fail("the attribute '{}' must be {}, but is {}", attribute.name, attributeTypeName(declared->second.type),
           attributeTypeName(attribute.type));
    }
  }
  std::set<std::string_view> missing;
  for (const auto& [name, attribute] : schema_->attributes()) {
    if (attribute.required && !given.contains(name)) missing.insert(name);
  }
  if (!missing.empty()) fail("the attribute '{}' is missing", *missing.begin());
}

void Schema::checkTypes(std::span<ir::Value* const> inputs) const {
  std::map<std::string_view, const ir::Value*> firstOfConstraint;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Value* input = inputs[i];
    if (!input) continue;
    const auto& parameter = parameterAt(schema_->inputs(), i);
    const onnx::DataType type = onnx::Utils::DataTypeUtils::ToType(toProto(ir::Type{input->element(), {}}));
    if (!parameter.GetTypes().contains(type)) {
      fail("at this opset the input '{}' cannot be {}, as '{}' is", parameter.GetName(), input->element(), input->name);
    }
    const ir::Value* first = firstOfConstraint.emplace(parameter.GetTypeStr(), input).first->second;
    if (parameter.GetIsHomogeneous() && first->element() != input->element()) {
      fail("the operands must have one element type, but '{}' is {} and '{}' is {}", first->name,
           first->type().describe(), input->name, input->type().describe());
    }
  }
}

bool Schema::hasBody() const { return schema_->HasFunction() || schema_->HasContextDependentFunction(); }

SourceFunction Schema::body(const SourceNode& node, std::span<const ir::Type> inputs) const {
  onnx::FunctionProto proto;
  if (schema_->HasFunction()) {
    proto = *schema_->GetFunction(closestVersion(schema_->function_opset_versions(), opset_));
  } else {
    std::vector<onnx::TypeProto> types;
    for (const ir::Type& type : inputs) types.push_back(toProto(type));
    const onnx::NodeProto call = toProto(node);
    const int version = closestVersion(schema_->context_dependent_function_opset_versions(), opset_);
    bool built = false;
    try {
      built = schema_->BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), proto, version);
    } catch (const std::exception& error) {
      fail("ONNX gives no definition for this node: {}", error.what());
    }
    if (!built) fail("ONNX gives no definition for these inputs and attributes");
  }
  SourceFunction function = parseFunction(SharedBytes::of(proto.SerializeAsString()));
  function.defaults = defaults_;
  // A body may leave undefined the outputs that the node does not ask for.
  for (size_t i = 0; i < function.body.outputs.size(); ++i) {
    if (i >= node.outputs.size() || node.outputs[i].empty()) function.body.outputs[i].name = "";
  }
  return function;
}

}  // namespace willow::importer
