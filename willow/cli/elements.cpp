#include "elements.hpp"

#include <fmt/format.h>

#include <cmath>

namespace willow::cli {
namespace {

/// How many elements a summary shows. They fit a line of 100 columns.
constexpr size_t kShownElements = 8;

template <class T>
constexpr bool kIsFloat = !std::is_integral_v<T>;

/// Calls `visitor` with the tensor's elements, if they are of one of `Types`. Returns whether they are.
template <class... Types, class Visitor>
bool visitAmong(const Tensor& tensor, const Visitor& visitor) {
  return ((tensor.type() == dataTypeOf<Types> && (visitor(tensor.values<Types>()), true)) || ...);
}

template <class Visitor>
bool visitElements(const Tensor& tensor, const Visitor& visitor) {
  return visitAmong<float, double, float16_t, bfloat16_t, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                    uint32_t, uint64_t>(tensor, visitor);
}

template <class T>
std::string show(T value) {
  if constexpr (kIsFloat<T>) {
    return fmt::format("{:.5g}", static_cast<double>(value));
  } else {
    return fmt::format("{}", value);
  }
}

/// In quotes, with control characters escaped.
std::string show(const std::string& text) { return fmt::format("{:?}", text); }

template <class T>
std::string firstElements(std::span<T> values) {
  std::string text;
  for (const T& value : values.first(std::min(values.size(), kShownElements))) {
    text += (text.empty() ? "" : ", ") + show(value);
  }
  return "[" + text + (values.size() > kShownElements ? ", ...]" : "]");
}

/// NaNs are counted, and left out of the other figures.
template <class T>
std::string statistics(std::span<T> values) {
  const T* least = nullptr;
  const T* greatest = nullptr;
  double sum = 0;
  size_t nans = 0;
  for (const T& value : values) {
    if (std::isnan(static_cast<double>(value))) {
      ++nans;
      continue;
    }
    if (!least || value < *least) least = &value;
    if (!greatest || value > *greatest) greatest = &value;
    sum += static_cast<double>(value);
  }
  if (!least) return "all NaN";
  return fmt::format("min {}, max {} (element {}), mean {}{}", show(*least), show(*greatest), greatest - values.data(),
                     show(sum / static_cast<double>(values.size() - nans)), nans ? fmt::format(", {} NaN", nans) : "");
}

}  // namespace

std::string summarize(const Tensor& tensor, std::string_view indent) {
  if (tensor.type() == DataType::STRING) return fmt::format("{}{}\n", indent, firstElements(tensor.strings()));
  std::string text;
  visitElements(tensor, [&](auto values) {
    text = fmt::format("{}{}\n", indent, firstElements(values));
    if (values.size() > kShownElements) text += fmt::format("{}{}\n", indent, statistics(values));
  });
  return text;
}

}  // namespace willow::cli
