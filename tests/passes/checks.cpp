#include "passes/checks.hpp"

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <random>

#include "import_text.hpp"
#include "willow/ir/editor.hpp"
#include "willow/ir/printer.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::test {
namespace {

/// Turns each `#literal` into a Constant node at the start of the body.
std::string withLiterals(std::string text) {
  std::string nodes;
  for (size_t start = 0, count = 0; (start = text.find('#')) != std::string::npos; ++count) {
    const bool isList = text[start + 1] == '[';
    const size_t end = isList ? text.find(']', start) + 1 : text.find_first_of(",)", start);
    const std::string numbers =
        isList ? text.substr(start + 2, end - start - 3) : text.substr(start + 1, end - start - 1);
    const std::string shape = isList ? fmt::format("[{}]", std::ranges::count(numbers, ',') + 1) : "";
    const char* type = numbers.find_first_of(".n") == std::string::npos ? "int64" : "float";
    nodes += fmt::format(" literal{} = Constant<value = {}{} {{{}}}>()", count, type, shape, numbers);
    text.replace(start, end - start, fmt::format("literal{}", count));
  }
  return text.insert(text.find('{') + 1, nodes + " ");
}

/// Open sizes are 1, which is the example that tempts a pass most.
std::map<std::string, Shape> exampleShapes(const std::string& model) {
  std::map<std::string, Shape> shapes;
  for (const TensorSpec& input : importer::readInterface(filesFromText(model).model).inputs) {
    std::ranges::replace(shapes[input.name] = input.shape.value(), -1, 1);
  }
  return shapes;
}

Tensor randomTensor(DataType type, const Shape& shape, const Comparison& comparison, std::mt19937& random) {
  constexpr double kSpecial[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
  Tensor tensor(type, shape);
  visitType(type, [&]<class T>(T) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      T& element = tensor.values<T>()[i];
      if constexpr (std::is_integral_v<T>) {
        element = static_cast<T>(std::uniform_int_distribution(-2, 6)(random));
      } else {
        const double usual = std::uniform_real_distribution(comparison.lowest, comparison.highest)(random);
        element = static_cast<T>(comparison.specialValues && i < std::ssize(kSpecial) ? kSpecial[i] : usual);
      }
    }
  });
  return tensor;
}

bool agree(double actual, double expected, const Comparison& comparison) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (actual == expected) return !comparison.specialValues || std::signbit(actual) == std::signbit(expected);
  const double scale = comparison.relative && std::isfinite(expected) ? std::max(1.0, std::abs(expected)) : 1;
  return std::abs(actual - expected) <= comparison.tolerance * scale;
}

void checkSameResultsAt(const std::vector<int64_t>& symbols, const ir::Graph& before, const ir::Graph& after,
                        const Comparison& comparison) {
  std::mt19937 random(2);
  std::vector<Tensor> feed;
  for (const ir::Value* input : before.inputs()) {
    feed.push_back(randomTensor(input->element(), ir::evaluate(input->shape(), symbols), comparison, random));
  }
  const std::vector<Tensor> expected = reference::evaluate(before, feed, symbols);
  const std::vector<Tensor> actual = reference::evaluate(after, feed, symbols);
  BOOST_REQUIRE_EQUAL(actual.size(), expected.size());
  for (size_t output = 0; output < actual.size(); ++output) {
    BOOST_REQUIRE_EQUAL(actual[output].describe(), expected[output].describe());
    for (int64_t i = 0; i < actual[output].size(); ++i) {
      const auto got = elementAs<double>(actual[output].type(), actual[output].data(), i);
      const auto wanted = elementAs<double>(expected[output].type(), expected[output].data(), i);
      if (!agree(got, wanted, comparison))
        BOOST_FAIL(fmt::format("output {}[{}] is {}, not {}", output, i, got, wanted));
    }
  }
}

void checkSameResults(const ir::Graph& before, const ir::Graph& after, const Comparison& comparison) {
  const std::vector<ir::Guard>& guards = before.symbols().guards();
  BOOST_CHECK(after.symbols().guards() == guards);
  std::vector<int64_t> symbols;
  for (const ir::Symbol& symbol : before.symbols().all()) symbols.push_back(symbol.example);
  checkSameResultsAt(symbols, before, after, comparison);
  if (symbols.empty()) return;

  for (int64_t& size : symbols) size += 2;
  BOOST_REQUIRE(
      std::ranges::all_of(guards, [&](const ir::Guard& guard) { return guard.holds(guard.dim.evaluate(symbols)); }));
  checkSameResultsAt(symbols, before, after, comparison);
}

}  // namespace

ir::Graph graphOf(const std::string& text) {
  const std::string model = R"(<ir_version: 8, opset_import: ["": 17]> test )" + withLiterals(text);
  ir::Graph graph = importText(model, exampleShapes(model));
  std::mt19937 random(1);
  for (ir::Value* input : graph.inputs()) {
    if (std::isupper(input->name.front()) == 0) continue;
    const Tensor weights =
        randomTensor(input->element(), examples(input->shape()), {.lowest = -1, .highest = 1}, random);
    graph.replaceUses(input, ir::Editor(graph, {}, &graph.nodes().front()).constant(weights));
  }
  return graph;
}

std::string opsOf(const ir::Graph& graph) {
  std::string ops;
  for (const ir::Node& node : graph.nodes()) {
    if (!node.is(ir::op::Constant)) ops += fmt::format("{}{}", ops.empty() ? "" : " ", node.op().name);
  }
  return ops;
}

void checkOptimizing(const ir::Graph& original, ir::Graph& graph, const Comparison& comparison) {
  passes::optimize(graph);
  checkSameResults(original, graph, comparison);
  for (const passes::Pass& pass : passes::allPasses())
    BOOST_CHECK_MESSAGE(!pass.run(graph), pass.name << " has work left");
}

ir::Graph checkBecomes(const std::string& ops, const std::string& text, const Comparison& comparison) {
  BOOST_TEST_INFO_SCOPE(text);
  ir::Graph graph = graphOf(text);
  checkOptimizing(graphOf(text), graph, comparison);
  BOOST_CHECK_EQUAL(opsOf(graph), ops);
  return graph;
}

void checkIsLeftBy(bool (*pass)(ir::Graph&), const std::string& text) {
  BOOST_TEST_INFO_SCOPE(text);
  ir::Graph graph = graphOf(text);
  const std::span<const passes::Pass> all = passes::allPasses();
  const auto runs = [&](const passes::Pass& earlier) { return earlier.run(graph); };
  while (std::any_of(all.begin(), std::ranges::find(all, pass, &passes::Pass::run), runs)) continue;

  const std::string before = toString(graph);
  BOOST_CHECK(!pass(graph));
  BOOST_CHECK_EQUAL(toString(graph), before);
  checkOptimizing(graphOf(text), graph);
}

}  // namespace willow::test
