// The discrete Fourier transform, in n·log n steps for any length.
#include <bit>
#include <complex>
#include <memory>
#include <numbers>

#include "willow/ir/series_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

/// A pass of radix r costs r products an element. Beyond this, two padded transforms of radix 2 cost less.
constexpr int64_t kLargestRadix = 61;

/// Without the standard product's recovery of infinities, which keeps that one from being inlined.
Complex rotated(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex rootOfUnity(int64_t power, int64_t order) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(order));
}

/// The forward transform of one length: Stockham's passes where the length has small factors, and otherwise
/// Bluestein's convolution with a chirp.
class Transform {
 public:
  explicit Transform(int64_t length) : length_(length) {
    int64_t rest = length;
    for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
      for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
    }
    factors_.resize(length);
    if (rest > 1) {
      prepareChirp();
      return;
    }
    for (int64_t i = 0; i < length; ++i) factors_[i] = rootOfUnity(i, length);
    spare_.resize(length);
  }

  void operator()(Signal& x) {
    if (padded_) return convolve(x);
    int64_t done = 1;
    for (const int64_t radix : radices_) {
      radix == 2 ? halve(x.data(), done) : split(x.data(), done, radix);
      x.swap(spare_);
      done *= radix;
    }
  }

 private:
  /// `count` interleaved transforms become twice as many of half the length.
  void halve(const Complex* x, int64_t count) {
    const int64_t half = length_ / 2;
    for (int64_t start = 0; start < half; start += count) {
      const Complex twiddle = factors_[start];
      Complex* y = &spare_[2 * start];
      for (int64_t i = 0; i < count; ++i) {
        const Complex a = x[start + i], b = x[start + i + half];
        y[i] = a + b;
        y[i + count] = rotated(a - b, twiddle);
      }
    }
  }

  /// The same for any radix.
  void split(const Complex* x, int64_t count, int64_t radix) {
    const int64_t part = length_ / radix;
    std::array<Complex, kLargestRadix> roots;
    for (int64_t k = 0; k < radix; ++k) {
      for (int64_t j = 0; j < radix; ++j) roots[j] = factors_[j * k % radix * part];
      for (int64_t start = 0; start < part; start += count) {
        for (int64_t i = 0; i < count; ++i) {
          Complex sum = x[start + i];
          for (int64_t j = 1; j < radix; ++j) sum += rotated(x[start + i + j * part], roots[j]);
          spare_[radix * start + k * count + i] = rotated(sum, factors_[start * k]);
        }
      }
    }
  }

  void prepareChirp() {
    const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length_)));
    padded_ = std::make_unique<Transform>(size);
    chirpSpectrum_.resize(size);
    for (int64_t i = 0, square = 0; i < length_; square = (square + 2 * i + 1) % (2 * length_), ++i) {
      factors_[i] = rootOfUnity(square, 2 * length_);
      chirpSpectrum_[i] = chirpSpectrum_[(size - i) % size] = std::conj(factors_[i]) / static_cast<double>(size);
    }
    (*padded_)(chirpSpectrum_);
  }

  void convolve(Signal& x) {
    spare_.assign(chirpSpectrum_.size(), 0);
    for (int64_t i = 0; i < length_; ++i) spare_[i] = rotated(x[i], factors_[i]);
    (*padded_)(spare_);
    for (size_t i = 0; i < spare_.size(); ++i) spare_[i] = std::conj(rotated(spare_[i], chirpSpectrum_[i]));
    (*padded_)(spare_);
    for (int64_t i = 0; i < length_; ++i) x[i] = rotated(std::conj(spare_[i]), factors_[i]);
  }

  int64_t length_;
  std::vector<int64_t> radices_;
  /// The roots of unity, or the chirp.
  Signal factors_;
  Signal spare_;
  Signal chirpSpectrum_;
  std::unique_ptr<Transform> padded_;
};

void fourier(const Call& call) {
  const Extents &from = call.inputs[0].shape, &to = call.outputs[0].shape;
  if (call.outputs[0].size() == 0) return;
  const int64_t period = call.attributes[ir::key::period][0].offset();
  // The inverse is the forward transform between conjugates.
  const bool inverse = call.attributes[ir::key::inverse], realResult = to[3] == 1;
  const double sign = inverse ? -1 : 1, scale = inverse ? 1 / static_cast<double>(period) : 1;
  const int64_t given = std::min(from[1], realResult ? period / 2 + 1 : period);
  const std::vector<double> x = loadDense<double>(call.inputs[0]);
  // Rounded products with the window would cancel to exactly 0 in some bins, whose phase a vocoder takes as 0 / 0.
  const std::vector<double> window =
      call.inputs.size() > 1 ? loadDense<double>(call.inputs[1]) : std::vector<double>(given, 1);
  std::vector<double> y(call.outputs[0].size());
  Transform transform(period);
  Signal signal;
  forEachIndex({from[0], from[2]}, [&](const Extents& series) {
    const auto offset = [outer = series[0], inner = series[1]](const Extents& shape, int64_t i) {
      return ((outer * shape[1] + i) * shape[2] + inner) * shape[3];
    };
    signal.assign(period, 0);
    for (int64_t i = 0; i < given; ++i) {
      const double* parts = &x[offset(from, i)];
      signal[i] = {window[i] * parts[0], from[3] == 2 ? window[i] * sign * parts[1] : 0};
      if (realResult && i > 0) signal[period - i] = std::conj(signal[i]);
    }
    transform(signal);
    for (int64_t i = 0; i < to[1]; ++i) {
      double* parts = &y[offset(to, i)];
      parts[0] = scale * signal[i].real();
      if (!realResult) parts[1] = sign * scale * signal[i].imag();
    }
  });
  storeDense(y, call.outputs[0]);
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Fourier, fourier}};

}  // namespace

std::span<const OpEvaluator> fourierEvaluators() { return kEvaluators; }

}  // namespace willow::reference
