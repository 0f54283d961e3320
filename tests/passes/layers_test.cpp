// The passes that fold ops into a Conv or a MatMul, and move what is in the way.
#include <boost/test/unit_test.hpp>

#include "passes/checks.hpp"

namespace willow::test {
using namespace passes;

namespace {

/// `nodes` follow c, a Conv with four channels of 4×4. S, T, M and V have a value for each channel, and P is [4,1,1].
std::string afterConv(const std::string& nodes, const std::string& outputs = "y") {
  return "(float[2,2,6,6] x, float[4,1,3,3] W, float[4] B, float[4] S, float[4] T, float[4] M, float[4] V,"
         " float[4,1,1] P, float[4] live) => (" +
         outputs + ") { v = Exp(V)  c = Conv<group = 2>(x, W, B) " + nodes + " }";
}

/// `nodes` follow m, a MatMul of x with four columns.
std::string afterMatMul(const std::string& x, const std::string& nodes) {
  return "(float" + x +
         " x, float[3,4] W, float[4] B, float[4] S, float[4] T, float[4,1] R, float[2,2,4] skip)"
         " => (y) { v = Exp(T)  m = MatMul(x, W) " +
         nodes + " }";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(batch_norm)

BOOST_AUTO_TEST_CASE(aPointwiseConvAndItsNormBecomeOneNode) {
  checkBecomes("Conv", R"((float[2,3,3,3] x, float[3,3,1,1] W, float[3] S, float[3] B, float[3] M, float[3] V) => (y) {
    c = Conv(x, W)
    variance = Exp(V)
    y = BatchNormalization<epsilon = 1e-5>(c, S, B, M, variance)
  })",
               {.tolerance = 1e-6, .relative = false, .lowest = 0, .highest = 1});
}

BOOST_AUTO_TEST_CASE(scalesAndShiftsFoldIntoConv) {
  checkBecomes("Conv", afterConv("y = BatchNormalization<epsilon = 0.5>(c, S, T, M, v)"));
  checkBecomes("Conv", afterConv("a = Mul(P, c)  b = Sub(a, P)  d = Div(b, #3.0)  y = Add(d, P)"));
  checkBecomes("Conv Relu BatchNorm",
               afterConv("r = Relu(c)  n = BatchNormalization(r, S, T, M, v)  a = Mul(n, P)  y = Add(a, P)"));
}

BOOST_AUTO_TEST_CASE(scalesAndShiftsFoldIntoMatMul) {
  checkBecomes("MatMul Add", afterMatMul("[N,3]", "a = Add(B, m)  y = BatchNormalization(a, S, T, B, v)"));
  checkBecomes("MatMul Add", afterMatMul("[2,4,3]", "a = Sub(m, B)  b = Mul(a, S)  y = Add(b, T)"));
  checkBecomes("MatMul", afterMatMul("[2,4,3]", "y = Mul(m, #0.3)"));
}

BOOST_AUTO_TEST_CASE(halfPrecisionFoldsToo) {
  constexpr double kHalfTolerance = 4 * 0x1p-10;
  checkBecomes("Conv", R"((float16[1,2,3,3] x, float16[2,2,1,1] W, float16[2] S, float16[2] V) => (y) {
    c = Conv(x, W)  v = Exp(V)  y = BatchNormalization(c, S, S, S, v)
  })",
               {.tolerance = kHalfTolerance});
}

BOOST_AUTO_TEST_CASE(sharedWeightsAreNotDamaged) {
  checkBecomes("Conv Neg Conv", afterConv("y = Mul(c, P)  n = Neg(x)  z = Conv<group = 2>(n, W, B)", "y, z"));
}

BOOST_AUTO_TEST_CASE(aSharedResultStays) {
  checkIsLeftBy(foldBatchNorm, afterConv("y = BatchNormalization(c, S, T, M, v)", "y, c"));
  checkIsLeftBy(foldBatchNorm, afterConv("n = Mul(c, P)  y = Add(n, c)"));
  checkIsLeftBy(foldBatchNorm, afterMatMul("[2,3]", "a = Add(m, B)  s = Mul(a, S)  y = Add(s, m)"));
}

BOOST_AUTO_TEST_CASE(whatIsNotAConstantPerChannelStays) {
  for (const char* nodes : {"y = Mul(c, S)", "p = Reshape(P, #[1,1,4,1,1])  y = Add(c, p)", "y = Div(P, c)",
                            "y = BatchNormalization(c, live, T, M, v)", "y = Div(c, #0.0)", "y = Mul(c, #inf)",
                            "r = Relu(c)  y = BatchNormalization(r, S, T, M, v)"}) {
    checkIsLeftBy(foldBatchNorm, afterConv(nodes));
  }
  checkIsLeftBy(foldBatchNorm, afterMatMul("[4,3]", "y = Mul(m, R)"));
  checkIsLeftBy(foldBatchNorm, afterMatMul("[4,3]", "a = Add(m, R)  y = Mul(a, S)"));
  checkIsLeftBy(foldBatchNorm, afterMatMul("[2,4,3]", "y = BatchNormalization(m, S, T, B, v)"));
}

BOOST_AUTO_TEST_CASE(otherLayersStay) {
  checkIsLeftBy(foldBatchNorm, afterMatMul("[2,3]", "y = Add(m, B)"));
  checkIsLeftBy(foldBatchNorm, "(float[1,2,3,3] x, float[2,2,1,1] w) => (y) { c = Conv(x, w)  y = Mul(c, #3.0) }");
  checkIsLeftBy(foldBatchNorm, "(int64[2,3] x, int64[3,4] W) => (y) { m = MatMul(x, W)  y = Div(m, #3) }");
  checkIsLeftBy(foldBatchNorm,
                "(float[1,2,3,3] x, float[1,2,1,1] W, float[4,1,1] P) => (y) { c = Conv(x, W)  y = Add(c, P) }");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(padding)

std::string paddedConv(const std::string& pad, int channels = 2) {
  return "(float[N,2,5,5] x, float fill, float[3," + std::to_string(channels) + ",3,3] W) => (y) { p = " + pad +
         "  y = Conv<pads = [1,0,0,1], strides = [2,1]>(p, W) }";
}

BOOST_AUTO_TEST_CASE(zerosFoldIntoConv) { checkBecomes("Conv", paddedConv("Pad(x, #[0,0,1,2,0,0,3,0])")); }

BOOST_AUTO_TEST_CASE(otherPaddingStays) {
  for (const char* pad : {"Pad<mode = \"reflect\">(x, #[0,0,1,1,0,0,1,1])", "Pad(x, #[0,0,1,1,0,0,1,1], #1.0)",
                          "Pad(x, #[0,0,1,1,0,0,1,1], fill)", "Pad(x, #[0,0,1,1,1,0,1,1])"}) {
    checkIsLeftBy(foldPadIntoConv, paddedConv(pad));
  }
  checkIsLeftBy(foldPadIntoConv, paddedConv("Pad(x, #[0,1,1,1,0,0,1,1])", 3));
  checkIsLeftBy(foldPadIntoConv,
                "(float[1,1,4,4] x) => (y) { p = Pad(x, #[0,0,1,1,0,0,1,1])  y = MaxPool<kernel_shape = [2,2]>(p) }");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(transposes)

/// `nodes` follow t and u, which are x and z with their channels last.
std::string channelsLast(const std::string& nodes, const std::string& outputs = "y") {
  return "(float[2,3,4,4] x, float[2,3,4,4] z, float[3] B, float[2,4,4,3] other) => (" + outputs +
         ") { t = Transpose<perm = [0,2,3,1]>(x)  u = Transpose<perm = [0,2,3,1]>(z) " + nodes + " }";
}

std::string thereAndBack(const std::string& nodes) {
  return channelsLast(nodes + "  y = Transpose<perm = [0,3,1,2]>(r)");
}

BOOST_AUTO_TEST_CASE(pairsCancelAcrossOps) {
  checkBecomes("Add Relu Sub", thereAndBack("a = Add(t, B)  b = Relu(a)  r = Sub(u, b)"), kExactly);
  checkBecomes("Concat", thereAndBack("r = Concat<axis = 3>(t, u)"), kExactly);
  checkBecomes("Pad Slice", thereAndBack("p = Pad(t, #[0,1,2,0,0,0,0,3])  r = Slice(p, #[1], #[5], #[3], #[2])"),
               kExactly);
  checkBecomes("Softmax", thereAndBack("r = Softmax<axis = 3>(t)"));
  checkBecomes("Reduce Sigmoid Mul", thereAndBack("m = ReduceMean<axes = [1,2]>(t)  g = Sigmoid(m)  r = Mul(t, g)"));
}

BOOST_AUTO_TEST_CASE(aTransposeThatWouldMultiplyStays) {
  checkIsLeftBy(eliminateTransposes, channelsLast("y = Add(t, other)"));
  checkIsLeftBy(eliminateTransposes, channelsLast("y = Concat<axis = 3>(t, other)"));
  checkIsLeftBy(eliminateTransposes, channelsLast("y = Relu(t)", "y, t"));
  checkIsLeftBy(eliminateTransposes, channelsLast("v = Transpose<perm = [0,3,2,1]>(z)  y = Add(t, v)"));
  checkIsLeftBy(eliminateTransposes, channelsLast("s = Softmax<axis = 3>(t)  y = Transpose<perm = [0,3,2,1]>(s)"));
  checkIsLeftBy(eliminateTransposes, "(float[2,3] x, float[4,3,2] W) => (y) { t = Transpose(x)  y = Add(t, W) }");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(reshapes)

BOOST_AUTO_TEST_CASE(elementwiseOpsReachTheirConv) {
  checkBecomes("Conv Relu Reshape",
               afterConv("r = Reshape(c, #[2,4,16])  p = Reshape(P, #[4,1])  a = Add(r, p)  y = Relu(a)"));
  checkBecomes("Conv Sigmoid Transpose Reshape",
               afterConv("t = Transpose<perm = [0,2,3,1]>(c)  r = Reshape(t, #[2,16,4])  y = Sigmoid(r)"));
  checkBecomes("Conv Reduce Reshape", afterConv("r = Reshape(c, #[2,4,16])  y = ReduceMax<axes = [2]>(r)"));
}

BOOST_AUTO_TEST_CASE(aResidualReachesItsMatMul) {
  checkBecomes("MatMul Add Add", R"((float[2,2,3] x, float[4,3] W, float[4] B, float[2,2,4] skip) => (y) {
    rows = Reshape(x, #[4,3])  m = Gemm<transB = 1>(rows, W, B)  r = Reshape(m, #[2,2,4])  y = Add(r, skip)
  })");
}

BOOST_AUTO_TEST_CASE(aReshapeThatMattersStays) {
  checkIsLeftBy(moveReshapes, afterConv("r = Reshape(c, #[2,32,2])  y = Add(r, #[1.0,2.0])"));
  checkIsLeftBy(moveReshapes, afterConv("r = Reshape(c, #[128,1])  y = Add(r, S)"));
  checkIsLeftBy(moveReshapes, afterConv("r = Reshape(c, #[2,64])  y = Relu(r)", "y, r"));
  checkIsLeftBy(moveReshapes, afterConv("r = Reshape(c, #[2,2,32])  y = ReduceMean<axes = [2]>(r)"));
  checkIsLeftBy(moveReshapes, afterMatMul("[8,3]", "r = Reshape(m, #[16,2])  y = Add(r, #[1.0,2.0])"));
  checkIsLeftBy(moveReshapes, afterMatMul("[4,3]", "a = Add(m, R)  r = Reshape(a, #[2,2,4])  y = Add(r, skip)"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace willow::test
