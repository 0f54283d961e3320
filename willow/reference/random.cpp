// Random numbers from a counter: SplitMix64, whose n-th output needs no earlier one.
#include <unistd.h>

#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "willow/ir/random_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"
#include "willow/reference/seeding.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

uint64_t bitsAt(uint64_t stream, uint64_t counter) {
  uint64_t bits = stream + (counter + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

thread_local std::mt19937_64* threadSeeds = nullptr;

/// It keeps no state, so threads and forked children cannot repeat each other.
uint64_t systemSeed() {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) fail("the system gives no random seed");
  return seed;
}

void freshSeed(const Call& call) {
  const uint64_t bits = threadSeeds ? (*threadSeeds)() : systemSeed();
  write(call.outputs[0], 0, read<uint64_t>(call.inputs[0], 0) ^ bits);
}

/// Each takes 27 and 26 bits from two of the generator's words.
std::vector<double> twisted(uint32_t seed, int64_t count) {
  std::mt19937 twister(seed);
  std::vector<double> values(count);
  for (double& value : values) {
    const uint64_t high = twister() >> 5;
    value = std::ldexp(static_cast<double>(high << 26 | twister() >> 6), -53);
  }
  return values;
}

void draw(const Call& call) {
  const View& output = call.outputs[0];
  if (call.attributes[ir::key::distribution] == ir::Distribution::Twister)
    return storeDense(twisted(read<uint64_t>(call.inputs[0], 0), output.size()), output);
  const uint64_t stream = bitsAt(read<uint64_t>(call.inputs[0], 0), 0);
  const bool normal = call.attributes[ir::key::distribution] == ir::Distribution::Normal;
  // The middles of equal steps, which the result's type holds exactly, so that none rounds to 1.
  const int stepBits = (normal || output.type == DataType::DOUBLE ? std::numeric_limits<double>::digits
                                                                  : std::numeric_limits<float>::digits) -
                       1;
  const double step = std::ldexp(1.0, -stepBits);
  const auto uniform = [&](size_t i) {
    return (static_cast<double>(bitsAt(stream, i) >> (64 - stepBits)) + 0.5) * step;
  };
  std::vector<double> values(roundUp(output.size(), 2));
  for (size_t i = 0; i < values.size(); ++i) values[i] = uniform(i);
  // Box and Muller's transform, in pairs.
  for (size_t i = 0; normal && i < values.size(); i += 2) {
    const double radius = std::sqrt(-2 * std::log(values[i])), angle = 2 * std::numbers::pi * values[i + 1];
    values[i] = radius * std::cos(angle);
    values[i + 1] = radius * std::sin(angle);
  }
  storeDense(values, output);
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::FreshSeed, freshSeed}, {&ir::op::Random, draw}};

}  // namespace

ScopedSeeding::ScopedSeeding(std::mt19937_64* seeds) : outer_(std::exchange(threadSeeds, seeds)) {}
ScopedSeeding::~ScopedSeeding() { threadSeeds = outer_; }

std::span<const OpEvaluator> randomEvaluators() { return kEvaluators; }

}  // namespace willow::reference
