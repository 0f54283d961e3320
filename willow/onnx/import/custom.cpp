#include "willow/onnx/import/custom.hpp"

#include <cstring>
#include <ranges>

#include "willow/ir/custom_op.hpp"
#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/size.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::importer {
namespace {

/// What an executable keeps of a node: texts, each after its length. They are the domain, the op, a mark for each
/// input, and then each attribute's name and message.
class StoredCall {
 public:
  static constexpr char kGiven = '+', kLeftOut = '-';

  static Tensor of(const SourceNode& node, const Values& inputs) {
    std::string marks;
    for (const Value* input : inputs) marks += input ? kGiven : kLeftOut;
    Names texts{node.domain, node.op, marks};
    for (const SourceAttribute& attribute : node.attributes)
      texts.insert(texts.end(), {attribute.name, attribute.message});
    std::string bytes;
    for (const std::string_view text : texts) {
      const size_t length = text.size();
      bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
    }
    return Tensor::borrow(DataType::UINT8, {std::ssize(bytes)}, bytes.data()).clone();
  }

  explicit StoredCall(const View& call) : rest_(call.as<const char>(), call.size()) {
    domain = next();
    op = next();
    marks = next();
    while (!rest_.empty()) {
      const std::string name(next());
      attributes.emplace(name, dataOf(parseAttribute({next(), nullptr})));
    }
  }

  std::string_view domain, op, marks;
  AttributeMap attributes;

 private:
  std::string_view next() {
    size_t length = 0;
    std::memcpy(&length, rest_.data(), sizeof length);
    const std::string_view text = rest_.substr(sizeof length, length);
    rest_.remove_prefix(sizeof length + length);
    return text;
  }

  std::string_view rest_;
};

std::vector<TensorType> outputTypes(const CustomOp& custom, std::span<const TensorType> inputs,
                                    const AttributeMap& attributes) {
  if (custom.shapeRule) return custom.shapeRule(inputs, attributes);
  if (inputs.empty()) fail("a custom op with no inputs needs a shape rule");
  return {inputs.front()};
}

DataType plainType(DataType type) {
  if (!isComputable(type)) unsupported(fmt::format("a custom op on {}", type));
  return type;
}

Tensor borrowed(const View& view) {
  return Tensor::borrow(view.type, {view.shape.begin(), view.shape.end()}, view.data);
}

bool hasType(const Tensor& tensor, const TensorType& type) {
  return tensor.type() == type.type && std::ranges::equal(tensor.shape(), type.shape, {}, {}, &Size::value);
}

}  // namespace

const CustomOp* findCustomOp(std::span<const CustomOp> ops, std::string_view domain, std::string_view name) {
  for (const CustomOp& custom : ops | std::views::reverse) {
    if (custom.domain == domain && custom.name == name) return &custom;
  }
  return nullptr;
}

AttributeData dataOf(const SourceAttribute& attribute) {
  return std::visit(
      [&]<class T>(const T& value) -> AttributeData {
        if constexpr (std::is_same_v<T, std::string_view>) {
          return std::string(value);
        } else if constexpr (std::is_same_v<T, Names>) {
          return std::vector<std::string>(value.begin(), value.end());
        } else if constexpr (std::is_same_v<T, std::shared_ptr<const StoredTensor>>) {
          return value->decode({});
        } else if constexpr (std::is_constructible_v<AttributeData, T>) {
          return value;
        } else {
          return OpaqueAttribute{std::string(attribute.message)};
        }
      },
      attribute.value);
}

Values lowerCustomOp(ir::Editor& editor, const CustomOp& custom, const SourceNode& node, const Values& inputs) {
  const Tensor call = StoredCall::of(node, inputs);
  Values operands{editor.constant(call)};
  std::vector<TensorType> given;
  for (Value* input : inputs) {
    TensorType& type = given.emplace_back();
    if (!input) continue;
    operands.push_back(requireTensor(input));
    type.type = plainType(input->element());
    for (const Dim& size : input->shape()) type.shape.push_back(sizeOf(size, editor.graph().sharedSymbols()));
  }
  Ints types, ranks;
  Dims sizes;
  for (const TensorType& output : outputTypes(custom, given, StoredCall(View::of(call)).attributes)) {
    types.push_back(static_cast<int64_t>(plainType(output.type)));
    ranks.push_back(std::ssize(output.shape));
    for (const Size& size : output.shape) {
      const auto& [dim, symbols] = size.expression();
      if (symbols && symbols != editor.graph().sharedSymbols()) fail("its shape rule gives a size of another call");
      sizes.push_back(dim);
    }
  }
  if (types.empty() || types.size() < node.outputs.size())
    fail("the node has {} outputs, but its shape rule gives {}", node.outputs.size(), types.size());
  return editor.addNode(op::Custom, operands, {key::types(types), key::ranks(ranks), key::shape(sizes)}).outputs();
}

void CustomKernels::evaluate(const reference::Call& call) const {
  const StoredCall stored(call.inputs[0]);
  const CustomOp* custom = findCustomOp(ops_, stored.domain, stored.op);
  if (!custom) fail("the custom op '{}' is not registered", stored.op);

  std::vector<Tensor> inputs, outputs;
  std::vector<TensorType> types;
  auto next = call.inputs.begin() + 1;
  for (const char mark : stored.marks) {
    const Tensor& input = inputs.emplace_back(mark == StoredCall::kGiven ? borrowed(*next++) : Tensor());
    types.push_back({input.type(), {input.shape().begin(), input.shape().end()}});
  }
  std::ranges::transform(call.outputs, std::back_inserter(outputs), borrowed);
  // A kernel would write out of bounds if the executable had come from another rule under the same version.
  if (!std::ranges::equal(outputs, outputTypes(*custom, types, stored.attributes), hasType))
    fail("the shape rule of '{}' has changed since it was compiled: give the op a new version", custom->name);
  custom->kernel(inputs, stored.attributes, outputs);
}

}  // namespace willow::importer
