// PopART's own ops, spelled in standard ONNX. They may come before the op that fixes the opset, so the spellings keep
// to ops whose form is the same in every opset: no ReduceMean, Slice or Unsqueeze, whose attributes became inputs.
#include <numbers>
#include <numeric>

#include "willow/builder.hpp"
#include "willow/onnx/builder/graph.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/visit_type.hpp"
#include "willow/tensor.hpp"

namespace willow {
namespace {

using authoring::Graph;
using Ids = std::vector<TensorId>;
using Attributes = std::vector<NodeAttribute>;

constexpr int kFirstOpsetWithGelu = 20;

// Adds the nodes of one op. Inner tensors get ids such as "Gelu/Mul:0", and the results "Gelu:0".
class Spelling {
 public:
  Spelling(Graph& graph, std::string opType, std::string name)
      : graph_(graph), opType_(std::move(opType)), name_(std::move(name)) {}

  // Adds all that `build` does, or nothing.
  Ids write(const std::function<Ids(Spelling&)>& build) {
    return withPlace([&] { return authoring::describeCall(opType_, std::nullopt, name_); },
                     [&] { return graph_.addCompound([&] { return build(*this); }); });
  }

  const Graph& graph() const { return graph_; }

  Ids inner(onnx::NodeProto node) {
    const std::string stem = opType_ + "/" + node.op_type();
    node.clear_name();
    return graph_.addNode(std::move(node), std::nullopt, stem, {});
  }

  TensorId op(const std::string& type, const Ids& inputs, const Attributes& attributes = {}) {
    return inner(makeNode(type, inputs, attributes))[0];
  }

  // The op's next output.
  TensorId result(const std::string& type, const Ids& inputs, const Attributes& attributes = {}) {
    const int index = results_++;
    return graph_.addNode(makeNode(type, inputs, attributes), std::nullopt, opType_, index ? "" : name_, index)[0];
  }

  TensorId constant(const Tensor& value) {
    return op("Constant", {}, {{"value", ConstVoidData(value.data(), {value.type(), value.shape()})}});
  }
  TensorId integer(int64_t value) { return constant(Tensor::of<int64_t>({}, {value})); }
  TensorId integers(const Shape& values) { return constant(Tensor::of<int64_t>({std::ssize(values)}, values)); }

  // 0, 1, …, count - 1.
  TensorId positions(int64_t count) {
    Shape values(count);
    std::iota(values.begin(), values.end(), 0);
    return integers(values);
  }

  // A constant with the element type of `like`, which is taken to be float if it is an untyped input of a subgraph.
  TensorId filled(const TensorId& like, double value, const Shape& shape = {}) {
    const onnx::TypeProto& known = graph_.at(like).facts.type;
    const int number = known.tensor_type().elem_type();
    const DataType type = number ? dataTypeFromOnnx(number) : DataType::FLOAT;
    if (!isFloat(type)) fail("the input must be floating-point, but '{}' is {}", like, authoring::describe(known));
    const Tensor tensor(type, shape);
    visitType(type, [&]<class T>(T) { std::ranges::fill(tensor.values<T>(), static_cast<T>(value)); });
    return constant(tensor);
  }

 private:
  // The smaller operand of arithmetic always comes second, which is the only one that the oldest opset broadcasts.
  onnx::NodeProto makeNode(const std::string& type, const Ids& inputs, Attributes attributes) const {
    const bool isArithmetic = type == "Add" || type == "Sub" || type == "Mul";
    if (isArithmetic && graph_.model().opset == kOldestOpset) attributes.push_back({"broadcast", int64_t{1}});
    return authoring::makeNode(type, inputs, 1, attributes);
  }

  Graph& graph_;
  std::string opType_;
  std::string name_;
  int results_ = 0;
};

void expectInputs(const Ids& args, size_t count) {
  if (args.size() != count) fail("the op takes {} inputs, and was given {}", count, args.size());
}

TensorId spellGelu(Spelling& s, const TensorId& x) {
  if (s.graph().model().opset >= kFirstOpsetWithGelu) return s.result("Gelu", {x}, {{"approximate", "tanh"}});
  // x · (1 + tanh(√(2/π) · (x + 0.044715 x³))) / 2
  const TensorId cube = s.op("Mul", {s.op("Mul", {x, x}), x});
  const TensorId polynomial = s.op("Add", {x, s.op("Mul", {cube, s.filled(x, 0.044715)})});
  const TensorId argument = s.op("Mul", {polynomial, s.filled(x, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  const TensorId gate = s.op("Add", {s.op("Tanh", {argument}), s.filled(x, 1)});
  return s.result("Mul", {s.op("Mul", {x, s.filled(x, 0.5)}), gate});
}

// Each group becomes a channel of an InstanceNormalization, as exporters write it.
Ids spellGroupNorm(Spelling& s, const Ids& args, int64_t groups, float epsilon) {
  const TensorId& x = args[0];
  const TensorInfo info = s.graph().infoOf(x);
  if (info.rank() < 2 || groups < 1 || (info.dim(1) > 0 && info.dim(1) % groups != 0)) {
    fail("the channels must form {} groups, but '{}' is {}", groups, x, info.describe());
  }
  Shape alongChannels(info.rank() - 1, 1);
  alongChannels[0] = info.dim(1);
  const TensorId scale = s.op("Reshape", {args[1], s.integers(alongChannels)});
  const TensorId bias = s.op("Reshape", {args[2], s.integers(alongChannels)});

  const TensorId grouped = s.op("Reshape", {x, s.integers({0, groups, -1})});
  const TensorId normal = s.op("InstanceNormalization", {grouped, s.filled(x, 1, {groups}), s.filled(x, 0, {groups})},
                               {{"epsilon", epsilon}});
  const TensorId shape = info.isFixed() ? s.integers(info.shape()) : s.op("Shape", {x});
  Ids results = {s.result("Add", {s.op("Mul", {s.op("Reshape", {normal, shape}), scale}), bias})};

  const TensorId mean = s.op("GlobalAveragePool", {grouped});
  const TensorId centred = s.op("Sub", {grouped, mean});
  const TensorId variance = s.op("GlobalAveragePool", {s.op("Mul", {centred, centred})});
  const TensorId inverse = s.op("Reciprocal", {s.op("Sqrt", {s.op("Add", {variance, s.filled(x, epsilon)})})});
  for (const TensorId& statistic : {mean, inverse})
    results.push_back(s.result("Reshape", {statistic, s.integers({-1})}));
  return results;
}

void checkArgument(const Graph& caller, const TensorId& argument, const onnx::ValueInfoProto& parameter) {
  const onnx::TypeProto& given = caller.at(argument).facts.type;
  const auto wanted = authoring::infoOf(parameter.type());
  if (wanted && !authoring::canBe(given, *wanted)) {
    fail("the callee's input '{}' is {}, but '{}' is {}", parameter.name(), wanted->describe(), argument,
         authoring::describe(given));
  }
}

Ids spellCall(Spelling& s, const Ids& args, const onnx::GraphProto& callee) {
  expectInputs(args, callee.input_size());
  // Ids are unique in the whole model, so renaming need not mind scopes.
  std::map<TensorId, TensorId> copies;
  const auto renameInputs = [&](onnx::NodeProto& node) {
    for (std::string& id : *node.mutable_input()) {
      if (copies.contains(id)) id = copies.at(id);
    }
  };
  for (int i = 0; i < callee.input_size(); ++i) {
    checkArgument(s.graph(), args[i], callee.input(i));
    copies[callee.input(i).name()] = args[i];
  }
  for (const onnx::TensorProto& tensor : callee.initializer()) {
    const ConstVoidData value(tensor.raw_data().data(), *authoring::infoOf(authoring::typeOf(tensor)));
    copies[tensor.name()] = s.op("Constant", {}, {{"value", value}});
  }
  for (const onnx::NodeProto& original : callee.node()) {
    onnx::NodeProto node = original;
    renameInputs(node);
    authoring::forEachSubgraph(node, [&](onnx::GraphProto& graph) {
      for (onnx::NodeProto& nested : *graph.mutable_node()) renameInputs(nested);
    });
    const Ids outputs = s.inner(std::move(node));
    for (int i = 0; i < original.output_size(); ++i) copies[original.output(i)] = outputs[i];
  }
  Ids results;
  for (const auto& output : callee.output()) results.push_back(s.result("Identity", {copies.at(output.name())}));
  return results;
}

// The extent of a block along one axis.
struct Window {
  int64_t axis;
  int64_t size;
  // The size of the whole axis, or -1.
  int64_t length;
  // A scalar int64.
  TensorId offset;
};

std::vector<Window> windowsOf(Spelling& s, const Ids& args, const Shape& axes, const Shape& sizes) {
  const TensorInfo info = s.graph().infoOf(args[0]);
  if (axes.empty() || axes.size() != sizes.size()) fail("there are {} axes and {} sizes", axes.size(), sizes.size());
  const auto given = authoring::infoOf(s.graph().at(args[1]).facts.type);
  if (given && (!isInteger(given->dataType()) || (given->isFixed() && given->nelms() != std::ssize(axes)))) {
    fail("the offsets must be {} integers, but '{}' is {}", axes.size(), args[1], given->describe());
  }
  const TensorId offsets = s.op("Reshape", {s.op("Cast", {args[1]}, {{"to", "INT64"}}), s.integers({-1})});

  std::vector<Window> windows;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = axes[i] < 0 ? axes[i] + info.rank() : axes[i];
    if (axis < 0 || axis >= info.rank()) fail("the axis is {}, but '{}' is {}", axes[i], args[0], info.describe());
    if (std::ranges::count(windows, axis, &Window::axis)) fail("axis {} is given twice", axis);
    const int64_t length = info.shape()[axis];
    if (sizes[i] < 1 || (length >= 0 && sizes[i] > length)) {
      fail("the size on axis {} is {}, but '{}' is {}", axis, sizes[i], args[0], info.describe());
    }
    windows.push_back({axis, sizes[i], length, s.op("Gather", {offsets, s.integer(i)})});
  }
  return windows;
}

TensorId sliceAlong(Spelling& s, const TensorId& x, const Window& window) {
  return s.op("Gather", {x, s.op("Add", {s.positions(window.size), window.offset})}, {{"axis", window.axis}});
}

// Along each axis in turn, the new block is appended to x, and a Gather takes every position from one or the other.
TensorId updateAlong(Spelling& s, const TensorId& x, std::span<const Window> windows, const TensorId& block) {
  if (windows.empty()) return block;
  const Window& window = windows[0];
  if (window.length < 0) fail("the size of axis {} of '{}' must be fixed", window.axis, x);
  const TensorId part =
      windows.size() == 1 ? block : updateAlong(s, sliceAlong(s, x, window), windows.subspan(1), block);

  // Looking the offset up makes one that would push the block over the end an error of the run.
  const TensorId offset = s.op("Gather", {s.positions(window.length - window.size + 1), window.offset});
  const TensorId shift = s.op("Sub", {s.integer(window.length), offset});
  // Position i lies in the block where i + shift lies in the appended part.
  Shape isAppended(2 * window.length, 0);
  std::fill_n(isAppended.begin() + window.length, window.size, 1);
  const TensorId all = s.positions(window.length);
  const TensorId inBlock = s.op("Gather", {s.integers(isAppended), s.op("Add", {all, shift})});
  const TensorId sources = s.op("Add", {all, s.op("Mul", {inBlock, shift})});
  const Attributes axis = {{"axis", window.axis}};
  return s.op("Gather", {s.op("Concat", {x, part}, axis), sources}, axis);
}

void checkBlock(const Graph& graph, const Ids& args, std::span<const Window> windows) {
  const TensorInfo whole = graph.infoOf(args[0]);
  Shape shape = whole.shape();
  for (const Window& window : windows) shape[window.axis] = window.size;
  const TensorInfo wanted(whole.dataType(), shape);
  const onnx::TypeProto& given = graph.at(args[2]).facts.type;
  if (!authoring::canBe(given, wanted)) {
    fail("the block must be {}, but '{}' is {}", wanted.describe(), args[2], authoring::describe(given));
  }
}

}  // namespace

TensorId AiGraphcoreOpset1::scale(const Ids& args, float scale, const std::string& name) const {
  return Spelling(*builder_->graph_, "Scale", name).write([&](Spelling& s) {
    expectInputs(args, 1);
    return Ids{s.result("Mul", {args[0], s.filled(args[0], scale)})};
  })[0];
}

TensorId AiGraphcoreOpset1::gelu(const Ids& args, const std::string& name) const {
  return Spelling(*builder_->graph_, "Gelu", name).write([&](Spelling& s) {
    expectInputs(args, 1);
    return Ids{spellGelu(s, args[0])};
  })[0];
}

Ids AiGraphcoreOpset1::groupnormalization(const Ids& args, int64_t num_groups, float epsilon,
                                          const std::string& name) const {
  return Spelling(*builder_->graph_, "GroupNormalization", name).write([&](Spelling& s) {
    expectInputs(args, 3);
    return spellGroupNorm(s, args, num_groups, epsilon);
  });
}

Ids AiGraphcoreOpset1::call(const Ids& args, int64_t num_outputs, const Builder& callee,
                            const std::string& name) const {
  return Spelling(*builder_->graph_, "Call", name).write([&](Spelling& s) {
    s.graph().checkCanRun(*callee.graph_);
    const onnx::GraphProto& body = callee.graph_->proto();
    if (num_outputs != body.output_size()) fail("the callee has {} outputs, not {}", body.output_size(), num_outputs);
    return spellCall(s, args, body);
  });
}

TensorId AiGraphcoreOpset1::dynamicslice(const Ids& args, const Shape& axes, const Shape& sizes, int64_t /*noOverlap*/,
                                         const std::string& name) const {
  return Spelling(*builder_->graph_, "DynamicSlice", name).write([&](Spelling& s) {
    expectInputs(args, 2);
    TensorId block = args[0];
    for (const Window& window : windowsOf(s, args, axes, sizes)) block = sliceAlong(s, block, window);
    return Ids{s.result("Identity", {block})};
  })[0];
}

TensorId AiGraphcoreOpset1::dynamicupdate(const Ids& args, const Shape& axes, const Shape& sizes, int64_t /*noOverlap*/,
                                          const std::string& name) const {
  return Spelling(*builder_->graph_, "DynamicUpdate", name).write([&](Spelling& s) {
    expectInputs(args, 3);
    const std::vector<Window> windows = windowsOf(s, args, axes, sizes);
    checkBlock(s.graph(), args, windows);
    return Ids{s.result("Identity", {updateAlong(s, args[0], windows, args[2])})};
  })[0];
}

}  // namespace willow
