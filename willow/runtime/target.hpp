// The interface behind which all devices are peers.
#pragma once

#include <memory>

#include "willow/engine.hpp"
#include "willow/runtime/program.hpp"

namespace willow::runtime {

using SymbolValues = std::span<const int64_t>;

struct MemoryUse {
  int64_t arenaBytes = 0;
  int64_t lowerBoundBytes = 0;
};

/// A part of an arena, and the first and last of the program's steps that use it.
struct PlacedBuffer {
  int64_t offset = 0;
  int64_t bytes = 0;
  plan::Lifetime steps;
};

/// A program that is ready to run, from any number of threads at once.
class Runner {
 public:
  virtual ~Runner() = default;

  /// The tensors have the types that those symbols give them, and the outputs overlap nothing but the inputs that they
  /// continue.
  virtual void run(SymbolValues symbols, std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs,
                   const RunOptions& options) const = 0;
  /// Takes the costs of the first run at those sizes, and keeps the memory for it.
  virtual void warmUp(SymbolValues symbols) const = 0;
  virtual MemoryUse memoryUse(SymbolValues symbols) const = 0;
  virtual std::vector<PlacedBuffer> buffers(SymbolValues /*symbols*/) const { return {}; }
  /// A JSON object with the fields that this target adds to a report.
  virtual std::string report() const { return "{}"; }
};

class Target {
 public:
  virtual ~Target() = default;

  /// As in "cpu/avx2".
  virtual std::string name() const = 0;
  /// Covers all that its programs depend on.
  virtual Hash identity() const { return Hash::of(name()); }
  /// Whether the graph should be rewritten by the shared passes first.
  virtual bool wantsOptimizedGraph() const { return true; }
  virtual bool supports(const ir::Node& node) const = 0;
  /// Takes a graph of supported nodes. The result does not depend on the thread count.
  virtual Program lower(ir::Graph graph) const = 0;
  /// `program` must outlive the result.
  virtual std::unique_ptr<Runner> load(const Program& program) const = 0;
  /// The step of a recipe that applies one of this target's own kernels, and null for any other.
  virtual ir::Recipe::Step recipeStep(const ir::Derivation& /*derivation*/, DataType /*type*/,
                                      const Shape& /*shape*/) const {
    return nullptr;
  }
  /// Whether a step runs on the reference evaluator, for the report.
  virtual bool isUntuned(const Step& step) const = 0;
};

/// The device that was asked for, and then the host if there are core ops that it lacks.
using Targets = std::vector<std::shared_ptr<const Target>>;

inline Hash identityOf(const Targets& targets) {
  Hash identity;
  for (const auto& target : targets) identity = identity.then(target->identity());
  return identity;
}

}  // namespace willow::runtime
