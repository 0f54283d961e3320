// Strings and containers, through the C++ interface.
#include "willow/values.hpp"

#include <boost/test/unit_test.hpp>

#include "willow/builder.hpp"

using namespace willow;

namespace {

using Strings = std::vector<std::string>;

Strings copyOf(const Tensor& tensor) { return {tensor.strings().begin(), tensor.strings().end()}; }

Engine doubling() {
  const auto builder = Builder::create();
  const TensorId x = builder->addInputTensor("STRING", Shape{2}, "x");
  builder->addOutputTensor(builder->aiOnnxOpset11().concat({x, x}, 0));
  return Engine::compileBytes(builder->getModelProto());
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_second_run_into_the_same_outputs_leaves_the_first_strings_alone) {
  const Engine engine = doubling();
  NamedTensors outputs;
  engine.run({{"x", Tensor::ofStrings({2}, {"a", ""})}}, outputs);
  const Tensor first = outputs[0].tensor;
  engine.run({{"x", Tensor::ofStrings({2}, {"b", "c"})}}, outputs);
  BOOST_TEST(copyOf(first) == (Strings{"a", "", "a", ""}));
  BOOST_TEST(copyOf(outputs[0].tensor.clone().reshaped({2, 2})) == (Strings{"b", "c", "b", "c"}));
}

BOOST_AUTO_TEST_CASE(strings_come_from_ofStrings_alone) {
  BOOST_CHECK_THROW(doubling().run({{"x", Tensor(DataType::STRING, {2})}}), Error);
  BOOST_CHECK_THROW(Tensor::ofStrings({2}, {"a"}), Error);
  BOOST_CHECK_THROW(Tensor::of<float>({1}, {0}).strings(), Error);
}

BOOST_AUTO_TEST_CASE(containers_have_the_documented_parts) {
  const Tensor one = Tensor::of<float>({1}, {1}), two = Tensor::of<float>({2}, {2, 3});
  const NamedTensors parts = toParts({{"a", Sequence{one, two}},
                                      {"b", Sequence{two, two, two}},
                                      {"c", Sequence{}},
                                      {"d", Map{Tensor::ofStrings({1}, {"key"}), one}},
                                      {"e", std::monostate()}});
  Strings described;
  for (const auto& [name, tensor] : parts) described.push_back(name + " " + tensor.describe());
  BOOST_TEST(described == (Strings{"a[0] float32[1]", "a[1] float32[2]", "b[0...] float32[3,2]", "c[] uint8[0]",
                                   "d[keys] string[1]", "d[values] float32[1]"}));

  const NamedValues values = fromParts(std::vector<TensorSpec>{{"a"}, {"b"}, {"c"}, {"d"}, {"e"}}, parts);
  BOOST_TEST(std::get<Sequence>(values.at("a")).size() == 2);
  BOOST_TEST(std::get<Sequence>(values.at("b")).at(2).values<float>()[1] == 3);
  BOOST_TEST(std::get<Sequence>(values.at("c")).empty());
  BOOST_TEST(copyOf(std::get<Map>(values.at("d")).keys) == Strings{"key"});
  BOOST_TEST(std::holds_alternative<std::monostate>(values.at("e")));
}
