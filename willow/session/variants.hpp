// An engine's executables: one for each set of guards that its feeds have needed, compiled or read from the cache.
#pragma once

#include <list>
#include <mutex>

#include "willow/onnx/import/importer.hpp"
#include "willow/runtime/engine_cache.hpp"
#include "willow/runtime/variant.hpp"

namespace willow::session {

/// A variant, and the values of its symbols for one feed.
struct Selection {
  std::shared_ptr<const runtime::Variant> variant;
  runtime::RunList<int64_t> symbols;

  runtime::SymbolValues values() const { return {symbols.data(), symbols.size()}; }
};

class Variants {
 public:
  struct Status {
    /// For the latest feed or, before any, for the examples. It has no variant if none has been made yet.
    Selection latest;
    size_t variants = 0;
    int64_t compiles = 0;
    /// Spent compiling and reading the cache.
    double seconds = 0;
    /// Whether the newest variant came from the cache.
    bool cacheHit = false;
  };

  /// Takes resolved options.
  Variants(importer::ModelFiles files, const CompileOptions& options);

  /// Makes the variant for those input shapes.
  void prepare(const std::map<std::string, Shape>& shapes);
  /// Makes a variant if none takes the feed, which must agree with the model's inputs. Meanwhile, other feeds run.
  Selection select(const NamedTensors& feed);

  Status status() const;
  const runtime::Targets& targets() const { return targets_; }

 private:
  std::optional<Selection> findExisting(const NamedTensors& feed);
  /// `feed` is null where only the shapes are known.
  void add(const std::map<std::string, Shape>& shapes, const NamedTensors* feed);
  runtime::Image compile(const importer::Examples& examples) const;

  importer::ModelFiles files_;
  std::vector<std::string> outputs_;
  runtime::Targets targets_;
  std::optional<runtime::EngineCache> cache_;
  /// Covers all that the variants have in common.
  Hash modelKey_;

  std::mutex compiling_;
  mutable std::mutex mutex_;
  /// The most recently used first.
  std::list<std::shared_ptr<const runtime::Variant>> variants_;
  Status status_;
};

}  // namespace willow::session
