#include "model_arguments.hpp"

#include <fmt/core.h>

#include "status_line.hpp"

namespace willow::cli {
namespace {

const Arguments kLayouts{"auto", "nchw", "nhwc"};

void addCompileOptions(CommandLine& line, CompileOptions& options, const char* outputOption) {
  line.group("Compiling");
  addShapeOption(line, options.shapes, "an input's shape, to tune for");
  line.flag("fix-shapes", options.fixShapes, "allow only the shapes that --shape gives");
  line.option(outputOption, "NAME", options.outputs, "any tensor of the model, to return in place of its outputs");
  line.option("device", "NAME", options.device,
              "cpu (the default), reference, or a simulated tile accelerator: ipu1, ipu2, bow, ipu21, the same with a "
              "count of chips (ipu2:4), or FILE.json");
  line.option("threads", "N", options.threads, "default: as many as the process has cores");
  line.option("precision", "NAME", options.precision, "full (the default) or half");
  line.option("instruction-set", "NAME", options.instructionSet,
              "baseline, avx2 or avx512 (default: the widest that the processor has)");
  line.option("disable-pass", "NAME", options.disabledPasses, "a rewrite to leave out");
  line.option("cache-dir", "DIR", options.cacheDir, "the engine cache (default: WILLOW_CACHE_DIR, or none)");
}

void addTileOptions(CommandLine& line, TileOptions& options) {
  line.group("For a tile accelerator");
  line.choice("sharding", options.sharding, {"auto", "manual", "off"},
              "how nodes are given to chips: auto (the default), manual or off");
  line.flag("pipelining", options.pipelining, "each chip starts on the next batch as soon as it is free");
  line.option("replicas", "N", options.replicas, "copies of the model, which share the chips");
  line.flag("stream-weights", options.streamWeights, "keep the weights on the host until each use");
  line.flag("offline", options.offline, "estimate cycles and memory, and run nothing");
}

CommandLine::Setter rangeSetter(PictureCoding& coding) {
  return [&coding](const std::string& text) {
    const std::vector<double> ends = parseNumbers<double>(text);
    if (ends.size() != 2) throw UsageError("takes two numbers, as in 0,255");
    coding.range = {ends[0], ends[1]};
  };
}

CommandLine::Setter listSetter(std::vector<double>& numbers) {
  return [&numbers](const std::string& text) { numbers = parseNumbers<double>(text); };
}

void addPictureOptions(CommandLine& line, PictureInput& input, PictureCoding& output) {
  line.group("For pictures");
  line.option("size", "WIDTHxHEIGHT", "what to scale to, where the model leaves it open (default: the picture's own)",
              [&input](const std::string& text) {
                const std::vector<int64_t> sides = parseNumbers<int64_t>(text);
                if (sides.size() != 2) throw UsageError("takes a form such as 320x240");
                input.width = sides[0];
                input.height = sides[1];
              });
  line.choice("fit", input.fit, {"stretch", "crop", "letterbox"}, "stretch (the default), crop or letterbox");
  line.option("fill", "LEVEL", input.fill, "of a letterbox's bars, from 0 (the default) to 255");
  line.option("range", "LOW,HIGH", "what the model takes for black and white (default: 0,1, or 0,255 for integers)",
              rangeSetter(input.coding));
  line.option("mean", "R,G,B", "taken off after that, in the model's order of channels", listSetter(input.coding.mean));
  line.option("deviation", "R,G,B", "divided by after that", listSetter(input.coding.deviation));
  line.flag("bgr", input.coding.bgr, "the model takes blue first");
  line.choice("layout", input.coding.layout, kLayouts, "nchw or nhwc (default: by the model's sizes)");
  line.choice("pixels", input.pixels, {"rgb", "bgr", "nv12", "i420"},
              "what arrays of pixels hold: rgb (the default), bgr, nv12 or i420");
  line.option("output-range", "LOW,HIGH", "as --range, for outputs", rangeSetter(output));
  line.option("output-mean", "R,G,B", "as --mean, for outputs", listSetter(output.mean));
  line.option("output-deviation", "R,G,B", "as --deviation, for outputs", listSetter(output.deviation));
  line.flag("output-bgr", output.bgr, "as --bgr, for outputs");
  line.choice("output-layout", output.layout, kLayouts, "as --layout, for outputs");
}

void refuseWhatWasSettled(const CommandLine& line, const std::filesystem::path& path) {
  for (const char* kept :
       {"fix-shapes",   "output",   "device",         "precision",   "disable-pass",     "sharding",
        "pipelining",   "replicas", "stream-weights", "picture",     "picture-output",   "size",
        "fit",          "fill",     "range",          "mean",        "deviation",        "bgr",
        "layout",       "pixels",   "output-range",   "output-mean", "output-deviation", "output-bgr",
        "output-layout"}) {
    if (line.has(kept)) throw UsageError(fmt::format("--{} was settled when {} was exported", kept, path.string()));
  }
}

}  // namespace

void addShapeOption(CommandLine& line, std::map<std::string, Shape>& shapes, const char* help) {
  const auto set = [&shapes](const std::string& text) {
    const size_t split = text.rfind('=');
    if (split == std::string::npos || split == 0 || text.find('-', split) != std::string::npos)
      throw UsageError("takes a form such as input=1x3x224x224");
    shapes[text.substr(0, split)] = parseNumbers<int64_t>(std::string_view(text).substr(split + 1));
  };
  line.option("shape", "NAME=1x3x224x224", help, set, true);
}

bool ModelArguments::parse(CommandLine& line, const Arguments& arguments, const char* outputOption) {
  Arguments pictures, pictureOutputs;
  addCompileOptions(line, options, outputOption);
  line.option("extension", "FILE.so", libraries, "a library of custom ops and rewrites");
  addPictureOptions(line, pictureInput, pictureOutput);
  line.option("picture", "NAME", pictures,
              "an input that takes pictures. One that is fed a picture's file does anyway");
  line.option("picture-output", "NAME", pictureOutputs, "an output that gives pictures");
  addTileOptions(line, options.tile);
  if (!line.parse(arguments)) return false;

  path = line.operand();
  if (path.empty()) throw UsageError("no model is given");
  exported = Engine::isExecutable(path);
  if (exported) refuseWhatWasSettled(line, path);
  for (const std::string& library : libraries) options.extensions.load(library);
  for (const std::string& name : pictures) takePictures(name);
  for (const std::string& name : pictureOutputs) options.pictureOutputs[name] = pictureOutput;
  return true;
}

void ModelArguments::takePictures(const std::string& input) {
  PictureInput& picture = options.pictureInputs.emplace(input, pictureInput).first->second;
  const auto shape = options.shapes.extract(input);
  if (!shape) return;
  const Shape& sizes = shape.mapped();
  if (sizes.size() < 3) throw UsageError(fmt::format("the shape of '{}' is not that of a picture", input));
  const size_t height = sizes.size() - (sizes.back() == 1 || sizes.back() == 3 ? 3 : 2);
  picture.height = sizes[height];
  picture.width = sizes[height + 1];
}

Paths ModelArguments::sources() const {
  Paths files = exported ? Paths{path} : filesOfModel(path);
  files.insert(files.end(), libraries.begin(), libraries.end());
  // A machine's description may come with a count of chips.
  if (const size_t end = options.device.rfind(".json"); end != std::string::npos)
    files.emplace_back(options.device.substr(0, end) + ".json");
  return files;
}

Engine ModelArguments::open() const {
  const StatusLine status;
  CompileOptions watched = options;
  watched.progress = [](double done, std::string_view stage) {
    StatusLine::show(done < 1 ? fmt::format("Compiling: {:3.0f}%, {}", 100 * done, stage) : "");
  };
  return Engine::open(path, watched);
}

}  // namespace willow::cli
