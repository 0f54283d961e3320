#include "willow/onnx/builder/inference.hpp"

#include <onnx/shape_inference/implementation.h>

#include <algorithm>

#include "willow/onnx/builder/checks.hpp"
#include "willow/onnx/builder/ranks.hpp"
#include "willow/support/fail.hpp"

namespace willow::authoring {
namespace {

namespace inference = onnx::shape_inference;
using onnx::AttributeProto;

// Lists of sizes are as long as a rank, or twice that for padding. Longer ones are data.
constexpr int64_t kLongestSizeList = 64;

// ONNX's schemas, with Constants of every type in every opset: those that an opset lacks are saved as initializers.
class Schemas : public onnx::ISchemaRegistry {
 public:
  const onnx::OpSchema* GetSchema(const std::string& opType, int opset, const std::string& domain) const override {
    if (opType == "Constant") opset = std::max(opset, kFirstOpsetWithIntegerConstants);
    return onnx::OpSchemaRegistry::Schema(opType, opset, domain);
  }
};
const Schemas kSchemas;

const onnx::OpSchema& schemaOf(const onnx::NodeProto& node, int opset) {
  const onnx::OpSchema* schema = kSchemas.GetSchema(node.op_type(), opset, node.domain());
  if (!schema) fail("this opset has no such op");
  if (schema->Deprecated()) fail("ONNX removed this op in opset {}", schema->SinceVersion());
  return *schema;
}

// Runs code of ONNX's, whose exceptions become Errors.
template <class Body>
void callOnnx(const Body& body, const std::function<std::string()>& detail = {}) {
  try {
    body();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string_view message = error.what();
    if (message.starts_with('[')) message.remove_prefix(message.find(']') + 1);  // A tag: "[ShapeInferenceError] ".
    while (message.starts_with(' ')) message.remove_prefix(1);
    while (message.ends_with('\n') || message.ends_with('.')) message.remove_suffix(1);
    fail("{}{}", message, detail ? detail() : "");
  }
}

bool isEmptyList(const AttributeProto& attribute) {
  const auto type = attribute.type();
  return (type == AttributeProto::INTS || type == AttributeProto::FLOATS || type == AttributeProto::STRINGS) &&
         attribute.ints().empty() && attribute.floats().empty() && attribute.strings().empty();
}

// Whole numbers stand for floats, and a type's name for its number.
void convert(AttributeProto& attribute, AttributeProto::AttributeType wanted) {
  const auto given = attribute.type();
  if (given == AttributeProto::INT && wanted == AttributeProto::FLOAT) {
    attribute.set_f(static_cast<float>(attribute.i()));
    attribute.clear_i();
  } else if (given == AttributeProto::INTS && wanted == AttributeProto::FLOATS) {
    for (const int64_t value : attribute.ints()) attribute.add_floats(static_cast<float>(value));
    attribute.clear_ints();
  } else if (given == AttributeProto::STRING && wanted == AttributeProto::INT &&
             (attribute.name() == "to" || attribute.name().ends_with("type"))) {
    attribute.set_i(static_cast<int64_t>(parseDataType(attribute.s())));
    attribute.clear_s();
  } else {
    return;
  }
  attribute.set_type(wanted);
}

bool isSizeList(const onnx::TypeProto& type) {
  const auto info = infoOf(type);
  return info && (info->dataType() == DataType::INT64 || info->dataType() == DataType::INT32) && info->rank() <= 1 &&
         info->isFixed() && info->nelms() <= kLongestSizeList;
}

// One node's inputs, in the form that ONNX's inference takes them.
class NodeInference {
 public:
  NodeInference(onnx::NodeProto& node, int opset, const Reads& reads)
      : node_(node),
        reads_(reads),
        schema_(schemaOf(node, opset)),
        subgraphContext_(types_, {{onnx::ONNX_DOMAIN, opset}}, nullptr, functions_, &kSchemas) {
    for (const auto& [name, facts] : reads) {
      types_[name] = &(copies_[name] = facts->type);
      if (facts->constant) constants_[name] = facts->constant;
      if (facts->sizes) sizes_[name] = *facts->sizes;
    }
  }

  std::vector<Facts> run() {
    const std::vector<onnx::TypeProto> carried =
        node_.op_type() == "Loop" ? settleCarriedTypes() : std::vector<onnx::TypeProto>();
    inference::InferenceContextImpl context(node_, types_, constants_, {}, options_, &sizes_, &subgraphContext_);
    if (schema_.has_type_and_shape_inference_function()) {
      schema_.GetTypeAndShapeInferenceFunction()(context);
    } else if (schema_.HasFunction()) {
      inference::InferShapeForFunctionNode(*schema_.GetFunction(), &kSchemas, context, options_);
    }
    schema_.CheckInputOutputType(context);

    std::vector<Facts> outputs(node_.output_size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].type = i < carried.size() ? carried[i] : *context.getOutputType(i);
    }
    if (schema_.has_data_propagation_function() && computesSizes(outputs[0])) outputs[0].sizes = computeSizes();
    return outputs;
  }

 private:
  // ONNX gives up on the shapes of the values that a loop carries. Here they start as those of the initial values and
  // are loosened until the body keeps to them, which ends since a size can only become unknown.
  std::vector<onnx::TypeProto> settleCarriedTypes() {
    constexpr int kCounters = 2;  // The trip count and the condition come before the carried inputs.
    onnx::GraphProto& body = *node_.mutable_attribute(0)->mutable_g();
    const int count = node_.input_size() - kCounters;
    if (count < 0 || body.input_size() != node_.input_size() || body.output_size() <= count) return {};

    std::vector<onnx::TypeProto> carried;
    for (int i = 0; i < count; ++i) carried.push_back(reads_.at(node_.input(kCounters + i))->type);
    const onnx::TypeProto counters[] = {typeOf(TensorInfo(DataType::INT64, {})),
                                        typeOf(TensorInfo(DataType::BOOL, {}))};
    for (bool loosened = true; std::exchange(loosened, false);) {
      std::vector<const onnx::TypeProto*> inputs;
      for (int i = 0; i < kCounters; ++i) inputs.push_back(isTyped(body.input(i).type()) ? nullptr : &counters[i]);
      for (const onnx::TypeProto& type : carried) inputs.push_back(&type);
      onnx::GraphProto trial = body;
      const auto results = inference::GraphInferencerImpl(trial, subgraphContext_, options_).doInferencing(inputs, {});
      for (int i = 0; i < count; ++i) {
        const std::string before = carried[i].SerializeAsString();
        onnx::UnionTypeInfo(*results[1 + i], carried[i]);
        loosened = loosened || carried[i].SerializeAsString() != before;
      }
      if (!loosened) body = std::move(trial);
    }
    return carried;
  }

  bool computesSizes(const Facts& output) const {
    if (!isSizeList(output.type)) return false;
    if (node_.op_type() == "Shape") return true;
    for (int i = 0; i < node_.input_size(); ++i) {
      if (node_.input(i).empty()) return false;
      const Facts& input = *reads_.at(node_.input(i));
      // ONNX reads a bound of a Slice that is not known as 0.
      const bool needsConstant = node_.op_type() == "Slice" && i > 0;
      if (!isSizeList(input.type) || !(input.constant || (input.sizes && !needsConstant))) return false;
    }
    return true;
  }

  std::optional<onnx::TensorShapeProto> computeSizes() {
    inference::DataPropagationContextImpl context(node_, types_, constants_, sizes_);
    schema_.GetDataPropagationFunction()(context);
    const auto found = sizes_.find(node_.output(0));
    return found == sizes_.end() ? std::nullopt : std::optional(found->second);
  }

  onnx::NodeProto& node_;
  const Reads& reads_;
  const onnx::OpSchema& schema_;
  std::map<std::string, onnx::TypeProto> copies_;
  std::unordered_map<std::string, onnx::TypeProto*> types_;
  std::unordered_map<std::string, const onnx::TensorProto*> constants_;
  inference::DataValueMap sizes_;
  const inference::ModelLocalFunctionsMap functions_;
  const onnx::ShapeInferenceOptions options_{/*check_type_val=*/true, /*strict_mode_val=*/1};
  inference::GraphInferenceContext subgraphContext_;
};

std::string describeInputs(const onnx::NodeProto& node, const Reads& reads) {
  std::string text;
  for (const std::string& name : node.input()) {
    if (!name.empty())
      text += fmt::format("{} '{}' is {}", text.empty() ? ";" : ",", name, describe(reads.at(name)->type));
  }
  return text;
}

// Adds the attributes that ONNX needs to find in the node, though the caller has no choice to make.
void addImpliedAttributes(onnx::NodeProto& node, const onnx::OpSchema& schema) {
  // A Split without sizes states the number of its outputs a second time.
  const bool hasSizes = node.input_size() > 1 && !node.input(1).empty();
  if (schema.attributes().contains("num_outputs") && !hasSizes && !findAttribute(node, "num_outputs")) {
    AttributeProto& count = *node.add_attribute();
    count.set_name("num_outputs");
    count.set_type(AttributeProto::INT);
    count.set_i(node.output_size());
  }
  // Inference through an op's function body does not apply defaults.
  if (schema.has_type_and_shape_inference_function()) return;
  for (const auto& [name, declared] : schema.attributes()) {
    if (declared.default_value.has_type() && !findAttribute(node, name)) *node.add_attribute() = declared.default_value;
  }
}

}  // namespace

void conformToSchema(onnx::NodeProto& node, int opset) {
  const onnx::OpSchema& schema = schemaOf(node, opset);
  google::protobuf::RepeatedPtrField<AttributeProto> given;
  given.Swap(node.mutable_attribute());
  for (AttributeProto& attribute : given) {
    const auto declared = schema.attributes().find(attribute.name());
    if (declared == schema.attributes().end()) fail("the op has no attribute '{}' in this opset", attribute.name());
    if (isEmptyList(attribute) && !declared->second.required) continue;
    convert(attribute, declared->second.type);
    *node.add_attribute() = std::move(attribute);
  }
  addImpliedAttributes(node, schema);
  callOnnx([&] { schema.Verify(node); });
}

std::vector<Facts> inferOutputs(onnx::NodeProto& node, int opset, const Reads& reads) {
  if (!std::ranges::all_of(reads, [](const auto& read) { return isTyped(read.second->type); })) {
    return std::vector<Facts>(node.output_size());
  }
  checkInputs(node, opset, reads);
  std::vector<Facts> outputs;
  callOnnx([&] { outputs = NodeInference(node, opset, reads).run(); }, [&] { return describeInputs(node, reads); });
  for (Facts& output : outputs) supplyRank(node, reads, output.type);
  checkResult(node, reads, outputs[0].type);
  return outputs;
}

}  // namespace willow::authoring
