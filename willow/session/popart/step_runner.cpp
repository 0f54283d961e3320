#include "willow/session/popart/step_runner.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::popart {
namespace {

int64_t bytesOf(DataType type, int64_t count) { return byteCount(type, {&count, 1}); }

bool isIndexType(DataType type) { return type == DataType::INT32 || type == DataType::INT64; }

template <class From>
void convertFrom(const From* source, const StepBuffer& target, const std::string& label) {
  visitType(target.type, [&]<class To>(To) {
    for (int64_t i = 0; i < target.size; ++i) {
      if constexpr (std::is_same_v<From, int64_t> && std::is_same_v<To, int32_t>) {
        if (!std::in_range<To>(source[i])) fail("{}: the value {} does not fit in {}", label, source[i], target.type);
      }
      static_cast<To*>(target.data)[i] = static_cast<To>(source[i]);
    }
  });
}

// Copies elements, which may be of a stand-in's type or of a total's.
void transfer(const void* source, DataType type, const StepBuffer& target, const std::string& label) {
  if (target.size == 0 || source == target.data) return;
  if (type == target.type) {
    std::memcpy(target.data, source, bytesOf(type, target.size));
  } else if (type == DataType::INT32) {
    convertFrom(static_cast<const int32_t*>(source), target, label);
  } else if (type == DataType::INT64) {
    convertFrom(static_cast<const int64_t*>(source), target, label);
  } else {
    convertFrom(static_cast<const double*>(source), target, label);
  }
}

// Totals are float64 or int64, so that a sum of many float16 values is rounded once.
void accumulate(const Tensor& value, Tensor& total, bool isFirst, const std::string& label) {
  if (isFirst) {
    const DataType type = isFloat(value.type()) ? DataType::DOUBLE : DataType::INT64;
    if (total.type() != type || total.shape() != value.shape()) total = Tensor(type, value.shape());
    std::fill_n(static_cast<std::byte*>(total.data()), total.bytes(), std::byte{0});
  }
  if (total.shape() != value.shape()) fail("{}: its shape differs between batches, so it has no sum", label);
  visitType(value.type(), [&]<class T>(T) {
    // Unsigned, so that overflow wraps.
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    auto* sum = static_cast<Wide*>(total.data());
    for (const T element : value.values<T>()) *sum++ += static_cast<Wide>(element);
  });
}

void setBuffer(NamedTensors& tensors, const TensorId& id, const TensorInfo& info, void* data) {
  const Tensor* bound = tensors.find(id);
  if (!bound || bound->data() != data) tensors.set(id, Tensor::borrow(info.dataType(), info.shape(), data));
}

}  // namespace

TensorInfo infoOf(const TensorSpec& spec) {
  if (spec.type == DataType::STRING || (spec.form != Form::Tensor && spec.keys.empty()))
    fail("'{}' is not a tensor of numbers, so it needs an Engine", spec.name);
  return {spec.type, spec.shape.value_or(Shape{-1})};
}

StepBuffer StepRunner::Port::locate(const StepBuffer& buffer, bool wholeStep, int64_t index, int64_t count) const {
  const DataType type = info.dataType();
  if (!buffer.data && buffer.size > 0) fail("{}: the buffer is a null pointer", label);
  if (buffer.type != type && !(isIndexType(buffer.type) && isIndexType(type))) {
    fail("{}: the tensor holds {}, but the buffer holds {}", label, type, buffer.type);
  }
  const int64_t held = wholeStep ? values : 1;
  if (buffer.size != checkedMultiply(held, count)) {
    fail("{}: the buffer holds {} elements, and must hold {} for {} of {}", label, buffer.size, held * count,
         held == 1 ? "one batch" : fmt::format("{} batches", held), info.describe());
  }
  const int64_t offset = wholeStep ? index * bytesOf(buffer.type, count) : 0;
  return {static_cast<std::byte*>(buffer.data) + offset, buffer.type, count};
}

void* StepRunner::Port::staging() {
  if (stagingTensor.type() == DataType::UNDEFINED) stagingTensor = Tensor(info.dataType(), info.shape());
  return stagingTensor.data();
}

StepRunner::StepRunner(Engine engine, const DataFlow& dataFlow, int64_t replicas)
    : engine_(std::move(engine)), batches_(dataFlow.batchesPerStep()), replicas_(replicas) {
  const auto portOf = [&](const TensorSpec& spec, std::string_view role, int64_t batches) {
    const TensorInfo info = infoOf(spec);
    return Port{spec.name, fmt::format("{} '{}'", role, spec.name), info, info.isFixed() ? info.nelms() : -1,
                checkedMultiply(batches, replicas)};
  };
  for (const TensorSpec& spec : engine_.inputs()) {
    const Port& input = inputs_.emplace_back(portOf(spec, "input", batches_));
    if (input.size < 0) fail("{} is {}: fix its shape with an InputShapeInfo", input.label, input.info.describe());
  }
  for (const TensorSpec& spec : engine_.outputs()) {
    if (!dataFlow.isAnchored(spec.name)) {
      engineAllocates_ = true;
      continue;
    }
    const int returns = dataFlow.returnsPerStep(spec.name);
    Anchor& anchor = anchors_.emplace_back(Anchor{portOf(spec, "anchor", returns), batches_ / returns});
    if (dataFlow.art(spec.name).id() == AnchorReturnTypeId::Sum && batches_ > 1) anchor.totals.resize(replicas);
    if (anchor.size < 0) engineAllocates_ = true;
  }
}

void StepRunner::run(IStepIO& io, CycleCounter& counter) {
  const bool wholeStep = io.holdsWholeStep();
  if (wholeStep) checkBuffers(io);
  calls_.resize(wholeStep ? batches_ * replicas_ : 1);

  counter.startStep();
  for (int batch = 0; batch < batches_; ++batch) {
    for (int64_t replica = 0; replica < replicas_; ++replica) {
      const int64_t index = batch * replicas_ + replica;
      Call& call = calls_[wholeStep ? index : 0];
      if (engineAllocates_) call.outputs = {};
      claimed_.clear();
      bindInputs(io, index, call);
      bindAnchors(io, batch, replica, call);
      counter.startBatch();
      engine_.run(call.feed, call.outputs);
      counter.endBatch(engine_, batch, replica);
      for (Anchor& anchor : anchors_) deliver(anchor, call.outputs.at(anchor.id), wholeStep, batch, replica);

      for (const Port& input : inputs_) io.inComplete(input.id);
      for (const Anchor& anchor : anchors_) {
        if (anchor.buffer) io.outComplete(anchor.id);
      }
    }
  }
  counter.endStep();
}

void StepRunner::checkBuffers(IStepIO& io) const {
  for (const Port& input : inputs_) input.locate(io.in(input.id), /*wholeStep=*/true, 0, input.size);
  for (const Anchor& anchor : anchors_) {
    const StepBuffer buffer = io.out(anchor.id);
    if (anchor.size >= 0) anchor.locate(buffer, /*wholeStep=*/true, 0, anchor.size);
  }
}

// Returns whether the memory is apart from all that was claimed before it.
bool StepRunner::claim(const StepBuffer& place) {
  const auto start = reinterpret_cast<uintptr_t>(place.data);
  const uintptr_t end = start + bytesOf(place.type, place.size);
  const bool apart =
      std::ranges::none_of(claimed_, [&](const auto& other) { return start < other.second && other.first < end; });
  claimed_.emplace_back(start, end);
  return apart;
}

void StepRunner::bindInputs(IStepIO& io, int64_t index, Call& call) {
  for (Port& input : inputs_) {
    StepBuffer place = input.locate(io.in(input.id), io.holdsWholeStep(), index, input.size);
    if (place.type == input.info.dataType()) {
      claim(place);
    } else {
      const StepBuffer given = std::exchange(place, {input.staging(), input.info.dataType(), input.size});
      transfer(given.data, given.type, place, input.label);
    }
    setBuffer(call.feed, input.id, input.info, place.data);
  }
}

int64_t StepRunner::indexOf(const Anchor& anchor, int batch, int64_t replica) const {
  return batch / anchor.period * replicas_ + replica;
}

void StepRunner::bindAnchors(IStepIO& io, int batch, int64_t replica, Call& call) {
  for (Anchor& anchor : anchors_) {
    anchor.buffer = (batch + 1) % anchor.period == 0 ? std::optional(io.out(anchor.id)) : std::nullopt;
    if (anchor.size < 0) continue;
    void* target = nullptr;
    if (anchor.buffer && anchor.totals.empty()) {
      const StepBuffer place =
          anchor.locate(*anchor.buffer, io.holdsWholeStep(), indexOf(anchor, batch, replica), anchor.size);
      // A caller may have a result replace an input, which an engine does not allow.
      if (place.type == anchor.info.dataType() && claim(place)) target = place.data;
    }
    setBuffer(call.outputs, anchor.id, anchor.info, target ? target : anchor.staging());
  }
}

void StepRunner::deliver(Anchor& anchor, const Tensor& value, bool wholeStep, int batch, int64_t replica) const {
  if (anchor.size < 0) anchor.info = TensorInfo(value.type(), value.shape());
  if (!anchor.totals.empty()) accumulate(value, anchor.totals[replica], batch == 0, anchor.label);
  if (!anchor.buffer) return;
  const Tensor& result = anchor.totals.empty() ? value : anchor.totals[replica];
  const StepBuffer place = anchor.locate(*anchor.buffer, wholeStep, indexOf(anchor, batch, replica), result.size());
  transfer(result.data(), result.type(), place, anchor.label);
}

}  // namespace willow::popart
