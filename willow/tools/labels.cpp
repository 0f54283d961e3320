#include "willow/labels.hpp"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cmath>
#include <numeric>

#include "willow/reference/dense.hpp"
#include "willow/support/files.hpp"
#include "willow/support/visit_type.hpp"

namespace willow {
namespace {

std::vector<double> probabilitiesOf(std::span<const double> scores) {
  std::vector<double> shares(scores.begin(), scores.end());
  if (std::ranges::all_of(scores, [](double score) { return score >= 0 && score <= 1; })) return shares;
  const double largest = std::ranges::max(scores);
  double sum = 0;
  // The largest may be infinite, and then has no difference from itself.
  for (double& share : shares) sum += share = share == largest ? 1 : std::exp(share - largest);
  for (double& share : shares) share /= sum;
  return shares;
}

}  // namespace

std::vector<std::string> readLabels(const std::filesystem::path& path) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string text(readFile(path).bytes);
  if (text.find('\0') != std::string::npos) fail("{}: this is not text in UTF-8: save it as that", path.string());
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  boost::replace_all(text, "\r\n", "\n");
  boost::trim_right(text, std::locale::classic());
  if (text.empty()) fail("{}: the file has no labels", path.string());
  std::vector<std::string> labels;
  boost::split(labels, text, [](char letter) { return letter == '\n' || letter == '\r'; });
  for (std::string& label : labels) boost::trim(label, std::locale::classic());
  return labels;
}

std::vector<std::vector<RankedClass>> topClasses(const Tensor& scores, std::span<const std::string> labels, int count) {
  const int64_t classes = std::ssize(labels);
  const Shape& shape = scores.shape();
  const bool isOne = scores.size() == classes && std::ranges::count(shape, classes) > 0;
  const bool isBatch =
      !shape.empty() && scores.size() == shape[0] * classes && std::count(shape.begin() + 1, shape.end(), classes) > 0;
  if (classes == 0 || !(isOne || isBatch) || !isComputable(scores.type()))
    fail("there are {} labels, but the scores are {}", classes, scores.describe());
  if (count < 1) fail("at least one class must be asked for, not {}", count);

  const std::vector<double> all = reference::loadDense<double>(View::of(scores));
  if (std::ranges::any_of(all, [](double score) { return std::isnan(score); })) fail("a score is NaN");
  std::vector<std::vector<RankedClass>> ranking;
  for (std::span rest(all); !rest.empty(); rest = rest.subspan(classes)) {
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    const auto end = order.begin() + std::min<int64_t>(count, classes);
    std::ranges::partial_sort(order, end, {}, [&](int64_t index) { return std::pair(-rest[index], index); });
    const std::vector<double> probabilities = probabilitiesOf(rest.first(classes));
    std::transform(order.begin(), end, std::back_inserter(ranking.emplace_back()),
                   [&](int64_t index) { return RankedClass{index, labels[index], probabilities[index]}; });
  }
  return ranking;
}

}  // namespace willow
