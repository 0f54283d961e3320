// Streams: runs that hand their state on, in place where the executable allows it.
#include "willow/stream.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "willow/reference/elements.hpp"
#include "willow/session/variants.hpp"
#include "willow/support/fail.hpp"

namespace willow {
namespace {

/// A growing state starts with room for this many positions, and doubles it as it needs to.
constexpr uint64_t kLeastCapacity = 64;

/// A carried output that is written over its input.
struct InPlace {
  /// The output's, and that of the memory that it shares with the input.
  Shape shape, room;
};

/// By the names of the inputs. Gives the selection the capacities that they need.
std::map<std::string, InPlace> planInPlace(session::Selection& selection,
                                           const std::map<std::string, std::string>& carried) {
  const runtime::Executable& executable = selection.variant->executable();
  const auto isCarried = [&](const runtime::Continuation& one) {
    const auto found = carried.find(executable.outputNames[one.output]);
    return found != carried.end() && found->second == executable.inputNames[one.input];
  };
  // Tensors that share a capacity all have it, or are all dense.
  std::set<int> refused;
  for (const runtime::Continuation& one : selection.variant->continuations()) {
    if (one.axis >= 0 && !isCarried(one)) refused.insert(one.capacity);
  }
  std::map<std::string, InPlace> plans;
  for (const runtime::Continuation& one : selection.variant->continuations()) {
    if (!isCarried(one) || refused.contains(one.capacity)) continue;
    const Shape shape =
        ir::evaluate(executable.slots[executable.inputNames.size() + one.output].shape, selection.values());
    InPlace& plan = plans[executable.inputNames[one.input]] = {shape, shape};
    if (one.axis < 0) continue;
    plan.room[one.axis] = static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(shape[one.axis], kLeastCapacity)));
    selection.symbols[one.capacity] = plan.room[one.axis];
  }
  return plans;
}

}  // namespace

void Stream::Held::settle(const Shape& room, bool changes) {
  if (storage->shape() == room && (!changes || storage.use_count() == 1)) return;
  if (storage->shape() == shape && room == shape) {
    storage = std::make_shared<Tensor>(storage->clone());
    return;
  }
  const auto moved = std::make_shared<const Tensor>(storage->type(), room);
  View from = View::of(*storage), to = View::of(*moved);
  from.shape = to.shape = {shape.begin(), shape.end()};
  reference::copy(from, to);
  storage = moved;
}

Tensor Stream::Held::tensor() const {
  return storage->shape() == shape ? *storage : Tensor::borrow(storage->type(), shape, storage->data());
}

Stream::Stream(Engine engine, std::map<std::string, std::string> carried)
    : engine_(std::move(engine)), carried_(std::move(carried)) {
  const std::vector<TensorSpec> inputs = engine_.inputs(), outputs = engine_.outputs();
  std::set<std::string> taken;
  for (const auto& [output, input] : carried_) {
    if (std::ranges::count(outputs, output, &TensorSpec::name) == 0)
      fail("a stream carries '{}', which is not an output", output);
    if (std::ranges::count(inputs, input, &TensorSpec::name) == 0)
      fail("a stream carries '{}' to '{}', which is not an input", output, input);
    if (!taken.insert(input).second) fail("a stream carries two outputs to '{}'", input);
  }
}

NamedTensors Stream::run(const NamedTensors& feed, const RunOptions& options) {
  // What is fed becomes the state only if the run succeeds. Holding on to its pointers keeps it from being written to.
  std::map<std::string, Held> given;
  NamedTensors whole = feed;
  for (const auto& [output, input] : carried_) {
    const Tensor* fed = feed.find(input);
    if (!fed && state_.contains(input)) {
      whole.set(input, state_.at(input).tensor());
      continue;
    }
    const auto first = std::make_shared<const Tensor>(fed ? *fed : engine_.emptyState(input, feed));
    given[input] = {first->shape(), first};
    whole.set(input, *first);
  }
  const std::map<std::string, Held> borrowed = given;

  std::optional<session::Selection> selection = engine_.findVariant(whole);
  const std::map<std::string, InPlace> plans =
      selection ? planInPlace(*selection, carried_) : std::map<std::string, InPlace>();
  const auto heldFor = [&](const std::string& input) -> Held& {
    return (given.contains(input) ? given : state_).at(input);
  };
  NamedTensors outputs;
  for (const auto& [output, input] : carried_) {
    Held& held = heldFor(input);
    const auto plan = plans.find(input);
    const void* before = held.storage->data();
    held.settle(plan == plans.end() ? held.shape : plan->second.room, plan != plans.end());
    if (held.storage->data() != before) whole.set(input, held.tensor());
    if (plan != plans.end())
      outputs.set(output, Tensor::borrow(held.storage->type(), plan->second.shape, held.storage->data()));
  }
  plans.empty() ? engine_.run(whole, outputs, options) : engine_.runInPlace(*selection, whole, outputs, options);

  NamedTensors results;
  for (const auto& [name, tensor] : outputs) {
    const auto carried = carried_.find(name);
    if (carried == carried_.end()) {
      results.set(name, tensor);
    } else {
      const std::string& input = carried->second;
      Held next{tensor.shape(),
                plans.contains(input) ? heldFor(input).storage : std::make_shared<const Tensor>(tensor)};
      state_[input] = std::move(next);
    }
  }
  return results;
}

NamedTensors Stream::state() const {
  NamedTensors copies;
  for (auto [name, copy] : state_) {
    copy.settle(copy.shape, true);
    copies.set(name, copy.tensor());
  }
  return copies;
}

}  // namespace willow
