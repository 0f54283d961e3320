// Loop and Scan: kept as the core Loop where every turn has the same shapes, and otherwise unrolled.
#include <algorithm>
#include <array>

#include "willow/ir/scatter_ops.hpp"
#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/scope.hpp"

namespace willow::importer {
namespace {

/// Compiling an unrolled loop takes time quadratic in its turns: under a second at this many, for a small body.
constexpr int64_t kMaxUnrolledTurns = 1024;
/// Before it, Scan had a batch axis and a length for each sequence.
constexpr int64_t kOldestScan = 9;

/// How a Scan walks along one of its inputs or outputs.
struct Walk {
  int64_t axis = 0;
  bool backwards = false;
};

/// `role` is "input" or "output".
std::vector<Walk> walksOf(const NodeReader& node, std::string_view role, size_t count) {
  const auto listOf = [&](std::string_view what) {
    const bool hasOldName = node.opset() < kOldestScan && role == "input";
    const std::string name = hasOldName ? std::string(what) : fmt::format("scan_{}_{}", role, what);
    Ints list = node.integers(name, Ints(count, 0));
    if (list.size() != count) fail("'{}' must have {} entries, but has {}", name, count, list.size());
    return list;
  };
  const Ints axes = listOf("axes"), directions = listOf("directions");
  std::vector<Walk> walks;
  for (size_t i = 0; i < count; ++i) {
    if (directions[i] != 0 && directions[i] != 1) fail("a direction must be 0 or 1, but is {}", directions[i]);
    walks.push_back({axes[i], directions[i] == 1});
  }
  return walks;
}

/// Takes the slices of a scan output, which are stacked along axis 0 in the order of the turns, to their places.
Value* arranged(NodeReader& node, Value* stack, const Walk& walk) {
  const int rank = stack->rank();
  if (walk.backwards) {
    Dims starts(rank);
    Ints strides(rank, 1);
    starts[0] = maxOf(stack->shape()[0] - 1, 0);
    strides[0] = -1;
    stack = node.add(op::Slice, {stack}, {key::starts(starts), key::strides(strides), key::shape(stack->shape())});
  }
  return node.moveAxis(stack, 0, axisWithin(walk.axis, rank));
}

/// The one element of a trip count or a condition, with no axes.
Value* scalarOf(ir::Editor& editor, Value* x, DataType type, std::string_view role) {
  if (x->element() != type || !editor.symbols().equal(x->type().size(), 1)) {
    fail("the {} must be one {}, but {}", role, type, describe(x));
  }
  return editor.reshape(x, {});
}

/// A body may declare its counter and its condition as lists of one element.
Value* shapedAs(ir::Editor& editor, Value* scalar, const Declaration& input) {
  return editor.reshape(scalar, Dims(input.shape ? input.shape->size() : 0, 1));
}

Dims stackShape(const Dim& turns, Dims slice) {
  slice.insert(slice.begin(), turns);
  return slice;
}

/// A Scan of opset 8 is a later one for each item of its batch, which `scan` imports. Short results get zeros.
Values scanEachItem(NodeReader& node, size_t inputCount, const std::function<Values(const Values&)>& scan) {
  const int64_t stateCount = static_cast<int64_t>(inputCount) - 1 - node.integer("num_scan_inputs");
  const Value* sequence = node.input(inputCount - 1);
  requireRankAtLeast(sequence, 2);
  const int64_t batch = node.symbols().specialize(sequence->shape()[0]);
  if (batch < 1 || batch > kMaxUnrolledTurns)
    unsupported(fmt::format("a batch of {} before opset {}", batch, kOldestScan));
  const Dim longest = sequence->shape()[1];
  const Dims lengths = node.optionalInput(0) ? node.dimsOf(node.input(0)) : Dims(batch, longest);
  if (std::ssize(lengths) != batch) fail("it needs {} lengths, but {}", batch, describe(node.input(0)));
  std::vector<Values> items(node.outputCount());
  for (int64_t item = 0; item < batch; ++item) {
    Values inputs;
    for (int64_t i = 1; i < inputCount; ++i) {
      Value* x = node.input(i);
      requireRankAtLeast(x, i > stateCount ? 2 : 1);
      if (!node.symbols().equal(x->shape()[0], batch)) fail("the batch is of {}, but {}", batch, describe(x));
      x = node.reshape(node.slice(x, 0, item, 1), withoutAxes(x->shape(), {0}));
      inputs.push_back(i > stateCount ? node.slice(x, 0, 0, lengths[item]) : x);
    }
    const Values results = scan(inputs);
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      Value* y = results[i];
      if (i >= stateCount) {
        Value* zeros = node.filled(y->element(), 0, stackShape(longest - lengths[item], withoutAxes(y->shape(), {0})));
        y = node.add(op::Concat, {y, zeros}, {key::axis(0)});
      }
      items[i].push_back(node.reshape(y, stackShape(1, y->shape())));
    }
  }
  Values results;
  for (const Values& parts : items) results.push_back(node.add(op::Concat, parts, {key::axis(0)}));
  return results;
}

}  // namespace

/// Imports one node. A Scan is a Loop whose trip count is the length of its sequences, and whose body starts by
/// taking a slice of each.
class LoopImporter {
 public:
  /// `scanInputs` are the initial values and the sequences of a Scan.
  LoopImporter(Scope& scope, const SourceNode& source, NodeReader& node, const ir::Origin& origin,
               const Values& scanInputs = {})
      : scope_(scope), contents_(scope.state_.contents), node_(node), origin_(origin), isScan_(source.op == "Scan") {
    captures_ = scope.capturedBy(source);
    firstOwnCapture_ = captures_.size();
    if (isScan_) {
      readScan(scanInputs);
    } else {
      readLoop(source.inputs.size());
    }
    body_ = findAttribute(source.attributes, "body")->graph();
    const size_t inputs = initial_.size() + (isScan_ ? inputWalks_.size() : 2);
    const size_t outputs = node.outputCount() + (isScan_ ? 0 : 1);
    if (node.outputCount() < initial_.size()) fail("it needs an output for each of {} carried values", initial_.size());
    if (!body_ || body_->inputs.size() != inputs || body_->outputs.size() != outputs) {
      fail("the body must be a graph with {} inputs and {} outputs", inputs, outputs);
    }
    outputWalks_ = walksOf(node, "output", node.outputCount() - initial_.size());
  }

  Values import() {
    Values results = keepOrUnroll();
    const std::span<Value*> stacks = std::span(results).subspan(initial_.size());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i] = arranged(node_, stacks[i], outputWalks_[i]);
    return results;
  }

 private:
  /// What one turn gives.
  struct Turn {
    /// The body's own, which takes no account of the trip count.
    Value* condition = nullptr;
    Values carried;
    /// One for each scan output, and in a kept loop then one for each sequence: the item that the turn appends.
    Values slices;
  };

  void readLoop(size_t inputCount) {
    Value *count = node_.optionalInput(0), *condition = node_.optionalInput(1);
    if (count) count_ = scalarOf(node_, count, DataType::INT64, "trip count");
    condition_ = condition ? scalarOf(node_, condition, DataType::BOOL, "condition") : node_.scalar(DataType::BOOL, 1);
    for (size_t i = 2; i < inputCount; ++i) initial_.push_back(node_.input(i));
    captures_.emplace_back("", count_);
  }

  void readScan(const Values& inputs) {
    const int64_t sequenceCount = node_.integer("num_scan_inputs");
    if (sequenceCount < 1 || sequenceCount > std::ssize(inputs)) {
      fail("num_scan_inputs must be from 1 to {}, but is {}", inputs.size(), sequenceCount);
    }
    initial_.assign(inputs.begin(), inputs.end() - sequenceCount);
    const std::span<Value* const> sequences = std::span(inputs).last(sequenceCount);
    inputWalks_ = walksOf(node_, "input", sequences.size());
    const auto lengthOf = [&](size_t i) { return sequences[i]->shape()[inputWalks_[i].axis]; };
    for (size_t i = 0; i < sequences.size(); ++i) {
      inputWalks_[i].axis = axisWithin(inputWalks_[i].axis, sequences[i]->rank());
      if (!node_.symbols().equal(lengthOf(i), lengthOf(0))) {
        fail("the scanned axes must have one length, but {} and {}", describe(sequences[0]), describe(sequences[i]));
      }
    }
    count_ = node_.sizes({lengthOf(0)}, {});
    condition_ = node_.scalar(DataType::BOOL, 1);
    captures_.emplace_back("", count_);
    for (Value* sequence : sequences) captures_.emplace_back("", sequence);
  }

  Turn importTurn(ir::Editor& editor, Value* counter, const Values& carried, const Scope::Bindings& captures) {
    // A turn runs only while the condition holds.
    Value* const holds = editor.scalar(DataType::BOOL, 1);
    Values arguments;
    if (!isScan_) arguments = {shapedAs(editor, counter, body_->inputs[0]), shapedAs(editor, holds, body_->inputs[1])};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    for (size_t i = 0; i < inputWalks_.size(); ++i) {
      const auto [axis, backwards] = inputWalks_[i];
      Value* index = backwards ? editor.add(op::Sub, {editor.scalar(DataType::INT64, -1), counter}) : counter;
      arguments.push_back(
          editor.add(op::Gather, {captures[firstOwnCapture_ + 1 + i].second, index}, {key::axis(axis)}));
    }
    const Values results = scope_.importSubgraph(editor.graph(), *body_, arguments, captures, origin_);
    const auto first = results.begin() + (isScan_ ? 0 : 1), slices = first + std::ssize(carried);
    std::for_each(slices, results.end(), requireTensor);
    return {isScan_ ? holds : scalarOf(editor, results[0], DataType::BOOL, "body's condition"),
            {first, slices},
            {slices, results.end()}};
  }

  Values keepOrUnroll() {
    try {
      return keep();
    } catch (const NeedsValues&) {
      throw;
    } catch (const Error&) {
      // Shapes may differ from turn to turn, or the condition may decide the length of the scan outputs.
      if (std::optional<Values> results = unroll()) return *results;
      throw;
    }
  }

  /// The core Loop carries the counter, the node's own carried values, and a stack for each scan output and for
  /// each carried sequence, which the body may only append to.
  Values keep() {
    Values state{node_.scalar(DataType::INT64, 0)};
    std::ranges::remove_copy_if(initial_, std::back_inserter(state), isContainer);
    if (!outputWalks_.empty() || std::ranges::any_of(initial_, isContainer)) {
      // Only importing the body tells the types of its slices, which it then has to be imported again to stack.
      const Turn trial = fillBody(*scope_.newSubgraph(), state);
      const Dim turns = turnCount(trial.condition);
      for (const Value* slice : trial.slices)
        state.push_back(node_.filled(slice->element(), 0, stackShape(turns, slice->shape())));
    }
    const ir::GraphPtr body = scope_.newSubgraph();
    fillBody(*body, state);

    Values operands{goesOn(node_, condition_, state[0], count_)};
    operands.insert(operands.end(), state.begin(), state.end());
    Scope::addOperands(operands, captures_);
    return resultsOf(node_.addNode(op::Loop, operands, {key::body(body)}).outputs());
  }

  Values resultsOf(const Values& state) {
    auto tensor = state.begin() + 1, appended = state.end() - std::ranges::count_if(initial_, isContainer);
    Values results;
    for (const Value* initial : initial_) {
      if (isContainer(initial)) {
        Sequence sequence = Sequence::of(initial);
        sequence.parts.push_back({*appended++, true});
        results.push_back(sequence.addTo(node_));
      } else {
        results.push_back(*tensor++);
      }
    }
    results.insert(results.end(), tensor, tensor + std::ssize(outputWalks_));
    return results;
  }

  /// Stands in the body for the items that a sequence has when the turn begins.
  Value* earlierItems(ir::Editor& editor, const Value* initial) {
    return Sequence{Sequence::of(initial).element, {}, ++scope_.state_.nodeCount}.addTo(editor);
  }

  /// Takes the sequences out of what a turn carries, and makes the item that it appends to each a slice.
  static void sliceSequences(Turn& turn, const Values& before) {
    const Values after = std::exchange(turn.carried, {});
    for (size_t i = 0; i < after.size(); ++i) {
      if (!isSequence(before[i])) {
        turn.carried.push_back(requireTensor(after[i]));
        continue;
      }
      const Sequence grown = Sequence::of(after[i]);
      if (grown.earlier != Sequence::of(before[i]).earlier || grown.parts.size() != 1 || grown.parts[0].isStack)
        unsupported("a carried sequence that does not grow by one item a turn, where the loop cannot be unrolled,");
      turn.slices.push_back(grown.parts[0].value);
    }
  }

  static Value* goesOn(ir::Editor& editor, Value* condition, Value* counter, Value* count) {
    return count ? editor.add(op::And, {condition, editor.add(op::Less, {counter, count})}) : condition;
  }

  /// Makes `body` carry values of the types of `state`.
  Turn fillBody(ir::Graph& body, const Values& state) {
    ir::Editor editor(body, origin_);
    Values inputs;
    for (const Value* value : state) contents_.carry(*inputs.emplace_back(body.addInput("", value->type())));
    const Scope::Bindings captures = scope_.passInto(body, captures_);
    Value* const counter = inputs[0];
    auto stacks = inputs.begin() + 1;
    Values carried;
    for (const Value* initial : initial_)
      carried.push_back(isContainer(initial) ? earlierItems(editor, initial) : *stacks++);
    Turn turn = importTurn(editor, counter, carried, captures);
    sliceSequences(turn, carried);

    Value* const next = editor.add(op::Add, {counter, editor.scalar(DataType::INT64, 1)});
    body.addOutput("condition", goesOn(editor, turn.condition, next, captures[firstOwnCapture_].second));
    body.addOutput("counter", next);
    for (Value* value : turn.carried) body.addOutput(std::to_string(body.outputs().size()), value);
    for (auto stack = stacks; stack != inputs.end(); ++stack) {
      Value* const slice = turn.slices[stack - stacks];
      Value* const updated =
          editor.add(op::Overwrite, {*stack, editor.reshape(slice, stackShape(1, slice->shape())), counter},
                     {key::axis(0), key::shape((*stack)->shape()), key::clears(false)});
      body.addOutput(std::to_string(body.outputs().size()), updated);
    }
    return turn;
  }

  bool holds(const Value* condition) { return !node_.symbols().equal(node_.dimsOf(condition)[0], 0); }

  /// Throws unless the number of turns is known before the first.
  Dim turnCount(const Value* bodyCondition) {
    const auto isKnown = [&](const Value* value) { return value && contents_.canFollow(*value); };
    if (!std::ranges::all_of(std::array<const Value*, 3>{count_, condition_, bodyCondition}, isKnown) ||
        !holds(bodyCondition)) {
      unsupported("a scan output whose length is not known before the loop runs");
    }
    return holds(condition_) ? maxOf(node_.dimsOf(count_)[0], 0) : 0;
  }

  /// Absent unless sizes and small inputs tell that the loop ends within kMaxUnrolledTurns.
  std::optional<Values> unroll() {
    if (count_ && !contents_.canFollow(*count_)) return std::nullopt;
    Turn turn{condition_, initial_, {}};
    const auto importNext = [&](int64_t counter) {
      return importTurn(node_, node_.scalar(DataType::INT64, static_cast<double>(counter)), turn.carried, captures_);
    };
    std::vector<Values> stacks(outputWalks_.size());
    int64_t turns = 0;
    for (; !count_ || turns < node_.integersOf(count_)[0]; ++turns) {
      if (!contents_.canFollow(*turn.condition)) return std::nullopt;
      if (!holds(turn.condition)) break;
      if (turns == kMaxUnrolledTurns) return std::nullopt;
      turn = importNext(turns);
      for (size_t i = 0; i < stacks.size(); ++i)
        stacks[i].push_back(node_.reshape(turn.slices[i], stackShape(1, turn.slices[i]->shape())));
    }

    Values results = turn.carried;
    if (turns > 0) {
      for (const Values& stack : stacks) results.push_back(node_.add(op::Concat, stack, {key::axis(0)}));
    } else if (!stacks.empty()) {
      // A turn that never runs gives the types of the empty stacks.
      for (const Value* slice : importNext(0).slices)
        results.push_back(node_.filled(slice->element(), 0, stackShape(0, slice->shape())));
    }
    return results;
  }

  Scope& scope_;
  reference::GuardedContents& contents_;
  NodeReader& node_;
  const ir::Origin& origin_;
  const bool isScan_;
  const SourceGraph* body_ = nullptr;
  /// Null where there is no trip count.
  Value* count_ = nullptr;
  Value* condition_ = nullptr;
  Values initial_;
  /// What the body names, and from `firstOwnCapture_` on, unnamed, the trip count and a Scan's sequences.
  Scope::Bindings captures_;
  size_t firstOwnCapture_ = 0;
  std::vector<Walk> inputWalks_, outputWalks_;
};

Values Scope::importLoop(const SourceNode& node, NodeReader& reader, const ir::Origin& origin) {
  if (node.op != "Scan") return LoopImporter(*this, node, reader, origin).import();
  const auto scan = [&](const Values& inputs) { return LoopImporter(*this, node, reader, origin, inputs).import(); };
  return reader.opset() < kOldestScan ? scanEachItem(reader, node.inputs.size(), scan) : scan(reader.inputs());
}

}  // namespace willow::importer
