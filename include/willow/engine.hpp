// Compiling a model for a device, and running it.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "willow/error.hpp"
#include "willow/extension.hpp"
#include "willow/picture.hpp"
#include "willow/tensor.hpp"

namespace willow {

/// How nodes are given to a tile accelerator's chips.
enum class Sharding {
  /// As the model places them (`Builder::virtualGraph`) or, if it places none, in stages of equal work.
  Auto,
  /// As the model places them. A node with no place goes where its operands are.
  Manual,
  /// All on the first chip.
  Off,
};

/// For a tile accelerator. docs/accelerator.md describes each.
struct TileOptions {
  Sharding sharding = Sharding::Auto;
  /// Each chip starts on the next batch as soon as it is free.
  bool pipelining = false;
  /// Copies of the model, which share the chips equally.
  int replicas = 1;
  /// Weights stay on the host, and go to the tiles just before each use.
  bool streamWeights = false;
  /// Compiles, caches, exports and reports, but a run throws. An export does not keep this.
  bool offline = false;
};

/// An exported executable keeps the options that say what is compiled: `device`, `precision`, `shapes`, `outputs`,
/// `fixShapes`, `constantWeights`, `disabledPasses`, `tile` and the pictures, and it holds the model as the custom
/// rewrites left it. The others belong to the process that runs it.
struct CompileOptions {
  /// "cpu"; "reference", the model as imported and evaluated plainly, to check other results against; or a simulated
  /// tile accelerator: "ipu1", "ipu2", "bow", "ipu21", the same with a count of chips ("ipu2:4"), a JSON file or JSON
  /// text.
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

  /// The inputs in `shapes` take those shapes alone, as if the model declared them.
  bool fixShapes = false;
  /// False lets `Engine::setWeights` change the weights, at the price of the rewrites that depend on their values.
  bool constantWeights = true;
  /// Some of `optionalPasses()`, to leave out.
  std::vector<std::string> disabledPasses;
  TileOptions tile;
  /// The inputs that are fed pictures. Their `shapes` are those of the pictures.
  std::map<std::string, PictureInput> pictureInputs;
  /// The outputs that come back as pictures in RGB or grey, with a batch if the model's have one.
  std::map<std::string, PictureCoding> pictureOutputs;
  Extensions extensions;

  /// The most bytes that the cache's entries may take. 0 means `WILLOW_CACHE_LIMIT`, or 8 GiB if that is not set.
  int64_t cacheLimit = 0;
  /// A run whose arena and outputs would take more bytes than this throws MemoryError before it allocates. 0 means
  /// none.
  int64_t memoryLimit = 0;
  /// False makes a run throw where it would have to compile. `compile`, `load` and `warmUp` still may.
  bool compileOnRun = true;
  /// Called as any compile goes on, on its thread, with the share that is done, from 0 up to 1, and the stage's name.
  /// If it throws, the compile is given up.
  std::function<void(double done, std::string_view stage)> progress;
};

struct RunOptions {
  /// A run looks at these two between its tasks, and throws Cancelled or DeadlineExceeded.
  std::stop_token stop;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Makes the random ops that have no seed of their own repeatable. Without it they draw from the system.
  std::optional<uint64_t> seed;
};

/// What an input or an output is. willow/values.hpp says how a run takes and gives those that are not tensors.
enum class Form : uint8_t { Tensor, Sequence, Map };

using MapKey = std::variant<int64_t, std::string>;

/// What is known of a tensor before any run.
struct TensorSpec {
  std::string name;
  /// For a sequence, this and the shape are its items'. For a map, this is its values'.
  DataType type = DataType::UNDEFINED;
  /// -1 stands for a size that varies from run to run. Absent if even the rank is not known.
  std::optional<Shape> shape;
  /// For an output that the model declares as a list of maps, by ZipMap: each row is a map, and these name its columns.
  std::vector<MapKey> keys;
  Form form = Form::Tensor;
  /// Whether it is an optional, which may hold nothing.
  bool isOptional = false;
  /// Of a map.
  DataType keyType = DataType::UNDEFINED;
  /// For each axis that the model declares, the name that it gives to an open size, or nothing.
  std::vector<std::string> sizeNames;
};

/// What a model says of itself.
struct ModelSummary {
  std::vector<TensorSpec> inputs;
  /// As declared, so only hints.
  std::vector<TensorSpec> outputs;
  /// How many nodes each op has, with those of subgraphs.
  std::map<std::string, int64_t> ops;
  /// The elements of its initializers and Constant nodes.
  int64_t parameters = 0;
  /// Initializers that are also listed as inputs. Each is a constant unless it is fed.
  std::vector<TensorSpec> optionalInputs;
  /// Those of "producer_name", "domain", "version", "description", "graph_name" and "graph_description" that it has.
  std::map<std::string, std::string> about;
  /// Its author's own keys and values.
  std::map<std::string, std::string> metadata;
  /// The locations of its external data, from its own folder: in order, and each once.
  std::vector<std::string> externalFiles;
};

/// Compiles nothing, so it also serves a model that Willow cannot run.
ModelSummary summarizeModel(const std::filesystem::path& model);

namespace session {
struct Selection;
}

/// A compiled model. Copies share it, and any number of threads may run it at once.
class Engine {
 public:
  /// Compiles an ONNX file, or reads its executable from the cache.
  static Engine compile(const std::filesystem::path& model, const CompileOptions& options = {});
  /// The same for a serialised ModelProto, which is copied if it is needed later.
  static Engine compileBytes(std::string_view model, const CompileOptions& options = {});
  /// The same for a graph, of any size.
  static Engine compileModel(const Model& model, const CompileOptions& options = {});
  /// Opens a file that `save` wrote. Where that was another build of Willow or another instruction set, it compiles the
  /// model in the file, through the cache. Of `options`, those that the file keeps are ignored.
  static Engine load(const std::filesystem::path& executable, const CompileOptions& options = {});
  /// `load` or `compile`, by the file's content.
  static Engine open(const std::filesystem::path& path, const CompileOptions& options = {});
  /// Whether the file starts as an exported executable does.
  static bool isExecutable(const std::filesystem::path& path);

  /// Exports the model, its options, its current weights and its variants as one file, and makes missing folders. It
  /// refuses to replace the ONNX files that the engine was compiled from.
  void save(const std::filesystem::path& path) const;
  /// Writes the ONNX model with the current weights. Initializers that were external go to `path` with ".data" added.
  void saveModel(const std::filesystem::path& path) const;

  ModelSummary summary() const;
  /// A copy of the model that was compiled, with its original weights.
  Model model() const;
  /// Another engine like this one, which returns those tensors as the model has them. It uses no cache.
  Engine withOutputs(std::vector<std::string> names) const;

  /// Returns the outputs, in order. A feed that no executable so far can take compiles another variant.
  NamedTensors run(const NamedTensors& feed, const RunOptions& options = {}) const;
  /// Writes to those outputs that `outputs` already holds, and adds the others. Given them all, it allocates nothing.
  /// A given tensor must have the output's type and shape, and may not overlap an input or another output.
  void run(const NamedTensors& feed, NamedTensors& outputs, const RunOptions& options = {}) const;
  /// Runs on a thread of its own. Borrowed tensors must stay valid and unchanged until the future is ready.
  std::future<NamedTensors> runAsync(NamedTensors feed, RunOptions options = {}) const;

  /// Takes the first-run costs of those input shapes now: compiling, planning, memory and threads. Inputs that are
  /// left out get their example shapes.
  void warmUp(const std::map<std::string, Shape>& shapes = {}) const;

  /// The initializers of the model's main graph.
  std::vector<TensorSpec> weights() const;
  /// A copy of one's current value.
  Tensor readWeight(const std::string& name) const { return readWeights({name}).at(name); }
  /// The same for several, with one pass over the model.
  NamedTensors readWeights(const std::vector<std::string>& names) const;
  /// Copies in new values, all or none, and derives again only what depends on them. It compiles nothing, and needs
  /// `constantWeights = false`. Runs in progress finish with the old values. A weight that decides a shape is refused.
  void setWeights(const NamedTensors& values) const;

  /// The inputs that a run must be fed.
  std::vector<TensorSpec> inputs() const;
  std::vector<TensorSpec> outputs() const;
  /// Every tensor of the model, also those that were fused away.
  std::vector<TensorSpec> tensors() const;
  /// The shapes that the engine is tuned for: `CompileOptions::shapes`, and defaults for the rest. Shapes that are
  /// `given` take the place of those, and pass their sizes on to the axes of the same name.
  std::map<std::string, Shape> exampleShapes(const std::map<std::string, Shape>& given = {}) const;

  /// The options in force, with defaults filled in.
  const CompileOptions& options() const;
  /// JSON on the executable and on the shapes of the latest run. docs/engine.md lists the fields.
  std::string report() const;
  /// JSON on where the time of a run goes: each step's median over `runs` runs, and its work, against this machine's
  /// peaks, which it measures first. For a tile accelerator it has the cycles of one run. docs/tools.md lists the
  /// fields.
  std::string profile(const NamedTensors& feed, int runs = 15) const;
  /// The graph of core ops at the example shapes, as text: after "import", after one of docs/passes.md and those above
  /// it, or after "all".
  std::string graphAfter(const std::string& pass = "all") const;

 private:
  friend class Stream;
  Tensor emptyState(const std::string& input, const NamedTensors& feed) const;
  /// A variant that takes the feed, if there is one already.
  std::optional<session::Selection> findVariant(const NamedTensors& feed) const;
  /// For a variant with no sizes that depend on data. Outputs that continue inputs may share their memory.
  void runInPlace(const session::Selection& selection, const NamedTensors& feed, NamedTensors& outputs,
                  const RunOptions& options) const;

  class State;
  explicit Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// The instruction sets that this processor can run, narrowest first: "baseline", "avx2", "avx512".
std::vector<std::string> instructionSets();

/// The rewrites that `CompileOptions::disabledPasses` can name: those of docs/passes.md that a model can run without,
/// and the CPU's "fuseBands", "fuseElementwise", "pairProducts", "updateInPlace" and "winograd".
std::vector<std::string> optionalPasses();

}  // namespace willow
