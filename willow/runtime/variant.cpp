#include "willow/runtime/variant.hpp"

#include <algorithm>

#include "willow/support/fail.hpp"

namespace willow::runtime {
namespace {

bool hasShape(const Tensor& tensor, const ir::Type& type, SymbolValues symbols) {
  return std::ranges::equal(tensor.shape(), type.shape, {}, {},
                            [&](const ir::Dim& dim) { return dim.evaluate(symbols); });
}

bool overlap(const Tensor& a, const Tensor& b) {
  const auto startA = reinterpret_cast<intptr_t>(a.data()), startB = reinterpret_cast<intptr_t>(b.data());
  return std::max(startA, startB) < std::min(startA + a.bytes(), startB + b.bytes());
}

}  // namespace

Variant::Variant(Image image, const Targets& targets) : image_(std::move(image)), executable_(load(image_)) {
  for (const Partition& partition : executable_.partitions) {
    runners_.push_back(targets.at(partition.target)->load(partition.program));
  }
}

std::optional<RunList<int64_t>> Variant::accept(const NamedTensors& feed) const {
  if (feed.size() != executable_.inputNames.size()) return std::nullopt;
  RunList<const Tensor*> inputs;
  for (const std::string& name : executable_.inputNames) {
    const Tensor* tensor = feed.find(name);
    if (!tensor || tensor->shape().size() != executable_.slots[inputs.size()].shape.size()) return std::nullopt;
    inputs.push_back(tensor);
  }
  RunList<int64_t> values;
  for (const ir::Symbol& symbol : executable_.symbols) {
    const Tensor& input = *inputs[symbol.input];
    const bool isSize = symbol.source == ir::Symbol::Source::InputSize;
    if (!isSize && symbol.index >= input.size()) return std::nullopt;
    values.push_back(isSize ? input.shape()[symbol.index] : ir::symbolValue(input, symbol.index));
  }
  const SymbolValues symbols(values.data(), values.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!hasShape(*inputs[i], executable_.slots[i], symbols)) return std::nullopt;
  }
  try {
    const auto holds = [&](const ir::Guard& guard) { return guard.holds(guard.dim.evaluate(symbols)); };
    return std::ranges::all_of(executable_.guards, holds) ? std::optional(values) : std::nullopt;
  } catch (const Error&) {
    // A guard overflowed, so these values are far from any that it lets through.
    return std::nullopt;
  }
}

void Variant::prepareOutputs(SymbolValues symbols, const NamedTensors& feed, NamedTensors& outputs) const {
  const std::vector<std::string>& names = executable_.outputNames;
  const ir::Type* types = executable_.slots.data() + executable_.inputNames.size();
  for (const NamedTensor& given : outputs) {
    const auto found = std::ranges::find(names, given.name);
    if (found == names.end()) fail("a buffer is given for '{}', which is not an output", given.name);
    const ir::Type& type = types[found - names.begin()];
    if (given.tensor.type() != type.element || !hasShape(given.tensor, type, symbols)) {
      fail("the output '{}' is {}, but its buffer is {}", given.name,
           describe(type.element, ir::evaluate(type.shape, symbols)), given.tensor.describe());
    }
    for (const NamedTensors* others : {&feed, static_cast<const NamedTensors*>(&outputs)}) {
      for (const NamedTensor& other : *others) {
        if (&other != &given && overlap(other.tensor, given.tensor)) {
          fail("the buffer for the output '{}' overlaps that of '{}'", given.name, other.name);
        }
      }
    }
  }
  outputs.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (!outputs.find(names[i])) outputs.set(names[i], Tensor(types[i].element, ir::evaluate(types[i].shape, symbols)));
  }
}

void Variant::run(SymbolValues symbols, const NamedTensors& feed, NamedTensors& outputs,
                  const RunOptions& options) const {
  prepareOutputs(symbols, feed, outputs);
  RunList<const Tensor*> slots;
  for (const std::string& name : executable_.inputNames) slots.push_back(&feed.at(name));
  for (const std::string& name : executable_.outputNames) slots.push_back(&outputs.at(name));
  std::vector<Tensor> passed(executable_.slots.size() - slots.size());
  for (Tensor& tensor : passed) {
    const ir::Type& type = executable_.slots[slots.size()];
    tensor = Tensor(type.element, ir::evaluate(type.shape, symbols));
    slots.push_back(&tensor);
  }

  const auto tensorsIn = [&](const std::vector<int>& numbers) {
    RunList<const Tensor*> tensors;
    for (const int number : numbers) tensors.push_back(slots[number]);
    return tensors;
  };
  for (size_t i = 0; i < runners_.size(); ++i) {
    const auto from = tensorsIn(executable_.partitions[i].inputSlots),
               to = tensorsIn(executable_.partitions[i].outputSlots);
    runners_[i]->run(symbols, {from.data(), from.size()}, {to.data(), to.size()}, options);
  }
}

void Variant::warmUp(SymbolValues symbols) const {
  for (const std::unique_ptr<Runner>& runner : runners_) runner->warmUp(symbols);
}

int64_t Variant::bytesToRun(SymbolValues symbols, const NamedTensors& givenOutputs) const {
  int64_t bytes = memoryUse(symbols).arenaBytes;
  for (const ir::Type& type : std::span(executable_.slots).subspan(executable_.inputNames.size())) {
    Extents shape;
    for (const ir::Dim& size : type.shape) shape.push_back(size.evaluate(symbols));
    bytes = checkedAdd(bytes, byteCount(type.element, spanOf(shape)));
  }
  for (const NamedTensor& given : givenOutputs) bytes -= given.tensor.bytes();
  return bytes;
}

MemoryUse Variant::memoryUse(SymbolValues symbols) const {
  MemoryUse total;
  for (const std::unique_ptr<Runner>& runner : runners_) {
    const MemoryUse use = runner->memoryUse(symbols);
    total.arenaBytes += use.arenaBytes;
    total.lowerBoundBytes += use.lowerBoundBytes;
  }
  return total;
}

}  // namespace willow::runtime
