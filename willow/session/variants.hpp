// An engine's executables: one for each set of guards that its feeds have needed, all with its current weights.
#pragma once

#include <future>
#include <list>

#include "willow/session/variant_maker.hpp"
#include "willow/support/fork_safe_mutex.hpp"

namespace willow::session {

using VariantPtr = std::shared_ptr<const runtime::Variant>;

/// A variant, and the values of its symbols for one feed.
struct Selection {
  VariantPtr variant;
  runtime::RunList<int64_t> symbols;

  runtime::SymbolValues values() const { return {symbols.data(), symbols.size()}; }
};

/// Variants are immutable, and all slow work happens outside the lock, so a caller waits only for a variant that it
/// needs itself.
class Variants {
 public:
  struct Snapshot {
    /// The most recently used first.
    std::list<VariantPtr> variants;
    /// The weights that have been set.
    NamedTensors weights;
    /// Changes when a variant is added or a weight is set.
    int64_t generation = 0;

    /// For the latest feed or, before any, for the examples. It has no variant if none has been made yet.
    Selection latest;
    int64_t compiles = 0;
    /// Spent compiling and reading the cache.
    double seconds = 0;
    /// Whether the newest variant was made without compiling.
    bool cacheHit = false;
  };

  /// As VariantMaker's.
  Variants(const ModelSource& source, const CompileOptions& options, const runtime::EngineCache* cache)
      : source_(source), maker_(source, options, cache) {}

  /// Starts from what an exported file holds. The images have those weights already.
  void restore(const std::vector<runtime::Image>& images, NamedTensors weights);
  /// Makes the variant for those input shapes.
  void prepare(const std::map<std::string, Shape>& shapes) { add({shapes}); }
  /// Makes a variant if none takes the feed, which must agree with the model's inputs. Without `hasValues`, only its
  /// shapes are read.
  Selection select(const NamedTensors& feed, bool mayCompile, bool hasValues, const Attempts& attempts = {});

  /// The same, where there is one already.
  std::optional<Selection> find(const NamedTensors& feed);
  /// Takes tensors of the right names, types and shapes, which nothing else may change.
  void setWeights(const NamedTensors& values);

  Snapshot snapshot() const;
  const VariantMaker& maker() const { return maker_; }
  const runtime::Targets& targets() const { return maker_.targets(); }

 private:
  struct Making {
    pid_t process;
    std::shared_future<void> done;
  };

  /// The lock is held.
  std::optional<Selection> findExisting(const NamedTensors& feed, bool hasValues, const Attempts& attempts);
  VariantPtr add(const Need& need);
  VariantPtr loadWithWeights(runtime::Image image, const NamedTensors& changed, const NamedTensors& all,
                             runtime::KnownWeights& known) const;

  const ModelSource& source_;
  VariantMaker maker_;

  std::mutex& mutex_ = forkSafeMutex();
  Snapshot state_;
  std::map<Hash, Making> making_;
};

}  // namespace willow::session
