#include "willow/runtime/variant.hpp"

#include <algorithm>

#include "willow/runtime/name_search.hpp"
#include "willow/support/fail.hpp"

namespace willow::runtime {
namespace {

bool hasShape(const Tensor& tensor, const ir::Type& type, SymbolValues symbols) {
  return std::ranges::equal(tensor.shape(), type.shape, {}, {},
                            [&](const ir::Dim& dim) { return dim.evaluate(symbols); });
}

const Tensor* tensorOf(const NamedTensor* named) { return named ? &named->tensor : nullptr; }

bool overlap(const Tensor& a, const Tensor& b) {
  const auto startA = reinterpret_cast<intptr_t>(a.data()), startB = reinterpret_cast<intptr_t>(b.data());
  return std::max(startA, startB) < std::min(startA + a.bytes(), startB + b.bytes());
}

/// There are none where anything but one program reads the tensors, since it would take them to be dense and unchanged.
std::vector<Continuation> continuationsOf(const Executable& executable) {
  if (executable.partitions.size() != 1 || executable.observedValues > 0) return {};
  const Partition& whole = executable.partitions[0];
  std::vector<Continuation> continuations = whole.program.continuations;
  for (Continuation& one : continuations) {
    one.input = whole.inputSlots[one.input];
    one.output = whole.outputSlots[one.output] - static_cast<int>(executable.inputNames.size());
    const auto readsIt = [&](const ir::Symbol& symbol) {
      return symbol.source == ir::Symbol::Source::InputElement && symbol.input == one.input;
    };
    if (one.axis >= 0 && std::ranges::any_of(executable.symbols, readsIt)) return {};
    // Handles mean something only within one run.
    if (executable.slots[one.input].element == DataType::STRING) return {};
  }
  return continuations;
}

void checkLimit(int64_t needed, int64_t limit) {
  if (needed > limit)
    throw MemoryError(fmt::format("this run needs {} bytes, which is more than the memory limit of {}", needed, limit));
}

}  // namespace

Variant::Variant(Image image, const Targets& targets) try : image_(std::move(image)), executable_(load(image_)) {
  for (const Partition& partition : executable_.partitions) {
    runners_.push_back(targets.at(partition.target)->load(partition.program));
  }
  for (const ir::Symbol& symbol : executable_.symbols) {
    const int64_t slot = std::ssize(executable_.inputNames) + symbol.input;
    const auto source = std::ranges::find_if(
        executable_.partitions, [&](const Partition& one) { return std::ranges::count(one.outputSlots, slot) > 0; });
    symbolLevels_.push_back(symbol.source == ir::Symbol::Source::Observed
                                ? static_cast<int>(source - executable_.partitions.begin()) + 1
                                : 0);
  }
  for (const ir::Guard& guard : executable_.guards) guardLevels_.push_back(levelOf(guard.dim, symbolLevels_));
  continuations_ = continuationsOf(executable_);
} catch (const std::out_of_range&) {
  fail("the executable is malformed: it refers to something that it lacks");
} catch (const std::bad_variant_access&) {
  fail("the executable is malformed: an attribute is of the wrong kind");
}

std::optional<RunList<int64_t>> Variant::accept(const NamedTensors& feed) const {
  if (feed.size() != executable_.inputNames.size()) return std::nullopt;
  RunList<const Tensor*> inputs;
  NameSearch fed(feed);
  for (const std::string& name : executable_.inputNames) {
    const Tensor* tensor = tensorOf(fed.find(name));
    if (!tensor || tensor->shape().size() != executable_.slots[inputs.size()].shape.size()) return std::nullopt;
    inputs.push_back(tensor);
  }
  RunList<int64_t> values;
  for (const ir::Symbol& symbol : executable_.symbols) {
    if (symbol.source != ir::Symbol::Source::InputSize && symbol.source != ir::Symbol::Source::InputElement) {
      values.push_back(symbol.example);
      continue;
    }
    const Tensor& input = *inputs[symbol.input];
    const bool isSize = symbol.source == ir::Symbol::Source::InputSize;
    if (!isSize && symbol.index >= input.size()) return std::nullopt;
    values.push_back(isSize ? input.shape()[symbol.index] : ir::symbolValue(input, symbol.index));
  }
  const SymbolValues symbols(values.data(), values.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!hasShape(*inputs[i], executable_.slots[i], symbols)) return std::nullopt;
  }
  return guardsHold(0, symbols) ? std::optional(values) : std::nullopt;
}

bool Variant::guardsHold(int level, SymbolValues symbols) const {
  try {
    for (size_t i = 0; i < guardLevels_.size(); ++i) {
      const ir::Guard& guard = executable_.guards[i];
      if (guardLevels_[i] == level && !guard.holds(guard.dim.evaluate(symbols))) return false;
    }
    return true;
  } catch (const Error&) {
    // A guard overflowed, so these values are far from any that it lets through.
    return false;
  }
}

void Variant::checkBuffers(const NamedTensors& feed, const NamedTensors& outputs) const {
  for (const NamedTensor& given : outputs) {
    if (std::ranges::count(executable_.outputNames, given.name) == 0)
      fail("a buffer is given for '{}', which is not an output", given.name);
    for (const NamedTensors* others : {&feed, &outputs}) {
      for (const NamedTensor& other : *others) {
        if (&other != &given && overlap(other.tensor, given.tensor)) {
          fail("the buffer for the output '{}' overlaps that of '{}'", given.name, other.name);
        }
      }
    }
  }
}

Tensor Variant::allocateSlot(int slot, SymbolValues symbols, bool& isHuge) const {
  const DataType type = executable_.slots[slot].element;
  Shape shape = ir::evaluate(executable_.slots[slot].shape, symbols);
  const int64_t bytes = byteCount(type, shape);
  if (bytes < BlockPool::kMostReusedByMalloc) return {type, std::move(shape)};
  isHuge = true;
  const std::shared_ptr<std::byte> block = hugeBlocks_->lend(bytes);
  return Tensor::borrow(type, std::move(shape), block.get(), block);
}

size_t Variant::stretchEnd(size_t first) const {
  size_t end = runners_.size();
  for (const size_t level : symbolLevels_) end = level > first ? std::min(end, level) : end;
  return end;
}

/// Their arenas, and those of their results that `slots` lacks.
int64_t Variant::bytesOf(size_t first, size_t end, SymbolValues symbols, std::span<const Tensor* const> slots) const {
  int64_t bytes = 0;
  for (size_t i = first; i < end; ++i) {
    bytes = checkedAdd(bytes, runners_[i]->memoryUse(symbols).arenaBytes);
    for (const size_t slot : executable_.partitions[i].outputSlots) {
      Extents shape;
      for (const ir::Dim& size : executable_.slots[slot].shape) shape.push_back(size.evaluate(symbols));
      if (slot >= slots.size() || !slots[slot])
        bytes = checkedAdd(bytes, byteCount(executable_.slots[slot].element, spanOf(shape)));
    }
  }
  return bytes;
}

std::optional<std::vector<ir::Symbol>> Variant::run(RunList<int64_t> values, const NamedTensors& feed,
                                                    NamedTensors& outputs, const RunOptions& options,
                                                    int64_t memoryLimit) const {
  const SymbolValues symbols(values.data(), values.size());
  const std::vector<std::string>& names = executable_.outputNames;
  RunList<const Tensor*> slots(executable_.slots.size());
  RunList<Tensor> made(executable_.slots.size());
  NameSearch fed(feed), given(outputs);
  for (size_t i = 0; i < executable_.inputNames.size(); ++i) slots[i] = tensorOf(fed.find(executable_.inputNames[i]));
  for (size_t i = 0; i < names.size(); ++i) slots[firstOutputSlot() + i] = tensorOf(given.find(names[i]));

  const auto fits = [&](const Tensor& buffer, int slot) {
    return buffer.type() == executable_.slots[slot].element && hasShape(buffer, executable_.slots[slot], symbols);
  };
  const auto checkBuffers = [&] {
    for (size_t i = 0; i < names.size(); ++i) {
      const Tensor* buffer = outputs.find(names[i]);
      const ir::Type& type = executable_.slots[firstOutputSlot() + i];
      if (!buffer || fits(*buffer, static_cast<int>(firstOutputSlot() + i))) continue;
      fail("the output '{}' is {}, but its buffer is {}", names[i],
           describe(type.element, ir::evaluate(type.shape, symbols)), buffer->describe());
    }
  };
  // Until the guards on what a run observes have held, the shapes of its outputs are only assumed.
  if (executable_.observedValues == 0) checkBuffers();
  bool isHuge = false;
  const auto provide = [&](int slot) {
    if (!slots[slot] || !fits(*slots[slot], slot)) slots[slot] = &(made[slot] = allocateSlot(slot, symbols, isHuge));
  };
  const auto tensorsIn = [&](const std::vector<int>& numbers) {
    RunList<const Tensor*> tensors;
    for (const int number : numbers) tensors.push_back(slots[number]);
    return tensors;
  };

  int64_t bytes = 0;
  for (size_t first = 0, end = 0; first < runners_.size(); first = end) {
    end = stretchEnd(first);
    if (memoryLimit > 0) checkLimit(bytes += bytesOf(first, end, symbols, {slots.data(), slots.size()}), memoryLimit);
    for (size_t i = first; i < end; ++i) std::ranges::for_each(executable_.partitions[i].outputSlots, provide);
    for (size_t i = first; i < end; ++i) {
      const auto from = tensorsIn(executable_.partitions[i].inputSlots),
                 to = tensorsIn(executable_.partitions[i].outputSlots);
      runners_[i]->run(symbols, {from.data(), from.size()}, {to.data(), to.size()}, options);
    }
    std::vector<ir::Symbol> observed;
    for (size_t i = 0; i < values.size(); ++i) {
      if (symbolLevels_[i] == 0 || symbolLevels_[i] > end) continue;
      ir::Symbol& symbol = observed.emplace_back(executable_.symbols[i]);
      values[i] = symbol.example = ir::symbolValue(*slots[executable_.inputNames.size() + symbol.input], symbol.index);
    }
    if (!guardsHold(static_cast<int>(end), symbols)) return observed;
  }

  if (!isHuge) hugeBlocks_->rest();
  if (executable_.observedValues > 0) checkBuffers();
  outputs.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    Tensor& output = made[firstOutputSlot() + i];
    if (slots[firstOutputSlot() + i] == &output) outputs.set(names[i], std::move(output));
  }
  return std::nullopt;
}

void Variant::warmUp(SymbolValues symbols, int64_t memoryLimit) const {
  if (memoryLimit > 0) checkLimit(bytesOf(0, stretchEnd(0), symbols, {}), memoryLimit);
  for (size_t i = 0; i < stretchEnd(0); ++i) runners_[i]->warmUp(symbols);
}

MemoryUse Variant::memoryUse(SymbolValues symbols) const {
  const std::vector<int64_t> examples = examplesOf(executable_.symbols);
  MemoryUse total;
  for (const std::unique_ptr<Runner>& runner : runners_) {
    const MemoryUse use = runner->memoryUse(executable_.observedValues > 0 ? examples : symbols);
    total.arenaBytes += use.arenaBytes;
    total.lowerBoundBytes += use.lowerBoundBytes;
  }
  return total;
}

}  // namespace willow::runtime
