#include "willow/targets/cpu/layout.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "willow/ir/custom_op.hpp"
#include "willow/ir/editor.hpp"
#include "willow/plan/unfused.hpp"
#include "willow/targets/cpu/demands.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Node;
using ir::Value;
using Space = Operand::Space;

/// How many views and Concats ahead a value's destination is looked for. A densely connected block nests 48 Concats.
constexpr int kLookAhead = 64;

/// Where a Concat's inputs lie within its result.
class ConcatParts {
 public:
  explicit ConcatParts(const Node& concat) : concat_(concat), axis_(concat[key::axis]), starts_(1) {
    for (const Value* input : concat.inputs()) {
      firstIndices_.emplace(input, starts_.size() - 1);
      starts_.push_back(starts_.back() + input->shape()[axis_]);
    }
  }

  Operand at(size_t index, const Operand& whole) const {
    ir::Dims starts(whole.type.rank());
    starts[axis_] = starts_[index];
    return sliced(whole, starts, ir::Ints(starts.size(), 1), concat_.input(index)->shape());
  }

  Operand of(const Value* input, const Operand& whole) const { return at(firstIndices_.at(input), whole); }

 private:
  const Node& concat_;
  int64_t axis_;
  ir::Dims starts_;
  std::unordered_map<const Value*, size_t> firstIndices_;
};

class LayoutAssigner {
 public:
  LayoutAssigner(const ir::Graph& graph, const Edges& edges, const BodyLowering& lowerBody)
      : graph_(graph), edges_(edges), lowerBody_(lowerBody) {}

  runtime::Program run() && {
    for (const Value* input : graph_.inputs()) views_.emplace(input, edges_.inputs[views_.size()]);
    program_.continuations = edges_.continuations;
    for (const Node& node : graph_.nodes()) assign(node);
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Value* value = graph_.outputs()[i].value;
      copy(views_.at(value), edges_.outputs[i], value->producer() ? value->producer()->origin : ir::Origin());
    }
    return std::move(program_);
  }

 private:
  void assign(const Node& node) {
    const Value* result = node.output();
    const auto input = [&]() -> const Operand& { return views_.at(node.input(0)); };
    if (node.is(core::Constant)) {
      views_[result] = rowMajorIn(Space::Weight, program_.weights.size(), result->type());
      program_.weights.push_back(node[key::recipe]);
    } else if (node.is(core::Transpose)) {
      views_[result] = transposed(input(), node[key::permutation]);
    } else if (node.is(core::Slice)) {
      views_[result] = sliced(input(), node[key::starts], node[key::strides], node[key::shape]);
    } else if (node.is(core::Expand)) {
      views_[result] = broadcast(input(), node[key::shape]);
    } else if (node.is(core::Reshape)) {
      views_[result] = reshape(node, input());
    } else if (node.is(core::Concat)) {
      concatenate(node);
    } else if (node.is(core::If)) {
      addControlFlow(node, {key::thenBranch, key::elseBranch});
    } else if (node.is(core::Loop)) {
      addControlFlow(node, {key::body});
    } else if (node.is(core::Custom)) {
      program_.steps.push_back(rowMajorStep(node, kernelNameOf(node), node.attributes()));
    } else {
      addKernel(node);
    }
  }

  Operand reshape(const Node& node, const Operand& input) {
    const Value* result = node.output();
    if (const std::optional<Operand> view = reshaped(input, result->shape())) return *view;
    // The copy goes through a view of the result that has the input's shape. In row-major order there always is one.
    const AxisOrder order = orderAfterReshape(input, result->shape());
    std::optional<Operand> target = destinationOf(result, order, kLookAhead);
    if (!target || !reshaped(*target, input.type.shape)) target = allocate(result->type(), order);
    if (const std::optional<Operand> asInput = reshaped(*target, input.type.shape)) {
      copy(input, *asInput, node.origin);
      return *target;
    }
    const Operand dense = allocate(input.type, ir::identityPermutation(input.type.rank()));
    copy(input, dense, node.origin);
    return rowMajorIn(Space::Arena, dense.buffer, result->type());
  }

  void concatenate(const Node& concat) {
    AxisOrder order = ir::identityPermutation(concat.output()->rank());
    const auto whole =
        std::ranges::find_if(concat.inputs(), [&](const Value* part) { return !isBroadcast(views_.at(part)); });
    if (whole != concat.inputs().end()) order = orderOf(views_.at(*whole));
    const Operand result = homeOfConcat(concat, order, kLookAhead);
    for (size_t i = 0; i < concat.inputs().size(); ++i)
      copy(views_.at(concat.input(i)), partsOf(concat).at(i, result), concat.origin);
  }

  void addKernel(const Node& node) {
    runtime::Step step{kernelNameOf(node), node.attributes(), {}, {}, {}, node.origin};
    for (const Value* input : node.inputs()) step.inputs.push_back(views_.at(input));
    const Demands demands = demandsOf(node, step.inputs);
    for (size_t i = 0; i < step.inputs.size(); ++i) step.inputs[i] = meet(node, node.input(i), demands.inputs[i]);
    for (const Value* output : node.outputs()) {
      step.outputs.push_back(views_[output] = place(output, demands.output, demands.preferredOrder, kLookAhead));
    }
    step.mayOverwrite = overwritable(step, demands);
    program_.steps.push_back(std::move(step));
  }

  runtime::Step rowMajorStep(const Node& node, std::string kernel, ir::Attributes attributes) {
    runtime::Step step{std::move(kernel), std::move(attributes), {}, {}, {}, node.origin};
    for (const Value* input : node.inputs())
      step.inputs.push_back(meet(node, input, {Demand::rowMajor(input->rank())}));
    for (const Value* output : node.outputs()) {
      const int rank = output->rank();
      step.outputs.push_back(views_[output] =
                                 place(output, Demand::rowMajor(rank), ir::identityPermutation(rank), kLookAhead));
    }
    return step;
  }

  void addControlFlow(const Node& node, std::initializer_list<ir::Key<ir::GraphPtr>> bodies) {
    runtime::Step step = rowMajorStep(node, std::string(node.op().name), {});
    for (const auto& body : bodies) step.bodies.push_back(lowerBody_(*node[body]));
    program_.steps.push_back(std::move(step));
  }

  /// The value in a layout that meets the demand: its own, or that of a copy, which later readers share.
  Operand meet(const Node& reader, const Value* value, const InputDemand& demand) {
    Operand view = demand.shape ? broadcast(views_.at(value), *demand.shape) : views_.at(value);
    if (demand.isMetBy(view)) return view;
    std::vector<Operand>& copies = copies_[value];
    const auto fits = [&](const Operand& made) { return made.type == view.type && demand.isMetBy(made); };
    if (const auto found = std::ranges::find_if(copies, fits); found != copies.end()) return *found;
    copies.push_back(allocate(view.type, demand.order(orderOf(view))));
    copy(view, copies.back(), reader.origin);
    return copies.back();
  }

  /// Where a value that is about to be written should go.
  Operand place(const Value* value, const Demand& demand, const AxisOrder& preferred, int lookAhead) {
    const AxisOrder order = demand.order(preferred);
    const std::optional<int64_t> innermost = innermostOf(value->shape(), order);
    const std::optional<Operand> target = destinationOf(value, order, lookAhead);
    if (target && demand.isMetBy(*target) && (!innermost || hasUnitStride(*target, *innermost))) return *target;
    return allocate(value->type(), order);
  }

  /// The memory that a value would otherwise be copied to. The first part of a Concat to ask decides its order.
  std::optional<Operand> destinationOf(const Value* value, const AxisOrder& order, int lookAhead) {
    if (value->isGraphOutput()) {
      const auto output = std::ranges::find(graph_.outputs(), value, &ir::GraphOutput::value);
      return edges_.outputs[output - graph_.outputs().begin()];
    }
    if (lookAhead == 0) return std::nullopt;
    for (const Node* user : value->users()) {
      if (!user->is(core::Concat)) continue;
      return partsOf(*user).of(value, homeOfConcat(*user, order, lookAhead - 1));
    }
    const Node* user = value->soleUser();
    if (user && user->is(core::Transpose)) {
      const ir::Ints inverse = ir::inversePermutation((*user)[key::permutation]);
      const std::optional<Operand> target = destinationOf(user->output(), ir::permuted(inverse, order), lookAhead - 1);
      return target ? std::optional(transposed(*target, inverse)) : std::nullopt;
    }
    if (user && user->is(core::Reshape)) {
      const Operand trial{Space::Arena, 0, value->type(), denseStrides(value->shape(), order)};
      const std::optional<Operand> seen = reshaped(trial, user->output()->shape());
      const std::optional<Operand> target =
          seen ? destinationOf(user->output(), orderOf(*seen), lookAhead - 1) : std::nullopt;
      return target ? reshaped(*target, value->shape()) : std::nullopt;
    }
    return std::nullopt;
  }

  const ConcatParts& partsOf(const Node& concat) { return concatParts_.try_emplace(&concat, concat).first->second; }

  const Operand& homeOfConcat(const Node& concat, const AxisOrder& order, int lookAhead) {
    const Value* result = concat.output();
    if (!views_.contains(result)) views_.emplace(result, place(result, {}, order, lookAhead));
    return views_.at(result);
  }

  Operand allocate(const ir::Type& type, const AxisOrder& order) {
    program_.arenaBufferBytes.push_back(plan::bytesOf(type));
    return {Space::Arena, static_cast<int>(program_.arenaBufferBytes.size()) - 1, type,
            denseStrides(type.shape, order)};
  }

  void copy(const Operand& from, const Operand& to, const ir::Origin& origin) {
    if (!sameView(from, to)) program_.steps.push_back({std::string(op::Copy.name), {}, {from}, {to}, {}, origin});
  }

  /// The buffers that the step reads only element by element, and in exactly the layout that it writes.
  std::vector<int> overwritable(const runtime::Step& step, const Demands& demands) const {
    const Operand& output = step.outputs[0];
    const ir::Dims& bytes = program_.arenaBufferBytes;
    if (output.space != Space::Arena || bytes[output.buffer] != plan::bytesOf(output.type)) return {};
    std::map<int, bool> safe;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      Operand input = step.inputs[i];
      if (input.space != Space::Arena) continue;
      const int buffer = std::exchange(input.buffer, output.buffer);
      safe.try_emplace(buffer, true).first->second &= demands.inputs[i].elementwise && sameView(input, output) &&
                                                      bytes[buffer] == bytes[output.buffer] &&
                                                      bitsOf(input.type.element) == bitsOf(output.type.element);
    }
    std::vector<int> buffers;
    for (const auto& [buffer, isSafe] : safe) {
      if (isSafe) buffers.push_back(buffer);
    }
    return buffers;
  }

  const ir::Graph& graph_;
  const Edges& edges_;
  const BodyLowering& lowerBody_;
  runtime::Program program_;
  std::unordered_map<const Value*, Operand> views_;
  std::unordered_map<const Node*, ConcatParts> concatParts_;
  std::unordered_map<const Value*, std::vector<Operand>> copies_;
};

}  // namespace

runtime::Program assignLayouts(const ir::Graph& graph, const Edges& edges, const BodyLowering& lowerBody) {
  return LayoutAssigner(graph, edges, lowerBody).run();
}

}  // namespace willow::cpu
