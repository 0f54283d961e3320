// Made-up inputs.
#include <cmath>

#include "willow/benchmark.hpp"
#include "willow/support/visit_type.hpp"

namespace willow {

Tensor randomTensor(DataType type, const Shape& shape, std::mt19937_64& generator, double low, double high) {
  Tensor tensor(type, shape);
  if (type == DataType::STRING) {
    std::vector<std::string> letters(tensor.size());
    for (std::string& letter : letters) letter = static_cast<char>('a' + generator() % 26);
    return Tensor::ofStrings(shape, std::move(letters));
  }
  if (!isComputable(type)) fail("cannot make random elements of {}", type);
  visitType(type, [&]<class T>(T) {
    for (T& value : tensor.values<T>()) {
      // The standard leaves its distributions' algorithms open, so this takes the 24 bits that a float holds.
      const double fraction = std::ldexp(static_cast<double>(generator() >> 40), -24);
      value = static_cast<T>(std::is_integral_v<T> ? std::round(fraction) : low + (high - low) * fraction);
    }
  });
  return tensor;
}

NamedTensors completeFeed(const Engine& engine, NamedTensors feed, std::map<std::string, Shape> shapes, uint64_t seed) {
  const std::vector<TensorSpec> inputs = engine.inputs();
  for (const TensorSpec& input : inputs) {
    if (const Tensor* given = feed.find(input.name)) shapes[input.name] = given->shape();
  }
  shapes = engine.exampleShapes(shapes);
  std::mt19937_64 seeds(seed);
  for (const TensorSpec& input : inputs) {
    // A generator for each input, so that giving one leaves the values of the others as they were.
    std::mt19937_64 generator(seeds());
    if (feed.find(input.name) || input.form != Form::Tensor) continue;
    const auto shape = shapes.find(input.name);
    if (shape == shapes.end()) fail("the input '{}' has no known shape, so give it one", input.name);
    feed.set(input.name, randomTensor(input.type, shape->second, generator));
  }
  return feed;
}

}  // namespace willow
