// What the lowering of an op works with: one node's inputs and attributes, and the graph to add core ops to.
#pragma once

#include <initializer_list>
#include <optional>
#include <utility>

#include "willow/ir/editor.hpp"
#include "willow/onnx/import/source.hpp"
#include "willow/reference/contents.hpp"
#include "willow/support/fail.hpp"

namespace willow::importer {

namespace key = ir::key;
namespace op = ir::op;
using ir::Dim;
using ir::Dims;
using ir::Ints;
using ir::Value;
using Values = std::vector<Value*>;

/// The model asks for something that Willow lacks, whatever its sizes.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// Throws Unsupported: "`what` is not supported".
[[noreturn]] void unsupported(std::string_view what);
/// Returns the type, if Willow computes with it.
DataType supportedType(DataType type);

/// A node that has passed its schema's checks.
struct CheckedNode {
  const SourceNode& source;
  const SourceAttributes& defaults;
  int64_t opset;
  /// Null where an optional input is left out.
  Values inputs;
};

class NodeReader : public ir::Editor {
 public:
  NodeReader(ir::Editor editor, CheckedNode node, reference::GuardedContents& contents, const ExternalFiles& files)
      : Editor(std::move(editor)), node_(std::move(node)), contents_(contents), files_(files) {}

  int64_t opset() const { return node_.opset; }
  size_t outputCount() const { return node_.source.outputs.size(); }
  bool hasOutput(size_t index) const { return index < outputCount() && !node_.source.outputs[index].empty(); }

  /// The same node on other inputs, for a lowering that builds on another.
  NodeReader withInputs(Values inputs) const {
    NodeReader other = *this;
    other.node_.inputs = std::move(inputs);
    return other;
  }

  /// All of a variadic op's.
  Values inputs() const;
  Value* input(size_t index = 0) const;
  /// Null if it is left out.
  Value* optionalInput(size_t index) const { return index < node_.inputs.size() ? node_.inputs[index] : nullptr; }

  /// Whether the node itself gives the attribute. The readers below fall back on the schema's default, and throw if
  /// there is none.
  bool has(std::string_view name) const { return findAttribute(node_.source.attributes, name) != nullptr; }
  int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  /// False also where this version of the op has no such attribute.
  bool flag(std::string_view name) const { return find(name) && integer(name) != 0; }
  double real(std::string_view name) const { return get<double>(name); }
  const Ints& integers(std::string_view name) const { return get<Ints>(name); }
  Ints integers(std::string_view name, const Ints& fallback) const { return has(name) ? integers(name) : fallback; }
  const ir::Floats& reals(std::string_view name) const { return get<ir::Floats>(name); }
  std::string_view text(std::string_view name) const { return get<std::string_view>(name); }
  const Names& texts(std::string_view name) const { return get<Names>(name); }
  DataType type(std::string_view name) const { return supportedType(dataTypeFromOnnx(integer(name))); }
  ir::RecipePtr tensor(std::string_view name) const;
  /// The meaning of a string attribute. Any other string is unsupported.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> meanings) const {
    for (const auto& [word, meaning] : meanings) {
      if (word == text(name)) return meaning;
    }
    unsupported(fmt::format("{}='{}'", name, text(name)));
  }

  // What a value holds, where a core op takes it as an attribute. The first two stay symbolic if they can.
  Dims dimsOf(const Value* value) const { return contents_.dimsOf(*value); }
  std::optional<Dims> wholeNumbersOf(const Value* value) const { return contents_.wholeNumbersOf(*value); }
  /// The one integer in a value that depends on data, as a symbol whose example may be `guess`.
  Dim observe(const Value* value, int64_t guess) const { return contents_.observe(*value, guess).at(0); }
  Ints integersOf(const Value* value) const;
  ir::Floats realsOf(const Value* value) const;
  /// A list that older opsets give as an attribute, and newer ones as an input. Absent if the node has neither.
  std::optional<Dims> dimsFrom(std::string_view name, size_t index) const;
  std::optional<Ints> integersFrom(std::string_view name, size_t index) const;

  /// A scalar with the element type of x.
  Value* like(const Value* x, double value) { return scalar(x->element(), value); }
  /// The one element of x, with no axes.
  Value* asScalar(Value* x) { return reshape(x, {}); }
  /// The elements of x along one axis.
  Value* flat(Value* x) { return reshape(x, {x->type().size()}); }
  /// Takes one axis to another position, and keeps the order of the rest.
  Value* moveAxis(Value* x, int64_t from, int64_t to);
  /// Takes 16-bit floats to float32, so that a lowering in several steps rounds once and does not overflow on the way.
  Value* widened(Value* x);
  /// An int64 tensor of that shape.
  Value* sizes(Dims values, Dims shape);
  /// 0, 1, 2, … along one axis of a tensor of that rank.
  Value* positions(const Dim& count, int64_t axis, int rank);
  /// The axes stay, with size 1.
  Value* reduce(Value* x, Ints axes, ir::Reduction reduction);
  bool hasShape(const Value* x, const Dims& shape) const;
  /// Returns x, and throws unless it has that shape.
  Value* withShape(Value* x, const Dims& shape) const;
  /// Throws unless x broadcasts to exactly that shape.
  void requireBroadcastsTo(Value* x, const Dims& shape) const;

 private:
  const SourceAttribute* find(std::string_view name) const;
  Ints specialize(const Dims& dims) const;

  template <class T>
  const T& get(std::string_view name) const {
    const SourceAttribute* attribute = find(name);
    const T* value = attribute ? std::get_if<T>(&attribute->value) : nullptr;
    if (!value) fail("the attribute '{}' is missing", name);
    return *value;
  }

  CheckedNode node_;
  reference::GuardedContents& contents_;
  const ExternalFiles& files_;
};

/// For errors: "'x' is float32[1,32,56,56]".
std::string describe(const Value* value);
void requireRankAtLeast(const Value* x, int rank);
/// Counts a negative axis from the end. Throws if it is out of range.
int64_t axisWithin(int64_t axis, int64_t rank);
/// The same for several, and throws if one is repeated.
Ints axesWithin(Ints axes, int64_t rank);
/// `first`, …, rank − 1.
Ints axesFrom(int64_t first, int64_t rank);
Dims withoutAxes(const Dims& shape, const Ints& axes);
/// The sizes before an axis and from it on, each multiplied together.
Dims flattenedAt(const Dims& shape, int64_t axis);

}  // namespace willow::importer
