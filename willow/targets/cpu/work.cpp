#include "willow/targets/cpu/work.hpp"

#include <fmt/ranges.h>

#include "willow/runtime/bands.hpp"
#include "willow/support/extents.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

using runtime::Operand;
using runtime::Step;
using runtime::SymbolValues;

/// The same for a core op and for the CPU's form of it.
std::string_view opOf(const Step& step) { return std::string_view(step.kernel).substr(step.kernel.rfind('.') + 1); }

Shape shapeOf(const Operand& operand, SymbolValues symbols) { return ir::evaluate(operand.type.shape, symbols); }

/// What is broadcast is read once.
int64_t bytesOf(const Operand& operand, SymbolValues symbols) {
  Shape shape = shapeOf(operand, symbols);
  for (size_t axis = 0; axis < operand.strides.size(); ++axis) {
    if (operand.strides[axis].evaluate(symbols) == 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return byteCount(operand.type.element, shape);
}

struct Product {
  int64_t multiplyAdds = 0;
  /// The shape of what the first input is multiplied with, before any packing.
  Shape factor;
};

Product productOf(const Step& step, SymbolValues symbols) {
  const std::string_view op = opOf(step);
  const auto input = [&](size_t index) { return shapeOf(step.inputs[index], symbols); };
  const Shape output = shapeOf(step.outputs[0], symbols);
  if (op == "Conv") {
    const Shape filter =
        step.attributes.has(key::filter.name) ? ir::evaluate(step.attributes[key::filter], symbols) : input(1);
    return {elementCount(output) * elementCount(std::span(filter).subspan(1)), filter};
  }
  if (op == "MatMul" || op == "IntegerMatMul" || op == "Distances")
    return {elementCount(output) * input(0).back(), {input(0).back(), output.back()}};
  if (op == "Attention") {
    const Shape keys = input(1);
    return {(elementCount(input(0)) + elementCount(output)) * keys[keys.size() - 2], keys};
  }
  if (op == "Recurrence") return {elementCount(input(0)) * output.back(), {output.back(), input(0).back()}};
  return {};
}

/// Counts each row once, whatever the bands repeat.
void addBody(Work& work, const Step& bands, SymbolValues symbols) {
  runtime::DimValues values(symbols);
  const std::vector<int64_t> whole = runtime::symbolsOfWhole(bands, values);
  for (const Step& step : bands.bodies[0].steps) {
    const Work part = workOf(step, whole);
    work.flops += part.flops;
    work.bytes += part.weightBytes;
    work.weightBytes += part.weightBytes;
  }
}

}  // namespace

Work workOf(const Step& step, SymbolValues symbols) {
  const Product product = productOf(step, symbols);
  Work work{.flops = 2 * product.multiplyAdds};
  if (step.kernel == runtime::kBandsKernel) addBody(work, step, symbols);
  for (const Operand& output : step.outputs) work.bytes += bytesOf(output, symbols);
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    int64_t bytes = bytesOf(step.inputs[i], symbols);
    // Of its table, a Gather reads only what it gives.
    if (i == 0 && opOf(step) == "Gather") bytes = std::min(bytes, work.bytes);
    work.bytes += bytes;
    if (step.inputs[i].space == Operand::Space::Weight) work.weightBytes += bytes;
  }
  // In place, it touches only the positions that it updates.
  if (opOf(step) == "Overwrite") work = {.bytes = 2 * bytesOf(step.inputs[1], symbols)};

  const auto text = [](const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); };
  if (!step.inputs.empty()) work.shape = text(shapeOf(step.inputs[0], symbols)) + " ";
  if (!product.factor.empty()) work.shape += "* " + text(product.factor) + " ";
  work.shape += "-> " + text(shapeOf(step.outputs[0], symbols));
  return work;
}

}  // namespace willow::cpu
