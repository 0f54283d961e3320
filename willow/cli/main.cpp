// The `willow` command: picks the subcommand, and turns its failure into a message and an exit status.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>
#include <system_error>

#include "commands.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;
constexpr int kNegativeStatus = 3;

struct Command {
  std::string_view name;
  std::string_view summary;
  void (*run)(const Arguments&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", "Run a model on pictures or tensors, and show or save its outputs", runCommand},
    {"inspect", "Show what a model is made of, and how it is compiled", inspectCommand},
    {"bench", "Measure latency, throughput, start-up and memory", benchCommand},
    {"profile", "Show where the time goes, layer by layer", profileCommand},
    {"compare", "Find the first layer at which two runs differ", compareCommand},
    {"optimize", "Apply the rewrites, and write standard ONNX", optimizeCommand},
    {"compile", "Compile a model, and export its executable as one file", compileCommand},
    {"cache", "List or clear the engine cache", cacheCommand},
    {"quickstart", "Build, compile, run and check a small network", quickstartCommand},
});

void printHelp() {
  fmt::print("Willow compiles ONNX models, and runs them.\n\nUsage: willow COMMAND [ARGUMENTS]\n\n");
  for (const Command& command : kCommands) fmt::print("  {:12}{}\n", command.name, command.summary);
  fmt::print("\n`willow COMMAND --help` tells more, and `willow --version` gives the version. For example:\n\n");
  fmt::print("  willow run classifier.onnx --input tiger.jpg --labels classes.txt\n");
}

void dispatch(const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("no command is given; see `willow --help`");
  const std::string& name = arguments.front();
  if (name == "--help" || name == "-h") return printHelp();
  if (name == "--version") return fmt::print("willow {}\n", WILLOW_COMMAND_VERSION);

  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) {
    Arguments names;
    for (const Command& known : kCommands) names.emplace_back(known.name);
    throw UsageError(fmt::format("'{}' is not a command{}; see `willow --help`", name, suggestion(name, names)));
  }
  try {
    command->run({arguments.begin() + 1, arguments.end()});
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}; see `willow {} --help`", error.what(), name));
  }
}

int complain(const std::exception& error, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "willow: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace willow::cli

int main(int count, char** words) {
  using namespace willow::cli;
  try {
    dispatch({words + 1, words + count});
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the result");
    return 0;
  } catch (const UsageError& error) {
    return complain(error, kUsageStatus);
  } catch (const NegativeResult& result) {
    return complain(result, kNegativeStatus);
  } catch (const std::exception& error) {
    return complain(error, kFailureStatus);
  }
}
