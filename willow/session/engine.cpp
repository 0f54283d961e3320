#include "willow/engine.hpp"

#include <algorithm>

#include "willow/session/devices.hpp"
#include "willow/session/feed_check.hpp"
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
    } catch (const std::logic_error& error) {
      fail("internal error: {}", error.what());
    }
  } catch (Error& error) {
    if (!file.empty()) addPlace(error, file);
    throw;
  }
}

}  // namespace

class Engine::State {
 public:
  State(const importer::ModelFiles& files, std::string path, const CompileOptions& resolved)
      : file(std::move(path)),
        options(resolved),
        interface(importer::readInterface(files)),
        shapes(session::completeShapes(interface, options.shapes)),
        variants(files, options) {
    prepare();
  }

  const std::string file;
  const CompileOptions options;
  const importer::Interface interface;
  const std::map<std::string, Shape> shapes;
  session::Variants variants;

 private:
  /// Compiles for the example shapes. Where that would take more than is known yet, it waits for the first feed.
  void prepare() {
    const auto hasShape = [&](const TensorSpec& input) { return shapes.contains(input.name); };
    const auto isGuessed = [&](const TensorSpec& input) {
      return !options.shapes.contains(input.name) && std::ranges::count(*input.shape, -1) > 0;
    };
    const auto postpone = [](std::string_view reason) {
      writeLog(LogLevel::Info, fmt::format("compiling waits for the first run: {}", reason));
    };
    if (!std::ranges::all_of(interface.inputs, hasShape)) return postpone("an input has no declared rank");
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
  const SharedBytes bytes = readFile(model);
  return inModel(model.string(), [&] {
    const importer::ModelFiles files =
        importer::withExternalData(bytes, std::filesystem::absolute(model).parent_path());
    return Engine(std::make_shared<State>(files, model.string(), resolved));
  });
}

Engine Engine::compileBytes(std::string model, const CompileOptions& options) {
  const CompileOptions resolved = session::resolve(options);
  return inModel("", [&] {
    const importer::ModelFiles files = importer::withExternalData(SharedBytes::of(std::move(model)), std::nullopt);
    return Engine(std::make_shared<State>(files, "", resolved));
  });
}

NamedTensors Engine::run(const NamedTensors& feed) const {
  NamedTensors outputs;
  run(feed, outputs);
  return outputs;
}

void Engine::run(const NamedTensors& feed, NamedTensors& outputs) const {
  inModel(state_->file, [&] {
    session::checkFeed(state_->interface, feed);
    const session::Selection selection = state_->variants.select(feed);
    selection.variant->run(selection.values(), feed, outputs);
  });
}

std::vector<TensorSpec> Engine::inputs() const { return state_->interface.inputs; }

std::vector<TensorSpec> Engine::outputs() const {
  const std::shared_ptr<const runtime::Variant> variant = state_->variants.status().latest.variant;
  if (!variant && state_->options.outputs.empty()) return state_->interface.outputs;
  const std::vector<TensorSpec> known = tensors();
  std::vector<TensorSpec> specs;
  for (const std::string& name : variant ? variant->executable().outputNames : state_->options.outputs) {
    const auto found = std::ranges::find(known, name, &TensorSpec::name);
    specs.push_back(found != known.end() ? *found : TensorSpec{name});
  }
  return specs;
}

std::vector<TensorSpec> Engine::tensors() const {
  if (const auto variant = state_->variants.status().latest.variant) return variant->executable().tensors;
  std::vector<TensorSpec> declared = state_->interface.inputs;
  std::ranges::copy(state_->interface.outputs, std::back_inserter(declared));
  return declared;
}

std::map<std::string, Shape> Engine::exampleShapes() const { return state_->shapes; }

std::string Engine::report() const { return session::writeReport(state_->options, state_->variants); }

}  // namespace willow
