// The model that an engine was made from, kept where nothing that the user does to its files can reach it.
#pragma once

#include <optional>

#include "willow/onnx/import/importer.hpp"
#include "willow/runtime/engine_cache.hpp"

namespace willow::session {

/// The user's copy of a model. A file is named by its location in the model, and the model itself by nullopt.
struct ModelOrigin {
  using File = std::optional<std::string>;

  /// For the cache's list.
  std::string label;
  std::function<Hash(const File& file)> checksum;
  std::function<SharedBytes(const File& file)> read;
  /// Whether the two functions may be called after the engine has been made.
  bool lasts = true;

  static ModelOrigin ofPath(const std::filesystem::path& path, int threads);
  static ModelOrigin ofBytes(std::string_view model, int threads);
  static ModelOrigin ofFiles(importer::ModelFiles files, std::string label, int threads);

  /// The model as the custom rewrites leave it.
  ModelOrigin rewritten(const CompileOptions& options) const;
};

/// Without a cache the model stays in memory. With one it stays in an entry, which takes no memory until a new variant
/// or an export needs it, and a model that the cache knows is only hashed: it is neither copied nor parsed.
class ModelSource {
 public:
  /// `cache` may be null, and must outlive this.
  ModelSource(ModelOrigin origin, const runtime::EngineCache* cache, int threads);

  const std::string& label() const { return origin_.label; }
  const importer::Interface& interface() const { return interface_; }
  /// Covers every byte of the model and its external data. It is known only where there is a cache.
  const Hash& identity() const { return identity_; }

  importer::ModelFiles files() const;
  /// Gives up the copy in memory, if the cache has one. Call it before the engine is shared.
  void settle();

 private:
  bool recognize();
  importer::ModelFiles readExternalFiles(SharedBytes model) const;
  Hash identityOf(const Hash& model, const std::function<Hash(const std::string&)>& checksumOf) const;
  Hash identityOf(const importer::ModelFiles& files) const;
  std::optional<runtime::EngineCache::Entry> store(const importer::ModelFiles& files) const;

  ModelOrigin origin_;
  const runtime::EngineCache* cache_;
  int threads_;
  importer::Interface interface_;
  Hash identity_;
  std::optional<importer::ModelFiles> inMemory_;
  std::optional<runtime::EngineCache::Entry> stored_;
};

}  // namespace willow::session
