// InferenceSession, used as a PopART program uses it. Whole numbers keep every result exact.
#include <fcntl.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <fstream>

#include "popart_fixture.hpp"

using namespace willow;
using namespace willow::test;

namespace {

// Adds a model of one input with two elements.
struct Squares : Fixture {
  TensorId x = builder->addInputTensor("FLOAT", {2}, "x");
  TensorId square = onnx.mul({x, x});
  TensorId negated = onnx.neg({square});
};

// What a call writes to stderr.
std::string logOf(const std::function<void()>& call) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path / "log";
  const int original = dup(STDERR_FILENO), file = creat(path.c_str(), S_IRUSR | S_IWUSR);
  dup2(file, STDERR_FILENO);
  call();
  dup2(original, STDERR_FILENO);
  close(original);
  close(file);
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(popart_api)

BOOST_FIXTURE_TEST_CASE(each_anchor_returns_its_batches, Squares) {
  const TensorId doubled = onnx.add({x, x});
  auto session = prepare(DataFlow(4, {{x, AnchorReturnType("Final")},
                                      {square, AnchorReturnType("ALL")},
                                      {negated, AnchorReturnType("EveryN", 2)},
                                      {doubled, AnchorReturnType("sum")}}));
  Floats data = {1, 2, 3, 4, 5, 6, 7, 8}, last(2), all(8), every(4), sum(2);
  auto input = wrap(data), lastArray = wrap(last), allArray = wrap(all), everyArray = wrap(every), sumArray = wrap(sum);
  StepIO io({{x, input}}, {{x, lastArray}, {square, allArray}, {negated, everyArray}, {doubled, sumArray}});
  for (int step = 0; step < 2; ++step) {
    session->run(io);
    BOOST_TEST(last == (Floats{7, 8}));
    BOOST_TEST(all == (Floats{1, 4, 9, 16, 25, 36, 49, 64}));
    BOOST_TEST(every == (Floats{-9, -16, -49, -64}));
    BOOST_TEST(sum == (Floats{32, 40}));
  }
}

BOOST_FIXTURE_TEST_CASE(a_result_may_replace_an_input, Squares) {
  auto session = prepare(DataFlow(2, {negated, square}));
  Floats data = {1, 2, 3, 4}, squares(4);
  auto array = wrap(data), squareArray = wrap(squares);
  StepIO io({{x, array}}, {{negated, array}, {square, squareArray}});
  session->run(io);
  BOOST_TEST(data == (Floats{-1, -4, -9, -16}));
  BOOST_TEST(squares == (Floats{1, 4, 9, 16}));
}

BOOST_FIXTURE_TEST_CASE(callbacks_come_once_for_each_batch_that_is_returned, Squares) {
  auto session = prepare(DataFlow(4, {{square, AnchorReturnType("EveryN", 2)}}));
  float in[2] = {}, out[2] = {};
  std::string calls;
  Floats results;
  const StepIOCallback::InputCallback input = [&](const TensorId& id, bool prefetch) {
    calls += prefetch ? 'p' : 'i';
    ++in[1];
    return ConstVoidData(in, session->getInfo(id));
  };
  const StepIOCallback::InputCompleteCallback inputComplete = [&](const TensorId&) { calls += 'I'; };
  const StepIOCallback::OutputCallback output = [&](const TensorId&) {
    calls += 'o';
    MutableVoidData data;
    data.data = out;
    data.info = TensorInfo(DataType::FLOAT, {2});
    return data;
  };
  const StepIOCallback::OutputCompleteCallback outputComplete = [&](const TensorId&) {
    calls += 'O';
    results.push_back(out[1]);
  };
  StepIOCallback callbacks(input, inputComplete, output, outputComplete);
  IStepIO& io = callbacks;
  session->run(io);
  BOOST_TEST(calls == "iIioIOiIioIO");
  BOOST_TEST(results == (Floats{4, 16}));
}

BOOST_FIXTURE_TEST_CASE(index_types_stand_in_for_each_other_where_values_fit, Fixture) {
  const TensorId narrow = builder->addInputTensor("INT32", {2});
  const TensorId wide = onnx.cast({narrow}, "INT64");
  const TensorId square = onnx.mul({wide, wide});
  auto session = prepare(DataFlow(1, {square}));
  std::vector<int64_t> data = {-3, 4};
  std::vector<int32_t> result(2);
  auto input = wrap(data);
  auto output = wrap(result);
  StepIO io({{narrow, input}}, {{square, output}});
  session->run(io);
  BOOST_TEST(result == (std::vector<int32_t>{9, 16}));

  data[0] = 1 << 16;
  BOOST_CHECK_EXCEPTION(session->run(io), error, says("anchor 'Mul:0': the value 4294967296 does not fit"));
  data[0] = int64_t{1} << 31;
  BOOST_CHECK_EXCEPTION(session->run(io), error, says("input 'input': the value 2147483648 does not fit"));
}

BOOST_FIXTURE_TEST_CASE(a_float16_sum_is_rounded_once, Fixture) {
  const TensorId x = builder->addInputTensor("FLOAT16", {});
  auto session = prepare(DataFlow(3, {x}, AnchorReturnType("Sum")));
  std::vector<float16_t> data = {2048, 1, 1}, sum(1);  // 2049 is not a float16.
  auto input = wrap(data), output = wrap(sum);
  StepIO io({{x, input}}, {{x, output}});
  session->run(io);
  BOOST_TEST(float(sum[0]) == 2050);
}

BOOST_FIXTURE_TEST_CASE(a_model_may_have_no_inputs, Fixture) {
  const Floats values = {1, -2};
  const TensorId y = onnx.abs({onnx.constant({values.data(), {"FLOAT", {2}}})});
  Floats result(4);
  auto output = wrap(result);
  StepIO io({}, {{y, output}});
  prepare(DataFlow(2, {y}))->run(io);
  BOOST_TEST(result == (Floats{1, 2, 1, 2}));
}

BOOST_FIXTURE_TEST_CASE(mistakes_throw_before_anything_is_written, Squares) {
  auto session = create(DataFlow(2, {{square, AnchorReturnType("All")}, {negated, AnchorReturnType("Final")}}));
  Floats data = {1, 2, 3, 4}, all(4), last(2);
  std::vector<int32_t> whole(4);
  auto input = wrap(data), allArray = wrap(all), lastArray = wrap(last);
  auto wholeArray = wrap(whole);
  const auto run = [&](IArray& in, IArray& final) {
    StepIO io({{x, in}}, {{square, allArray}, {negated, final}});
    session->run(io);
  };
  BOOST_CHECK_EXCEPTION(run(input, lastArray), error, says("be called before"));
  session->prepareDevice();
  BOOST_CHECK_EXCEPTION(run(lastArray, lastArray), error, says("input 'x': the buffer holds 2 elements"));
  BOOST_CHECK_EXCEPTION(run(wholeArray, lastArray), error, says("the buffer holds int32"));
  BOOST_CHECK_EXCEPTION(run(input, input), error, says("anchor 'Neg:0': the buffer holds 4 elements"));
  BOOST_TEST(all == Floats(4));
  run(input, lastArray);
  BOOST_TEST(last == (Floats{-9, -16}));

  BOOST_CHECK_EXCEPTION(prepare(DataFlow(1, {"missing"})), error, says("missing"));
  BOOST_CHECK_EXCEPTION(DataFlow(0, {x}), error, says("must be positive"));
  BOOST_CHECK_EXCEPTION(DataFlow(4, {x}, AnchorReturnType("EveryN", 3)), error, says("does not divide"));
  BOOST_CHECK_EXCEPTION(AnchorReturnType("EveryN"), error, says("needs a return period"));
  BOOST_CHECK_EXCEPTION(AnchorReturnType("Some"), error, says("not an anchor return type"));
}

BOOST_FIXTURE_TEST_CASE(tensors_are_known_before_and_after_the_compile, Squares) {
  auto session = create(DataFlow(1, {square}));
  for (int round = 0; round < 2; ++round) {
    BOOST_TEST((session->getAllTensorIds() == std::set{x, square, negated}));
    BOOST_TEST(session->getInfo(square) == TensorInfo("FLOAT", {2}));
    BOOST_TEST(!session->hasInfo("missing"));
    BOOST_CHECK_EXCEPTION(session->getInfo("missing"), error, says("no tensor 'missing'"));
    session->prepareDevice(/*loadEngine=*/false);
  }
}

BOOST_FIXTURE_TEST_CASE(replicas_each_have_their_inputs, Squares) {
  device = chosenDevice(2);
  options.enableReplicatedGraphs = true;
  options.replicatedGraphCount = 2;
  auto session = prepare(DataFlow(2, {square}, AnchorReturnType("Sum")));
  BOOST_TEST(session->getAnchorInfo(square).shape() == (Shape{2, 2}));
  BOOST_TEST(runOnce(*session, x, {1, 2, 3, 4, 5, 6, 7, 8}, square) == (Floats{26, 40, 58, 80}));
}

BOOST_FIXTURE_TEST_CASE(a_model_that_is_placed_on_chips_runs_in_any_mode, Squares) {
  device = chosenDevice(2);
  builder->virtualGraph(square, 0);
  builder->virtualGraph(negated, 1);
  builder->pipelineStage(negated, 1);
  for (const VirtualGraphMode mode : {VirtualGraphMode::Off, VirtualGraphMode::Manual, VirtualGraphMode::Auto}) {
    options.virtualGraphMode = mode;
    options.enablePipelining = mode != VirtualGraphMode::Off;
    BOOST_TEST(runOnce(*prepare(DataFlow(1, {negated})), x, {2, 3}, negated) == (Floats{-4, -9}));
  }
}

BOOST_FIXTURE_TEST_CASE(input_shapes_are_fixed, Fixture) {
  const TensorId x = builder->addInputTensor("FLOAT", {-1, 2}, "x");
  const TensorId y = onnx.transpose({x});
  const DataFlow flow(1, {y});
  BOOST_CHECK_EXCEPTION(prepare(flow), error, says("fix its shape with an InputShapeInfo"));
  shapes.add(x, {"FLOAT", {3, 2}});
  BOOST_TEST(create(flow)->getInfo(y) == TensorInfo("FLOAT", {2, 3}));
  BOOST_TEST(runOnce(*prepare(flow), x, {1, 2, 3, 4, 5, 6}, y) == (Floats{1, 3, 5, 2, 4, 6}));
  shapes.add(x, {"INT32", {3, 2}});
  BOOST_CHECK_EXCEPTION(prepare(flow), error, says("cannot be fixed as int32[3,2]"));
  shapes = {};
  shapes.add("missing", {"FLOAT", {}});
  BOOST_CHECK_EXCEPTION(prepare(flow), error, says("'missing'"));
}

BOOST_FIXTURE_TEST_CASE(cycles_are_those_of_the_latest_step, Squares) {
  const DataFlow flow(1, {square});
  BOOST_CHECK_EXCEPTION(prepare(flow)->getCycleCount(), error, says("instrumentWithHardwareCycleCounter"));
  options.instrumentWithHardwareCycleCounter = true;
  auto session = prepare(flow);
  BOOST_CHECK_EXCEPTION(session->getCycleCount(), error, says("run must be called before"));
  BOOST_TEST(runOnce(*session, x, {2, 3}, square) == (Floats{4, 9}));
  const uint64_t cycles = session->getCycleCount();
  BOOST_TEST(cycles > 0);
  BOOST_CHECK_THROW(runOnce(*session, x, {2}, square), error);
  BOOST_TEST(session->getCycleCount() == cycles);
}

BOOST_FIXTURE_TEST_CASE(graphcore_ops_and_subgraphs_run, Fixture) {
  auto graphcore = builder->aiGraphcoreOpset1();
  const int64_t offset = 1;
  const float one = 1;
  const TensorId x = builder->addInputTensor("FLOAT", {3});
  const TensorId at = onnx.constant({&offset, {"INT64", {1}}});
  Builder& callee = builder->createSubgraphBuilder();
  callee.addOutputTensor(callee.aiGraphcoreOpset1().scale({callee.addUntypedInputTensor()}, 10));
  const TensorId block = graphcore.call({graphcore.dynamicslice({x, at}, {0}, {2})}, 1, callee)[0];
  // GELU is x itself from 10 up, in float32.
  const TensorId y = graphcore.dynamicupdate({x, at, graphcore.gelu({block})}, {0}, {2});
  BOOST_TEST(runOnce(*prepare(DataFlow(1, {y})), x, {1, 2, 3}, y) == (Floats{1, 20, 30}),
             boost::test_tools::per_element());

  Builder& body = builder->createSubgraphBuilder();
  const TensorId total = body.aiOnnxOpset11().add({body.addUntypedInputTensor(), body.addUntypedInputTensor()});
  body.addOutputTensor(total);
  body.addOutputTensor(total);
  const TensorId totals = onnx.scan({onnx.constant({&one, {"FLOAT", {}}}), x}, 2, body, 1)[1];
  BOOST_TEST(builder->getTensorShape(totals) == Shape{3});
}

BOOST_AUTO_TEST_CASE(there_is_no_accelerator_hardware) {
  const DeviceManager& manager = DeviceManager::createDeviceManager();
  const std::shared_ptr<DeviceInfo> cpu = manager.createCpuDevice();
  BOOST_TEST(cpu->toString() == "cpu");
  BOOST_TEST(manager.enumerateDevices().empty());
  BOOST_TEST(!manager.tryAcquireAvailableDevice(2));
  BOOST_TEST(!manager.tryAcquireDeviceById(0));
  BOOST_CHECK_EXCEPTION(manager.acquireAvailableDevice(), error, says("cannot acquire a device of 1 chip"));
  BOOST_CHECK_EXCEPTION(manager.acquireAvailableDevice(3), error, says("power of two"));
  BOOST_CHECK_EXCEPTION(manager.acquireDeviceById(0), error, says("cannot acquire the device with id 0"));
}

BOOST_FIXTURE_TEST_CASE(poplar_options_warn, Squares) {
  options.engineOptions = options.reportOptions = options.convolutionOptions = {{"key", "value"}};
  options.enableOutlining = false;
  const std::string log = logOf([&] { create(DataFlow(1, {square})); });
  for (const std::string name : {"engineOptions", "reportOptions", "convolutionOptions", "enableOutlining"}) {
    BOOST_TEST(log.find(name + " tunes Poplar, and has no effect") != std::string::npos, name);
  }
}

BOOST_AUTO_TEST_CASE(each_log_function_writes_at_its_level) {
  using enum logging::Level;
  const auto check = [](const auto& write, logging::Level level, const std::string& label) {
    const std::string expected = logging::shouldLog(level) ? "willow: " + label + ": x is [1, 2]\n" : "";
    BOOST_TEST(logOf([&] { write("{} is {}", "x", Shape{1, 2}); }) == expected);
  };
  check(logging::trace, Trace, "trace");
  check(logging::debug, Debug, "debug");
  check(logging::info, Info, "info");
  check(logging::ir::info, Info, "info");
  check(logging::warn, Warn, "warning");
  check(logging::err, Err, "error");
}

BOOST_FIXTURE_TEST_CASE(far_too_large_a_model_is_a_memory_allocation_err, Fixture) {
  const TensorId x = builder->addInputTensor("FLOAT", {1});
  const Shape petabyte = {1 << 24, 1 << 24};
  const TensorId huge = onnx.expand({x, onnx.constant({petabyte.data(), {"INT64", {2}}})});
  const TensorId y = onnx.reducemax({onnx.softmax({huge})});
  BOOST_CHECK_THROW(runOnce(*prepare(DataFlow(1, {y})), x, {1}, y), memory_allocation_err);
  static_assert(std::is_base_of_v<error, memory_allocation_err>);
}

BOOST_AUTO_TEST_CASE(log_formats_take_arrays) {
  int8_t bytes[] = {1, 2, 3, 4};
  const int plain[] = {5, 6};
  const NDArrayWrapper<int8_t> array(bytes, {2, 2});
  BOOST_TEST(logging::format("{} {} {} {:.1f} {} {} {}", array, plain, Shape{7}, 0.25f + 1, "text", true,
                             float16_t(0.5)) == "[[1, 2], [3, 4]] [5, 6] [7] 1.2 text true 0.5");
  BOOST_TEST(array[2] == 3);
  BOOST_TEST(array.shape() == (Shape{2, 2}));
  BOOST_CHECK_EXCEPTION(logging::ir::err("{} {}", 1), error, says("cannot format"));
}

BOOST_AUTO_TEST_SUITE_END()
