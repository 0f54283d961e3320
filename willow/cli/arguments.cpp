// Parses the subcommands' arguments. This is the only user of Boost's program_options, which is slow to compile.
#include "arguments.hpp"

#include <fmt/core.h>

#include <boost/program_options.hpp>
#include <charconv>
#include <cstdlib>
#include <iostream>

namespace willow::cli {
namespace {

namespace po = boost::program_options;

struct Manual {
  std::string_view usage;
  std::string_view examples;
  /// What to say if there is more than one argument besides the options.
  std::string_view tooMany;
};

constexpr Manual kRunManual{R"(Usage: willow run MODEL [OPTIONS]

Compiles an ONNX model or loads an exported executable, runs it once, and prints a summary of
each output. An input that is not given gets random values: from 0 to 1, or 0 or 1 for integers.
On a tile accelerator it also prints the cycles, and the memory of the fullest tile.
)",
                            R"(  willow run model.onnx --shape input=1x3x224x224
  willow run model.onnx --input tokens=tokens.npy --input mask=mask.npy --save results
  willow run model.willow --input picture.npy
  willow run model.onnx --device ipu2:2 --pipelining --offline --report report.json
)",
                            "give one model, and --input before each input file"};

constexpr Manual kCompileManual{R"(Usage: willow compile MODEL -o FILE [OPTIONS]

Compiles an ONNX model, and exports it as one file for `willow run` and `willow.load`. Given
an exported file, it exports that again, compiled for this release and this processor.
)",
                                R"(  willow compile model.onnx -o model.willow --shape input=1x3x224x224
  willow compile model.onnx -o model.willow --instruction-set avx2
  willow compile model.onnx -o model.willow --device ipu2
)",
                                "give one model, and -o before the file to write"};

constexpr Manual kCacheManual{R"(Usage: willow cache list | clear [OPTIONS]

`list` shows the engine cache's entries, the most recently used first. `clear` removes them,
which harms no running engine. Other files in the folder are left alone.
)",
                              R"(  willow cache list
  willow cache clear --cache-dir ~/.cache/my-service
)",
                              "give either list or clear, and --cache-dir before a folder"};

constexpr unsigned kHelpColumns = 100;

/// Reads "NAME=1x3x224x224". Commas serve as well as x, and a scalar has no sizes.
std::pair<std::string, Shape> parseShape(const std::string& argument) {
  const auto malformed = [&] {
    return UsageError(fmt::format("--shape takes a form such as input=1x3x224x224, but got '{}'", argument));
  };
  const size_t split = argument.rfind('=');
  if (split == std::string::npos || split == 0) throw malformed();

  Shape shape;
  const char* end = argument.data() + argument.size();
  for (const char* next = argument.data() + split + 1; next != end;) {
    if (!shape.empty() && *next != 'x' && *next != ',') throw malformed();
    const char* digits = shape.empty() ? next : next + 1;
    const auto [stop, status] = std::from_chars(digits, end, shape.emplace_back());
    if (status != std::errc() || shape.back() < 0) throw malformed();
    next = stop;
  }
  return {argument.substr(0, split), shape};
}

Sharding parseSharding(const std::string& argument) {
  if (argument == "auto") return Sharding::Auto;
  if (argument == "manual") return Sharding::Manual;
  if (argument == "off") return Sharding::Off;
  throw UsageError(fmt::format("--sharding takes auto, manual or off, but got '{}'", argument));
}

/// A path is read as a string, because reading it from a stream would stop at a space.
po::typed_value<std::string>* pathValue(std::filesystem::path& path) {
  return po::value<std::string>()->notifier([&path](const std::string& text) { path = text; });
}

/// `operand` takes the one argument that is not an option.
std::optional<po::variables_map> parse(const Arguments& arguments, const Manual& manual, po::options_description& shown,
                                       const po::value_semantic* operand) {
  shown.add_options()("help,h", "print this");
  po::options_description all;
  all.add(shown).add_options()("operand", operand);
  po::positional_options_description positions;
  positions.add("operand", 1);

  try {
    // With abbreviations, each new option could break a command line that works today.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    po::variables_map given;
    po::store(po::command_line_parser(arguments).options(all).positional(positions).style(style).run(), given);
    if (given.contains("help")) {
      std::cout << manual.usage << '\n' << shown << "\nExamples:\n" << manual.examples;
      return std::nullopt;
    }
    po::notify(given);
    return given;
  } catch (const po::too_many_positional_options_error&) {
    throw UsageError(std::string(manual.tooMany));
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
}

po::options_description tileOptions(TileOptions& options) {
  const auto setSharding = [&options](const std::string& text) { options.sharding = parseSharding(text); };
  po::options_description description("For a tile accelerator", kHelpColumns);
  auto add = description.add_options();
  add("sharding", po::value<std::string>()->value_name("MODE")->notifier(setSharding),
      "how nodes are given to chips: auto (the default), manual or off");
  add("pipelining", po::bool_switch(&options.pipelining), "each chip starts on the next batch as soon as it is free");
  add("replicas", po::value(&options.replicas)->value_name("N"), "copies of the model, which share the chips");
  add("stream-weights", po::bool_switch(&options.streamWeights), "keep the weights on the host until each use");
  add("offline", po::bool_switch(&options.offline), "estimate cycles and memory, and run nothing");
  return description;
}

void addCompileOptions(po::options_description& description, ModelArguments& model, const char* outputOption) {
  CompileOptions& options = model.options;
  const auto setShapes = [&options](const Arguments& shapes) {
    for (const std::string& argument : shapes) {
      auto [name, shape] = parseShape(argument);
      options.shapes[name] = std::move(shape);
    }
  };
  auto add = description.add_options();
  add("shape", po::value<Arguments>()->value_name("NAME=1x3x224x224")->notifier(setShapes),
      "an input's shape, to tune for. May be repeated");
  add("fix-shapes", po::bool_switch(&options.fixShapes), "allow only the shapes that --shape gives");
  add(outputOption, po::value(&options.outputs)->value_name("NAME"),
      "any tensor of the model, to return in place of its outputs. May be repeated");
  add("device", po::value(&options.device)->value_name("NAME"),
      "cpu (the default), reference, or a simulated tile accelerator: ipu1, ipu2, bow, ipu21, the same with a count "
      "of chips (ipu2:4), or FILE.json");
  add("threads", po::value(&options.threads)->value_name("N"), "default: as many as the process has cores");
  add("precision", po::value(&options.precision)->value_name("NAME"), "full (the default) or half");
  add("instruction-set", po::value(&options.instructionSet)->value_name("NAME"),
      "baseline, avx2 or avx512 (default: the widest that the processor has)");
  add("disable-pass", po::value(&options.disabledPasses)->value_name("NAME"),
      "a rewrite to leave out. May be repeated");
  add("cache-dir", pathValue(options.cacheDir)->value_name("DIR"),
      "the engine cache (default: WILLOW_CACHE_DIR, or none)");
  add("report", pathValue(model.reportFile)->value_name("FILE"), "write the engine's report, as JSON");
  description.add(tileOptions(options.tile));
}

/// Parses a command line whose operand is a model. Returns false if it printed the help.
bool parseWithModel(const Arguments& arguments, const Manual& manual, po::options_description& shown,
                    ModelArguments& model) {
  const std::optional<po::variables_map> given = parse(arguments, manual, shown, pathValue(model.path));
  if (!given) return false;
  if (model.path.empty()) throw UsageError("no model is given");
  model.exported = Engine::isExecutable(model.path);
  for (const char* kept : {"fix-shapes", "output", "device", "precision", "disable-pass", "sharding", "pipelining",
                           "replicas", "stream-weights"}) {
    if (model.exported && given->contains(kept) && !given->at(kept).defaulted()) {
      throw UsageError(fmt::format("--{} was settled when {} was exported", kept, model.path.string()));
    }
  }
  std::error_code absent;
  if (std::filesystem::equivalent(model.path, model.reportFile, absent)) {
    throw UsageError("--report would replace the model");
  }
  return true;
}

}  // namespace

std::optional<RunArguments> parseRunArguments(const Arguments& arguments) {
  RunArguments run;
  po::options_description shown("Options", kHelpColumns);
  auto add = shown.add_options();
  add("input,i", po::value(&run.inputs)->value_name("[NAME=]FILE"),
      "an input, from a .npy or .pb file. Without NAME it goes to the input that a .pb file names, or else to the "
      "next one. May be repeated");
  add("seed", po::value(&run.seed)->value_name("N"), "for the random inputs (default: 0)");
  add("save", pathValue(run.saveFolder)->value_name("DIR"), "write each output to a .npy file in DIR");
  addCompileOptions(shown, run.model, "output,o");
  if (!parseWithModel(arguments, kRunManual, shown, run.model)) return std::nullopt;
  if (run.model.options.tile.offline && !run.saveFolder.empty())
    throw UsageError("--offline gives no outputs to --save");
  return run;
}

std::optional<CompileArguments> parseCompileArguments(const Arguments& arguments) {
  CompileArguments compile;
  po::options_description shown("Options", kHelpColumns);
  shown.add_options()("save,o", pathValue(compile.destination)->value_name("FILE"), "the executable to write");
  addCompileOptions(shown, compile.model, "output");
  if (!parseWithModel(arguments, kCompileManual, shown, compile.model)) return std::nullopt;
  if (compile.destination.empty()) throw UsageError("no file to write is given: use -o FILE");
  return compile;
}

std::optional<CacheArguments> parseCacheArguments(const Arguments& arguments) {
  CacheArguments cache;
  if (const char* folder = std::getenv("WILLOW_CACHE_DIR")) cache.folder = folder;
  std::string action;
  po::options_description shown("Options", kHelpColumns);
  shown.add_options()("cache-dir", pathValue(cache.folder)->value_name("DIR"), "default: WILLOW_CACHE_DIR");
  if (!parse(arguments, kCacheManual, shown, po::value(&action))) return std::nullopt;
  if (action != "list" && action != "clear") throw UsageError("give either list or clear");
  if (cache.folder.empty()) throw UsageError("no cache folder is known: use --cache-dir, or set WILLOW_CACHE_DIR");
  cache.clear = action == "clear";
  return cache;
}

}  // namespace willow::cli
