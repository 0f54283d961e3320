// Small values as dimensions: what is proved, what is guarded, and that both agree with running the ops.
#include "willow/reference/contents.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>

#include "import_text.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/reference/fractions.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::test {
namespace {

/// `nodes` compute y from `s`, the shape of x[N,M].
ir::Graph graphOf(const std::string& nodes) {
  return importText(R"(g (float[N,M] x) => (int64[] y)
      <int64 zero = {0}, int64 two = {2}, int64 nine = {9}, int64[2] swap = {1,0}, float half = {0.5}, float three = {3},
       float root = {1.41421356}>
      { s = Shape(x) )" +
                        nodes + "}",
                    {{"x", {5, 12}}});
}

/// At every small size that the guards let through, of which there must be `leastSizes`.
void checkAgainstRuns(const ir::Graph& graph, const ir::Dims& dims, int leastSizes) {
  int sizes = 0;
  for (int64_t n = 0; n < 16; ++n) {
    for (int64_t m = 0; m < 16; ++m) {
      const Shape symbols{n, m};
      const auto holds = [&](const ir::Guard& guard) { return guard.holds(guard.dim.evaluate(symbols)); };
      if (!std::ranges::all_of(graph.symbols().guards(), holds)) continue;
      const Tensor y = reference::evaluate(graph, std::vector{Tensor(DataType::FLOAT, symbols)}, symbols)[0];
      BOOST_REQUIRE_EQUAL(y.size(), dims.size());
      for (int64_t i = 0; i < y.size(); ++i) {
        BOOST_REQUIRE_EQUAL(dims[i].evaluate(symbols), elementAs<int64_t>(y.type(), y.data(), i));
      }
      ++sizes;
    }
  }
  BOOST_TEST(sizes >= leastSizes);
}

void checkIsProved(const std::string& nodes) {
  BOOST_TEST_INFO_SCOPE(nodes);
  const ir::Graph graph = graphOf(nodes);
  const auto dims = reference::ProvenContents().dimsOf(*graph.outputs()[0].value);
  BOOST_REQUIRE(dims);
  checkAgainstRuns(graph, *dims, 16 * 16);
}

void checkNeedsGuards(const std::string& nodes, int leastSizes) {
  BOOST_TEST_INFO_SCOPE(nodes);
  const ir::Graph graph = graphOf(nodes);
  const ir::Value& y = *graph.outputs()[0].value;
  BOOST_TEST(!reference::ProvenContents().dimsOf(y));
  BOOST_TEST(graph.symbols().guards().empty());
  checkAgainstRuns(graph, reference::GuardedContents(graph, nullptr).dimsOf(y), leastSizes);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(contents)

BOOST_AUTO_TEST_CASE(areProvedThroughMovementAndArithmetic) {
  checkIsProved("g = Gather(s, swap)  y = Concat<axis = 0>(g, s, swap)");
  checkIsProved("a = Mul(s, two)  b = Sub(a, nine)  y = Abs(b)");
  checkIsProved("a = Div(s, two)  y = Max(a, two)");
  checkIsProved("a = Sub(s, nine)  y = Mod(a, two)");
  checkIsProved("y = ReduceProd(s)");
  checkIsProved("m = Neg(two)  c = Equal(s, m)  y = Where(c, nine, s)");
}

BOOST_AUTO_TEST_CASE(questionsBecomeGuards) {
  // Div truncates, so the sign of the dividend matters.
  checkNeedsGuards("a = Sub(s, nine)  y = Div(a, two)", 9 * 7);
  checkNeedsGuards("c = Less(s, nine)  y = Where(c, s, two)", 9 * 7);
  checkNeedsGuards("y = Cast<to = 6>(s)", 16 * 16);
  checkNeedsGuards("y = Cast<to = 9>(s)", 15 * 15);
}

BOOST_AUTO_TEST_CASE(aCastThatWrapsIsEvaluated) { checkNeedsGuards("a = Mul(s, s)  y = Cast<to = 3>(a)", 1); }

BOOST_AUTO_TEST_CASE(wholeFloatsStaySymbolic) {
  checkNeedsGuards("f = Cast<to = 1>(s)  a = Mul(f, three)  b = Floor(a)  y = Cast<to = 7>(b)", 16 * 16);
}

BOOST_AUTO_TEST_CASE(fractionsTieOnlyTheSizesThatTheyUse) {
  checkNeedsGuards("n = Gather(s, zero)  f = Cast<to = 1>(n)  a = Mul(f, root)  y = Cast<to = 7>(a)", 16);
}

BOOST_AUTO_TEST_CASE(roundedFractionsStaySymbolic) {
  for (const std::string fraction : {"Mul(f, half)", "Mul(half, f)", "Div(f, three)"}) {
    for (const std::string rounding : {"Floor", "Ceil", "Identity"})
      checkNeedsGuards(fmt::format("f = Cast<to = 1>(s)  a = {}  b = {}(a)  y = Cast<to = 7>(b)", fraction, rounding),
                       16 * 16);
  }
  checkNeedsGuards("f = Cast<to = 1>(s)  g = Gather(f, swap)  a = Div(f, g)  b = Ceil(a)  y = Cast<to = 7>(b)",
                   15 * 15);
}

BOOST_AUTO_TEST_CASE(aRoundedProductIsThatOfFloats) {
  int symbolic = 0, tried = 0;
  for (const int denominator : {3, 7, 10, 100, 300}) {
    for (int numerator = 1; numerator < 40; ++numerator) {
      const float factor = static_cast<float>(numerator) / static_cast<float>(denominator);
      for (const auto direction : {reference::Direction::Down, reference::Direction::Up}) {
        ir::Symbols symbols;
        const auto dim = roundedProduct(symbols, symbols.add({.example = 5}), factor, DataType::FLOAT, direction);
        ++tried;
        if (!dim) continue;
        ++symbolic;
        for (Shape size{0}; size[0] < 1 << 26; size[0] += size[0] < 3000 ? 1 : size[0] / 100) {
          if (!symbols.guards()[0].holds(symbols.guards()[0].dim.evaluate(size))) break;
          const float product = static_cast<float>(size[0]) * factor;
          BOOST_REQUIRE_EQUAL(dim->evaluate(size),
                              direction == reference::Direction::Up ? std::ceil(product) : std::floor(product));
        }
      }
    }
  }
  BOOST_TEST(symbolic > tried * 3 / 4);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
