// Ranking and accumulating along an axis, and determinants.
#include <functional>

#include "willow/ir/series_ops.hpp"
#include "willow/reference/arithmetic.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;

/// Sets `positions` to where each of `width` neighbouring series has its extreme. A step passes over all of them.
template <class T, class Order>
void findExtremes(const T* x, int64_t length, int64_t step, int64_t width, int64_t stride, Order yields,
                  int64_t* positions) {
  std::array<T, kBlockSize> best;
  for (int64_t j = 0; j < width; ++j) best[j] = x[j * stride];
  for (int64_t i = 1; i < length; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      const T value = x[i * step + j * stride];
      const bool wins = !yields(value, best[j]) && !std::isnan(best[j]);
      best[j] = wins ? value : best[j];
      positions[j] = wins ? i : positions[j];
    }
  }
}

/// `yields(value, best)` is false for a better value, and for NaN.
template <class T, class Order>
int64_t findExtreme(const T* x, int64_t length, int64_t step, Order yields) {
  int64_t position = 0;
  T best = x[0];
  for (int64_t i = 1; i < length; ++i) {
    if (yields(x[i * step], best)) [[likely]]
      continue;
    if (std::isnan(best)) break;
    best = x[i * step];
    position = i;
  }
  return position;
}

void argExtreme(const Call& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t length = shape[1], inner = shape[2];
  const bool fromEnd = call.attributes[key::fromEnd];
  std::vector<int64_t> positions(call.outputs[0].size());
  withElements(call.inputs[0], [&](const auto* x, const Extents& strides) {
    const int64_t step = fromEnd ? -strides[1] : strides[1];
    const int64_t block = inner > 1 && std::abs(strides[2]) < std::abs(step) ? kBlockSize : 1;
    const auto search = [&](auto yields) {
      for (int64_t outer = 0; outer < shape[0]; ++outer) {
        for (int64_t j = 0; j < inner; j += block) {
          const auto* first = x + outer * strides[0] + j * strides[2] + (fromEnd ? (length - 1) * strides[1] : 0);
          int64_t* found = &positions[outer * inner + j];
          if (block == 1) {
            *found = findExtreme(first, length, step, yields);
          } else {
            findExtremes(first, length, step, std::min(block, inner - j), strides[2], yields, found);
          }
        }
      }
    };
    call.attributes[key::largest] ? search(std::less_equal()) : search(std::greater_equal());
  });
  if (fromEnd) std::ranges::transform(positions, positions.begin(), [&](int64_t back) { return length - 1 - back; });
  storeDense(positions, call.outputs[0]);
}

/// Finds the first `count` elements of a series in order of rank. Most cost one comparison with the last survivor.
template <class T>
class Ranking {
 public:
  Ranking(int64_t count, bool largest) : count_(count), largest_(largest) {}

  void operator()(const T* x, int64_t length, int64_t step, int64_t* positions, int64_t stride) {
    count_ <= kFew ? keepSorted(x, length, step) : select(x, length, step);
    for (int64_t i = 0; i < count_; ++i) positions[i * stride] = candidates_[i].position;
  }

 private:
  /// Up to this many are quicker to keep in order all along.
  static constexpr int64_t kFew = 16;

  struct Candidate {
    T value;
    int64_t position;
  };

  void keepSorted(const T* x, int64_t length, int64_t step) {
    candidates_.resize(count_);
    Candidate* const best = candidates_.data();
    const auto search = [&, count = count_](auto wins) {
      for (int64_t i = 0; i < length; ++i) {
        if (i >= count) {
          const T bar = best[count - 1].value;
          while (i < length && !wins(x[i * step], bar)) ++i;
          if (i == length) return;
        }
        int64_t place = std::min(i, count - 1);
        for (; place > 0 && wins(x[i * step], best[place - 1].value); --place) best[place] = best[place - 1];
        best[place] = {x[i * step], i};
      }
    };
    largest_ ? search([](T a, T b) { return exceeds(a, b); }) : search([](T a, T b) { return exceeds(b, a); });
  }

  /// Candidates gather until there are twice as many as needed, and the worse half is then dropped.
  void select(const T* x, int64_t length, int64_t step) {
    const auto ranksBefore = [this](const Candidate& a, const Candidate& b) {
      return beats(a.value, b.value) || (!beats(b.value, a.value) && a.position < b.position);
    };
    const auto keepBest = [&] {
      std::nth_element(candidates_.begin(), candidates_.begin() + count_ - 1, candidates_.end(), ranksBefore);
      candidates_.resize(count_);
    };
    candidates_.clear();
    T bar{};
    for (int64_t i = 0; i < length; ++i) {
      if (i >= 2 * count_ && !beats(x[i * step], bar)) continue;
      candidates_.push_back({x[i * step], i});
      if (std::ssize(candidates_) < 2 * count_) continue;
      keepBest();
      bar = candidates_.back().value;
    }
    keepBest();
    std::sort(candidates_.begin(), candidates_.end(), ranksBefore);
  }

  static bool exceeds(T a, T b) { return !(a <= b) && !std::isnan(b); }
  bool beats(T a, T b) const { return largest_ ? exceeds(a, b) : exceeds(b, a); }

  int64_t count_;
  bool largest_;
  std::vector<Candidate> candidates_;
};

void topIndices(const Call& call) {
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  withElements(call.inputs[0], [&]<class T>(const T* x, const Extents& strides) {
    Ranking<T> rank(output.shape[1], call.attributes[key::largest]);
    for (int64_t outer = 0; outer < output.shape[0]; ++outer) {
      for (int64_t j = 0; j < output.shape[2]; ++j) {
        rank(x + outer * strides[0] + j * strides[2], call.inputs[0].shape[1], strides[1],
             output.as<int64_t>() + outer * output.strides[0] + j * output.strides[2], output.strides[1]);
      }
    }
  });
}

/// Takes a block of one series at a time, or of neighbouring series one step of each.
template <class Wide, class Combine>
void cumulateWith(const Call& call, Wide identity, Combine combine) {
  const bool exclusive = call.attributes[key::exclusive];
  std::array views{call.inputs[0], call.outputs[0]};
  const int64_t length = views[0].shape[1], inner = views[0].shape[2];
  if (views[0].size() == 0) return;
  for (View& view : views) {
    if (!call.attributes[key::fromEnd]) break;
    view = shifted(view, (length - 1) * view.strides[1]);
    view.strides[1] = -view.strides[1];
  }
  const auto advanced = [&](Wide& total, Wide& value) {
    const Wide before = std::exchange(total, combine(total, value));
    value = exclusive ? before : total;
  };
  std::array<Wide, kBlockSize> totals, values;
  for (int64_t outer = 0; outer < views[0].shape[0]; ++outer) {
    for (int64_t first = 0; first < inner; first += kBlockSize) {
      const int64_t width = std::min(kBlockSize, inner - first), steps = inner == 1 ? kBlockSize : 1;
      std::fill_n(totals.begin(), width, identity);
      for (int64_t i = 0; i < length; i += steps) {
        const int64_t count = inner == 1 ? std::min(steps, length - i) : width;
        const auto runIn = [&](const View& view) {
          return runOf(view, outer * view.strides[0] + i * view.strides[1] + first * view.strides[2],
                       inner == 1 ? 1 : 2, count);
        };
        widen(runIn(views[0]), values.data());
        if (Wide total = totals[0]; inner == 1) {
          for (int64_t j = 0; j < count; ++j) advanced(total, values[j]);
          totals[0] = total;
        } else {
          for (int64_t j = 0; j < count; ++j) advanced(totals[j], values[j]);
        }
        narrow(values.data(), runIn(views[1]));
      }
    }
  }
}

void cumulate(const Call& call) {
  visitWide(call.inputs[0].type, [&]<class Wide>(Wide) {
    if (call.attributes[key::reduction] == ir::Reduction::Sum) {
      cumulateWith<Wide>(call, 0, [](Wide a, Wide b) { return plus(a, b); });
    } else {
      cumulateWith<Wide>(call, 1, [](Wide a, Wide b) { return times(a, b); });
    }
  });
}

/// By elimination with partial pivoting, which overwrites the matrix.
double determinantOf(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + index * size; };
  double result = 1;
  for (int64_t column = 0; column < size; ++column) {
    double* top = row(column);
    double* pivot = top;
    for (int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(pivot[column]) || std::isnan(row(i)[column])) pivot = row(i);
    }
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    result *= pivot == top ? top[column] : -top[column];
    if (top[column] == 0) continue;
    for (int64_t i = column + 1; i < size; ++i) {
      const double factor = row(i)[column] / top[column];
      for (int64_t j = column + 1; j < size; ++j) row(i)[j] -= factor * top[j];
    }
  }
  return result;
}

void determinant(const Call& call) {
  const int64_t size = call.inputs[0].shape.back();
  std::vector<double> matrices = loadDense<double>(call.inputs[0]), results(call.outputs[0].size());
  for (int64_t i = 0; i < std::ssize(results); ++i) results[i] = determinantOf(matrices.data() + i * size * size, size);
  storeDense(results, call.outputs[0]);
}

constexpr OpEvaluator kEvaluators[] = {
    {&op::ArgExtreme, argExtreme},
    {&op::TopIndices, topIndices},
    {&op::Cumulate, cumulate},
    {&op::Determinant, determinant},
};

}  // namespace

std::span<const OpEvaluator> seriesEvaluators() { return kEvaluators; }

}  // namespace willow::reference
