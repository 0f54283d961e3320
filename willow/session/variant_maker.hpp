// Making one variant's image: from the cache if it is there, and else by compiling.
#pragma once

#include "willow/runtime/variant.hpp"
#include "willow/session/model_source.hpp"

namespace willow::session {

/// What runs of one feed have found out, where its sizes depend on data.
struct Attempts {
  /// The variants whose guards it failed on the way.
  std::vector<std::shared_ptr<const runtime::Variant>> failed;
  std::vector<ir::Symbol> observed;

  bool hasFailed(const runtime::Image& image) const {
    return std::ranges::any_of(
        failed, [&](const auto& variant) { return variant->image().program.bytes == image.program.bytes; });
  }
};

/// What a variant is wanted for.
struct Need {
  std::map<std::string, Shape> shapes;
  /// Null where only the shapes are known.
  const NamedTensors* feed = nullptr;
  bool mayCompile = true;
  Attempts attempts;
};

/// Covers the custom ops. The rewrites show in the model itself.
Hash identityOf(const Extensions& extensions);

/// Its images have the model's own weights, whatever an engine has set since.
class VariantMaker {
 public:
  struct Made {
    runtime::Image image;
    bool cacheHit;
  };

  /// Takes resolved options. All must outlive it, and `cache` may be null.
  VariantMaker(const ModelSource& source, const CompileOptions& options, const runtime::EngineCache* cache);

  const runtime::Targets& targets() const { return targets_; }
  /// Equal for needs with the same shapes.
  Hash keyOf(const Need& need) const;
  /// The image shares the weights in `known`.
  Made make(const Need& need, const runtime::KnownWeights& known) const;
  /// As `Engine::graphAfter`.
  std::string graphAfter(const std::string& pass, const std::map<std::string, Shape>& shapes) const;

 private:
  runtime::Image compile(const Need& need, const runtime::KnownWeights& known) const;

  const ModelSource& source_;
  const CompileOptions& options_;
  const runtime::EngineCache* cache_;
  runtime::Targets targets_;
  /// Covers all that the variants have in common.
  Hash key_;
};

}  // namespace willow::session
