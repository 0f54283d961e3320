// Fuzzes the descriptions of tile machines, through to a run on one.
#include "fuzz/harness.hpp"

namespace willow::fuzzing {

void fuzz(std::string_view input) {
  CompileOptions options = modestOptions();
  options.device = fileOf(input, ".json");
  options.tile.pipelining = input.size() % 2 == 0;
  runBriefly(Engine::compileBytes(smallModel(), options));
}

}  // namespace willow::fuzzing
