// Exports, changing weights, and the controls on a run, through the C++ interface.
#include <boost/test/unit_test.hpp>
#include <thread>

#include "allocations.hpp"
#include "network.hpp"

using namespace willow;
using namespace willow::test;

namespace {

/// Of the largest output: a few roundings, since folded and unfolded weights round differently.
constexpr double kTolerance = 1e-5;

/// Conv, BatchNorm, Pow and Reshape, whose operands are all initializers.
struct Weighted {
  std::string modelWith(const NamedTensors& values) const {
    const auto builder = Builder::create();
    auto onnx = builder->aiOnnxOpset11();
    for (const auto& [name, tensor] : values)
      builder->addInitializedInputTensor({tensor.data(), {tensor.type(), tensor.shape()}}, name);
    const TensorId conv =
        onnx.conv({builder->addInputTensor("FLOAT", feed.at("x").shape(), "x"), "filters"}, {}, 1, {}, {1, 1, 1, 1});
    const TensorId norm = onnx.batchnormalization({conv, "scale", "shift", "mean", "variance"}, 1)[0];
    builder->addOutputTensor(onnx.reshape({onnx.pow({norm, "exponent"}), "shape"}));
    return builder->getModelProto();
  }

  /// Against a model that has had those weights from the start.
  void check(const Engine& engine, const NamedTensors& values) const {
    const Tensor expected = Engine::compileBytes(modelWith(values), {.device = "reference"}).run(feed)[0].tensor;
    const Tensor got = engine.run(feed)[0].tensor;
    BOOST_REQUIRE(got.shape() == expected.shape());
    double error = 0, largest = 0;
    for (int64_t i = 0; i < got.size(); ++i) {
      error = std::max<double>(std::abs(got.values<float>()[i] - expected.values<float>()[i]), error);
      largest = std::max<double>(largest, std::abs(expected.values<float>()[i]));
    }
    BOOST_TEST(error <= kTolerance * largest);
  }

  NamedTensors feed{{"x", uniform({1, 32, 16, 16}, -1, 1, 1)}};
  NamedTensors weights{{"filters", uniform({32, 32, 3, 3}, -1, 1, 2)},
                       {"scale", uniform({32}, 1, 1, 3)},
                       {"shift", uniform({32}, 0, 0, 3)},
                       {"mean", uniform({32}, 0, 0, 3)},
                       {"variance", uniform({32}, 1, 1, 3)},
                       {"exponent", Tensor::of<float>({}, {1})},
                       {"shape", Tensor::of<int64_t>({2}, {32, 256})}};
  const NamedTensors changes{{"filters", uniform({32, 32, 3, 3}, -1, 1, 4)},
                             {"shift", uniform({32}, -1, 1, 5)},
                             {"variance", uniform({32}, 2, 3, 6)},
                             {"exponent", Tensor::of<float>({}, {2})}};
  TemporaryFolder folder;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(weights_change_with_no_compile_also_after_a_cache_hit, Weighted) {
  for (const char* device : {"cpu", "reference"}) {
    for (const int compiles : {1, 0}) {
      const Engine engine = Engine::compileBytes(modelWith(weights),
                                                 {.device = device, .cacheDir = folder.path, .constantWeights = false});
      NamedTensors current = weights;
      check(engine, current);
      for (const auto& [name, tensor] : changes) {
        engine.setWeights({{name, tensor}});
        current.set(name, tensor);
        check(engine, current);
      }
      for (const auto& [name, tensor] : current) BOOST_TEST(sameBits(engine.readWeight(name), tensor));
      BOOST_TEST(reportOf(engine).at("compiles") == compiles);
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_refused_change_changes_nothing, Weighted) {
  const Engine engine = Engine::compileBytes(modelWith(weights), {.constantWeights = false});
  for (const NamedTensor& bad : {NamedTensor{"shape", Tensor::of<int64_t>({2}, {256, 32})},
                                 {"scale", uniform({31}, 0, 1, 1)},
                                 {"x", feed.at("x")}}) {
    BOOST_CHECK_THROW(engine.setWeights({changes[0], bad}), Error);
  }
  check(engine, weights);
  BOOST_CHECK_THROW(Engine::compileBytes(modelWith(weights)).setWeights(changes), Error);
}

BOOST_FIXTURE_TEST_CASE(an_export_has_the_current_weights_on_any_instruction_set, Weighted) {
  const Engine engine = Engine::compileBytes(modelWith(weights), {.constantWeights = false});
  engine.setWeights(changes);
  const std::filesystem::path path = folder.path / "new" / "model.willow";
  engine.save(path);
  for (const auto& [name, tensor] : changes) weights.set(name, tensor);
  for (const std::string& isa : instructionSets()) {
    const Engine loaded = Engine::load(path, {.instructionSet = isa});
    check(loaded, weights);
    BOOST_TEST(reportOf(loaded).at("compiles") == (isa == engine.options().instructionSet ? 0 : 1));
    BOOST_TEST(sameBits(loaded.readWeight("shift"), changes.at("shift")));
  }
}

BOOST_FIXTURE_TEST_CASE(a_run_sees_all_of_a_change_or_none, Weighted) {
  const Engine engine = Engine::compileBytes(modelWith(weights), {.constantWeights = false});
  NamedTensors originals;
  for (const NamedTensor& change : changes) originals.set(change.name, weights.at(change.name));
  const Tensor before = engine.run(feed)[0].tensor;
  engine.setWeights(changes);
  const Tensor after = engine.run(feed)[0].tensor;
  const std::jthread writer([&](const std::stop_token& stop) {
    for (int turn = 0; !stop.stop_requested(); ++turn) engine.setWeights(turn % 2 == 0 ? originals : changes);
  });
  for (int run = 0; run < 2000; ++run) {
    const Tensor got = engine.run(feed)[0].tensor;
    BOOST_REQUIRE(sameBits(got, before) || sameBits(got, after));
  }
}

BOOST_FIXTURE_TEST_CASE(any_optional_pass_can_be_left_out, Weighted) {
  for (const auto& [name, tensor] : changes) weights.set(name, tensor);
  const Engine plain = Engine::compileBytes(modelWith(weights), {.disabledPasses = optionalPasses()});
  check(plain, weights);
  BOOST_TEST(reportOf(plain).at("steps").size() >
             reportOf(Engine::compileBytes(modelWith(weights))).at("steps").size());
  BOOST_CHECK_THROW(Engine::compileBytes(modelWith(weights), {.disabledPasses = {"foldShapes"}}), Error);
}

BOOST_FIXTURE_TEST_CASE(a_run_in_the_background_ends_or_is_stopped, Network) {
  const Engine engine = Engine::compileBytes(model);
  const Tensor expected = engine.run(feed).at(y);
  const auto now = std::chrono::steady_clock::now();
  std::stop_source source;
  BOOST_TEST(sameBits(engine.runAsync(feed, {source.get_token(), now + std::chrono::hours(1)}).get().at(y), expected));
  BOOST_CHECK_THROW(engine.runAsync(feed, {.deadline = now}).get(), DeadlineExceeded);
  source.request_stop();
  BOOST_CHECK_THROW(engine.runAsync(feed, {source.get_token()}).get(), Cancelled);
  BOOST_TEST(sameBits(engine.run(feed).at(y), expected));
}

BOOST_FIXTURE_TEST_CASE(the_memory_limit_counts_the_arena_and_the_outputs, Network) {
  const Engine free = Engine::compileBytes(model);
  NamedTensors outputs = free.run(feed);
  const int64_t needed = reportOf(free).at("memory").at("arena_bytes").get<int64_t>() + outputs.at(y).bytes();
  BOOST_CHECK_NO_THROW(Engine::compileBytes(model, {.memoryLimit = needed}).run(feed));
  const Engine tight = Engine::compileBytes(model, {.memoryLimit = needed - 1});
  BOOST_CHECK_THROW(tight.run(feed), MemoryError);
  BOOST_CHECK_NO_THROW(tight.run(feed, outputs));
}

BOOST_FIXTURE_TEST_CASE(the_first_run_after_a_warm_up_allocates_nothing, Network) {
  std::vector<double> progress;
  const Engine engine = Engine::compileBytes(model, {.progress = [&](double done, auto) { progress.push_back(done); }});
  BOOST_TEST(
      (progress.size() > 3 && std::ranges::is_sorted(progress) && progress.front() == 0 && progress.back() == 1));
  engine.warmUp();
  NamedTensors outputs{{y, Tensor(DataType::FLOAT, {2, 96})}};
  BOOST_TEST(allocationsOf([&] { engine.run(feed, outputs); }).count == 0);
}
