// What the runtime promises of a whole engine: its cache, its threads and its memory.
#include <sys/wait.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <fstream>
#include <thread>

#include "allocations.hpp"
#include "network.hpp"
#include "willow/cache.hpp"
#include "willow/tensorfile.hpp"

using namespace willow;
using namespace willow::test;
namespace fs = std::filesystem;

namespace {

std::string contentOf(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

fs::path executableIn(const TemporaryFolder& folder) {
  const std::vector<CacheEntry> entries = listCache(folder.path);
  BOOST_REQUIRE(std::ranges::count(entries, "executable", &CacheEntry::kind) == 1);
  return std::ranges::find(entries, "executable", &CacheEntry::kind)->path;
}

double processorSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void checkSteadyState(const Engine& engine, const NamedTensors& feed) {
  NamedTensors outputs = engine.run(feed);
  BOOST_TEST(allocationsOf([&] { engine.run(feed, outputs); }).count == 0);

  const Allocations ofOutputs = allocationsOf([&] {
    NamedTensors fresh;
    fresh.reserve(outputs.size());
    for (const auto& [name, tensor] : outputs) fresh.set(name, Tensor(tensor.type(), tensor.shape()));
  });
  const Allocations ofRun = allocationsOf([&] { engine.run(feed); });
  BOOST_TEST(ofOutputs.count > 0);
  BOOST_TEST(ofRun.count == ofOutputs.count);
  BOOST_TEST(ofRun.bytes == ofOutputs.bytes);
}

fs::path modelsFolder() {
  const char* given = std::getenv("WILLOW_TEST_MODELS");
  return given ? given : WILLOW_DEFAULT_MODELS;
}

boost::test_tools::assertion_result hasModelsOrNeedsThem(boost::unit_test::test_unit_id /*test*/) {
  const char* ci = std::getenv("CI");
  return fs::exists(modelsFolder()) || (ci && std::string_view(ci) == "true");
}

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_second_session_compiles_nothing_and_gives_the_same_bits, Network) {
  const Tensor first(DataType::FLOAT, {2, 96});
  const nlohmann::json compiled = runSession(2, first);
  BOOST_TEST((compiled.at("cache") == "miss" && compiled.at("compiles") == 1));
  BOOST_TEST(std::accumulate(first.values<float>().begin(), first.values<float>().end(), 0.0) == 2,
             boost::test_tools::tolerance(1e-5));
  for (const int threads : {2, 1, 3, 8}) {
    const Tensor again = uniform(first.shape(), -1, 0, 1);
    const nlohmann::json report = runSession(threads, again);
    BOOST_TEST((report.at("cache") == "hit" && report.at("compiles") == 0 && report.at("threads") == threads));
    BOOST_TEST(sameBits(again, first));
  }
}

BOOST_FIXTURE_TEST_CASE(compiling_gives_the_same_bytes_with_any_thread_count, Network) {
  const TemporaryFolder other;
  Engine::compileBytes(model, {.threads = 1, .cacheDir = folder.path});
  Engine::compileBytes(model, {.threads = 5, .cacheDir = other.path});
  BOOST_TEST((contentOf(executableIn(folder)) == contentOf(executableIn(other))));
}

BOOST_FIXTURE_TEST_CASE(a_damaged_entry_is_compiled_again, Network) {
  const Tensor expected = Engine::compileBytes(model, {.cacheDir = folder.path}).run(feed).at(y);
  const fs::path entry = executableIn(folder);
  const std::string whole = contentOf(entry);
  for (const size_t place : {size_t{0}, size_t{9}, size_t{33}, size_t{1000}, size_t{4100}, whole.size() - 1}) {
    std::string flipped = whole;
    flipped[place] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, place)}) {
      fs::remove(entry);
      std::ofstream(entry) << damaged;
      const Engine engine = Engine::compileBytes(model, {.cacheDir = folder.path});
      BOOST_TEST(reportOf(engine).at("cache") == "miss");
      BOOST_TEST(sameBits(engine.run(feed).at(y), expected));
      BOOST_TEST((contentOf(entry) == whole));
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_child_forked_after_a_run_can_run, Network) {
  const Engine engine = Engine::compileBytes(model, {.threads = 2});
  const Tensor expected = engine.run(feed).at(y);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool right = sameBits(engine.run(feed).at(y), expected);
    const bool hasWorker = std::distance(fs::directory_iterator("/proc/self/task"), {}) == 2;
    _exit(right && hasWorker ? 0 : 1);
  }
  int status = -1;
  BOOST_TEST(waitpid(child, &status, 0) == child);
  BOOST_TEST(status == 0);
  BOOST_TEST(sameBits(engine.run(feed).at(y), expected));
}

BOOST_FIXTURE_TEST_CASE(an_idle_engine_uses_no_processor_time, Network) {
  const Engine engine = Engine::compileBytes(model, {.threads = 4});
  engine.run(feed);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const double before = processorSeconds();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  // One spinning worker would use 0.5 s. This thread's own sleeping and waking takes microseconds.
  BOOST_TEST(processorSeconds() - before < 0.002);
}

BOOST_FIXTURE_TEST_CASE(given_output_buffers_are_checked, Network) {
  const Engine engine = Engine::compileBytes(model);
  for (NamedTensors outputs :
       {NamedTensors{{y, Tensor(DataType::FLOAT, {2, 95})}}, NamedTensors{{"other", Tensor(DataType::FLOAT, {2, 96})}},
        NamedTensors{{y, Tensor::borrow(DataType::FLOAT, {2, 96}, feed.at(x).data())}}}) {
    BOOST_CHECK_THROW(engine.run(feed, outputs), Error);
  }
  checkSteadyState(engine, feed);
}

BOOST_AUTO_TEST_CASE(a_steady_run_of_a_real_model_allocates_only_its_outputs,
                     *boost::unit_test::precondition(hasModelsOrNeedsThem)) {
  for (const char* name :
       {"candy-8", "magika", "mnist", "ppocr-cls", "shufflenet-v2", "super-resolution", "ultraface", "yunet"}) {
    BOOST_TEST_CONTEXT(name) {
      const fs::path folder = modelsFolder() / name;
      checkSteadyState(Engine::compile(folder / "model.onnx"), {readTensor(folder / "test_data_set_0" / "input_0.pb")});
    }
  }
}

// `./dev test --full` runs this, and names the exported models.
BOOST_AUTO_TEST_CASE(a_steady_run_of_a_named_model_allocates_only_its_outputs, *boost::unit_test::disabled()) {
  const auto& suite = boost::unit_test::framework::master_test_suite();
  BOOST_REQUIRE(suite.argc == 2);
  const Engine engine = Engine::compile(suite.argv[1]);
  NamedTensors feed;
  for (const TensorSpec& input : engine.inputs()) {
    const Tensor zeros(input.type, engine.exampleShapes().at(input.name));
    std::memset(zeros.data(), 0, zeros.bytes());
    feed.set(input.name, zeros);
  }
  checkSteadyState(engine, feed);
}
