// `willow optimize`: applies the rewrites, and writes standard ONNX.
#include <fmt/ranges.h>

#include "model_arguments.hpp"
#include "willow/model.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

constexpr Manual kManual{R"(Usage: willow optimize MODEL -o FILE [OPTIONS]

Applies Willow's rewrites, and writes an ONNX model in the same opset that any runtime opens.
It prints the ops whose number has changed.
)",
                         R"(  willow optimize model.onnx -o lean.onnx
  willow optimize model.onnx -o lean.onnx --shape input=1x3x224x224
  willow optimize model.onnx --rewrite foldBatchNorm --print
)",
                         "give one model, and -o before the file to write"};

/// For each op, its nodes before and after.
using Counts = std::map<std::string, std::array<int64_t, 2>>;

void printChanges(const Counts& counts) {
  constexpr std::string_view kRow = "{:>7} {:>7}  {}\n";
  std::array<int64_t, 2> all{};
  fmt::print(kRow, "Before", "After", "Op");
  for (const auto& [op, nodes] : counts) {
    if (nodes[0] != nodes[1]) fmt::print(kRow, nodes[0], nodes[1], printable(op));
    all = {all[0] + nodes[0], all[1] + nodes[1]};
  }
  fmt::print(kRow, all[0], all[1], "all nodes");
}

}  // namespace

void optimizeCommand(const Arguments& arguments) {
  std::filesystem::path destination;
  OptimizeOptions options;
  Arguments libraries;
  bool prints = false;
  CommandLine line(kManual);
  line.option("save,o", "FILE", destination, "the model to write");
  line.flag("print", prints, "print the nodes that result");
  const std::string rewrites = fmt::format("one of {} (default: all)", fmt::join(rewriteNames(), ", "));
  line.option("rewrite", "NAME", options.rewrites, rewrites.c_str());
  addShapeOption(line, options.shapes, "the one shape that an input takes from now on");
  line.option("extension", "FILE.so", libraries, "a library of custom rewrites, to apply first");
  if (!line.parse(arguments)) return;
  if (line.operand().empty()) throw UsageError("no model is given");
  if (destination.empty() && !prints) throw UsageError("no file to write is given: use -o FILE");
  if (!destination.empty()) {
    Paths sources = filesOfModel(line.operand());
    sources.insert(sources.end(), libraries.begin(), libraries.end());
    prepareDestinations({destination, destination.string() + ".data"}, sources);
  }

  Model model = Model::load(line.operand());
  Counts counts;
  for (const ModelNode& node : model.nodes()) ++counts[node.op][0];
  Extensions extensions;
  for (const std::string& library : libraries) extensions.load(library);
  for (const CustomRewrite& rewrite : extensions.rewrites) rewrite(model);
  model = optimize(model, options);
  for (const ModelNode& node : model.nodes()) ++counts[node.op][1];
  if (!destination.empty()) model.save(destination, line.operand());
  prints ? fmt::print("{}", model.toString()) : printChanges(counts);
}

}  // namespace willow::cli
