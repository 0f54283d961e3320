// Parses the command line of `willow run`.
#include "run_options.hpp"

#include <fmt/core.h>

#include <boost/program_options.hpp>
#include <charconv>
#include <iostream>

namespace willow::cli {
namespace {

namespace po = boost::program_options;

constexpr std::string_view kUsage = R"(Usage: willow run MODEL [OPTIONS]

Compiles an ONNX model, runs it once, and prints a summary of each output. An input
that is not given gets random values: from 0 to 1, or 0 or 1 for integers.

)";

constexpr std::string_view kExamples = R"(
Examples:
  willow run model.onnx --shape input=1x3x224x224
  willow run model.onnx --input tokens=tokens.npy --input mask=mask.npy --save results
)";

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

/// A path is read as a string, because reading it from a stream would stop at a space.
po::typed_value<std::string>* pathValue(std::filesystem::path& path) {
  return po::value<std::string>()->notifier([&path](const std::string& text) { path = text; });
}

po::options_description describeOptions(RunOptions& options) {
  CompileOptions& compile = options.compile;
  const auto setShapes = [&compile](const Arguments& shapes) {
    for (const std::string& argument : shapes) {
      auto [name, shape] = parseShape(argument);
      compile.shapes[name] = std::move(shape);
    }
  };

  po::options_description description("Options", kHelpColumns);
  auto add = description.add_options();
  add("input,i", po::value(&options.inputs)->value_name("[NAME=]FILE"),
      "an input, from a .npy or .pb file. Without NAME it goes to the input that a .pb file names, or else to the "
      "next one. May be repeated");
  add("shape", po::value<Arguments>()->value_name("NAME=1x3x224x224")->notifier(setShapes),
      "an input's shape, to tune for and for its random values. May be repeated");
  add("output,o", po::value(&compile.outputs)->value_name("NAME"),
      "any tensor of the model, to return in place of its outputs. May be repeated");
  add("save", pathValue(options.saveFolder)->value_name("DIR"), "write each output to a .npy file in DIR");
  add("seed", po::value(&options.seed)->value_name("N"), "for the random inputs (default: 0)");
  add("device", po::value(&compile.device)->value_name("NAME"), "cpu (the default) or reference");
  add("threads", po::value(&compile.threads)->value_name("N"), "default: as many as the process has cores");
  add("precision", po::value(&compile.precision)->value_name("NAME"), "full (the default) or half");
  add("instruction-set", po::value(&compile.instructionSet)->value_name("NAME"),
      "baseline, avx2 or avx512 (default: the widest that the processor has)");
  add("cache-dir", pathValue(compile.cacheDir)->value_name("DIR"),
      "the engine cache (default: WILLOW_CACHE_DIR, or none)");
  add("help,h", "print this");
  return description;
}

}  // namespace

std::optional<RunOptions> parseRunOptions(const Arguments& arguments) {
  RunOptions options;
  const po::options_description shown = describeOptions(options);
  po::options_description all;
  all.add(shown).add_options()("model", pathValue(options.model));
  po::positional_options_description positions;
  positions.add("model", 1);

  try {
    // With abbreviations, each new option could break a command line that works today.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    po::variables_map given;
    po::store(po::command_line_parser(arguments).options(all).positional(positions).style(style).run(), given);
    if (given.contains("help")) {
      std::cout << kUsage << shown << kExamples;
      return std::nullopt;
    }
    po::notify(given);
  } catch (const po::too_many_positional_options_error&) {
    throw UsageError("give one model, and --input before each input file");
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
  if (options.model.empty()) throw UsageError("no model is given");
  return options;
}

}  // namespace willow::cli
