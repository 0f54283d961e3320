// The subcommands of `willow`. Each takes the arguments after its name, and throws if it fails.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace willow::cli {

using Arguments = std::vector<std::string>;

/// The command line itself is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The command has done its work and printed its result, which is a no.
class NegativeResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void runCommand(const Arguments& arguments);
void inspectCommand(const Arguments& arguments);
void benchCommand(const Arguments& arguments);
void profileCommand(const Arguments& arguments);
void compareCommand(const Arguments& arguments);
void optimizeCommand(const Arguments& arguments);
void compileCommand(const Arguments& arguments);
void cacheCommand(const Arguments& arguments);
void quickstartCommand(const Arguments& arguments);

}  // namespace willow::cli
