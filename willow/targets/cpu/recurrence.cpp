#include "willow/targets/cpu/recurrence.hpp"

#include "willow/ir/recurrent_ops.hpp"
#include "willow/kernels/gates.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/products.hpp"

namespace willow::cpu {
namespace {

using namespace ir::recurrence;

constexpr int64_t kFloatBytes = sizeof(float);
constexpr size_t kCandidateWeights = kStates + 1;
/// The most sequences that step together, which bounds the scratch. A multiple of every register tile's rows.
constexpr int64_t kBandRows = 48;

/// The gates whose sums are the product of the hidden state as it is.
constexpr int64_t directGatesOf(Cell cell) { return cell == Cell::Gru ? 2 : gatesOf(cell); }

std::vector<ir::Type> givenShape(const ir::Operands& in) { return {{DataType::FLOAT, in.attributes[key::shape]}}; }

/// Sequences of one direction that step together.
struct Band {
  const Frame& frame;
  int64_t direction;
  Range sequences;
  /// A row of all gates for each sequence.
  float* sums;

  const float* input(size_t index) const { return static_cast<const float*>(frame.inputs[index]); }
  int64_t lengthOf(int64_t sequence) const { return static_cast<const int32_t*>(frame.inputs[kLengths])[sequence]; }
};

/// A step is one round, or two for a Cell::Gru. Each is a product and then a pass over the gates. The states live where
/// the final ones belong, and all operands are row-major.
class Stepper {
 public:
  explicit Stepper(const Request& request)
      : cell_(request[key::cell]),
        steps_(request.inputs[kInput].shape[0]),
        batch_(request.outputs[0].shape[1]),
        size_(request.outputs[0].shape[3]),
        width_(size_ * gatesOf(cell_)),
        packings_{{{request.isa, size_, size_ * directGatesOf(cell_)}, {request.isa, size_, size_}}} {
    for (int64_t i = 0; i < request.outputs[0].shape[2]; ++i) {
      directions_.push_back(ir::directionOf(request.attributes, i));
    }
  }

  int64_t rounds() const { return cell_ == Cell::Gru ? 2 : 1; }
  const kernels::Packing& packing() const { return packings_[0]; }
  int64_t sumsFloats() const { return bandRows() * width_; }
  int64_t productFloats() const {
    return std::max(multiplyScratch(packings_[0], bandRows()), multiplyScratch(packings_[1], bandRows()));
  }

  /// Sets the states, clears the steps past each sequence's end, and returns the greatest length.
  int64_t start(const Band& band) const {
    int64_t longest = 0;
    for (int64_t sequence = band.sequences.begin; sequence < band.sequences.end; ++sequence) {
      const int64_t length = band.lengthOf(sequence), end = steps_ + (length == 0 ? statesOf(cell_) : 0);
      requireSequenceLength(length, steps_);
      longest = std::max(longest, length);
      for (int64_t i = 0; i < statesOf(cell_); ++i) {
        std::copy_n(band.input(kStates + i) + rowOf(0, sequence, band.direction) * size_, size_,
                    outputAt(band, steps_ + i, sequence));
      }
      for (int64_t step = length; step < end; ++step) std::fill_n(outputAt(band, step, sequence), size_, 0.0F);
    }
    return longest;
  }

  /// The step that a band takes at one of that many turns.
  int64_t stepAt(const Band& band, int64_t turn, int64_t turns) const {
    return directions_[band.direction].reversed ? turns - 1 - turn : turn;
  }

  /// One of `parts` shares of a round's product. The second round finds the reset state in the step's output.
  void multiplyPart(const Band& band, int64_t step, int64_t round, int64_t part, int64_t parts) const {
    const kernels::Packing& packing = packings_[round];
    const float* state = outputAt(band, round == 0 ? steps_ : step, band.sequences.begin);
    const float* weights = band.input(round == 0 ? size_t{kWeights} : kCandidateWeights);
    multiply(packing, {state, band.sequences.size(), rowOf(0, 1, 0) * size_, size_},
             weights + band.direction * packing.floats(), partOf(packing.panels(), parts, part),
             {&plain_, nullptr, {Plane{band.sums + round * packings_[0].columns(), width_}}},
             reinterpret_cast<float*>(band.frame.scratch));
  }

  void gate(const Band& band, int64_t step, int64_t round) const {
    const auto apply = round + 1 < rounds() ? kernels::resetState : kernels::applyGates;
    for (int64_t sequence = band.sequences.begin; sequence < band.sequences.end; ++sequence) {
      if (step >= band.lengthOf(sequence)) continue;
      apply(packing().isa(), directions_[band.direction],
            {size_, band.input(kInput) + rowOf(step, sequence, band.direction) * width_,
             band.sums + (sequence - band.sequences.begin) * width_,
             band.input(kVectors) + band.direction * vectorsOf(cell_) * size_, outputAt(band, steps_, sequence),
             isLstm(cell_) ? outputAt(band, steps_ + 1, sequence) : nullptr, outputAt(band, step, sequence)});
    }
  }

  void runWhole(const Band& band) const {
    const int64_t turns = start(band);
    for (int64_t turn = 0; turn < turns; ++turn) {
      const int64_t step = stepAt(band, turn, turns);
      for (int64_t round = 0; round < rounds(); ++round) {
        multiplyPart(band, step, round, 0, 1);
        gate(band, step, round);
      }
    }
  }

 private:
  int64_t bandRows() const { return std::min(batch_, kBandRows); }
  int64_t rowOf(int64_t step, int64_t sequence, int64_t direction) const {
    return (step * batch_ + sequence) * std::ssize(directions_) + direction;
  }
  float* outputAt(const Band& band, int64_t step, int64_t sequence) const {
    return static_cast<float*>(band.frame.outputs[0]) + rowOf(step, sequence, band.direction) * size_;
  }

  Cell cell_;
  int64_t steps_, batch_, size_, width_;
  /// For each round.
  std::array<kernels::Packing, 2> packings_;
  kernels::Epilogue plain_;
  std::vector<Direction> directions_;
};

/// Threads share out the directions and sequences, and never wait for each other.
Kernel makeBySequences(const Request& request, const Stepper& stepper) {
  const Extents& shape = request.inputs[kInput].shape;
  const double cycles = rowCyclesOf(stepper.packing()) * static_cast<double>(shape[0] * shape[1] * shape[2]);
  // Each task reads all of a direction's weights at every step, so more tasks than threads would only cost.
  const Blocks blocks(shape[2], shape[1], 1, std::min<int64_t>(taskCount(cycles, request.threads), request.threads));
  const auto run = [=](int64_t task, const Frame& frame) {
    float* sums = reinterpret_cast<float*>(frame.scratch) + stepper.productFloats();
    blocks.visit(task, [&](int64_t direction, Range sequences, Range) {
      for (int64_t first = sequences.begin; first < sequences.end; first += kBandRows) {
        stepper.runWhole({frame, direction, {first, std::min(sequences.end, first + kBandRows)}, sums});
      }
    });
  };
  return {{{blocks.tasks(), run}}, (stepper.productFloats() + stepper.sumsFloats()) * kFloatBytes};
}

/// Threads share out the columns of one band's products, so that each keeps its weights in its own cache.
Kernel makeByColumns(const Request& request, const std::shared_ptr<const Stepper>& stepper) {
  const Extents& shape = request.inputs[kInput].shape;
  const int64_t steps = shape[0], directions = shape[2], parts = request.threads / directions;
  const auto bandOf = [batch = shape[1], floats = stepper->sumsFloats()](const Frame& frame, int64_t direction) {
    return Band{frame, direction, {0, batch}, reinterpret_cast<float*>(frame.shared) + direction * floats};
  };
  Kernel kernel{{{directions, [=](int64_t task, const Frame& frame) { stepper->start(bandOf(frame, task)); }}},
                stepper->productFloats() * kFloatBytes,
                directions * stepper->sumsFloats() * kFloatBytes};
  for (int64_t turn = 0; turn < steps; ++turn) {
    for (int64_t round = 0; round < stepper->rounds(); ++round) {
      const auto multiply = [=](int64_t task, const Frame& frame) {
        const Band band = bandOf(frame, task / parts);
        stepper->multiplyPart(band, stepper->stepAt(band, turn, steps), round, task % parts, parts);
      };
      const auto gate = [=](int64_t task, const Frame& frame) {
        const Band band = bandOf(frame, task);
        stepper->gate(band, stepper->stepAt(band, turn, steps), round);
      };
      kernel.phases.insert(kernel.phases.end(), {{directions * parts, multiply}, {directions, gate}});
    }
  }
  return kernel;
}

}  // namespace

// clang-format off
const ir::Op op::Recurrence{"cpu.Recurrence", ir::OpKind::Other, kStates + 1, kStates + 2,
                            {"cell", "reversed", "clip", "activations", "alphas", "betas", "shape"}, givenShape};
// clang-format on

bool lowerRecurrence(passes::Rewriter& rewriter, ir::Node& node, kernels::Isa isa) {
  if (!node.is(ir::op::Recurrence) || node.output()->element() != DataType::FLOAT) return false;
  ir::Value* weights = node.input(kWeights);
  const ir::Dim& size = weights->shape()[1];
  const auto packed = [&](int64_t firstGate, int64_t gates) {
    const ir::Dim floats = ir::ceilDiv(size * gates, lanesOf(isa)) * lanesOf(isa) * size;
    return rewriter.add(op::PackMatrix, {rewriter.slice(weights, 2, size * firstGate, size * gates)},
                        {key::method(kernels::Method::Plain), key::shape({weights->shape()[0], floats})});
  };
  const Cell cell = node[key::cell];
  std::vector<ir::Value*> inputs = node.inputs();
  inputs[kWeights] = packed(0, directGatesOf(cell));
  if (cell == Cell::Gru) inputs.push_back(packed(directGatesOf(cell), 1));
  return rewriter.replace(
      rewriter.add(op::Recurrence, inputs, node.attributes().with({key::shape(node.output()->shape())})));
}

Kernel makeRecurrence(const Request& request) {
  const auto stepper = std::make_shared<const Stepper>(request);
  const Extents& shape = request.inputs[kInput].shape;
  // Weights that stay in one core's cache are read in about the time that the threads would take to meet.
  const bool streamsWeights = stepper->packing().floats() * kFloatBytes > cacheBytesOf(request.isa) / 2;
  const bool byColumns = streamsWeights && shape[1] <= kBandRows && request.threads >= 2 * shape[2];
  return byColumns ? makeByColumns(request, stepper) : makeBySequences(request, *stepper);
}

}  // namespace willow::cpu
