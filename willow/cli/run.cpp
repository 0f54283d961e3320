// `willow run`: runs a model once, or once for each file of a folder, and shows or saves its outputs.
#include <fmt/core.h>

#include <deque>

#include "elements.hpp"
#include "report.hpp"
#include "saving.hpp"
#include "status_line.hpp"
#include "willow/labels.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

namespace fs = std::filesystem;

constexpr Manual kManual{R"(Usage: willow run MODEL [OPTIONS]

Compiles an ONNX model or loads an exported executable, runs it, and prints a summary of each
output. An input that is not given gets random values: from 0 to 1, or 0 or 1 for integers.
One --input may be a folder, for a run on each of its files. On a tile accelerator it also
prints the cycles, and the memory of the fullest tile.
)",
                         R"(  willow run classifier.onnx --input tiger.jpg --labels classes.txt
  willow run style.onnx --input photo.jpg --output-range 0,255 --save styled.png
  willow run style.onnx --input photos --output-range 0,255 --save styled --save-as jpg
  willow run model.onnx --input tokens=tokens.npy --input mask=mask.npy --save results
  willow run model.onnx --shape input=1x3x224x224 --device ipu2:2 --offline
)"};

constexpr size_t kBarWidth = 30;
/// Files that are read at once. Each holds a decoded picture.
constexpr size_t kReadAhead = 4;

class Run {
 public:
  bool parse(const Arguments& arguments) {
    CommandLine line(kManual);
    feed_.declare(line);
    fs::path labelFile;
    line.option("labels", "FILE", labelFile, "print the top classes, by the lines of this file");
    line.option("top", "N", top_, "how many (default: 5)");
    saver_.declare(line);
    line.option("report", "FILE", reportFile_, "write the engine's report, as JSON");
    if (!model_.parse(line, arguments, "output,o")) return false;
    if (!labelFile.empty()) labels_ = readLabels(labelFile);

    for (Source& source : feed_.sources) {
      if (!fs::is_directory(source.path)) continue;
      if (varied_) throw UsageError("only one --input may be a folder");
      varied_ = &source;
      files_ = filesIn(source.path);
    }
    saver_.prepare(model_, files_);
    if (!saver_.isWanted() && reportFile_.empty()) return true;
    Paths sources = feed_.sourcesWith(model_);
    sources.insert(sources.end(), files_.begin(), files_.end());
    sources.push_back(labelFile);
    saver_.spare(sources, reportFile_);
    return true;
  }

  void run() {
    const Engine engine = varied_ ? runFolder() : runOnce();
    fmt::print("{}", Report::of(engine).tileFigures);
    saveReport(engine, reportFile_);
  }

 private:
  Engine open(std::span<Given> tensors) {
    fitModelTo(tensors, model_);
    const Stopwatch opening;
    Engine engine = model_.open();
    logOpening(engine, model_.path, opening);
    return engine;
  }

  Engine runOnce() {
    std::vector<Given> tensors = feed_.read(model_);
    Engine engine = open(tensors);
    const NamedTensors feed = feed_.feed(tensors, engine, model_);
    std::map<std::string, Shape> shapes;
    for (const auto& [name, tensor] : feed) {
      const auto given = std::ranges::find(tensors, name, &Given::input);
      fmt::print(stderr, "Input '{}': {}, {}\n", printable(name), tensor.describe(),
                 given == tensors.end() ? "random" : "from " + printable(given->path.string()));
      shapes[name] = tensor.shape();
    }
    if (model_.options.tile.offline) {
      engine.warmUp(shapes);
      if (Report::of(engine).tileFigures.empty())
        throw Error(fmt::format("--offline estimates for a tile accelerator, but no part of {} runs on it",
                                model_.path.string()));
      return engine;
    }
    const Stopwatch running;
    const NamedTensors outputs = engine.run(feed);
    fmt::print(stderr, "First run in {:.2f} ms\n", running.milliseconds());
    fmt::print("{}", describe(outputs));
    saver_.save(engine, outputs);
    return engine;
  }

  /// A file that fails is named, and the others go on.
  Engine runFolder() {
    if (model_.options.tile.offline) throw UsageError("--offline runs nothing, so it takes no folder");
    std::vector<std::vector<Given>> fixed;
    for (const Source& source : feed_.sources)
      fixed.push_back(&source == varied_ ? std::vector<Given>() : source.read());

    // Decoding a picture takes longer than many a model does, so the next ones are read meanwhile.
    std::deque<std::future<std::vector<Given>>> reading;
    std::optional<Engine> engine;
    for (size_t i = 0; i < files_.size(); ++i) {
      while (reading.size() < std::min(kReadAhead, files_.size() - i)) {
        Source source = *varied_;
        source.path = files_[i + reading.size()];
        reading.push_back(std::async(std::launch::async, &Source::read, source, 1));
      }
      const bool isRead = attempt([&] { fixed[varied_ - feed_.sources.data()] = reading.front().get(); });
      reading.pop_front();
      if (!isRead) continue;
      std::vector<Given> tensors;
      for (const std::vector<Given>& some : fixed) std::ranges::copy(some, std::back_inserter(tensors));
      if (!engine) engine = open(tensors);
      attempt([&] { runFile(*engine, tensors, files_[i]); }, files_[i].string() + ": ");
      showProgress(i + 1);
    }
    StatusLine::show("");
    if (failures_ > 0) throw Error(fmt::format("{} of the {} files failed", failures_, files_.size()));
    return *engine;
  }

  void runFile(const Engine& engine, std::span<Given> tensors, const fs::path& file) {
    const NamedTensors outputs = engine.run(feed_.feed(tensors, engine, model_));
    saver_.save(engine, outputs, file);
    const std::string text = describe(outputs);
    StatusLine::show("");
    if (!saver_.isWanted() || !labels_.empty()) fmt::print("{}:\n{}", printable(file.string()), text);
  }

  bool attempt(const std::function<void()>& step, const std::string& place = "") {
    try {
      step();
      return true;
    } catch (const Error& error) {
      StatusLine::show("");
      fmt::print(stderr, "willow: {}{}\n", printable(place), error.what());
      ++failures_;
      return false;
    }
  }

  void showProgress(size_t done) const {
    StatusLine::show(fmt::format("[{:<{}}] {} of {}", std::string(kBarWidth * done / files_.size(), '#'), kBarWidth,
                                 done, files_.size()));
  }

  std::string describe(const NamedTensors& outputs) const {
    std::string text;
    if (labels_.empty()) {
      for (const auto& [name, tensor] : outputs)
        text += fmt::format("Output '{}': {}\n{}", printable(name), tensor.describe(), summarize(tensor, "  "));
      return text;
    }
    const auto hasClasses = [&](const NamedTensor& output) {
      return std::ranges::count(output.tensor.shape(), labels_.size()) > 0;
    };
    const auto scores = std::ranges::find_if(outputs, hasClasses);
    for (const auto& item : topClasses((scores == outputs.end() ? outputs[0] : *scores).tensor, labels_, top_)) {
      if (!text.empty()) text += '\n';
      for (const auto& [index, label, probability] : item)
        text += fmt::format("{:<32} {:5.1f}%  class {}\n", printable(label), 100 * probability, index);
    }
    return text;
  }

  ModelArguments model_;
  FeedArguments feed_;
  Saver saver_;
  fs::path reportFile_;
  std::vector<std::string> labels_;
  int top_ = 5;
  /// The source that is a folder, if any, and its files.
  const Source* varied_ = nullptr;
  std::vector<fs::path> files_;
  int failures_ = 0;
};

}  // namespace

void runCommand(const Arguments& arguments) {
  if (Run run; run.parse(arguments)) run.run();
}

}  // namespace willow::cli
