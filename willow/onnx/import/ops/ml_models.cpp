// The linear models and support vector machines of ai.onnx.ml.
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/ml.hpp"

namespace willow::importer {
namespace {

using ir::Floats;

constexpr DataType kReal = DataType::FLOAT;

/// Each row of x times each of `count` rows of numbers, from the attribute `name`.
Value* products(NodeReader& node, Value* x, const Floats& numbers, int64_t count, std::string_view name) {
  const int64_t width = node.symbols().specialize(x->shape()[1]);
  if (count < 1 || std::ssize(numbers) % count != 0 || std::ssize(numbers) / count != width)
    fail("'{}' must hold {} rows of {} numbers, but holds {}", name, count, width, numbers.size());
  return node.add(op::MatMul,
                  {x, node.transposeMatrix(node.reshape(ml::listOf(node, numbers, kReal), {count, width}))});
}

Value* plus(NodeReader& node, Value* scores, std::string_view name) {
  return ml::withOffsets(node, scores, ml::numbersOf(node, name));
}

Value* linearScores(NodeReader& node, int64_t count, std::string_view offsets) {
  return plus(node, products(node, ml::rowsOf(node, kReal), node.reals("coefficients"), count, "coefficients"),
              offsets);
}

Value* linearRegressor(NodeReader& node) {
  return ml::transformed(node, linearScores(node, node.integer("targets"), "intercepts"), ml::transformOf(node));
}

Values linearClassifier(NodeReader& node) {
  const ml::Labels labels = ml::labelsOf(node, "classlabels_ints");
  const bool hasOneRow = labels.size() == 2 && node.symbols().equal(ml::rowsOf(node, kReal)->shape()[1],
                                                                    std::ssize(node.reals("coefficients")));
  Value* scores = linearScores(node, hasOneRow ? 1 : std::ssize(labels), "intercepts");
  if (hasOneRow) scores = ml::withComplement(node, scores, 0);
  return {ml::bestLabels(node, scores, labels), ml::transformed(node, scores, ml::transformOf(node))};
}

/// The kernel's value for each row and each of `count` support vectors.
Value* kernelValues(NodeReader& node, int64_t count) {
  enum class Kernel : uint8_t { Linear, Polynomial, Radial, Sigmoid };
  const auto kernel = node.choice<Kernel>("kernel_type", {{"LINEAR", Kernel::Linear},
                                                          {"POLY", Kernel::Polynomial},
                                                          {"RBF", Kernel::Radial},
                                                          {"SIGMOID", Kernel::Sigmoid}});
  Floats parameters = ml::numbersOf(node, "kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  const Floats& vectors = node.reals("support_vectors");
  Value* x = ml::rowsOf(node, kReal);
  Value* dots = products(node, x, vectors, count, "support_vectors");
  if (kernel == Kernel::Linear) return dots;
  if (kernel == Kernel::Radial) {
    // Distances are taken from differences, since |x|² − 2x·v + |v|² cancels where features are far from zero.
    const Dim &rows = x->shape()[0], &width = x->shape()[1];
    Value* apart = node.add(
        op::Sub, {node.reshape(x, {rows, 1, width}), node.reshape(ml::listOf(node, vectors, kReal), {count, width})});
    Value* squares =
        node.reshape(node.reduce(node.add(op::Mul, {apart, apart}), {2}, ir::Reduction::Sum), {rows, count});
    return node.add(op::Exp, {node.add(op::Mul, {squares, node.like(x, -gamma)})});
  }
  Value* inner = node.add(op::Add, {node.add(op::Mul, {dots, node.like(x, gamma)}), node.like(x, offset)});
  return kernel == Kernel::Sigmoid ? node.add(op::Tanh, {inner}) : node.add(op::Pow, {inner, node.like(x, degree)});
}

Value* svmRegressor(NodeReader& node) {
  const int64_t count = node.integer("n_supports");
  Value* features = count == 0 ? ml::rowsOf(node, kReal) : kernelValues(node, count);
  Value* scores = plus(node, products(node, features, node.reals("coefficients"), 1, "coefficients"), "rho");
  if (node.flag("one_class")) {
    Value* isInside = node.add(op::Less, {node.like(scores, 0), scores});
    scores = node.add(op::Where, {isInside, node.like(scores, 1), node.like(scores, -1)});
  }
  return ml::transformed(node, scores, ml::transformOf(node));
}

/// The contests of each class against each later one.
struct Contests {
  /// Class i's support vectors are those from firsts[i] up to firsts[i + 1]. They have a row of `coefficients` for each
  /// other class.
  Contests(const Ints& firsts, const Floats& coefficients) {
    const int64_t classes = std::ssize(firsts) - 1, vectors = firsts.back();
    if (classes < 2 || std::ssize(coefficients) != (classes - 1) * vectors)
      fail("'coefficients' must hold {} rows of {} numbers, but holds {}", classes - 1, vectors, coefficients.size());
    count = classes * (classes - 1) / 2;
    weights.resize(count * vectors);
    gains.resize(classes * count);
    for (int64_t first = 0, contest = 0; first < classes; ++first) {
      votesIfAllLost.push_back(static_cast<double>(first));
      for (int64_t second = first + 1; second < classes; ++second, ++contest) {
        for (const auto& [own, row] : {std::pair(first, second - 1), std::pair(second, first)}) {
          for (int64_t i = firsts[own]; i < firsts[own + 1]; ++i)
            weights[contest * vectors + i] = coefficients[row * vectors + i];
        }
        gains[first * count + contest] = 1;
        gains[second * count + contest] = -1;
      }
    }
  }

  int64_t count = 0;
  /// [contests, vectors]
  Floats weights;
  /// Each class's votes if every contest goes to its later class, and [classes, contests]: the change if one does not.
  Floats votesIfAllLost, gains;
};

/// From the contests' scores, by Platt's sigmoid: [N,classes,classes], the chance that the one beats the other.
Value* pairwiseChances(NodeReader& node, Value* scores, int64_t classes) {
  constexpr double kLeastChance = 1e-7;
  const int64_t contests = classes * (classes - 1) / 2;
  if (std::ssize(node.reals("prob_a")) != contests || std::ssize(node.reals("prob_b")) != contests)
    fail("'prob_a' and 'prob_b' must have {} entries", contests);
  Value* against = plus(node, node.add(op::Mul, {scores, ml::listOf(node, node.reals("prob_a"), kReal)}), "prob_b");
  Value* loses = node.add(op::Clip, {node.add(op::Sigmoid, {against}), node.like(scores, kLeastChance),
                                     node.like(scores, 1 - kLeastChance)});
  Value* table = node.add(
      op::Concat, {ml::withComplement(node, loses, 1), node.filled(kReal, 0, {scores->shape()[0], 1})}, {key::axis(1)});
  Ints columns(classes * classes, 2 * contests);
  for (int64_t first = 0, contest = 0; first < classes; ++first) {
    for (int64_t second = first + 1; second < classes; ++second, ++contest) {
      columns[first * classes + second] = contest;
      columns[second * classes + first] = contests + contest;
    }
  }
  return node.add(op::Gather, {table, node.constant(Tensor::of<int64_t>({classes, classes}, columns))}, {key::axis(1)});
}

/// One sweep of coordinate descent on pᵀQp, among the p[N,1,classes] that add up to 1. It gives whether to go on, the
/// count of sweeps, and p. The limits are LIBSVM's: its results stop this far short of the minimum.
void addCouplingSweep(ir::Graph& body, Value* sweeps, Value* start, Value* q) {
  constexpr double kTolerance = 0.005, kMaxSweeps = 100;
  ir::Editor editor(body);
  const int64_t classes = q->shape()[1].example();
  const auto reduced = [&](Value* x, Ints axes, ir::Reduction reduction) {
    return editor.add(op::Reduce, {x}, {key::axes(std::move(axes)), key::reduction(reduction)});
  };
  const auto residuals = [&](Value* p) {
    Value* qp = editor.add(op::MatMul, {p, q});
    return editor.add(op::Sub, {reduced(editor.add(op::Mul, {p, qp}), {2}, ir::Reduction::Sum), qp});
  };
  Value* p = start;
  for (int64_t i = 0; i < classes; ++i) {
    Value* step =
        editor.add(op::Div, {editor.slice(residuals(p), 2, i, 1), editor.slice(editor.slice(q, 1, i, 1), 2, i, 1)});
    std::vector<float> unit(classes);
    unit[i] = 1;
    Value* moved =
        editor.add(op::Add, {p, editor.add(op::Mul, {step, editor.constant(Tensor::of<float>({classes}, unit))})});
    p = editor.add(op::Div, {moved, editor.add(op::Add, {step, editor.scalar(kReal, 1)})});
  }
  Value* error = reduced(editor.add(op::Abs, {residuals(start)}), {2}, ir::Reduction::Max);
  Value* isFar = editor.add(op::LessOrEqual, {editor.scalar(kReal, kTolerance / static_cast<double>(classes)), error});
  Value* farRows = editor.reshape(reduced(editor.cast(isFar, kReal), {0}, ir::Reduction::Sum), {});
  Value* next = editor.add(op::Add, {sweeps, editor.scalar(kReal, 1)});
  body.addOutput("condition", editor.add(op::And, {editor.cast(farRows, DataType::BOOL),
                                                   editor.add(op::Less, {next, editor.scalar(kReal, kMaxSweeps)})}));
  body.addOutput("sweeps", next);
  body.addOutput("p", editor.add(op::Where, {isFar, p, start}));
}

/// The probabilities[N,classes] that best fit the pairwise chances, by the second method of Wu, Lin and Weng.
Value* coupled(NodeReader& node, Value* chances, int64_t classes) {
  const Dim& rows = chances->shape()[0];
  Value* isDiagonal = node.add(op::Equal, {node.positions(classes, 1, 3), node.positions(classes, 2, 3)});
  Value* q =
      node.add(op::Where, {isDiagonal, node.reduce(node.add(op::Mul, {chances, chances}), {1}, ir::Reduction::Sum),
                           node.add(op::Neg, {node.add(op::Mul, {chances, node.transposeMatrix(chances)})})});
  const Values operands{node.scalar(DataType::BOOL, 1), node.scalar(kReal, 0),
                        node.filled(kReal, 1 / static_cast<double>(classes), {rows, 1, classes}), q};
  const auto body = std::make_shared<ir::Graph>(node.graph().sharedSymbols());
  for (const Value* operand : std::span(operands).subspan(1)) body->addInput("", operand->type());
  addCouplingSweep(*body, body->inputs()[0], body->inputs()[1], body->inputs()[2]);
  return node.reshape(node.addNode(op::Loop, operands, {key::body(body)}).output(1), {rows, classes});
}

/// With no support vectors, each class has a row of weights, and all have the first offset.
Values svmOfWeights(NodeReader& node, const ml::Labels& labels, ml::Transform transform) {
  Value* scores =
      products(node, ml::rowsOf(node, kReal), node.reals("coefficients"), std::ssize(labels), "coefficients");
  if (const Floats offsets = ml::numbersOf(node, "rho"); !offsets.empty())
    scores = node.add(op::Add, {scores, node.like(scores, offsets[0])});
  return {ml::bestLabels(node, scores, labels), ml::transformed(node, scores, transform)};
}

Values svmClassifier(NodeReader& node) {
  const ml::Labels labels = ml::labelsOf(node, "classlabels_ints");
  const ml::Transform transform = ml::transformOf(node);
  Ints firsts{0};
  for (const int64_t count : node.integers("vectors_per_class", {})) {
    if (count < 0 || count > INT32_MAX) fail("a class cannot have {} support vectors", count);
    firsts.push_back(firsts.back() + count);
  }
  if (firsts.back() == 0) return svmOfWeights(node, labels, transform);
  if (firsts.size() != labels.size() + 1) fail("'vectors_per_class' must have {} entries", labels.size());

  const Contests contests(firsts, node.reals("coefficients"));
  Value* scores = products(node, kernelValues(node, firsts.back()), contests.weights, contests.count, "coefficients");
  scores = plus(node, scores, "rho");
  Value* wins = node.cast(node.add(op::Less, {node.like(scores, 0), scores}), kReal);
  Value* votes = node.add(op::Add, {products(node, wins, contests.gains, std::ssize(labels), "coefficients"),
                                    ml::listOf(node, contests.votesIfAllLost, kReal)});
  if (!ml::numbersOf(node, "prob_a").empty()) {
    scores = coupled(node, pairwiseChances(node, scores, std::ssize(labels)), std::ssize(labels));
  } else if (labels.size() == 2) {
    scores = ml::withComplement(node, scores, 0);
  }
  return {ml::bestLabels(node, votes, labels), ml::transformed(node, scores, transform)};
}

constexpr Lowering kLowerings[] = {{"ai.onnx.ml.LinearClassifier", linearClassifier},
                                   {"ai.onnx.ml.LinearRegressor", linearRegressor},
                                   {"ai.onnx.ml.SVMClassifier", svmClassifier},
                                   {"ai.onnx.ml.SVMRegressor", svmRegressor}};

}  // namespace

std::span<const Lowering> linearModelLowerings() { return kLowerings; }

}  // namespace willow::importer
