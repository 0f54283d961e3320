// Runs a program's steps on the host's threads, in one arena.
#pragma once

#include <list>
#include <mutex>

#include "willow/runtime/binding.hpp"
#include "willow/runtime/pace.hpp"
#include "willow/support/fork_safe_mutex.hpp"

namespace willow::runtime {

/// Keeps the bindings of recent sizes, and an arena for each run in progress. So a run at a size that it has seen
/// lately allocates nothing.
class Executor final : public Runner {
 public:
  Executor(const Program& program, KernelFactory kernels, int threads);

  void run(SymbolValues symbols, std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs,
           const RunOptions& options) const override;
  void warmUp(SymbolValues symbols) const override;
  MemoryUse memoryUse(SymbolValues symbols) const override { return bindingFor(symbols)->binding.memory(); }
  std::vector<PlacedBuffer> buffers(SymbolValues symbols) const override;

 private:
  struct Arena {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
    /// How many runs in a row have needed only a small part of it.
    int oversizedRuns = 0;

    /// What a warm-up asked for, which is never given back.
    int64_t reservedBytes = 0;
    /// The number of the last run that used it.
    int64_t lastRun = 0;

    void fit(int64_t needed, int threads);
  };
  class ArenaLoan;

  struct Bound {
    Binding binding;
    /// Belongs to the run that holds `paced`.
    Pace pace;
    std::atomic_flag paced;
  };

  std::shared_ptr<Bound> bindingFor(SymbolValues symbols) const;

  Binder binder_;
  int threads_;

  std::mutex& mutex_ = forkSafeMutex();
  mutable int64_t runs_ = 0;
  /// The most recently used first.
  mutable std::list<std::shared_ptr<Bound>> bindings_;
  mutable std::list<Arena> idleArenas_;
};

}  // namespace willow::runtime
