// Elementwise ops go into the epilogue of the product before them, or else into chains.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "willow/ir/quantized_ops.hpp"
#include "willow/passes/matching.hpp"
#include "willow/passes/rewriter.hpp"
#include "willow/support/visit_type.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/quantized.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Node;
using ir::Value;
using kernels::Function;
using passes::Rewriter;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Whether `user` can take over the work that makes `value`: nothing else needs it, and it is not broadcast, which
/// would repeat that work.
bool feedsOnly(const Value* value, const Node& user, const ir::Symbols& symbols) {
  return value->producer() && value->soleUser() == &user &&
         passes::sameShape(symbols, value->shape(), user.output()->shape());
}

// The parts of an epilogue that run in registers. Each can be added only while those after it are still empty.

const Node* unclampedProducer(const Value* value, const Node& user, const ir::Symbols& symbols) {
  if (!feedsOnly(value, user, symbols) || !hasEpilogue(*value->producer())) return nullptr;
  return (*value->producer())[key::clamp] == ir::Floats{-kInfinity, kInfinity} ? value->producer() : nullptr;
}

bool fuseAddition(Rewriter& rewriter, Node& add) {
  if (!add.is(core::Add) || add.input(0) == add.input(1)) return false;
  for (const auto& [sum, term] : passes::bothOrders(add)) {
    const Node* product = unclampedProducer(sum, add, rewriter.symbols());
    if (!product || (*product)[key::residual]) continue;
    std::vector<Value*> inputs = product->inputs();
    const ir::Dim& columns = sum->type().dim(-1);
    const bool lacksBias = product->is(op::MatMul) && inputs[2]->rank() == 0;
    if (lacksBias && term->rank() > 0 && term->type().dim(-1) == columns && term->type().size() == columns) {
      inputs[2] = rewriter.reshape(term, {columns});
      return rewriter.replace(rewriter.add(op::MatMul, inputs, product->attributes()));
    }
    if (passes::sameShape(rewriter.symbols(), term->shape(), sum->shape())) {
      inputs.push_back(term);
      return rewriter.replace(rewriter.add(product->op(), inputs, product->attributes().with({key::residual(true)})));
    }
  }
  return false;
}

/// The bounds of a node that clamps its first input between constants.
std::optional<ir::Floats> boundsOf(const Node& node) {
  const auto bound = [&](size_t index) { return node.input(index)->scalar().value_or(std::nan("")); };
  ir::Floats bounds;
  if (node.is(core::Relu)) bounds = {0, kInfinity};
  if (node.is(core::Max)) bounds = {bound(1), kInfinity};
  if (node.is(core::Min)) bounds = {-kInfinity, bound(1)};
  if (node.is(core::Clip)) bounds = {bound(1), bound(2)};
  if (bounds.empty() || std::isnan(bounds[0]) || std::isnan(bounds[1])) return std::nullopt;
  return bounds;
}

bool fuseClamp(Rewriter& rewriter, Node& clamp) {
  const std::optional<ir::Floats> bounds = boundsOf(clamp);
  const Node* product = bounds ? unclampedProducer(clamp.input(0), clamp, rewriter.symbols()) : nullptr;
  if (!product) return false;
  return rewriter.replace(
      rewriter.add(product->op(), product->inputs(), product->attributes().with({key::clamp(*bounds)})));
}

// Chains.

/// Registers hold floats, which are exact for these two.
bool fitsRegisters(const Value* value) {
  return value->element() == DataType::FLOAT || value->element() == DataType::BOOL;
}

Function quantizerTo(DataType type) {
  if (bitsOf(type) == 8) return isSignedInteger(type) ? Function::QuantizeInt8 : Function::QuantizeUint8;
  return isSignedInteger(type) ? Function::QuantizeInt16 : Function::QuantizeUint16;
}

std::optional<Function> functionOf(const Node& node) {
  if (node.is(core::Quantize)) return quantizerTo(node.output()->element());
  if (node.is(core::Dequantize)) return Function::Dequantize;
  if (node.is(core::Cast)) {
    // Loads and stores convert. Only a load may round, since a store after it would round a second time.
    const DataType to = node[key::type];
    if (!isComputable(to) || !isComputable(node.input(0)->element())) return std::nullopt;
    return to == DataType::FLOAT || fitsRegisters(node.input(0)) ? std::optional(Function::Copy) : std::nullopt;
  }
  // An integer exponent is converted as it is loaded.
  const size_t checked = node.is(core::Pow) && passes::holdsSmallIntegers(node.input(1)) ? 1 : node.inputs().size();
  if (!std::ranges::all_of(std::span(node.inputs()).first(checked), fitsRegisters)) return std::nullopt;
  return kernels::functionNamed(node.op().name);
}

/// The narrowest registers other than floats that hold all of a node's operands, and its result if that is an integer.
std::optional<DataType> wideRegistersFor(const Node& node) {
  const DataType result = node.output()->element();
  if (!isComputable(result) || (isFloat(result) && bitsOf(result) == 16)) return std::nullopt;
  for (const DataType registers : {DataType::UINT8, DataType::INT32, DataType::INT64, DataType::DOUBLE}) {
    const auto holds = [&](DataType type) {
      const bool isNarrower = isComputable(type) && isInteger(type) && bitsOf(type) < bitsOf(registers);
      return type == registers || type == DataType::BOOL || (isNarrower && isSignedInteger(registers));
    };
    // The widest registers may store to any integer.
    const bool fitsResult = !isInteger(result) || holds(result) || bitsOf(registers) == 64;
    if (fitsResult && std::ranges::all_of(node.inputs(), holds, &Value::element)) return registers;
  }
  return std::nullopt;
}

/// Builds a program out of others. Until it is done, results are numbered −1, −2, …, since more inputs may come.
class Chain {
 public:
  /// The first inputs, which keep their places and are not shared with later ones.
  explicit Chain(std::vector<Value*> reserved = {}) : inputs_(std::move(reserved)), reserved_(inputs_.size()) {}

  int input(Value* value) {
    auto found = std::find(inputs_.begin() + static_cast<int64_t>(reserved_), inputs_.end(), value);
    if (found == inputs_.end()) found = inputs_.insert(found, value);
    return static_cast<int>(found - inputs_.begin());
  }

  /// Appends a Map's program, in which `given` is not an input but the operand `givenAs`. Returns its result.
  int append(const Node& map, const Value* given = nullptr, int givenAs = 0) {
    std::vector<int> operands;
    for (Value* value : map.inputs()) operands.push_back(value == given ? givenAs : input(value));
    for (kernels::Instruction instruction : decode(map[key::program])) {
      for (int& operand : instruction.operands) operand = operands[operand];
      program_.push_back(instruction);
      operands.push_back(-static_cast<int>(program_.size()));
    }
    return operands.back();
  }

  bool fits() const {
    return inputs_.size() <= kernels::kMaxMapInputs && program_.size() <= kernels::kMaxMapInstructions;
  }
  const std::vector<Value*>& inputs() const { return inputs_; }

  ir::Attribute program() const {
    kernels::MapProgram program = program_;
    for (kernels::Instruction& instruction : program) {
      for (int& operand : instruction.operands)
        operand = operand < 0 ? static_cast<int>(inputs_.size()) - operand - 1 : operand;
    }
    return key::program(encode(program));
  }

 private:
  std::vector<Value*> inputs_;
  size_t reserved_;
  kernels::MapProgram program_;
};

bool startChain(Rewriter& rewriter, Node& node) {
  std::optional<Function> function = functionOf(node);
  const std::optional<DataType> registers = function ? DataType::FLOAT : wideRegistersFor(node);
  if (!registers) return false;
  if (!function) {
    function = node.is(core::Cast) ? Function::Copy : kernels::functionNamed(node.op().name, *registers);
    if (!function) return false;
  }
  kernels::Instruction instruction{*function};
  std::iota(instruction.operands.begin(), instruction.operands.begin() + std::ssize(node.inputs()), 0);
  return rewriter.replace(rewriter.add(op::Map, node.inputs(),
                                       {key::program(encode({instruction})), key::registers(*registers),
                                        key::shape(node.output()->shape()), key::type(node.output()->element())}));
}

/// A cast to another type than the registers', and the wrapping of a narrow integer, are only finished by the store.
bool leavesExactResult(const Node& map) {
  const DataType result = map.output()->element(), registers = map[key::registers];
  const bool casts = decode(map[key::program]).back().function == Function::Copy;
  return result == registers || (!casts && (registers == DataType::FLOAT || result == DataType::BOOL));
}

bool joinChains(Rewriter& rewriter, Node& map) {
  if (!map.is(op::Map)) return false;
  for (const Value* input : map.inputs()) {
    if (!feedsOnly(input, map, rewriter.symbols()) || !input->producer(op::Map)) continue;
    if ((*input->producer())[key::registers] != map[key::registers] || !leavesExactResult(*input->producer())) continue;
    Chain chain;
    chain.append(map, input, chain.append(*input->producer()));
    if (chain.fits())
      return rewriter.replace(rewriter.add(op::Map, chain.inputs(), map.attributes().with({chain.program()})));
  }
  return false;
}

bool fuseChain(Rewriter& rewriter, Node& map) {
  if (!map.is(op::Map) || map.output()->element() != DataType::FLOAT || map[key::registers] != DataType::FLOAT)
    return false;
  for (Value* input : map.inputs()) {
    const Node* product = input->producer();
    if (!feedsOnly(input, map, rewriter.symbols()) || input->element() != DataType::FLOAT) continue;
    if (product->is(op::Map) || !product->attributes().has(key::program.name) || !(*product)[key::program].empty())
      continue;
    // The program's inputs are the planes of the product's sink: its own result, then its residual.
    std::vector<Value*> planes(product->inputs().begin() + kMainOperands - 1, product->inputs().end());
    planes[0] = input;
    Chain chain(planes);
    chain.append(map, input, 0);
    if (!chain.fits()) continue;
    std::vector<Value*> inputs(product->inputs().begin(), product->inputs().begin() + kMainOperands);
    inputs.insert(inputs.end(), chain.inputs().begin() + 1, chain.inputs().end());
    return rewriter.replace(rewriter.add(product->op(), inputs, product->attributes().with({chain.program()})));
  }
  return false;
}

}  // namespace

void lowerElementwise(ir::Graph& graph, bool fuse) {
  if (!fuse) {
    passes::applyPatterns(graph, {startChain});
    return;
  }
  passes::applyPatterns(graph, {fuseAddition, fuseClamp});
  passes::applyPatterns(graph, {startChain, joinChains});
  passes::applyPatterns(graph, {fuseChain});
}

}  // namespace willow::cpu
