#include "willow/engine.hpp"

#include <algorithm>

#include "willow/onnx/builder/source.hpp"
#include "willow/onnx/import/custom.hpp"
#include "willow/onnx/model/files.hpp"
#include "willow/reference/seeding.hpp"
#include "willow/runtime/interruption.hpp"
#include "willow/session/devices.hpp"
#include "willow/session/export_file.hpp"
#include "willow/session/feed_check.hpp"
#include "willow/session/profile.hpp"
#include "willow/session/report.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow {
namespace {

/// Runs `body`. What goes wrong in it becomes an Error that names the model's file, if there is one.
template <class Body>
decltype(auto) inModel(const std::string& file, const Body& body) {
  try {
    try {
      return body();
    } catch (const std::bad_alloc&) {
      throw MemoryError("there is not enough memory");
    } catch (const std::length_error&) {
      throw MemoryError("there is not enough memory");
    } catch (const std::logic_error& error) {
      fail("internal error: {}", error.what());
    }
  } catch (Error& error) {
    if (!file.empty()) addPlace(error, file);
    throw;
  }
}

/// As `Variant::run`, with a table for the strings of this one attempt, which ends with it.
std::optional<std::vector<ir::Symbol>> runWithStrings(const session::Selection& selection, const NamedTensors& feed,
                                                      NamedTensors& outputs, const RunOptions& options,
                                                      const CompileOptions& settings) {
  std::optional<std::mt19937_64> seeds;
  std::optional<reference::ScopedSeeding> seeding;
  if (options.seed) seeding.emplace(&seeds.emplace(*options.seed));
  const importer::CustomKernels kernels(settings.extensions.ops);
  StringTable strings(&selection.variant->executable().strings);
  const ActiveStrings active(strings);
  for (const NamedTensor& input : feed) strings.addAll(input.tensor);
  const auto replaceStrings = [&](const auto& replacement) {
    for (const auto& [name, tensor] : outputs) {
      if (tensor.type() == DataType::STRING) outputs.set(name, replacement(tensor));
    }
  };
  // A tensor of strings never changes, so one that is given as a buffer is replaced.
  replaceStrings([](const Tensor& given) { return Tensor(DataType::STRING, given.shape()); });
  auto observed = selection.variant->run(selection.symbols, feed, outputs, options, settings.memoryLimit);
  if (!observed) replaceStrings([&](const Tensor& handles) { return strings.spelledOut(handles); });
  return observed;
}

}  // namespace

class Engine::State {
 public:
  /// `exported` is null unless the model comes from such a file.
  State(session::ModelOrigin origin, std::string path, CompileOptions resolved,
        const session::ExportFile* exported = nullptr)
      : file(std::move(path)),
        onnxFile(exported || file.empty() ? "" : std::filesystem::absolute(file)),
        permissions(permissionsForCopies(file)),
        options(std::move(resolved)),
        cache(options.cacheDir.empty() ? nullptr
                                       : std::make_unique<runtime::EngineCache>(options.cacheDir, options.cacheLimit,
                                                                                options.threads, permissions)),
        source(std::move(origin), cache.get(), options.threads),
        interface(options.fixShapes
                      ? session::withFixedShapes(session::withPictures(source.interface(), options), options.shapes)
                      : session::withPictures(source.interface(), options)),
        shapes(
            session::completeShapes(interface, options.shapes, session::examplePictures(source.interface(), options))),
        variants(source, options, cache.get()) {
    if (exported) variants.restore(exported->images(imageTag()), exported->weights());
    if (variants.snapshot().variants.empty()) prepare();
    source.settle();
  }

  /// Names what can run this engine's images.
  std::string imageTag() const {
    const runtime::Targets& targets = variants.targets();
    return runtime::buildIdentity()
               .then(runtime::identityOf(targets))
               .then(session::identityOf(options.extensions))
               .hex() +
           " " + targets.front()->name();
  }

  void refuseToReplaceModel(const std::filesystem::path& destination) const {
    if (onnxFile.empty()) return;
    std::vector<std::string> locations = interface.externalFiles;
    locations.push_back(onnxFile.filename());
    for (const std::string& location : locations) {
      if (std::error_code absent; std::filesystem::equivalent(onnxFile.parent_path() / location, destination, absent))
        fail("writing {} would replace the model that was compiled", destination.string());
    }
  }

  const std::string file;
  /// Empty unless the model was read from one.
  const std::filesystem::path onnxFile;
  const std::filesystem::perms permissions;
  const CompileOptions options;
  const std::unique_ptr<const runtime::EngineCache> cache;
  session::ModelSource source;
  const importer::Interface interface;
  const std::map<std::string, Shape> shapes;
  session::Variants variants;

 private:
  /// Compiles for the example shapes. Where that would take more than is known yet, it waits for the first feed.
  void prepare() {
    const auto hasShape = [&](const TensorSpec& input) { return shapes.contains(input.name); };
    const auto isGuessed = [&](const TensorSpec& input) {
      return !options.shapes.contains(input.name) && (!input.shape || std::ranges::count(*input.shape, -1) > 0);
    };
    const auto postpone = [](std::string_view reason) {
      writeLog(LogLevel::Info, fmt::format("compiling waits for the first run: {}", reason));
    };
    if (!std::ranges::all_of(interface.inputs, hasShape))
      return postpone("an input is a container, or has no declared rank");
    try {
      variants.prepare(shapes);
    } catch (const importer::NeedsValues& error) {
      postpone(error.what());
    } catch (const importer::UnsuitableSizes& error) {
      if (std::ranges::none_of(interface.inputs, isGuessed)) throw;
      postpone(error.what());
    }
  }
};

Engine Engine::compile(const std::filesystem::path& model, const CompileOptions& options) {
  const CompileOptions resolved = session::resolve(options);
  if (isExecutable(model)) fail("{}: this is an exported executable, which is loaded and not compiled", model.string());
  return inModel(model.string(), [&] {
    return Engine(std::make_shared<State>(session::ModelOrigin::ofPath(model, resolved.threads).rewritten(resolved),
                                          model.string(), resolved));
  });
}

Engine Engine::compileBytes(std::string_view model, const CompileOptions& options) {
  const CompileOptions resolved = session::resolve(options);
  return inModel("", [&] {
    return Engine(std::make_shared<State>(session::ModelOrigin::ofBytes(model, resolved.threads).rewritten(resolved),
                                          "", resolved));
  });
}

Engine Engine::compileModel(const Model& model, const CompileOptions& options) {
  const CompileOptions resolved = session::resolve(options);
  return inModel("", [&] {
    const auto origin = session::ModelOrigin::ofFiles(editing::filesOf(model), "(a model in memory)", resolved.threads);
    return Engine(std::make_shared<State>(origin.rewritten(resolved), "", resolved));
  });
}

Engine Engine::load(const std::filesystem::path& executable, const CompileOptions& options) {
  // The file names the device.
  CompileOptions local = options;
  local.device = "cpu";
  local.tile = {};
  local = session::resolve(local);
  local.tile.offline = options.tile.offline;
  if (!isExecutable(executable)) fail("{}: this is not an executable that Willow exported", executable.string());
  return inModel(executable.string(), [&] {
    const session::ExportFile file(executable, local);
    // A later release may have renamed a pass, and leaving one out never changes what a model means.
    CompileOptions kept = file.options();
    std::erase_if(kept.disabledPasses,
                  [](const std::string& pass) { return std::ranges::count(optionalPasses(), pass) == 0; });
    return Engine(std::make_shared<State>(file.origin(), executable.string(), session::resolve(kept), &file));
  });
}

Engine Engine::open(const std::filesystem::path& path, const CompileOptions& options) {
  return isExecutable(path) ? load(path, options) : compile(path, options);
}

bool Engine::isExecutable(const std::filesystem::path& path) { return session::startsLikeExport(path); }

void Engine::save(const std::filesystem::path& path) const {
  inModel("", [&] {
    state_->refuseToReplaceModel(path);
    const session::Variants::Snapshot now = state_->variants.snapshot();
    session::ExportContent content{state_->options, state_->source.files(), now.weights, state_->imageTag()};
    for (const session::VariantPtr& variant : now.variants) content.images.push_back(variant->image());
    writeExport(path, content, state_->options.threads, state_->permissions);
  });
}

void Engine::saveModel(const std::filesystem::path& path) const {
  inModel("", [&] {
    const importer::ModelFiles files = state_->source.files();
    authoring::saveWithInitializers(files.model.bytes, files.external, state_->variants.snapshot().weights, path);
  });
}

ModelSummary Engine::summary() const { return state_->source.interface(); }

Model Engine::model() const {
  return inModel(state_->file, [&] { return editing::modelOf(state_->source.files()); });
}

Engine Engine::withOutputs(std::vector<std::string> names) const {
  CompileOptions options = state_->options;
  options.outputs = std::move(names);
  options.pictureOutputs.clear();
  options.compileOnRun = true;
  options = session::resolve(options);
  options.cacheDir.clear();
  const Engine other = inModel(state_->file, [&] {
    const auto origin = session::ModelOrigin::ofFiles(state_->source.files(), state_->source.label(), options.threads);
    return Engine(std::make_shared<State>(origin, state_->file, options));
  });
  if (const NamedTensors weights = state_->variants.snapshot().weights; weights.size() > 0) other.setWeights(weights);
  return other;
}

NamedTensors Engine::run(const NamedTensors& feed, const RunOptions& options) const {
  NamedTensors outputs;
  run(feed, outputs, options);
  return outputs;
}

void Engine::run(const NamedTensors& feed, NamedTensors& outputs, const RunOptions& options) const {
  inModel(state_->file, [&] {
    runtime::throwIfInterrupted(options);
    session::checkFeed(state_->interface, feed);
    // Each attempt that fails has observed more of the sizes that depend on data, and the next is made for those.
    for (session::Attempts attempts;;) {
      const session::Selection selection = state_->variants.select(feed, state_->options.compileOnRun, true, attempts);
      selection.variant->checkBuffers(feed, outputs);
      auto observed = runWithStrings(selection, feed, outputs, options, state_->options);
      if (!observed) return;
      if (attempts.hasFailed(selection.variant->image()))
        fail("the sizes that depend on data differ from one attempt to the next");
      attempts.failed.push_back(selection.variant);
      if (observed->size() >= attempts.observed.size()) attempts.observed = std::move(*observed);
    }
  });
}

std::future<NamedTensors> Engine::runAsync(NamedTensors feed, RunOptions options) const {
  return std::async(std::launch::async,
                    [*this, feed = std::move(feed), options = std::move(options)] { return run(feed, options); });
}

void Engine::warmUp(const std::map<std::string, Shape>& shapes) const {
  inModel(state_->file, [&] {
    const importer::Interface& interface = state_->interface;
    const std::map<std::string, Shape> given = session::completeShapes(interface, shapes, state_->shapes);
    // Nothing reads these tensors' elements, so they all borrow one byte.
    NamedTensors feed;
    for (const auto& [name, shape] : given)
      feed.set(name, Tensor::borrow(session::inputNamed(interface, name).type, shape, ""));
    session::checkFeed(interface, feed);
    const session::Selection selection = state_->variants.select(feed, true, false);
    selection.variant->warmUp(selection.values(), state_->options.memoryLimit);
  });
}

std::vector<TensorSpec> Engine::weights() const { return state_->interface.weights; }

NamedTensors Engine::readWeights(const std::vector<std::string>& names) const {
  return inModel(state_->file, [&] {
    const NamedTensors set = state_->variants.snapshot().weights;
    std::map<std::string, ir::RecipePtr> original;
    NamedTensors values;
    for (const std::string& name : names) {
      session::weightNamed(state_->interface, name);
      const Tensor* changed = set.find(name);
      if (!changed && original.empty()) original = importer::readWeights(state_->source.files());
      values.set(name, (changed ? *changed : original.at(name)->evaluate()).clone());
    }
    return values;
  });
}

void Engine::setWeights(const NamedTensors& values) const {
  inModel(state_->file, [&] {
    if (state_->options.constantWeights)
      fail("weights can be changed only if the engine is made without constant weights");
    NamedTensors copies;
    for (const auto& [name, tensor] : values) {
      const TensorSpec& spec = session::weightNamed(state_->interface, name);
      if (spec.type == DataType::STRING) fail("the weight '{}' holds strings, so it cannot be changed", name);
      if (tensor.type() != spec.type || tensor.shape() != spec.shape) {
        fail("the weight '{}' must be {}, but is given as {}", name, describe(spec.type, *spec.shape),
             tensor.describe());
      }
      copies.set(name, tensor.clone());
    }
    state_->variants.setWeights(copies);
  });
}

Tensor Engine::emptyState(const std::string& input, const NamedTensors& feed) const {
  return inModel(state_->file, [&] { return session::emptyState(state_->interface, input, feed); });
}

std::optional<session::Selection> Engine::findVariant(const NamedTensors& feed) const {
  return inModel(state_->file, [&] {
    session::checkFeed(state_->interface, feed);
    return state_->variants.find(feed);
  });
}

void Engine::runInPlace(const session::Selection& selection, const NamedTensors& feed, NamedTensors& outputs,
                        const RunOptions& options) const {
  inModel(state_->file, [&] {
    runtime::throwIfInterrupted(options);
    runWithStrings(selection, feed, outputs, options, state_->options);
  });
}

const CompileOptions& Engine::options() const { return state_->options; }

std::vector<TensorSpec> Engine::inputs() const { return state_->interface.inputs; }

std::vector<TensorSpec> Engine::outputs() const {
  const std::vector<TensorSpec>& declared = state_->interface.outputs;
  std::vector<std::string> names = state_->options.outputs;
  for (const TensorSpec& output : declared) {
    if (state_->options.outputs.empty() && std::ranges::count(names, output.name) == 0) names.push_back(output.name);
  }
  const std::vector<TensorSpec> known = tensors();
  std::vector<TensorSpec> specs;
  for (const std::string& name : names) {
    const auto hint = std::ranges::find(declared, name, &TensorSpec::name);
    TensorSpec& spec = specs.emplace_back(hint != declared.end() ? *hint : TensorSpec{name});
    // An executable knows its tensors better than the model does, and knows nothing of containers.
    const auto found = std::ranges::find(known, name, &TensorSpec::name);
    if (found == known.end() || (found->type == DataType::UNDEFINED && (spec.form != Form::Tensor || spec.isOptional)))
      continue;
    spec.type = found->type;
    spec.shape = found->shape;
    spec.form = found->form;
  }
  return specs;
}

std::vector<TensorSpec> Engine::tensors() const {
  if (const auto variant = state_->variants.snapshot().latest.variant) return variant->executable().tensors;
  std::vector<TensorSpec> declared = state_->interface.inputs;
  std::ranges::copy(state_->interface.outputs, std::back_inserter(declared));
  return declared;
}

std::map<std::string, Shape> Engine::exampleShapes(const std::map<std::string, Shape>& given) const {
  return inModel(state_->file, [&] { return session::completeShapes(state_->interface, given, state_->shapes); });
}

std::string Engine::report() const { return session::writeReport(*this, state_->source, state_->variants); }

std::string Engine::profile(const NamedTensors& feed, int runs) const {
  return session::writeProfile(*this, feed, runs);
}

std::string Engine::graphAfter(const std::string& pass) const {
  return inModel(state_->file, [&] { return state_->variants.maker().graphAfter(pass, state_->shapes); });
}

}  // namespace willow
