// Seeded tensors, and comparing tensors.
#pragma once

#include <cmath>
#include <cstring>
#include <random>

#include "willow/builder.hpp"
#include "willow/tensor.hpp"

namespace willow::test {

inline Tensor uniform(const Shape& shape, float low, float high, unsigned seed) {
  Tensor tensor(DataType::FLOAT, shape);
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> distribution(low, high);
  for (float& value : tensor.values<float>()) value = distribution(random);
  return tensor;
}

inline bool sameBits(const Tensor& a, const Tensor& b) {
  return a.describe() == b.describe() && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

inline TensorId addWeight(Builder& builder, const Tensor& tensor) {
  return builder.addInitializedInputTensor({tensor.data(), {tensor.type(), tensor.shape()}});
}

/// Adds the tensor as a constant or, if `feed` is given, as an input that is fed from it.
inline TensorId addOperand(Builder& builder, const Tensor& tensor, NamedTensors* feed) {
  if (!feed) return addWeight(builder, tensor);
  TensorId id = builder.addInputTensor({tensor.type(), tensor.shape()});
  feed->set(id, tensor);
  return id;
}

}  // namespace willow::test
