// Compiling a model for a device, and running it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "willow/error.hpp"
#include "willow/tensor.hpp"

namespace willow {

struct CompileOptions {
  /// "cpu", or "reference": the model as imported, evaluated plainly, to check other results against.
  std::string device = "cpu";
  /// How many threads a run may use. 0 means as many as the process has cores.
  int threads = 0;
  /// "full" computes in the model's declared types or wider. "half" allows, but does not demand, 16-bit arithmetic.
  std::string precision = "full";
  /// The input shapes to tune for. Other shapes that the model allows still run.
  std::map<std::string, Shape> shapes;
  /// The tensors that a run returns: any of the model's. Empty means the model's outputs.
  std::vector<std::string> outputs;
  /// The engine cache's folder. Empty means `WILLOW_CACHE_DIR`, or no cache if that is not set.
  std::filesystem::path cacheDir;
  /// One of `instructionSets()`. Empty means `WILLOW_INSTRUCTION_SET`, or the widest if that is not set.
  std::string instructionSet;
};

/// What is known of a tensor before any run.
struct TensorSpec {
  std::string name;
  DataType type = DataType::UNDEFINED;
  /// -1 stands for a size that varies from run to run. Absent if even the rank is not known.
  std::optional<Shape> shape;
};

/// A compiled model. Copies share it, and any number of threads may run it at once.
class Engine {
 public:
  /// Compiles an ONNX file, or reads its executable from the cache.
  static Engine compile(const std::filesystem::path& model, const CompileOptions& options = {});
  /// The same for a serialised ModelProto.
  static Engine compileBytes(std::string model, const CompileOptions& options = {});

  /// Returns the outputs, in order. A feed that no executable so far can take compiles another variant.
  NamedTensors run(const NamedTensors& feed) const;
  /// Writes to those outputs that `outputs` already holds, and adds the others. Given them all, it allocates nothing.
  /// A given tensor must have the output's type and shape, and may not overlap an input or another output.
  void run(const NamedTensors& feed, NamedTensors& outputs) const;

  /// The inputs that a run must be fed.
  std::vector<TensorSpec> inputs() const;
  std::vector<TensorSpec> outputs() const;
  /// Every tensor of the model, also those that were fused away.
  std::vector<TensorSpec> tensors() const;
  /// The shapes that the engine is tuned for: `CompileOptions::shapes`, and defaults for the rest.
  std::map<std::string, Shape> exampleShapes() const;

  /// JSON on the executable and on the shapes of the latest run. docs/engine.md lists the fields.
  std::string report() const;

 private:
  class State;
  explicit Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// The instruction sets that this processor can run, narrowest first: "baseline", "avx2", "avx512".
std::vector<std::string> instructionSets();

}  // namespace willow
