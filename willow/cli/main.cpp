// The `willow` command: picks the subcommand, and turns its failure into a message and an exit status.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include "commands.hpp"

namespace willow::cli {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;

struct Command {
  std::string_view name;
  std::string_view summary;
  void (*run)(const Arguments&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", "Compile a model, run it once, and summarise its outputs", runCommand},
    {"compile", "Compile a model, and export its executable as one file", compileCommand},
    {"cache", "List or clear the engine cache", cacheCommand},
    {"quickstart", "Build, compile, run and check a small network", quickstartCommand},
});

void printHelp() {
  fmt::print("Willow compiles ONNX models, and runs them.\n\nUsage: willow COMMAND [ARGUMENTS]\n\n");
  for (const Command& command : kCommands) fmt::print("  {:12}{}\n", command.name, command.summary);
  fmt::print("\n`willow COMMAND --help` tells more, and `willow --version` gives the version.\n");
}

void dispatch(const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("no command is given; see `willow --help`");
  const std::string& name = arguments.front();
  if (name == "--help" || name == "-h") return printHelp();
  if (name == "--version") return fmt::print("willow {}\n", WILLOW_COMMAND_VERSION);

  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) throw UsageError(fmt::format("'{}' is not a command; see `willow --help`", name));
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
    return 0;
  } catch (const UsageError& error) {
    return complain(error, kUsageStatus);
  } catch (const std::exception& error) {
    return complain(error, kFailureStatus);
  }
}
