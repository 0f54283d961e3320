// From an executable to its image.
#include <unordered_map>

#include "executable_generated.h"
#include "willow/interruption.hpp"
#include "willow/runtime/image.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {
namespace {

template <class T>
using Offset = flatbuffers::Offset<T>;

// Argument lists are built in locals first: C++ leaves the order of arguments open, and the bytes must not vary.
class Writer {
 public:
  std::string write(const Executable& executable) {
    std::vector<stored::Symbol> symbols;
    for (const auto& [source, input, index, example] : executable.symbols) {
      symbols.emplace_back(static_cast<uint8_t>(source), input, index, example);
    }
    std::vector<stored::Guard> guards;
    for (const ir::Guard& guard : executable.guards)
      guards.emplace_back(static_cast<uint8_t>(guard.test), put(guard.dim));
    std::vector<stored::Lifetime> unfused;
    for (const auto [first, last] : executable.unfused.lifetimes) {
      unfused.emplace_back(first, last, put(executable.unfused.bytes[unfused.size()]));
    }
    const auto inputs = putAll(executable.inputNames), outputs = putAll(executable.outputNames);
    const auto slots = putAll(executable.slots);
    const auto partitions = putAll(executable.partitions);
    const auto tensors = putAll(executable.tensors);
    const auto pinned = putAll(executable.pinnedVariables);
    const auto strings = putAll(executable.strings.sorted());
    const auto products = putAll(executable.survey.products);
    const auto offTiles = putAll(executable.survey.offTiles);
    out_.Finish(stored::CreateExecutableDirect(out_, &dims_, &weights_, &symbols, &guards, &inputs, &outputs, &slots,
                                               &partitions, &tensors, &unfused, &steps_, &pinned,
                                               executable.observedValues, &strings, &products, &offTiles));
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

  /// In the order of the stored weights.
  std::vector<ir::RecipePtr> recipes;

 private:
  int put(const ir::Dim& dim) {
    if (const auto found = dimNumbers_.find(dim); found != dimNumbers_.end()) return found->second;
    std::vector<Offset<stored::Term>> terms;
    for (const ir::Term& term : dim.terms()) {
      std::vector<stored::Atom> atoms;
      for (const ir::Atom& atom : term.atoms) {
        const int a = atom.kind == ir::Atom::Kind::Symbol ? atom.symbol : put(atom.a);
        atoms.emplace_back(static_cast<uint8_t>(atom.kind), a, put(atom.b));
      }
      terms.push_back(stored::CreateTermDirect(out_, term.coefficient, &atoms));
    }
    dims_.push_back(stored::CreateDimDirect(out_, dim.offset(), &terms));
    return dimNumbers_[dim] = static_cast<int>(dims_.size()) - 1;
  }

  int put(const ir::RecipePtr& recipe) {
    if (const auto found = weightNumbers_.find(recipe->key()); found != weightNumbers_.end()) return found->second;
    const int steps = recipe->isVariable() ? putSteps(recipe) : -1;
    recipes.push_back(recipe);
    weights_.push_back(stored::CreateWeightDirect(out_, recipe->key().low, recipe->key().high,
                                                  static_cast<uint8_t>(recipe->type()), &recipe->shape(), steps));
    return weightNumbers_[recipe->key()] = static_cast<int>(weights_.size()) - 1;
  }

  int putSteps(const ir::RecipePtr& recipe) {
    if (const auto found = stepNumbers_.find(recipe->key()); found != stepNumbers_.end()) return found->second;
    if (!recipe->isVariable()) {
      steps_.push_back(stored::CreateRecipe(out_, put(recipe)));
    } else if (!recipe->variableName().empty()) {
      const auto name = put(recipe->variableName());
      steps_.push_back(stored::CreateRecipe(out_, -1, name, 0, 0, 0, static_cast<uint8_t>(recipe->type()),
                                            out_.CreateVector(recipe->shape())));
    } else {
      std::vector<int> operands;
      for (const ir::RecipePtr& operand : recipe->operands()) operands.push_back(putSteps(operand));
      const auto attributes = putAll(*recipe->derivation().attributes);
      steps_.push_back(stored::CreateRecipeDirect(out_, -1, nullptr, recipe->derivation().kernel.c_str(), &attributes,
                                                  &operands, static_cast<uint8_t>(recipe->type()), &recipe->shape()));
    }
    return stepNumbers_[recipe->key()] = static_cast<int>(steps_.size()) - 1;
  }

  Offset<flatbuffers::String> put(const std::string& text) { return out_.CreateSharedString(text); }

  Offset<stored::Type> put(const ir::Type& type) {
    const auto sizes = putAll(type.shape);
    return stored::CreateTypeDirect(out_, static_cast<uint8_t>(type.element), &sizes);
  }

  Offset<stored::Factors> put(const ir::Dims& factors) {
    const auto dims = putAll(factors);
    return stored::CreateFactorsDirect(out_, &dims);
  }

  Offset<stored::TensorSpec> put(const TensorSpec& spec) {
    const auto name = put(spec.name);
    return stored::CreateTensorSpec(out_, name, static_cast<uint8_t>(spec.type),
                                    spec.shape ? out_.CreateVector(*spec.shape) : 0);
  }

  Offset<stored::Origin> put(const ir::Origin& origin) {
    const auto names = putAll(origin.names);
    return stored::CreateOriginDirect(out_, &names, origin.chip, origin.pipelineStage);
  }

  Offset<stored::Attribute> put(const ir::Attribute& attribute) {
    ir::Ints ints;
    ir::Floats floats;
    std::vector<int> dims;
    Offset<stored::Graph> graph;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, ir::Ints>) ints = ir::Ints{value};
          if constexpr (std::is_same_v<T, double> || std::is_same_v<T, ir::Floats>) floats = ir::Floats{value};
          if constexpr (std::is_same_v<T, ir::Dims>) dims = putAll(value);
          if constexpr (std::is_same_v<T, ir::RecipePtr>) ints = {put(value)};
          if constexpr (std::is_same_v<T, ir::GraphPtr>) graph = put(*value);
        },
        attribute.value);
    return stored::CreateAttributeDirect(out_, attribute.name.c_str(), attribute.value.index(), &ints, &floats, &dims,
                                         graph);
  }

  Offset<stored::Graph> put(const ir::Graph& graph) {
    std::unordered_map<const ir::Value*, int> numbers;
    std::vector<Offset<stored::Type>> inputs;
    for (const ir::Value* input : graph.inputs()) {
      numbers.emplace(input, numbers.size());
      inputs.push_back(put(input->type()));
    }
    std::vector<Offset<stored::Node>> nodes;
    for (const ir::Node& node : graph.nodes()) {
      std::vector<int> operands;
      for (const ir::Value* input : node.inputs()) operands.push_back(numbers.at(input));
      for (const ir::Value* output : node.outputs()) numbers.emplace(output, numbers.size());
      const auto attributes = putAll(node.attributes());
      nodes.push_back(stored::CreateNodeDirect(out_, std::string(node.op().name).c_str(), &operands, &attributes,
                                               put(node.origin)));
    }
    std::vector<int> outputs;
    for (const ir::GraphOutput& output : graph.outputs()) outputs.push_back(numbers.at(output.value));
    return stored::CreateGraphDirect(out_, &inputs, &nodes, &outputs);
  }

  Offset<stored::Operand> put(const Operand& operand) {
    const auto type = put(operand.type);
    const auto strides = putAll(operand.strides);
    return stored::CreateOperandDirect(out_, static_cast<uint8_t>(operand.space), operand.buffer, type, &strides,
                                       put(operand.offset));
  }

  Offset<stored::Step> put(const Step& step) {
    const auto attributes = putAll(step.attributes);
    const auto inputs = putAll(step.inputs), outputs = putAll(step.outputs);
    const auto bodies = putAll(step.bodies);
    return stored::CreateStepDirect(out_, step.kernel.c_str(), &attributes, &inputs, &outputs, &step.mayOverwrite,
                                    put(step.origin), &bodies, step.twin);
  }

  Offset<stored::Buffers> put(const std::vector<int>& buffers) { return stored::CreateBuffersDirect(out_, &buffers); }

  Offset<stored::Program> put(const Program& program) {
    const auto weights = putAll(program.weights), bufferBytes = putAll(program.arenaBufferBytes);
    const auto steps = putAll(program.steps);
    const auto below = putAll(program.memoryPlan.below);
    std::vector<stored::Continuation> continuations;
    for (const auto [input, output, axis, capacity] : program.continuations)
      continuations.emplace_back(input, output, axis, capacity);
    return stored::CreateProgramDirect(out_, &steps, &weights, &bufferBytes, &program.memoryPlan.hosts,
                                       &program.memoryPlan.order, &below, &continuations);
  }

  Offset<stored::Partition> put(const Partition& partition) {
    return stored::CreatePartitionDirect(out_, partition.target, &partition.inputSlots, &partition.outputSlots,
                                         put(partition.program));
  }

  template <class Items>
  auto putAll(const Items& items) -> std::vector<decltype(put(*items.begin()))> {
    std::vector<decltype(put(*items.begin()))> results;
    results.reserve(items.size());
    for (const auto& item : items) results.push_back(put(item));
    return results;
  }

  flatbuffers::FlatBufferBuilder out_;
  std::map<ir::Dim, int, ir::FormOrder> dimNumbers_;
  std::vector<Offset<stored::Dim>> dims_;
  std::map<Hash, int> weightNumbers_;
  std::vector<Offset<stored::Weight>> weights_;
  std::map<Hash, int> stepNumbers_;
  std::vector<Offset<stored::Recipe>> steps_;
};

/// New weights go side by side, in the order of their first use, so that a run streams through them.
std::vector<SharedBytes> evaluate(const std::vector<ir::RecipePtr>& recipes, const KnownWeights& known, int threads,
                                  const std::function<void(double)>& progress) {
  int64_t total = 0;
  for (const ir::RecipePtr& recipe : recipes) {
    if (!known.contains(recipe->key())) total += roundUp(byteCount(recipe->type(), recipe->shape()), kAlignment);
  }
  const std::shared_ptr<std::byte> block = allocatePages(total, threads);
  char* const start = reinterpret_cast<char*>(block.get());
  char* next = start;
  std::vector<SharedBytes> weights;
  const BlockReuse temporaries;
  for (const ir::RecipePtr& recipe : recipes) {
    if (known.contains(recipe->key())) {
      weights.push_back(known.at(recipe->key()));
      continue;
    }
    InterruptionCheck::poll();
    const Tensor value = recipe->evaluateToStore();
    std::copy_n(static_cast<const char*>(value.data()), value.bytes(), next);
    weights.push_back({{next, static_cast<size_t>(value.bytes())}, block});
    next += roundUp(value.bytes(), kAlignment);
    if (next > start) progress(static_cast<double>(next - start) / static_cast<double>(total));
  }
  return weights;
}

}  // namespace

Image store(const Executable& executable, const KnownWeights& known, int threads,
            const std::function<void(double)>& progress) {
  Writer writer;
  SharedBytes program = SharedBytes::of(writer.write(executable));
  return {std::move(program), evaluate(writer.recipes, known, threads, progress)};
}

}  // namespace willow::runtime
