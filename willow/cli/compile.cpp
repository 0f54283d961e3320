// `willow compile`: compiles a model, and exports its executable.
#include <fmt/core.h>

#include "model_arguments.hpp"
#include "report.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

constexpr Manual kManual{R"(Usage: willow compile MODEL -o FILE [OPTIONS]

Compiles an ONNX model, and exports it as one file for `willow run` and `willow.load`. Given
an exported file, it exports that again, compiled for this release and this processor.
)",
                         R"(  willow compile model.onnx -o model.willow --shape input=1x3x224x224
  willow compile model.onnx -o model.willow --picture input --fit crop
  willow compile model.onnx -o model.willow --device ipu2
)",
                         "give one model, and -o before the file to write"};

}  // namespace

void compileCommand(const Arguments& arguments) {
  std::filesystem::path destination, reportFile;
  CommandLine line(kManual);
  line.option("save,o", "FILE", destination, "the executable to write");
  line.option("report", "FILE", reportFile, "write the engine's report, as JSON");
  ModelArguments model;
  if (!model.parse(line, arguments)) return;
  if (destination.empty()) throw UsageError("no file to write is given: use -o FILE");
  Paths sources = model.sources();
  prepareDestinations({reportFile}, sources);
  // An exported file may be brought up to date where it is.
  if (model.exported) std::erase(sources, model.path);
  prepareDestinations({destination, reportFile}, sources);

  const Stopwatch opening;
  const Engine engine = model.open();
  if (model.exported && !model.options.shapes.empty()) engine.warmUp(model.options.shapes);
  logOpening(engine, model.path, opening);
  engine.save(destination);
  fmt::print("{}Saved as {}, {}\n", Report::of(engine).tileFigures, destination.string(),
             describeBytes(std::filesystem::file_size(destination)));
  saveReport(engine, reportFile);
}

}  // namespace willow::cli
