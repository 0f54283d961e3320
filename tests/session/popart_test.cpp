// InferenceSession, used as a PopART program uses it. Whole numbers keep every result exact.
#include <boost/test/unit_test.hpp>

#include "willow/builder.hpp"
#include "willow/ndarraywrapper.hpp"
#include "willow/session.hpp"
#include "willow/tensordebuginfo.hpp"

using namespace willow;
using Floats = std::vector<float>;

namespace {

auto says(const std::string& words) {
  return [words](const error& thrown) { return std::string(thrown.what()).find(words) != std::string::npos; };
}

struct Fixture {
  std::unique_ptr<InferenceSession> create(const DataFlow& flow) const {
    return InferenceSession::createFromOnnxModel(
        builder->getModelProto(), flow, DeviceManager::createDeviceManager().createCpuDevice(), InputShapeInfo(), {},
        Patterns(PatternsLevel::Default).enableInPlace(false));
  }

  std::unique_ptr<InferenceSession> prepare(const DataFlow& flow) const {
    auto session = create(flow);
    session->prepareDevice();
    return session;
  }

  std::unique_ptr<Builder> builder = Builder::create();
  AiOnnxOpset11 onnx = builder->aiOnnxOpset11();
};

// Adds a model of one input with two elements.
struct Squares : Fixture {
  TensorId x = builder->addInputTensor("FLOAT", {2}, "x");
  TensorId square = onnx.mul({x, x});
  TensorId negated = onnx.neg({square});
};

template <class T>
NDArrayWrapper<T> wrap(std::vector<T>& values) {
  return {values.data(), {std::ssize(values)}};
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
  StepIOCallback io(
      [&](const TensorId& id, bool) {
        calls += 'i';
        ++in[1];
        return ConstVoidData(in, session->getInfo(id));
      },
      [&](const TensorId&) { calls += 'I'; },
      [&](const TensorId&) {
        calls += 'o';
        MutableVoidData data;
        data.data = out;
        data.info = TensorInfo(DataType::FLOAT, {2});
        return data;
      },
      [&](const TensorId&) {
        calls += 'O';
        results.push_back(out[1]);
      });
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
    session->prepareDevice(false);
  }
}

BOOST_AUTO_TEST_CASE(log_formats_take_arrays) {
  int8_t bytes[] = {1, 2, 3, 4};
  const int plain[] = {5, 6};
  const NDArrayWrapper<int8_t> array(bytes, {2, 2});
  BOOST_TEST(logging::format("{} {} {} {:.1f} {} {} {}", array, plain, Shape{7}, 0.25f + 1, "text", true,
                             float16_t(0.5)) == "[[1, 2], [3, 4]] [5, 6] [7] 1.2 text true 0.5");
  BOOST_TEST(array[2] == 3);
  BOOST_CHECK_EXCEPTION(logging::ir::err("{} {}", 1), error, says("cannot format"));
}

BOOST_AUTO_TEST_CASE(patterns_keep_their_choices) {
  const Patterns patterns = Patterns::create({"PostNRepl", "OpToIdentity"}).enablePattern("OpToIdentity", false);
  BOOST_TEST(patterns.isPatternEnabled("PostNRepl"));
  BOOST_TEST(!patterns.isPatternEnabled("OpToIdentity"));
  BOOST_TEST(!patterns.isPatternEnabled("InPlace"));
  BOOST_TEST(Patterns().isPatternEnabled("InPlace"));
}

BOOST_AUTO_TEST_SUITE_END()
