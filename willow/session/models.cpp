// What is done with a model without compiling it.
#include "willow/onnx/model/files.hpp"
#include "willow/passes/passes.hpp"
#include "willow/session/devices.hpp"
#include "willow/session/feed_check.hpp"
#include "willow/support/fail.hpp"

namespace willow {

ModelSummary summarizeModel(const std::filesystem::path& model) {
  const SharedBytes bytes = readFile(model);
  return withPlace([&] { return model.string(); }, [&] { return importer::readInterface(bytes); });
}

std::vector<std::string> rewriteNames() {
  std::vector<std::string> names;
  for (const passes::Pass& pass : passes::allPasses()) {
    if (pass.use == passes::Use::Portable) names.emplace_back(pass.name);
  }
  return names;
}

Model optimize(const Model& model, const OptimizeOptions& options) {
  const std::vector<std::string> wanted = options.rewrites.empty() ? rewriteNames() : options.rewrites;
  for (const std::string& name : wanted) session::requireOneOf("rewrite", name, rewriteNames());
  std::vector<std::string> disabled;
  for (const passes::Pass& pass : passes::allPasses()) {
    if (pass.use != passes::Use::Always && std::ranges::count(wanted, pass.name) == 0) disabled.emplace_back(pass.name);
  }
  const importer::ModelFiles files = editing::filesOf(model);
  importer::Examples examples{session::completeShapes(importer::readInterface(files.model), options.shapes)};
  for (const auto& [name, shape] : options.shapes) examples.fixed.insert(name);
  return editing::optimized(files, examples, disabled);
}

}  // namespace willow
