// The passes that recognise an op in its spelled-out forms.
#include <boost/test/unit_test.hpp>

#include "passes/checks.hpp"

namespace willow::test {
using namespace passes;

namespace {

/// `text` with the first `from` changed, to make a near miss of a pattern.
std::string changed(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(activations)

std::string on(const std::string& nodes) { return "(float[N,64] x, float[N,64] z) => (y) { " + nodes + " }"; }

const std::string kGelu = on("d = Div(x, #1.4142135)  e = Erf(d)  a = Add(e, #1.0)  m = Mul(x, a)  y = Mul(m, #0.5)");
const std::string kGeluTanh = on(R"(
  h = Mul(#0.5, x)  p = Pow(x, #3.0)  c = Mul(#0.044715, p)  s = Add(x, c)  u = Mul(#0.7978846, s)
  t = Tanh(u)  a = Add(#1.0, t)  y = Mul(h, a))");
const std::string kHardSwish = on("a = Add(x, #3.0)  c = Clip(a, #0.0, #6.0)  m = Mul(x, c)  y = Div(m, #6.0)");
constexpr Comparison kPastTheBends{.lowest = -5, .highest = 5};

BOOST_AUTO_TEST_CASE(gelu) {
  checkBecomes("Gelu", kGelu, kPastTheBends);
  checkBecomes("Gelu", on("d = Mul(x, #0.70710678)  e = Erf(d)  h = Mul(e, #0.5)  a = Add(#0.5, h)  y = Mul(a, x)"));
  checkBecomes("GeluTanh", kGeluTanh, kPastTheBends);
  checkBecomes("GeluTanh", on(R"(
    k = Mul(x, #0.7978846)  c = Mul(x, #0.044715)  q = Mul(c, x)  s = Add(q, #1.0)  u = Mul(k, s)
    t = Tanh(u)  a = Add(t, #1.0)  h = Mul(a, #0.5)  y = Mul(x, h))"));
}

BOOST_AUTO_TEST_CASE(swishes) {
  checkBecomes("Silu", on("s = Sigmoid(x)  y = Mul(s, x)"), {.specialValues = true});
  checkBecomes("Mul Silu", on("w = Mul(x, #3.0)  s = Sigmoid(w)  y = Mul(w, s)"));
  checkBecomes("HardSwish", kHardSwish, kPastTheBends);
  checkBecomes("HardSwish", on("h = HardSigmoid<alpha = 0.16666667>(x)  y = Mul(x, h)"), kPastTheBends);
}

BOOST_AUTO_TEST_CASE(nearMissesStay) {
  for (const std::string& text :
       {changed(kGelu, "1.4142135", "1.41"), changed(kGelu, "#0.5", "#0.6"), changed(kGelu, "#1.0", "#2.0"),
        changed(kGelu, "Mul(x, a)", "Mul(z, a)"), changed(kGelu, "Erf", "Tanh"), changed(kGelu, "Add", "Sub"),
        changed(kGelu, "y = Mul(m, #0.5)", "h = Reshape(#0.5, #[1,1,1])  y = Mul(m, h)"),
        changed(kGeluTanh, "0.044715", "0.05"), changed(kGeluTanh, "#3.0", "#2.0"),
        changed(kGeluTanh, "Pow(x", "Pow(z"), changed(kHardSwish, "#0.0", "#-1.0"), changed(kHardSwish, "#6.0", "#5.0"),
        changed(kHardSwish, "#3.0", "#2.0"), on("h = HardSigmoid(x)  y = Mul(x, h)"),
        on("s = Sigmoid(z)  y = Mul(x, s)"), on("w = Mul(x, #1.702)  s = Sigmoid(w)  y = Mul(x, s)")}) {
    checkIsLeftBy(recognizeActivations, text);
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(layer_norm)

const std::string kSignature = "(float[4,4,4] x, float[4,4,4] z, float[4] G, float[4] B) => (y) ";
const std::string kTorch = kSignature + R"({
  m = ReduceMean<axes = [-1]>(x)  c = Sub(x, m)  q = Pow(c, #2.0)  v = ReduceMean<axes = [2]>(q)
  e = Add(v, #0.01)  d = Sqrt(e)  n = Div(c, d)  s = Mul(n, G)  y = Add(s, B) })";
const std::string kKeras = kSignature + R"({
  m = ReduceMean<axes = [2]>(x)  c = Sub(x, m)  q = Mul(c, c)  v = ReduceMean<axes = [2]>(q)  e = Add(v, #0.01)
  i = Pow(e, #-0.5)  g = Mul(i, G)  a = Mul(x, g)  p = Mul(m, g)  o = Sub(B, p)  y = Add(a, o) })";
const std::string kFlax = kSignature + R"({
  s = ReduceSum<keepdims = 0>(x, #[2])  m = Mul(s, #0.25)  mm = Mul(m, m)
  xx = Mul(x, x)  ss = ReduceSum<keepdims = 0>(xx, #[2])  ms = Div(ss, #4.0)  raw = Sub(ms, mm)  v = Max(#0.0, raw)
  vk = Unsqueeze(v, #[2])  e = Add(vk, #0.01)  d = Sqrt(e)  i = Reciprocal(d)  g = Mul(i, G)
  mk = Unsqueeze(m, #[2])  me = Expand(mk, #[4,4,4])  c = Sub(x, me)  n = Mul(c, g)  y = Add(n, B) })";

BOOST_AUTO_TEST_CASE(spellings) {
  for (const std::string& text : {kTorch, kKeras, kFlax}) checkBecomes("LayerNorm", text);
  checkBecomes("LayerNorm", changed(kTorch, "n = Div(c, d)  s = Mul(n, G)", "n = Mul(G, c)  s = Div(n, d)"));
  checkBecomes("LayerNorm", changed(changed(kTorch, "[-1]", "[1,2]"), "[2]", "[1,2]"));
  checkBecomes("LayerNorm", changed(kTorch, "float[4,4,4] x", "float[N,S,4] x"));
}

BOOST_AUTO_TEST_CASE(whatDiffersBetweenRowsIsNotAbsorbed) {
  checkBecomes("LayerNorm Add", changed(kTorch, "Add(s, B)", "Add(s, z)"));
  checkBecomes("LayerNorm Mul Add", changed(kTorch, "float[4] G", "float[4,1] G"));
  checkBecomes("LayerNorm Mul Add", changed(kTorch, "(y)", "(y, n)"));
}

BOOST_AUTO_TEST_CASE(nearMissesStay) {
  for (const std::string& text : {changed(kTorch, "[-1]", "[1]"),
                                  changed(changed(kTorch, "[-1]", "[1]"), "[2]", "[1]"),
                                  changed(kTorch, "[-1]", "[-1], keepdims = 0"),
                                  changed(kTorch, "[2]", "[2], keepdims = 0"),
                                  changed(kTorch, "Sub(x, m)", "Sub(z, m)"),
                                  changed(kTorch, "Sub(x, m)", "Sub(m, x)"),
                                  changed(kTorch, "Pow(c", "Pow(x"),
                                  changed(kTorch, "Div(c", "Div(x"),
                                  changed(kTorch, "#2.0", "#4.0"),
                                  changed(kTorch, "e = Add(v, #0.01)  d = Sqrt(e)", "e = Sqrt(v)  d = Add(e, #0.01)"),
                                  changed(kTorch, "#0.01", "#[0.1,0.2,0.3,0.4]"),
                                  changed(kTorch, "m = ReduceMean", "m = ReduceMax"),
                                  changed(kKeras, "Mul(x, g)", "Mul(z, g)"),
                                  changed(kKeras, "Mul(m, g)", "Mul(m, i)"),
                                  changed(kKeras, "#-0.5", "#0.5"),
                                  changed(kKeras, "Mul(i, G)", "Mul(i, z)"),
                                  changed(kFlax, "#4.0", "#3.0"),
                                  changed(kFlax, "Mul(x, x)", "Mul(z, z)"),
                                  changed(kFlax, "Unsqueeze(m, #[2])", "Unsqueeze(m, #[1])"),
                                  changed(kFlax, "Unsqueeze(v, #[2])", "Unsqueeze(v, #[0])")}) {
    checkIsLeftBy(recognizeLayerNorm, text);
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(softmax)

const std::string kSoftmax = R"((float[4,4] x, float[4,4] z) => (y) {
  m = ReduceMax<axes = [1], keepdims = 0>(x)  b = Max(#-inf, m)  k = Unsqueeze(b, #[1])  d = Sub(x, k)
  e = Exp(d)  s = ReduceSum(e, #[1])  y = Div(e, s) })";

BOOST_AUTO_TEST_CASE(spellings) {
  checkBecomes("Softmax", kSoftmax);
  checkBecomes("Softmax", changed(kSoftmax, "y = Div(e, s)", "r = Div(#1.0, s)  y = Mul(r, e)"));
  checkBecomes("LogSoftmax", changed(kSoftmax, "y = Div(e, s)", "l = Log(s)  y = Sub(d, l)"));
}

BOOST_AUTO_TEST_CASE(nearMissesStay) {
  for (const std::string& text :
       {changed(kSoftmax, "Sum(e, #[1])", "Sum(e, #[0])"), changed(kSoftmax, "Sum(e, #[1])", "Sum(e, #[0,1])"),
        changed(kSoftmax, "ReduceSum", "ReduceSum<keepdims = 0>"), changed(kSoftmax, "(b, #[1])", "(b, #[0])"),
        changed(kSoftmax, "Sub(x", "Sub(z"), changed(kSoftmax, "Exp(d)", "Exp(x)"), changed(kSoftmax, "Div(e", "Div(d"),
        changed(kSoftmax, "y = Div(e, s)", "l = Log(s)  y = Sub(x, l)")}) {
    checkIsLeftBy(recognizeSoftmax, text);
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(attention)

const std::string kHeads = R"((float[N,S,2,4] a, float[N,S,2,4] b, float[N,2,S,3] v, float[N,1,1,S] mask) => (y) {
  q = Transpose<perm = [0,2,1,3]>(a)  k = Transpose<perm = [0,2,3,1]>(b)
  s = MatMul(q, k)  t = Div(s, #1.7)  m = Add(mask, t)  p = Softmax(m)  y = MatMul(p, v) })";
const std::string kPlain = R"((float[4,3] q, float[4,3] k, float[4,5] v, float[4,4] mask) => (y) {
  kt = Transpose(k)  s = MatMul(q, kt)  t = Mul(s, #0.3)  m = Add(t, mask)  p = Softmax<axis = 1>(m)  y = MatMul(p, v) })";

BOOST_AUTO_TEST_CASE(spellings) {
  checkBecomes("Transpose Transpose Attention", kHeads);
  checkBecomes("Transpose Transpose Attention", changed(kHeads, "s = MatMul(q, k)  t = Div(s, #1.7)",
                                                        "c = Mul(q, #0.6)  d = Mul(k, #0.6)  t = MatMul(c, d)"));
  checkBecomes("Attention", kPlain);
  checkBecomes("Attention", changed(kPlain, "kt = Transpose(k)", "c = Div(k, #3.0)  kt = Transpose(c)"));
  checkBecomes("Attention", changed(kPlain, "(m)", "(s)"));
}

BOOST_AUTO_TEST_CASE(probabilitiesThatAreNaNMayBeZeroed) {
  const std::string zeroed = changed(kPlain, "y = MatMul(p", "n = IsNaN(p)  z = Where(n, #0.0, p)  y = MatMul(z");
  checkBecomes("Attention", zeroed);
  const std::string simplified =
      changed(zeroed, "IsNaN(p)  z = Where(n, #0.0, p)", "Equal(p, p)  z = Where(n, p, #0.0)");
  checkBecomes("Attention", simplified);
  for (const std::string& text : {changed(simplified, "#0.0", "#1.0"), changed(simplified, "(p, p)", "(p, mask)"),
                                  changed(simplified, "p, #0.0", "#0.0, p"), changed(simplified, "(y)", "(y, p)"),
                                  changed(simplified, "(y)", "(y, n)"), changed(simplified, "(y)", "(y, z)"),
                                  changed(simplified, "y = MatMul(z, v)", "a = MatMul(z, v)  y = MatMul(p, a)")}) {
    checkIsLeftBy(recognizeAttention, text);
  }
}

BOOST_AUTO_TEST_CASE(keysMayBeTransposedWithTheirHeadsMerged) {
  checkBecomes("Attention", R"((float[2,3,4,5] q, float[2,3,4,5] k, float[2,3,4,5] v) => (y) {
    a = Reshape(k, #[6,4,5])  b = Transpose<perm = [0,2,1]>(a)  c = Reshape(b, #[2,3,5,4])
    s = MatMul(q, c)  p = Softmax(s)  y = MatMul(p, v) })");
}

BOOST_AUTO_TEST_CASE(severalMasksAreSummed) {
  const std::string twice = changed(kPlain, "m = Add(t, mask)", "b = Add(t, mask)  m = Add(#[0.5,-1.0,2.0,0.0], b)");
  checkBecomes("Add Attention", twice);
  checkIsLeftBy(recognizeAttention, changed(twice, "(y)", "(y, b)"));
}

BOOST_AUTO_TEST_CASE(headsMayBeMergedIntoTheBatchForTheProducts) {
  const std::string merged = R"((float[6,4,5] q, float[6,4,5] k, float[6,4,5] v, float[2,1,4,4] mask) => (y) {
    kt = Transpose<perm = [0,2,1]>(k)  s = MatMul(q, kt)  a = Reshape(s, #[2,3,4,4])  m = Add(a, mask)
    b = Reshape(m, #[6,4,4])  p = Softmax(b)  y = MatMul(p, v) })";
  const std::string ops = "Reshape Reshape Reshape Attention Reshape";
  checkBecomes(ops, merged);
  checkBecomes(ops,
               changed(merged, "b = Reshape(m, #[6,4,4])  p = Softmax(b)", "b = Softmax(m)  p = Reshape(b, #[6,4,4])"));
  checkIsLeftBy(recognizeAttention, changed(merged, "(y)", "(y, a)"));
  checkIsLeftBy(recognizeAttention, changed(changed(merged, "#[2,3,4,4]", "#[2,6,2,4]"), "[2,1,4,4]", "[2,1,2,4]"));
}

BOOST_AUTO_TEST_CASE(keysThatAreRepeatedForAGroupOfHeadsAreNotMerged) {
  const std::string grouped =
      R"((float[2,6,4,5] q, float[2,2,1,4,5] a, float[2,2,1,4,5] b, float[2,1,4,4] mask) => (y) {
    c = Expand(a, #[2,2,3,4,5])  k = Reshape(c, #[2,6,4,5])  d = Expand(b, #[2,2,3,4,5])  v = Reshape(d, #[2,6,4,5])
    kt = Transpose<perm = [0,1,3,2]>(k)  s = MatMul(q, kt)  m = Add(s, mask)  p = Softmax(m)  y = MatMul(p, v) })";
  checkBecomes("Expand Expand Reshape Reshape Attention Reshape", grouped);
  checkBecomes("Expand Expand Reshape Reshape Attention Reshape", changed(grouped, "[2,1,4,4] mask", "[6,1,4] mask"));
  checkBecomes("Expand Reshape Expand Reshape Attention",
               changed(changed(grouped, "[2,2,1,4,5] b", "[2,3,1,4,5] b"), "b, #[2,2,3", "b, #[2,3,2"));
}

BOOST_AUTO_TEST_CASE(keysAndValuesMayBeSharedBetweenHeads) {
  checkBecomes("Expand Expand Attention", changed(changed(kPlain, "[4,3] q", "[2,4,3] q"), "axis = 1", "axis = 2"));
}

BOOST_AUTO_TEST_CASE(nearMissesStay) {
  for (const std::string& text :
       {changed(kPlain, "axis = 1", "axis = 0"), changed(kPlain, "(y)", "(y, p)"), changed(kPlain, "(y)", "(y, m)"),
        changed(kPlain, "(y)", "(y, t)"), changed(kPlain, "(y)", "(y, s)"),
        changed(kPlain, "#0.3", "#[0.1,0.2,0.3,0.4]"),
        changed(changed(kPlain, "[4,4] mask", "[2,4,4] mask"), "axis = 1", "axis = 2"),
        changed(kPlain, "[4,5] v", "[2,4,5] v"), changed(kPlain, "Add(t", "Mul(t"),
        changed(kPlain, "Softmax", "LogSoftmax"),
        changed(kPlain, "t = Mul(s, #0.3)  m = Add(t, mask)", "t = Add(s, mask)  m = Mul(t, #0.3)"),
        changed(changed(kPlain, "[4,5] v", "[4,5] V"), "(p, v)", "(p, V)")}) {
    checkIsLeftBy(recognizeAttention, text);
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(one_hot)

const std::string kOneHot = R"((int64[N,16,1] i, float[4,3] W) => (y) {
  e = Equal(i, #[0,1,2,3])  h = Cast<to = 1>(e)  y = MatMul(h, W) })";

BOOST_AUTO_TEST_CASE(indicesOutOfRangeGiveZeros) {
  checkBecomes("Clip Reshape Gather", kOneHot, {.tolerance = 0});
  checkBecomes("Clip Reshape Gather", changed(kOneHot, "Cast<to = 1>(e)", "Where(e, #1.0, #0.0)"), {.tolerance = 0});
}

BOOST_AUTO_TEST_CASE(anInfiniteWeightSpoilsItsColumn) {
  const std::string table = "w = Reshape(#[1.0,inf,2.0, 3.0,4.0,nan, 5.0,6.0,7.0, 8.0,9.0,-inf], #[4,3])";
  checkBecomes("Clip Reshape Gather", changed(kOneHot, "y = MatMul(h, W)", table + "  y = MatMul(h, w)"),
               {.tolerance = 0});
}

BOOST_AUTO_TEST_CASE(nearMissesStay) {
  for (const std::string& text : {changed(kOneHot, "0,1,2,3", "1,2,3,4"), changed(kOneHot, "0,1,2,3", "0,1,1,3"),
                                  changed(kOneHot, "16,1]", "16,4]"), changed(kOneHot, "Equal", "Less"),
                                  changed(kOneHot, "Cast<to = 1>(e)", "Where(e, #1.0, #0.1)"),
                                  changed(changed(kOneHot, "int64", "float"), "0,1,2,3", "0.0,1.0,2.0,3.0"),
                                  changed(changed(kOneHot, "] W", "] w"), "h, W", "h, w")}) {
    checkIsLeftBy(recognizeOneHotProduct, text);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
