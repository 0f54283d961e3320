// Streams: runs that hand their state on.
#include <algorithm>
#include <set>

#include "willow/stream.hpp"
#include "willow/support/fail.hpp"

namespace willow {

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
  NamedTensors whole = feed;
  for (const auto& [output, input] : carried_) {
    if (feed.find(input)) continue;
    const Tensor* held = state_.find(input);
    whole.set(input, held ? *held : engine_.emptyState(input, feed));
  }
  NamedTensors results;
  for (const auto& [name, tensor] : engine_.run(whole, options)) {
    const auto carried = carried_.find(name);
    carried == carried_.end() ? results.set(name, tensor) : state_.set(carried->second, tensor);
  }
  return results;
}

NamedTensors Stream::state() const {
  NamedTensors copies;
  for (const auto& [name, tensor] : state_) copies.set(name, tensor.clone());
  return copies;
}

}  // namespace willow
