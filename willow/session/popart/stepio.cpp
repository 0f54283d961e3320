#include "willow/stepio.hpp"

#include "willow/support/fail.hpp"

namespace willow {
namespace {

StepBuffer bufferOf(const std::map<TensorId, IArray&>& arrays, const TensorId& id, std::string_view role) {
  const auto found = arrays.find(id);
  if (found == arrays.end()) fail("{} '{}': the StepIO has no array for it", role, id);
  IArray& array = found->second;
  return {array.data(), array.dataType(), static_cast<int64_t>(array.nelms())};
}

}  // namespace

StepBuffer StepIO::in(const TensorId& id) { return bufferOf(inputs_, id, "input"); }
StepBuffer StepIO::out(const TensorId& id) { return bufferOf(outputs_, id, "anchor"); }

MutableVoidData WeightsIO::weight(const TensorId& id) const {
  if (!contains(id)) fail("the WeightsIO has no buffer for '{}'", id);
  return buffers_.at(id);
}

StepIOCallback::StepIOCallback(InputCallback input, InputCompleteCallback inputComplete, OutputCallback output,
                               OutputCompleteCallback outputComplete)
    : input_(std::move(input)),
      inputComplete_(std::move(inputComplete)),
      output_(std::move(output)),
      outputComplete_(std::move(outputComplete)) {
  if (!input_ || !inputComplete_ || !output_ || !outputComplete_) fail("a StepIOCallback needs all four callbacks");
}

StepBuffer StepIOCallback::in(const TensorId& id) {
  const ConstVoidData given = input_(id, /*prefetch=*/false);
  return {const_cast<void*>(given.data), given.info.dataType(), given.info.nelms()};
}

StepBuffer StepIOCallback::out(const TensorId& id) {
  const MutableVoidData given = output_(id);
  return {given.data, given.info.dataType(), given.info.nelms()};
}

}  // namespace willow
