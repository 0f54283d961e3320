// `willow compile`: compiles a model, and exports its executable.
#include <fmt/core.h>

#include "opening.hpp"
#include "report.hpp"

namespace willow::cli {

void compileCommand(const Arguments& arguments) {
  const std::optional<CompileArguments> given = parseCompileArguments(arguments);
  if (!given) return;
  const auto& [model, destination] = *given;
  std::error_code absent;
  if (!model.exported && std::filesystem::equivalent(model.path, destination, absent)) {
    throw Error(fmt::format("{}: the executable would replace its model", destination.string()));
  }

  const Stopwatch opening;
  const Engine engine = openEngine(model);
  if (model.exported && !model.options.shapes.empty()) engine.warmUp(model.options.shapes);
  const double openTime = opening.milliseconds();
  engine.save(destination);

  const Report report = Report::of(engine);
  fmt::print("{} on {}: {} in {:.1f} ms\n", model.path.string(), report.device, report.origin(), openTime);
  fmt::print("{}", report.tileFigures);
  fmt::print("Saved as {}, {}\n", destination.string(), describeBytes(std::filesystem::file_size(destination)));
  saveReport(engine, model.reportFile);
}

}  // namespace willow::cli
