#include "willow/compare.hpp"

#include <cmath>
#include <set>
#include <unordered_map>

#include "willow/model.hpp"
#include "willow/reference/dense.hpp"
#include "willow/support/visit_type.hpp"

namespace willow {
namespace {

constexpr double kFullTolerance = 1e-4, kHalfTolerance = 1e-2;
/// A difference up to this is rounding, however small the values are.
constexpr double kNegligible = 1e-6;
constexpr double kUnrelated = std::numeric_limits<double>::infinity();

using Names = std::vector<std::string>;

/// The largest finite magnitude, but for outliers, such as a mask's, which would hide any fault in the other elements.
double scaleOf(const std::vector<double>& values) {
  constexpr double kOutlierFactor = 1000;
  std::vector<double> sizes;
  for (const double value : values) {
    if (std::isfinite(value) && value != 0) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) sizes.push_back(0);
  const auto quartile = sizes.begin() + std::ssize(sizes) / 4;
  std::ranges::nth_element(sizes, quartile);
  const double scale = std::min(std::ranges::max(sizes), std::max(kOutlierFactor * *quartile, 1.0));
  return std::max(scale, kNegligible / kFullTolerance);
}

double errorOf(const Tensor& tested, const Tensor& expected) {
  if (tested.shape() != expected.shape()) return kUnrelated;
  if (!isComputable(tested.type()) || !isComputable(expected.type())) {
    // Equal strings have equal handles.
    const auto bytesOf = [](const Tensor& x) {
      return std::string_view(static_cast<const char*>(x.data()), x.bytes());
    };
    return tested.type() == expected.type() && bytesOf(tested) == bytesOf(expected) ? 0 : kUnrelated;
  }
  const auto got = reference::loadDense<double>(View::of(tested)),
             wanted = reference::loadDense<double>(View::of(expected));
  const double scale = scaleOf(wanted);
  double error = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
      error = std::max(error, std::abs(got[i] - wanted[i]) / std::max(std::abs(wanted[i]), scale));
    } else if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
      return kUnrelated;
    }
  }
  return error;
}

double toleranceFor(const Engine& engine) {
  const auto isHalf = [](const TensorSpec& spec) { return isFloat(spec.type) && bitsOf(spec.type) == 16; };
  return engine.options().precision == "half" || std::ranges::any_of(engine.tensors(), isHalf) ? kHalfTolerance
                                                                                               : kFullTolerance;
}

/// A model's nodes, in an order in which they can run.
class Layers {
 public:
  explicit Layers(const Engine& engine) : nodes_(engine.model().nodes()) {
    for (int64_t rank = 0; rank < std::ssize(nodes_); ++rank) {
      for (const std::string& output : nodes_[rank].outputs) ranks_[output] = rank;
    }
    ranks_.erase("");
  }

  /// -1 for an input. A part of a container, such as `c[0]`, has that container's.
  int64_t rankOf(const std::string& tensor) const {
    for (const std::string& name : {tensor, tensor.substr(0, tensor.rfind('['))}) {
      if (ranks_.contains(name)) return ranks_.at(name);
    }
    return -1;
  }

  /// Of the tensors in `expected`, in the model's order. One that `tested` lacks is unrelated.
  std::vector<Difference> differences(const NamedTensors& tested, const NamedTensors& expected) const {
    std::vector<Difference> all;
    for (const auto& [name, tensor] : expected) {
      const Tensor* got = tested.find(name);
      Difference& difference =
          all.emplace_back(Difference{.tensor = name, .error = got ? errorOf(*got, tensor) : kUnrelated});
      if (rankOf(name) < 0) continue;
      const ModelNode& node = nodes_[rankOf(name)];
      difference.op = node.op;
      difference.node = node.name.empty() ? node.op + ":" + node.outputs.front() : node.name;
    }
    std::ranges::stable_sort(all, {}, [&](const Difference& one) { return rankOf(one.tensor); });
    return all;
  }

  /// What the outputs need of the first `count` nodes. Where that is not `visible`, what it is made from stands in.
  Names cutAfter(int64_t count, const Names& outputs, const std::set<std::string>& visible) const {
    std::set<std::string> needed(outputs.begin(), outputs.end());
    Names cut;
    for (int64_t rank = std::ssize(nodes_) - 1; rank >= 0; --rank) {
      const ModelNode& node = nodes_[rank];
      bool isLookedThrough = false;
      for (const std::string& output : node.outputs) {
        if (output.empty() || !needed.contains(output)) continue;
        if (rank < count && visible.contains(output)) {
          cut.push_back(output);
        } else {
          isLookedThrough = true;
        }
      }
      if (!isLookedThrough) continue;
      needed.insert(node.inputs.begin(), node.inputs.end());
      needed.insert(node.captures.begin(), node.captures.end());
    }
    return cut;
  }

 private:
  std::vector<ModelNode> nodes_;
  std::unordered_map<std::string, int64_t> ranks_;
};

std::optional<Difference> firstBeyond(const std::vector<Difference>& differences, double tolerance) {
  const auto found = std::ranges::find_if(differences, [&](const Difference& one) { return one.error > tolerance; });
  return found == differences.end() ? std::nullopt : std::optional(*found);
}

std::set<std::string> tensorsOf(const Engine& engine) {
  std::set<std::string> names;
  for (const TensorSpec& spec : engine.tensors()) {
    if (spec.type != DataType::UNDEFINED) names.insert(spec.name);
  }
  return names;
}

double checked(double tolerance) {
  if (std::isnan(tolerance) || tolerance < 0) fail("the tolerance cannot be {}", tolerance);
  return tolerance;
}

}  // namespace

Comparison compare(const Engine& tested, const Engine& baseline, const NamedTensors& feed,
                   std::optional<double> tolerance) {
  const Layers layers(baseline);
  const auto differences = [&](const Engine& a, const Engine& b) {
    return layers.differences(a.run(feed), b.run(feed));
  };
  Comparison result{.compared = differences(tested, baseline)};
  result.tolerance = checked(tolerance.value_or(std::max(toleranceFor(tested), toleranceFor(baseline))));
  result.firstDivergence = firstBeyond(result.compared, result.tolerance);
  if (!result.firstDivergence) return result;

  Names outputs;
  for (const TensorSpec& output : baseline.outputs()) outputs.push_back(output.name);
  std::set<std::string> visible;
  std::ranges::set_intersection(tensorsOf(tested), tensorsOf(baseline), std::inserter(visible, visible.end()));
  // The first `sound` nodes agree, and the first `faulty` do not.
  for (int64_t sound = 0, faulty = layers.rankOf(result.firstDivergence->tensor) + 1; faulty - sound > 1;) {
    const int64_t middle = (sound + faulty) / 2;
    const Names cut = layers.cutAfter(middle, outputs, visible);
    const std::optional<Difference> found =
        cut.empty() ? std::nullopt
                    : firstBeyond(differences(tested.withOutputs(cut), baseline.withOutputs(cut)), result.tolerance);
    if (!found) {
      sound = middle;
      continue;
    }
    result.firstDivergence = found;
    faulty = layers.rankOf(found->tensor) + 1;
    if (faulty <= sound) sound = 0;
  }
  return result;
}

Comparison compare(const Engine& tested, const NamedTensors& expected, const NamedTensors& feed,
                   std::optional<double> tolerance) {
  if (expected.size() == 0) fail("there is nothing to compare with");
  NamedTensors results = tested.run(feed);
  Names others;
  for (const NamedTensor& saved : expected) {
    if (!results.find(saved.name)) others.push_back(saved.name);
  }
  if (!others.empty()) {
    for (const auto& [name, tensor] : tested.withOutputs(others).run(feed)) results.set(name, tensor);
  }
  Comparison result{checked(tolerance.value_or(toleranceFor(tested))), Layers(tested).differences(results, expected)};
  result.firstDivergence = firstBeyond(result.compared, result.tolerance);
  return result;
}

}  // namespace willow
