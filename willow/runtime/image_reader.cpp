// From an image to its executable.
#include "executable_generated.h"
#include "willow/ir/ops.hpp"
#include "willow/runtime/image.hpp"
#include "willow/support/fail.hpp"

namespace willow::runtime {
namespace {

/// FlatBuffers' verifier stops at these. Its defaults are too low for graphs of 100,000 nodes.
constexpr uint32_t kMaxDepth = 256;
constexpr uint32_t kMaxTables = 1 << 28;

const stored::Executable& rootOf(const Image& image) { return *stored::GetExecutable(image.program.bytes.data()); }

Hash keyOf(const stored::Weight& weight) { return {weight.key_low(), weight.key_high()}; }

/// The verifier holds the elements of a vector only to the alignment of its length.
template <class Vector>
const Vector& aligned(const Vector* vector) {
  const size_t alignment = alignof(std::remove_pointer_t<typename Vector::return_type>);
  if (vector->size() > 0 && reinterpret_cast<uintptr_t>(vector->Data()) % alignment != 0)
    fail("the executable is malformed");
  return *vector;
}

template <class T>
std::vector<T> copyOf(const flatbuffers::Vector<T>* numbers) {
  return {aligned(numbers).begin(), numbers->end()};
}

class Reader {
 public:
  /// Reads the tables that all else refers to.
  explicit Reader(const Image& image) : root_(rootOf(image)) {
    for (const stored::Symbol* symbol : aligned(root_.symbols())) {
      symbolDims_.push_back(symbols_->add(
          {static_cast<ir::Symbol::Source>(symbol->source()), symbol->input(), symbol->index(), symbol->example()}));
    }
    for (const stored::Dim* dim : *root_.dims()) dims_.push_back(get(*dim));
    if (root_.weights()->size() != image.weights.size()) fail("the executable's weights are missing");
    for (const stored::Weight* weight : *root_.weights())
      weights_.push_back(get(*weight, image.weights[weights_.size()]));
  }

  Executable executable() const {
    Executable executable{symbols_->all()};
    for (const stored::Guard* guard : *root_.guards()) {
      executable.guards.push_back({static_cast<ir::Guard::Test>(guard->test()), dims_.at(guard->dim())});
    }
    for (const stored::Lifetime* buffer : *root_.unfused()) {
      executable.unfused.lifetimes.push_back({buffer->first(), buffer->last()});
      executable.unfused.bytes.push_back(dims_.at(buffer->dim()));
    }
    executable.inputNames = getAll(root_.input_names());
    executable.outputNames = getAll(root_.output_names());
    executable.slots = getAll(root_.slots());
    executable.partitions = getAll(root_.partitions());
    executable.tensors = getAll(root_.tensors());
    executable.observedValues = root_.observed_values();
    executable.pinnedVariables = getAll(root_.pinned_variables());
    executable.survey = {getAll(root_.products()), getAll(root_.off_tiles())};
    for (const flatbuffers::String* text : *root_.strings()) executable.strings.add(text->string_view());
    return executable;
  }

  /// The stored recipes that read one of the changed variables, and null for the others.
  std::vector<ir::RecipePtr> staleRecipes(const std::set<std::string>& changed,
                                          const std::function<Tensor(const std::string&)>& valueOf,
                                          const Targets& targets) const {
    std::vector<ir::RecipePtr> all, stale;
    for (const stored::Recipe* recipe : *root_.recipes()) {
      bool isStale = false;
      if (recipe->variable()) {
        const std::string name = recipe->variable()->str();
        const Shape shape = copyOf(recipe->shape());
        all.push_back(ir::Recipe::variable(
            name, ir::Recipe::lazy(dataTypeFromOnnx(recipe->element()), shape, {}, [=] { return valueOf(name); })));
        isStale = changed.contains(name);
      } else if (recipe->kernel()) {
        const ir::Derivation derivation{recipe->kernel()->str(),
                                        std::make_shared<ir::Attributes>(attributesOf(*recipe))};
        const DataType type = dataTypeFromOnnx(recipe->element());
        const Shape shape = copyOf(recipe->shape());
        ir::Recipe::Step step;
        for (auto target = targets.begin(); !step; ++target) step = (*target)->recipeStep(derivation, type, shape);
        all.push_back(ir::Recipe::derived(type, shape, derivation, pick(all, recipe->operands()), step));
        isStale = std::ranges::any_of(*recipe->operands(), [&](int operand) { return stale.at(operand) != nullptr; });
      } else {
        all.push_back(weights_.at(recipe->weight()));
      }
      stale.push_back(isStale ? all.back() : nullptr);
    }
    return stale;
  }

 private:
  template <class Element>
  static std::vector<Element> pick(const std::vector<Element>& table, const flatbuffers::Vector<int>* numbers) {
    std::vector<Element> picked;
    picked.reserve(numbers->size());
    for (const int number : *numbers) picked.push_back(table.at(number));
    return picked;
  }

  ir::Dim get(const stored::Atom& atom) const {
    switch (static_cast<ir::Atom::Kind>(atom.kind())) {
      case ir::Atom::Kind::Symbol: return symbolDims_.at(atom.a());
      case ir::Atom::Kind::FloorDiv: return floorDiv(dims_.at(atom.a()), dims_.at(atom.b()));
      case ir::Atom::Kind::Min: return minOf(dims_.at(atom.a()), dims_.at(atom.b()));
      default: return maxOf(dims_.at(atom.a()), dims_.at(atom.b()));
    }
  }

  ir::Dim get(const stored::Dim& dim) const {
    ir::Dim sum = dim.offset();
    for (const stored::Term* term : *dim.terms()) {
      ir::Dim product = term->coefficient();
      for (const stored::Atom* atom : *term->atoms()) product = product * get(*atom);
      sum = sum + product;
    }
    return sum;
  }

  static ir::RecipePtr get(const stored::Weight& weight, const SharedBytes& elements) {
    const Tensor tensor = Tensor::borrow(dataTypeFromOnnx(weight.element()), copyOf(weight.shape()),
                                         elements.bytes.data(), elements.owner);
    if (tensor.bytes() != elements.bytes.size()) fail("a weight of the executable has the wrong size");
    return ir::Recipe::weight(tensor, keyOf(weight));
  }

  static std::string get(const flatbuffers::String& text) { return text.str(); }
  static std::vector<int> get(const stored::Buffers& buffers) { return copyOf(buffers.numbers()); }
  ir::Dims get(const stored::Factors& factors) const { return pick(dims_, factors.dims()); }
  ir::Type get(const stored::Type& type) const { return {dataTypeFromOnnx(type.element()), pick(dims_, type.sizes())}; }

  static TensorSpec get(const stored::TensorSpec& spec) {
    return {spec.name()->str(), static_cast<DataType>(spec.element()),
            spec.shape() ? std::optional(copyOf(spec.shape())) : std::nullopt};
  }

  ir::Origin get(const stored::Origin& origin) const {
    return {getAll(origin.names()), origin.chip(), origin.pipeline_stage()};
  }

  ir::AttributeValue get(const stored::Attribute& attribute) const {
    switch (attribute.kind()) {
      case 0: return copyOf(attribute.ints()).at(0);
      case 1: return copyOf(attribute.floats()).at(0);
      case 2: return copyOf(attribute.ints());
      case 3: return copyOf(attribute.floats());
      case 4: return pick(dims_, attribute.dims());
      case 5: return weights_.at(copyOf(attribute.ints()).at(0));
      default: return attribute.graph() ? get(*attribute.graph()) : throw std::out_of_range("a graph");
    }
    static_assert(std::variant_size_v<ir::AttributeValue> == 7);
  }

  template <class Owner>
  ir::Attributes attributesOf(const Owner& owner) const {
    ir::Attributes attributes;
    for (const stored::Attribute* attribute : *owner.attributes())
      attributes.set({attribute->name()->str(), get(*attribute)});
    return attributes;
  }

  ir::GraphPtr get(const stored::Graph& source) const {
    auto graph = std::make_shared<ir::Graph>(symbols_);
    std::vector<ir::Value*> values;
    for (const stored::Type* type : *source.inputs()) values.push_back(graph->addInput("", get(*type)));
    for (const stored::Node* node : *source.nodes()) {
      const ir::Node& made = graph->insert(nullptr, ir::coreOp(node->op()->str()), pick(values, node->inputs()),
                                           attributesOf(*node), get(*node->origin()));
      std::ranges::copy(made.outputs(), std::back_inserter(values));
    }
    for (ir::Value* output : pick(values, source.outputs())) graph->addOutput("", output);
    return graph;
  }

  Operand get(const stored::Operand& operand) const {
    return {static_cast<Operand::Space>(operand.space()), operand.buffer(), get(*operand.type()),
            pick(dims_, operand.strides()), dims_.at(operand.offset())};
  }

  Step get(const stored::Step& step) const {
    return {step.kernel()->str(),         attributesOf(step),  getAll(step.inputs()), getAll(step.outputs()),
            copyOf(step.may_overwrite()), get(*step.origin()), getAll(step.bodies()), step.twin()};
  }

  Program get(const stored::Program& source) const {
    Program program{getAll(source.steps()),
                    pick(weights_, source.weights()),
                    pick(dims_, source.arena_buffer_bytes()),
                    {copyOf(source.hosts()), copyOf(source.order()), getAll(source.below())}};
    for (const stored::Continuation* one : *source.continuations())
      program.continuations.push_back({one->input(), one->output(), one->axis(), one->capacity()});
    return program;
  }

  Partition get(const stored::Partition& partition) const {
    return {partition.target(), copyOf(partition.input_slots()), copyOf(partition.output_slots()),
            get(*partition.program())};
  }

  template <class Table>
  auto getAll(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables) const
      -> std::vector<decltype(get(std::declval<const Table&>()))> {
    std::vector<decltype(get(std::declval<const Table&>()))> results;
    results.reserve(tables->size());
    for (const Table* table : *tables) results.push_back(get(*table));
    return results;
  }

  const stored::Executable& root_;
  std::shared_ptr<ir::Symbols> symbols_ = std::make_shared<ir::Symbols>();
  ir::Dims symbolDims_;
  ir::Dims dims_;
  std::vector<ir::RecipePtr> weights_;
};

/// Of the numbers that choosing a variant goes by. Those in its programs are trusted, as any program is.
void checkSlots(const Executable& executable) {
  const auto require = [](int64_t number, size_t count) {
    if (number < 0 || number >= static_cast<int64_t>(count)) throw std::out_of_range("a slot");
  };
  const size_t inputs = executable.inputNames.size(), slots = executable.slots.size();
  require(executable.observedValues, slots + 1);
  require(static_cast<int64_t>(inputs + executable.observedValues + executable.outputNames.size()), slots + 1);
  for (const Partition& partition : executable.partitions) {
    for (const int slot : partition.inputSlots) require(slot, slots);
    for (const int slot : partition.outputSlots) require(slot, slots);
    for (const Continuation& one : partition.program.continuations) {
      require(one.input, partition.inputSlots.size());
      require(one.output, partition.outputSlots.size());
    }
  }
  for (const auto& [source, input, index, example] : executable.symbols) {
    using enum ir::Symbol::Source;
    if (source == Observed) require(input, executable.observedValues);
    if (source == InputSize || source == InputElement) require(input, inputs);
    if (source == InputSize) require(index, executable.slots[input].shape.size());
  }
}

}  // namespace

Executable load(const Image& image) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(image.program.bytes.data()),
                                 image.program.bytes.size(), kMaxDepth, kMaxTables);
  if (!stored::VerifyExecutableBuffer(verifier)) fail("the executable is malformed");
  Executable executable = Reader(image).executable();
  checkSlots(executable);
  return executable;
}

std::vector<WeightInfo> describeWeights(const Image& image) {
  std::vector<WeightInfo> infos;
  for (const stored::Weight* weight : *rootOf(image).weights())
    infos.push_back({keyOf(*weight), weight->recipe() >= 0});
  return infos;
}

Image withNewVariables(Image image, const std::set<std::string>& changed,
                       const std::function<Tensor(const std::string&)>& valueOf, const Targets& targets,
                       KnownWeights& known) {
  const std::vector<ir::RecipePtr> stale = Reader(image).staleRecipes(changed, valueOf, targets);
  for (size_t i = 0; i < image.weights.size(); ++i) {
    const stored::Weight& weight = *rootOf(image).weights()->Get(i);
    if (weight.recipe() < 0 || !stale.at(weight.recipe())) continue;
    if (!known.contains(keyOf(weight))) {
      const auto value = std::make_shared<const Tensor>(stale[weight.recipe()]->evaluateToStore().clone());
      known[keyOf(weight)] = {{static_cast<const char*>(value->data()), static_cast<size_t>(value->bytes())}, value};
    }
    image.weights[i] = known.at(keyOf(weight));
  }
  return image;
}

}  // namespace willow::runtime
