// RNN, GRU and LSTM: one product for the inputs of all steps, and then a Recurrence.
#include <cctype>
#include <cmath>
#include <limits>

#include "willow/ir/recurrent_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialStates, kPeepholes = 7 };
using Kind = Activation::Kind;

struct NamedActivation {
  std::string_view name;
  Kind kind;
  /// The defaults of the parameters that it takes.
  std::optional<double> alpha, beta;
};

constexpr NamedActivation kActivations[] = {
    {"Sigmoid", Kind::Sigmoid},
    {"Tanh", Kind::Tanh},
    {"Relu", Kind::Relu},
    {"Affine", Kind::Affine, 1, 0},
    {"LeakyRelu", Kind::LeakyRelu, 0.01},
    {"ThresholdedRelu", Kind::ThresholdedRelu, 1},
    {"ScaledTanh", Kind::ScaledTanh, 1, 1},
    {"HardSigmoid", Kind::HardSigmoid, 0.2, 0.5},
    {"Elu", Kind::Elu, 1},
    {"Softsign", Kind::Softsign},
    {"Softplus", Kind::Softplus},
};

/// Exporters differ in their use of capitals.
const NamedActivation& activationNamed(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const NamedActivation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, {}, lower, lower)) return activation;
  }
  unsupported(fmt::format("the activation '{}'", name));
}

std::vector<const NamedActivation*> activationsFor(const NodeReader& node, Cell cell, int64_t directions) {
  const int64_t each = activationsOf(cell), count = each * directions;
  Names names;
  if (node.has("activations")) {
    names = node.texts("activations");
  } else {
    for (int64_t i = 0; i < count; ++i) names.emplace_back(each > 1 && i % each == 0 ? "Sigmoid" : "Tanh");
  }
  // RNN's default names two, whatever the direction, and some exporters write that out.
  if (cell == Cell::Plain && names.size() == 2) names.resize(count);
  if (std::ssize(names) != count) fail("it needs {} activations, but has {}", count, names.size());
  std::vector<const NamedActivation*> activations;
  for (const std::string_view name : names) activations.push_back(&activationNamed(name));
  return activations;
}

ir::Attributes attributesOf(const NodeReader& node, Cell cell) {
  const Ints reversed = node.choice<Ints>("direction", {{"forward", {0}}, {"reverse", {1}}, {"bidirectional", {0, 1}}});
  const auto activations = activationsFor(node, cell, std::ssize(reversed));
  // Only the activations that take a parameter use one up.
  const auto parameters = [&](std::string_view name, std::optional<double> NamedActivation::* member) {
    const ir::Floats given = node.has(name) ? node.reals(name) : ir::Floats();
    ir::Floats values;
    auto next = given.begin();
    for (const NamedActivation* activation : activations) {
      const std::optional<double>& fallback = activation->*member;
      values.push_back(fallback && next != given.end() ? *next++ : fallback.value_or(0));
    }
    return values;
  };
  Ints kinds;
  for (const NamedActivation* activation : activations) kinds.push_back(static_cast<int64_t>(activation->kind));
  const double clip = node.has("clip") ? node.real("clip") : std::numeric_limits<double>::infinity();
  if (std::isnan(clip) || clip <= 0) fail("clip must be positive, but is {}", clip);
  return {key::cell(cell),
          key::reversed(reversed),
          key::clip(clip),
          key::activations(kinds),
          key::alphas(parameters("activation_alpha", &NamedActivation::alpha)),
          key::betas(parameters("activation_beta", &NamedActivation::beta))};
}

/// An input that must have that shape, in the type of the arithmetic. It is zero if it is left out.
Value* operand(NodeReader& node, size_t index, const Dims& shape) {
  Value* given = node.optionalInput(index);
  if (!given) return node.expand(node.widened(node.like(node.input(), 0)), shape);
  if (!node.hasShape(given, shape)) {
    fail("input {} must have the shape {}, but {}", index, toString(ir::toDims(ir::examples(shape))), describe(given));
  }
  return node.widened(given);
}

struct Biases {
  /// [D,gates·H]: all that can be added before the recurrence.
  Value* input;
  /// The Recurrence's operand of that name.
  Value* vectors;
};

Biases biasesOf(NodeReader& node, Cell cell, const Dim& directions, const Dim& size) {
  const Dim width = size * gatesOf(cell);
  Value* both = operand(node, kBias, {directions, width * 2});
  const auto summed = [&](const Dim& count) {
    return node.add(op::Add, {node.slice(both, 1, 0, count), node.slice(both, 1, width, count)});
  };
  if (cell != Cell::LinearGru) return {summed(width), operand(node, kPeepholes, {directions, size * vectorsOf(cell)})};
  return {node.add(op::Concat, {summed(size * 2), node.slice(both, 1, size * 2, size)}, {key::axis(1)}),
          node.slice(both, 1, width * 2 - size, size)};
}

Values recurrent(NodeReader& node, Cell cell) {
  for (const size_t index : {kX, kW, kR}) {
    if (node.input(index)->rank() != 3) fail("input {} needs 3 axes, but {}", index, describe(node.input(index)));
  }
  const ir::Attributes attributes = attributesOf(node, cell);
  const bool batchFirst = node.flag("layout");
  const Ints kept{0, 1, 2}, swapped{1, 0, 2};
  Value* x = node.transpose(node.widened(node.input(kX)), batchFirst ? swapped : kept);
  const Dim steps = x->shape()[0], batch = x->shape()[1], features = x->shape()[2];
  const Dim directions = std::ssize(attributes[key::reversed]);
  const Dim size = node.has("hidden_size") ? node.integer("hidden_size") : node.input(kR)->shape()[2];
  const Dim width = size * gatesOf(cell);

  Value* weights = node.reshape(operand(node, kW, {directions, width, features}), {directions * width, features});
  Value* recurring = node.transposeMatrix(operand(node, kR, {directions, width, size}));
  const Biases biases = biasesOf(node, cell, directions, size);
  Value* sums = node.add(op::Add, {node.add(op::MatMul, {x, node.transposeMatrix(weights)}),
                                   node.reshape(biases.input, {directions * width})});
  Value* lengths = node.optionalInput(kLengths)
                       ? operand(node, kLengths, {batch})
                       : node.expand(node.cast(node.sizes({steps}, {}), DataType::INT32), {batch});
  Values operands{node.reshape(sums, {steps, batch, directions, width}), recurring, lengths, biases.vectors};
  // Between ONNX's order of a state's axes and the Recurrence's, either way.
  const Ints& order = batchFirst ? kept : swapped;
  const Dims state{batch, directions, size};
  for (int64_t i = 0; i < statesOf(cell); ++i) {
    operands.push_back(node.transpose(operand(node, kInitialStates + i, ir::permuted(state, order)), order));
  }

  Value* all = node.cast(node.add(op::Recurrence, operands, attributes), node.input()->element());
  Values results{node.transpose(node.slice(all, 0, 0, steps), batchFirst ? Ints{1, 0, 2, 3} : Ints{0, 2, 1, 3})};
  for (int64_t i = 0; i < statesOf(cell); ++i) {
    results.push_back(node.transpose(node.reshape(node.slice(all, 0, steps + i, 1), state), order));
  }
  return results;
}

Values rnn(NodeReader& node) { return recurrent(node, Cell::Plain); }
Values gru(NodeReader& node) { return recurrent(node, node.flag("linear_before_reset") ? Cell::LinearGru : Cell::Gru); }
Values lstm(NodeReader& node) { return recurrent(node, node.flag("input_forget") ? Cell::CoupledLstm : Cell::Lstm); }

constexpr Lowering kLowerings[] = {{"GRU", gru}, {"LSTM", lstm}, {"RNN", rnn}};

}  // namespace

std::span<const Lowering> recurrentLowerings() { return kLowerings; }

}  // namespace willow::importer
