// `willow profile`: shows where the time of a run goes.
#include "willow/profile.hpp"

#include <fmt/core.h>

#include "feed.hpp"
#include "willow/tensorfile.hpp"

namespace willow::cli {
namespace {

constexpr Manual kManual{R"(Usage: willow profile MODEL [OPTIONS]

Prints the slowest layers under the model's own names. On the CPU each has its share of this
machine's peak, in arithmetic or in bandwidth, whichever binds it: Winograd convolution and
narrow numbers can pass 100%. On a tile accelerator each has its cycles, by phase.
)",
                         R"(  willow profile model.onnx --html profile.html
  willow profile model.onnx --device ipu2 --trace trace.json --rows 0
)"};

}  // namespace

void profileCommand(const Arguments& arguments) {
  int runs = 15, rows = 20;
  bool asJson = false;
  std::filesystem::path page, trace;
  FeedArguments feed;
  CommandLine line(kManual);
  feed.declare(line);
  line.option("runs", "N", runs, "how many runs to take medians of (default: 15)");
  line.option("rows", "N", rows, "how many layers to list (default: 20), or 0 for all");
  line.option("html", "FILE", page, "write a page with the timeline and the memory plan");
  line.option("trace", "FILE", trace, "write a trace for Perfetto");
  line.flag("json", asJson, "print JSON in place of the table");
  ModelArguments model;
  if (!model.parse(line, arguments)) return;
  if (!page.empty() || !trace.empty()) prepareDestinations({page, trace}, feed.sourcesWith(model));

  std::vector<Given> tensors = feed.read(model);
  fitModelTo(tensors, model);
  const Engine engine = model.open();
  const std::string profile = engine.profile(feed.feed(tensors, engine, model), runs);
  fmt::print("{}", asJson ? profile + '\n' : profileTable(profile, rows));
  if (!page.empty()) writeFile(page, profilePage(profile));
  if (!trace.empty()) writeFile(trace, profileTrace(profile));
}

}  // namespace willow::cli
