// The tree ensembles of ai.onnx.ml, whose seven kinds of test all become the Forest op's one.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "willow/ir/forest_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/ml.hpp"

namespace willow::importer {
namespace {

using ir::Floats;
using ir::Reduction;

/// In the order of TreeEnsemble's numbers for them.
enum class Test : uint8_t { AtMost, Less, AtLeast, Greater, Equal, NotEqual, Member };
constexpr std::string_view kTestNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                           "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};

/// Trees as a model gives them. Nodes are numbered with the leaves first.
struct Trees {
  struct Vote {
    int64_t target;
    double weight;
  };
  struct Branch {
    int64_t feature;
    Test test;
    /// The threshold, or the members.
    Floats values;
    int64_t ifTrue, ifFalse;
    bool nanIsTrue;
  };

  std::vector<std::vector<Vote>> leaves;
  std::vector<Branch> branches;
  Ints roots;
};

void requireOneLength(std::string_view prefix, std::initializer_list<size_t> lengths) {
  if (std::ranges::min(lengths) != std::ranges::max(lengths)) fail("the attributes '{}_…' differ in length", prefix);
}

int64_t indexWithin(int64_t index, int64_t count, std::string_view what) {
  if (index < 0 || index >= count) fail("there is no {} {}, among {}", what, index, count);
  return index;
}

/// Takes away branches that no other leads to, which leaves some only if they form a cycle.
void requireNoCycle(const Trees& trees) {
  const int64_t leaves = std::ssize(trees.leaves);
  Ints parents(leaves + trees.branches.size()), free;
  for (const Trees::Branch& branch : trees.branches) {
    for (const int64_t child : {branch.ifTrue, branch.ifFalse}) ++parents[child];
  }
  for (int64_t node = leaves; node < std::ssize(parents); ++node) {
    if (parents[node] == 0) free.push_back(node);
  }
  for (size_t i = 0; i < free.size(); ++i) {
    const Trees::Branch& branch = trees.branches[free[i] - leaves];
    for (const int64_t child : {branch.ifTrue, branch.ifFalse}) {
      if (--parents[child] == 0 && child >= leaves) free.push_back(child);
    }
  }
  if (free.size() != trees.branches.size()) fail("the nodes of a tree form a cycle");
}

/// The nodes of the Forest op, for features of type Real.
template <class Real>
class NodeTable {
 public:
  explicit NodeTable(const Trees& trees) : links(4 * (trees.leaves.size() + trees.branches.size())) {
    thresholds.resize(links.size() / 4);
    int64_t node = 0;
    for (; node < std::ssize(trees.leaves); ++node) set(node, {0, node, node, node}, 0);
    for (const Trees::Branch& branch : trees.branches) translate(node++, branch);
  }

  std::vector<int32_t> links;
  std::vector<Real> thresholds;

 private:
  /// NaN, which nothing is at most, if there is no such number.
  static Real greatestBelow(double bound) {
    const auto nearest = static_cast<Real>(bound);
    if (nearest < bound) return nearest;
    return bound == -HUGE_VAL ? NAN : std::nextafter(nearest, static_cast<Real>(-HUGE_VAL));
  }
  static Real greatestAtMost(double bound) {
    return static_cast<Real>(bound) == bound ? static_cast<Real>(bound) : greatestBelow(bound);
  }

  void set(int64_t node, const std::array<int64_t, 4>& row, Real threshold) {
    std::ranges::copy(row, links.begin() + 4 * node);
    thresholds[node] = threshold;
  }

  int64_t newNode() {
    links.resize(links.size() + 4);
    thresholds.emplace_back();
    return std::ssize(thresholds) - 1;
  }

  void translate(int64_t node, const Trees::Branch& branch) {
    const auto& [feature, test, values, yes, no, nanIsTrue] = branch;
    const int64_t nan = nanIsTrue ? yes : no;
    switch (test) {
      case Test::AtMost: return set(node, {feature, yes, no, nan}, greatestAtMost(values[0]));
      case Test::Less: return set(node, {feature, yes, no, nan}, greatestBelow(values[0]));
      case Test::AtLeast:
        return set(node, {feature, no, std::isnan(values[0]) ? no : yes, nan}, greatestBelow(values[0]));
      case Test::Greater:
        return set(node, {feature, no, std::isnan(values[0]) ? no : yes, nan}, greatestAtMost(values[0]));
      case Test::NotEqual: return search(node, values, {feature, no, yes, yes});
      case Test::Equal:
      case Test::Member: break;
    }
    Floats members = values;
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);
    search(node, members, {feature, yes, no, nan});
  }

  /// Makes `node` a binary search. `outcomes` is the feature, and the nodes for a member, for any other, and for NaN.
  void search(int64_t node, std::span<const double> sorted, const std::array<int64_t, 4>& outcomes) {
    const auto [feature, member, other, nan] = outcomes;
    if (sorted.empty()) return set(node, {feature, other, other, nan}, 0);
    const auto among = [&](std::span<const double> part) {
      if (part.empty()) return outcomes[2];
      const int64_t root = newNode();
      search(root, part, outcomes);
      return root;
    };
    const size_t middle = sorted.size() / 2;
    const int64_t notBelow = newNode();
    set(notBelow, {feature, member, among(sorted.subspan(middle + 1)), nan}, greatestAtMost(sorted[middle]));
    set(node, {feature, among(sorted.first(middle)), notBelow, nan}, greatestBelow(sorted[middle]));
  }
};

template <class Real>
Values tablesOf(NodeReader& node, const Trees& trees, int64_t targetCount) {
  const NodeTable<Real> table(trees);
  std::vector<int32_t> starts{0}, targets;
  std::vector<Real> weights;
  for (const std::vector<Trees::Vote>& votes : trees.leaves) {
    for (const auto& [target, weight] : votes) {
      targets.push_back(static_cast<int32_t>(indexWithin(target, targetCount, "target")));
      weights.push_back(static_cast<Real>(weight));
    }
    starts.push_back(static_cast<int32_t>(targets.size()));
  }
  const auto list = [&]<class T>(const std::vector<T>& values) {
    return node.constant(Tensor::of<T>({std::ssize(values)}, values));
  };
  return {node.constant(Tensor::of<int32_t>({std::ssize(table.thresholds), 4}, table.links)),
          list(table.thresholds),
          list(std::vector<int32_t>(trees.roots.begin(), trees.roots.end())),
          list(starts),
          list(targets),
          list(weights)};
}

/// Gives scores[N,targetCount], as float64 for such features and otherwise as float32.
Value* score(NodeReader& node, const Trees& trees, int64_t targetCount, Reduction reduction) {
  if (trees.roots.empty()) fail("it has no trees");
  if (targetCount < 1 || !std::in_range<int32_t>(targetCount)) fail("it cannot have {} targets", targetCount);
  requireNoCycle(trees);
  const bool isDouble = node.input()->element() == DataType::DOUBLE;
  Value* x = ml::rowsOf(node, isDouble ? DataType::DOUBLE : DataType::FLOAT);
  int64_t lastFeature = 0;
  for (const Trees::Branch& branch : trees.branches)
    lastFeature = std::max(lastFeature, indexWithin(branch.feature, INT32_MAX, "feature"));
  if (!node.symbols().lessOrEqual(lastFeature + 1, x->shape()[1]))
    fail("the trees read feature {}, but {}", lastFeature, describe(node.input()));

  Values operands = isDouble ? tablesOf<double>(node, trees, targetCount) : tablesOf<float>(node, trees, targetCount);
  operands.insert(operands.begin(), x);
  const bool averages = reduction == Reduction::Mean;
  Value* scores = node.add(op::Forest, operands,
                           {key::shape({targetCount}), key::reduction(averages ? Reduction::Sum : reduction)});
  return averages ? node.add(op::Div, {scores, node.like(scores, static_cast<double>(trees.roots.size()))}) : scores;
}

Ints nanFlagsOf(const NodeReader& node, size_t count) {
  Ints flags = node.integers("nodes_missing_value_tracks_true", {});
  return flags.empty() ? Ints(count) : flags;
}

/// The trees of a classifier or a regressor, where `role` begins the names of the votes' attributes. Leaves and
/// branches are in one list, and go by their tree's number and their own. A tree's first node is its root.
Trees listedTrees(NodeReader& node, const std::string& role) {
  const Ints &treeIds = node.integers("nodes_treeids"), &ids = node.integers("nodes_nodeids");
  const Ints &ifTrue = node.integers("nodes_truenodeids"), &ifFalse = node.integers("nodes_falsenodeids");
  const Ints &features = node.integers("nodes_featureids"), nanFlags = nanFlagsOf(node, ids.size());
  const Floats values = ml::numbersOf(node, "nodes_values");
  const Names modes = node.texts("nodes_modes");
  requireOneLength("nodes", {treeIds.size(), ids.size(), ifTrue.size(), ifFalse.size(), features.size(),
                             nanFlags.size(), values.size(), modes.size()});

  Trees trees;
  trees.leaves.resize(std::ranges::count(modes, "LEAF"));
  std::map<std::pair<int64_t, int64_t>, int64_t> numbers;
  std::set<int64_t> rooted;
  for (size_t i = 0, leaf = 0, branch = trees.leaves.size(); i < ids.size(); ++i) {
    const auto number = static_cast<int64_t>(modes[i] == "LEAF" ? leaf++ : branch++);
    if (!numbers.emplace(std::pair(treeIds[i], ids[i]), number).second)
      fail("tree {} has node {} twice", treeIds[i], ids[i]);
    if (rooted.insert(treeIds[i]).second) trees.roots.push_back(number);
  }
  const auto numberOf = [&](int64_t tree, int64_t id) {
    const auto found = numbers.find({tree, id});
    if (found == numbers.end()) fail("tree {} has no node {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < ids.size(); ++i) {
    if (modes[i] == "LEAF") continue;
    const auto* test = std::ranges::find(kTestNames, modes[i]);
    if (test == std::end(kTestNames)) unsupported(fmt::format("the mode '{}'", modes[i]));
    trees.branches.push_back({features[i], static_cast<Test>(test - kTestNames), Floats{values[i]},
                              numberOf(treeIds[i], ifTrue[i]), numberOf(treeIds[i], ifFalse[i]), nanFlags[i] != 0});
  }

  const Ints &voteTrees = node.integers(role + "_treeids"), &voters = node.integers(role + "_nodeids");
  const Ints& targets = node.integers(role + "_ids");
  const Floats weights = ml::numbersOf(node, role + "_weights");
  requireOneLength(role, {voteTrees.size(), voters.size(), targets.size(), weights.size()});
  for (size_t i = 0; i < voters.size(); ++i) {
    // Some exporters give votes to branches too, where no walk ends.
    const int64_t voter = numberOf(voteTrees[i], voters[i]);
    if (voter < std::ssize(trees.leaves)) trees.leaves[voter].push_back({targets[i], weights[i]});
  }
  return trees;
}

Value* regressor(NodeReader& node) {
  const auto reduction = node.choice<Reduction>(
      "aggregate_function",
      {{"SUM", Reduction::Sum}, {"AVERAGE", Reduction::Mean}, {"MIN", Reduction::Min}, {"MAX", Reduction::Max}});
  Value* scores = score(node, listedTrees(node, "target"), node.integer("n_targets"), reduction);
  scores = ml::withOffsets(node, scores, ml::numbersOf(node, "base_values"));
  return node.cast(ml::transformed(node, scores, ml::transformOf(node)), DataType::FLOAT);
}

Values classifier(NodeReader& node) {
  const ml::Labels labels = ml::labelsOf(node, "classlabels_int64s");
  const ml::Transform transform = ml::transformOf(node);
  Trees trees = listedTrees(node, "class");
  Floats base = ml::numbersOf(node, "base_values");
  // Where two classes have their votes all under one number, those are for the second class.
  const Ints& classes = node.integers("class_ids");
  const bool isBinary = labels.size() == 2 && std::set(classes.begin(), classes.end()).size() == 1;
  bool areProbabilities = transform == ml::Transform::None || transform == ml::Transform::Probit;
  if (isBinary) {
    base.resize(1);
    for (std::vector<Trees::Vote>& votes : trees.leaves) {
      for (Trees::Vote& vote : votes) {
        vote.target = 0;
        areProbabilities = areProbabilities && vote.weight >= 0;
      }
    }
  }
  Value* scores = ml::withOffsets(node, score(node, trees, isBinary ? 1 : std::ssize(labels), Reduction::Sum), base);
  if (isBinary) scores = ml::withComplement(node, scores, areProbabilities ? 1 : 0);
  return {ml::bestLabels(node, scores, labels), node.cast(ml::transformed(node, scores, transform), DataType::FLOAT)};
}

/// The trees of TreeEnsemble, which numbers leaves and branches apart.
Trees numberedTrees(NodeReader& node) {
  const auto numbersOf = [&](std::string_view name) { return node.realsOf(node.constant(node.tensor(name))); };
  Trees trees;
  const Ints& targets = node.integers("leaf_targetids");
  const Floats weights = numbersOf("leaf_weights");
  requireOneLength("leaf", {targets.size(), weights.size()});
  for (size_t i = 0; i < targets.size(); ++i) trees.leaves.push_back({{targets[i], weights[i]}});

  const Ints &ifTrue = node.integers("nodes_truenodeids"), &trueIsLeaf = node.integers("nodes_trueleafs");
  const Ints &ifFalse = node.integers("nodes_falsenodeids"), &falseIsLeaf = node.integers("nodes_falseleafs");
  const Ints &features = node.integers("nodes_featureids"), nanFlags = nanFlagsOf(node, features.size());
  const Floats modes = numbersOf("nodes_modes"), splits = numbersOf("nodes_splits");
  requireOneLength("nodes", {ifTrue.size(), trueIsLeaf.size(), ifFalse.size(), falseIsLeaf.size(), features.size(),
                             nanFlags.size(), modes.size(), splits.size()});
  const auto numberOf = [&](int64_t id, bool isLeaf) {
    return isLeaf ? indexWithin(id, std::ssize(targets), "leaf")
                  : std::ssize(targets) + indexWithin(id, std::ssize(features), "node");
  };
  // Each set ends in NaN.
  const Floats members = node.has("membership_values") ? numbersOf("membership_values") : Floats();
  auto nextSet = members.begin();
  for (size_t i = 0; i < features.size(); ++i) {
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(Test::Member))) fail("there is no mode {}", modes[i]);
    const auto test = static_cast<Test>(modes[i]);
    Floats values{splits[i]};
    if (test == Test::Member) {
      if (nextSet == members.end()) fail("'membership_values' has no set for node {}", i);
      const auto end = std::find_if(nextSet, members.end(), [](double member) { return std::isnan(member); });
      values.assign(nextSet, end);
      nextSet = end == members.end() ? end : end + 1;
    }
    trees.branches.push_back({features[i], test, std::move(values), numberOf(ifTrue[i], trueIsLeaf[i] != 0),
                              numberOf(ifFalse[i], falseIsLeaf[i] != 0), nanFlags[i] != 0});
  }
  for (const int64_t root : node.integers("tree_roots")) trees.roots.push_back(numberOf(root, false));
  return trees;
}

Value* ensemble(NodeReader& node) {
  constexpr Reduction kReductions[] = {Reduction::Mean, Reduction::Sum, Reduction::Min, Reduction::Max};
  const Reduction reduction =
      kReductions[indexWithin(node.integer("aggregate_function"), std::ssize(kReductions), "aggregate_function")];
  const auto transform = static_cast<ml::Transform>(
      indexWithin(node.integer("post_transform"), static_cast<int>(ml::Transform::Probit) + 1, "post_transform"));
  Value* scores = score(node, numberedTrees(node), node.integer("n_targets"), reduction);
  return node.cast(ml::transformed(node, scores, transform), node.input()->element());
}

constexpr Lowering kLowerings[] = {{"ai.onnx.ml.TreeEnsemble", ensemble},
                                   {"ai.onnx.ml.TreeEnsembleClassifier", classifier},
                                   {"ai.onnx.ml.TreeEnsembleRegressor", regressor}};

}  // namespace

std::span<const Lowering> treeLowerings() { return kLowerings; }

}  // namespace willow::importer
