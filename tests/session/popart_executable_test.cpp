// How an InferenceSession gets its executable, and changes its weights. Whole numbers keep every result exact.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <fstream>

#include "popart_fixture.hpp"
#include "willow/engine.hpp"

using namespace willow;
using namespace willow::test;
using Names = std::vector<std::string>;

namespace {

bool reports(const InferenceSession& session, const std::string& words) {
  return session.getSummaryReport().find(words) != std::string::npos;
}

// y = −(x · w), where w is packed for its kernel.
struct Product : Fixture, TemporaryFolder {
  explicit Product(Floats initial = {1, 2, 3, 4}) : weights(std::move(initial)) {}

  Floats run(InferenceSession& session) const { return runOnce(session, x, {1, 10}, y); }

  WeightsIO buffersOf(Floats& values) const {
    WeightsIO io;
    io.insert(w, {values.data(), {"FLOAT", {std::ssize(values)}}});
    return io;
  }

  Floats read(InferenceSession& session) const {
    Floats values(4);
    session.readWeights(buffersOf(values));
    return values;
  }

  void write(InferenceSession& session, Floats values) const { session.writeWeights(buffersOf(values)); }

  Floats weights;
  TensorId x = builder->addInputTensor("FLOAT", {1, 2}, "x");
  TensorId w = builder->addInitializedInputTensor({weights.data(), {"FLOAT", {2, 2}}}, "w");
  TensorId product = onnx.matmul({x, w});
  TensorId y = onnx.neg({product});
  DataFlow flow = DataFlow(1, {y});
  std::string file = path / "new" / "folder" / "model.willow";

  const Floats initialResult = {-31, -42};
  const Floats otherWeights = {5, 6, 7, 8};
  const Floats otherResult = {-75, -86};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(popart_executables, Product)

BOOST_AUTO_TEST_CASE(a_cache_hit_knows_inputs_weights_and_anchors) {
  options.enableEngineCaching = true;
  options.cachePath = path;
  const auto first = prepare(flow), second = prepare(flow);
  BOOST_TEST(reports(*first, R"("cache": "miss")"));
  BOOST_TEST(reports(*second, R"("cache": "hit")"));
  BOOST_TEST((first->getAllTensorIds() == std::set{x, w, product, y}));
  BOOST_TEST((second->getAllTensorIds() == std::set{x, w, y}));
  BOOST_TEST(first->getInfo(product) == TensorInfo("FLOAT", {1, 2}));
  BOOST_TEST(!second->hasInfo(product));
  BOOST_TEST(second->getInfo(w) == TensorInfo("FLOAT", {2, 2}));
  BOOST_TEST(run(*second) == initialResult);
}

BOOST_AUTO_TEST_CASE(the_environment_turns_caching_on) {
  setenv("WILLOW_CACHE_DIR", path.c_str(), /*overwrite=*/1);
  const auto first = prepare(flow), second = prepare(flow);
  unsetenv("WILLOW_CACHE_DIR");
  BOOST_TEST(reports(*second, R"("cache": "hit")"));
  BOOST_TEST(reports(*prepare(flow), R"("cache": "off")"));
}

BOOST_AUTO_TEST_CASE(progress_rises_through_the_compile) {
  std::vector<double> shares;
  options.compilationProgressLogger = [&](int done, int total) { shares.push_back(1.0 * done / total); };
  prepare(flow)->prepareDevice();
  BOOST_TEST_REQUIRE(shares.size() > 2);
  BOOST_TEST(shares.front() == 0);
  BOOST_TEST(shares.back() == 1);
  BOOST_TEST((std::ranges::adjacent_find(shares, std::greater_equal()) == shares.end()));
}

BOOST_AUTO_TEST_CASE(a_loaded_executable_is_used_whole) {
  const Product other(otherWeights);
  other.create(DataFlow(1, {y, product}))->compileAndExport(file);
  auto session = create(flow);
  session->loadExecutableFromFile(file);
  std::filesystem::remove(file);
  BOOST_CHECK_EXCEPTION(run(*session), error, says("prepareDevice must be called"));
  session->prepareDevice();
  BOOST_TEST(reports(*session, R"("compiles": 0)"));
  BOOST_TEST((session->getAllTensorIds() == std::set{x, w, y}));
  BOOST_TEST(run(*session) == otherResult);
  BOOST_TEST(read(*session) == otherWeights);
  session->modelToHost(path / "model.onnx");
  BOOST_TEST((Builder::createFromOnnxModel(path / "model.onnx")->getModelProto() == other.builder->getModelProto()));
}

BOOST_AUTO_TEST_CASE(an_unsuitable_executable_changes_nothing) {
  auto session = prepare(flow);
  BOOST_CHECK_EXCEPTION(session->loadExecutableFromFile(file), error, says(file));
  create(DataFlow(1, {product}))->compileAndExport(file);
  BOOST_CHECK_EXCEPTION(session->loadExecutableFromFile(file), error, says("does not return the anchor 'Neg:0'"));
  Engine::compileBytes(builder->getModelProto(), {.device = "reference", .outputs = {y}}).save(file);
  BOOST_CHECK_EXCEPTION(session->loadExecutableFromFile(file), error, says("for the device 'reference'"));
  std::ofstream(file) << "not an executable";
  BOOST_CHECK_EXCEPTION(session->loadExecutableFromFile(file), error, says(file));
  BOOST_TEST(run(*session) == initialResult);
  BOOST_TEST(session->hasInfo(product));
}

BOOST_AUTO_TEST_CASE(weights_move_between_host_and_device_on_request) {
  options.constantWeights = false;
  auto session = prepare(flow);
  BOOST_TEST(read(*session) == weights);
  write(*session, otherWeights);
  BOOST_TEST(read(*session) == otherWeights);
  BOOST_TEST(run(*session) == initialResult);
  session->weightsFromHost();
  BOOST_TEST(run(*session) == otherResult);

  write(*session, {0, 0, 0, 0});
  session->weightsToHost();
  BOOST_TEST(read(*session) == otherWeights);
  session->resetHostWeights(builder->getModelProto());
  session->weightsFromHost();
  BOOST_TEST(run(*session) == initialResult);
  BOOST_TEST(reports(*session, R"("compiles": 1)"));
}

BOOST_AUTO_TEST_CASE(changed_weights_are_exported) {
  options.constantWeights = false;
  auto session = create(flow);
  write(*session, otherWeights);
  session->compileAndExport(file);
  session->modelToHost(path / "model.onnx");
  const std::string expected = Product(otherWeights).builder->getModelProto();
  BOOST_TEST((Builder::createFromOnnxModel(path / "model.onnx")->getModelProto() == expected));

  auto loaded = prepare(flow);
  loaded->loadExecutableFromFile(file);
  BOOST_TEST(run(*loaded) == otherResult);
  write(*loaded, weights);
  loaded->weightsFromHost();
  BOOST_TEST(run(*loaded) == initialResult);
}

BOOST_AUTO_TEST_CASE(constant_weights_are_read_but_not_written) {
  auto session = create(flow);
  session->weightsFromHost();
  session->weightsToHost();
  BOOST_TEST(read(*session) == weights);
  BOOST_CHECK_EXCEPTION(write(*session, otherWeights), error, says("constantWeights"));
  BOOST_CHECK_EXCEPTION(session->resetHostWeights(builder->getModelProto()), error, says("constantWeights"));
}

BOOST_AUTO_TEST_CASE(wrong_weights_change_nothing) {
  options.constantWeights = false;
  auto session = prepare(flow);
  BOOST_CHECK_EXCEPTION(write(*session, {1}), error, says("'w' is float32[2,2], but its buffer is float32[1]"));
  Floats values = otherWeights;
  WeightsIO io = buffersOf(values);
  io.insert(x, io.weight(w));
  BOOST_CHECK_EXCEPTION(session->writeWeights(io), error, says("no weight 'x'"));
  const Product other(otherWeights);
  other.builder->addInitializedInputTensor({values.data(), {"FLOAT", {}}}, "extra");
  BOOST_CHECK_EXCEPTION(session->resetHostWeights(other.builder->getModelProto()), error, says("no weight 'extra'"));
  BOOST_TEST(read(*session) == weights);
  session->resetHostWeights(other.builder->getModelProto(), /*ignoreUnknownWeights=*/true);
  BOOST_TEST(read(*session) == otherWeights);
}

BOOST_AUTO_TEST_CASE(patterns_name_passes) {
  for (const PatternsLevel level : {PatternsLevel::NoPatterns, PatternsLevel::Minimal}) {
    BOOST_TEST(Patterns(level).disabledPasses() == optionalPasses());
  }
  for (const PatternsLevel level : {PatternsLevel::Default, PatternsLevel::All}) {
    BOOST_TEST(Patterns(level).enableRuntimeAsserts(false).disabledPasses().empty());
  }
  BOOST_TEST(Patterns().enableInPlace(false).disabledPasses() == Names{"updateInPlace"});
  BOOST_TEST(Patterns().enablePattern("foldBatchNorm", false).disabledPasses() == Names{"foldBatchNorm"});
  BOOST_TEST(Patterns().enablePattern("MatMulOp", false).disabledPasses().empty());

  patterns = Patterns::create({"PostNRepl", "OpToIdentity"});
  BOOST_TEST(patterns.disabledPasses().size() == optionalPasses().size() - 1);
  BOOST_TEST(patterns.isPatternEnabled("simplify"));
  BOOST_TEST(!patterns.enablePattern("OpToIdentity", false).isPatternEnabled("simplify"));
  BOOST_TEST(patterns.enablePattern("simplify", true).isPatternEnabled("simplify"));
  BOOST_TEST(run(*prepare(flow)) == initialResult);
}

BOOST_AUTO_TEST_SUITE_END()
