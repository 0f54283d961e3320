#include "willow/session/model_source.hpp"

#include "willow/onnx/model/files.hpp"
#include "willow/session/json.hpp"
#include "willow/support/checksum.hpp"
#include "willow/support/external_data.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"

namespace willow::session {
namespace {

namespace fs = std::filesystem;
using importer::ModelFiles;
using runtime::EntryKind;

Hash interfaceKey(const Hash& model) { return runtime::buildIdentity().then("interface").then(model); }

/// The pages that a reader touches are given back when it is done with them.
SharedBytes releasedAfterUse(const SharedBytes& mapped) {
  return {mapped.bytes, std::shared_ptr<const void>(nullptr, [mapped](const void*) { releasePages(mapped.bytes); })};
}

}  // namespace

ModelOrigin ModelOrigin::ofPath(const fs::path& path, int threads) {
  const auto pathOf = [model = fs::absolute(path)](const File& file) {
    return file ? externalPath(model, *file) : model;
  };
  const auto checksumOf = [=](const File& file) {
    const InputFile input(pathOf(file));
    return willow::checksum(input, 0, input.size(), threads);
  };
  return {path.filename(), checksumOf, [=](const File& file) { return readFile(pathOf(file), threads); }};
}

ModelOrigin ModelOrigin::ofBytes(std::string_view model, int threads) {
  const auto bytesOf = [model](const File& file) {
    if (file) fail("the model keeps data in the file '{}', so it must be given by its path", *file);
    return model;
  };
  const auto copyOf = [=](const File& file) {
    const std::shared_ptr<std::byte> block = allocatePages(std::ssize(bytesOf(file)), threads);
    char* copy = reinterpret_cast<char*>(block.get());
    return SharedBytes{{copy, model.copy(copy, model.size())}, block};
  };
  return {"(a model in memory)", [=](const File& file) { return willow::checksum(bytesOf(file), threads); }, copyOf,
          false};
}

ModelOrigin ModelOrigin::ofFiles(ModelFiles files, std::string label, int threads) {
  const auto read = [files = std::move(files)](const File& file) {
    return file ? files.external.at(*file) : files.model;
  };
  return {std::move(label), [=](const File& file) { return willow::checksum(read(file).bytes, threads); }, read, false};
}

ModelOrigin ModelOrigin::rewritten(const CompileOptions& options) const {
  if (options.extensions.rewrites.empty()) return *this;
  ModelFiles files{read(std::nullopt)};
  for (const std::string& location : importer::readInterface(files.model).externalFiles)
    files.external[location] = read(location);
  Model model = editing::modelOf(files);
  for (const CustomRewrite& rewrite : options.extensions.rewrites)
    withPlace([] { return "in a custom rewrite"; }, [&] { rewrite(model); });
  return ofFiles(editing::filesOf(model), label, options.threads);
}

ModelSource::ModelSource(ModelOrigin origin, const runtime::EngineCache* cache, int threads)
    : origin_(std::move(origin)), cache_(cache), threads_(threads) {
  if (cache_ && recognize()) return;
  // The files may have changed since they were hashed, so all that follows goes by this one copy.
  SharedBytes model = origin_.read(std::nullopt);
  interface_ = importer::readInterface(model);
  inMemory_ = readExternalFiles(std::move(model));
  if (cache_) identity_ = identityOf(*inMemory_);
}

bool ModelSource::recognize() {
  const Hash model = origin_.checksum(std::nullopt);
  const std::optional<SharedBytes> summary = cache_->find(interfaceKey(model));
  if (!summary) return false;
  interface_ = decodeInterface(summary->bytes);
  identity_ = identityOf(model, origin_.checksum);
  stored_ = cache_->open(identity_);
  // Bytes in memory will be gone by the time that a damaged copy could be made again from them.
  if (stored_ && !origin_.lasts) {
    const std::optional<SharedBytes> copy = stored_->verified();
    if (copy) releasePages(copy->bytes);
    return copy.has_value();
  }
  return stored_.has_value();
}

void ModelSource::settle() {
  if (!origin_.lasts) origin_ = {.label = origin_.label, .lasts = false};
  if (!cache_ || !inMemory_) return;
  runtime::Pieces summary;
  summary.add(SharedBytes::of(encodeInterface(interface_)));
  cache_->insert(interfaceKey(checksum(inMemory_->model.bytes, threads_)), EntryKind::Interface, label(), summary);
  stored_ = store(*inMemory_);
  if (stored_) inMemory_.reset();
}

ModelFiles ModelSource::readExternalFiles(SharedBytes model) const {
  ModelFiles files{std::move(model)};
  for (const std::string& location : interface_.externalFiles) files.external[location] = origin_.read(location);
  return files;
}

Hash ModelSource::identityOf(const Hash& model, const std::function<Hash(const std::string&)>& checksumOf) const {
  Hash identity = runtime::buildIdentity().then(model);
  for (const std::string& location : interface_.externalFiles) identity = identity.then(checksumOf(location));
  return identity;
}

Hash ModelSource::identityOf(const ModelFiles& files) const {
  return identityOf(checksum(files.model.bytes, threads_),
                    [&](const std::string& location) { return checksum(files.external.at(location).bytes, threads_); });
}

std::optional<runtime::EngineCache::Entry> ModelSource::store(const ModelFiles& files) const {
  std::vector<SharedBytes> sections{files.model};
  for (const std::string& location : interface_.externalFiles) sections.push_back(files.external.at(location));
  return cache_->insert(identity_, EntryKind::Source, label(), runtime::joinSections(sections));
}

ModelFiles ModelSource::files() const {
  if (inMemory_) return *inMemory_;
  if (const std::optional<SharedBytes> joined = stored_->verified()) {
    const std::vector<SharedBytes> sections = runtime::splitSections(releasedAfterUse(*joined));
    ModelFiles files{sections.at(0)};
    for (const std::string& location : interface_.externalFiles)
      files.external.emplace(location, sections.at(files.external.size() + 1));
    return files;
  }
  return withPlace([] { return "the cache's copy of the model is damaged"; },
                   [&] {
                     if (!origin_.lasts) fail("the original is gone");
                     ModelFiles files = readExternalFiles(origin_.read(std::nullopt));
                     if (identityOf(files) != identity_) fail("the original has changed");
                     store(files);
                     return files;
                   });
}

}  // namespace willow::session
