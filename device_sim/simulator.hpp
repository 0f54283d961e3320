// The simulated machine. It is given a serialised program and the host's tensors, and knows nothing else.
#pragma once

#include <functional>
#include <optional>

#include "willow/device_sim/timing.hpp"
#include "willow/device_sim/vertex.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow::sim {

class Simulator {
 public:
  /// Throws if the bytes are not a program.
  Simulator(std::string_view program, int threads);

  /// Runs one batch, having put the weights in place if it is the first. `host` is the tensors that the program
  /// numbers, and `checkpoint`, which may throw, is called before each step.
  void run(std::span<const std::span<std::byte>> host, const std::function<void()>& checkpoint);

  /// Of the steps that the last run took. Before any, it does no arithmetic, and so cannot know which way a branch
  /// goes: it falls through each, and takes each loop once.
  Timing timing() const;

  const ProgramT& program() const { return *program_; }

 private:
  using Host = std::span<const std::span<std::byte>>;

  void compute(const StepT& step, Team& team);
  void deliver(const DeliveryT& delivery, Host host) const;
  void deliverAll(const StepT& step, Host host, Team& team) const;
  /// Returns whether to go to the step's target.
  bool execute(const StepT& step, Host host, Team& team);

  std::unique_ptr<ProgramT> program_;
  std::vector<Access> patterns_;
  int threads_;
  std::optional<TileMemory> memory_;
  std::vector<Workbench> benches_;
  bool loaded_ = false;
  std::vector<int> trace_;
};

}  // namespace willow::sim
