#include "willow/session/feed_check.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "willow/onnx/import/parts.hpp"
#include "willow/onnx/import/pictures.hpp"
#include "willow/runtime/name_search.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/text.hpp"

namespace willow::session {
namespace {

using importer::Part;

constexpr int64_t kOpen = -1;

bool allows(const TensorSpec& spec, const Shape& shape) {
  const auto fits = [](int64_t declared, int64_t size) { return size >= 0 && (declared == kOpen || declared == size); };
  return !spec.shape || std::ranges::equal(*spec.shape, shape, fits);
}

std::string describe(const TensorSpec& spec) {
  if (!spec.shape) return std::string(toString(spec.type));
  std::vector<std::string> sizes;
  for (const int64_t size : *spec.shape) sizes.push_back(size == kOpen ? "?" : std::to_string(size));
  return fmt::format("{}[{}]", spec.type, fmt::join(sizes, ","));
}

/// The usual sizes: a batch of one, a colour picture of 224 × 224, and 128 for a length.
int64_t defaultSize(const Shape& declared, size_t axis) {
  const bool isPicture = declared.size() == 4;
  if (axis == 0) return 1;
  if (isPicture && axis == 1 && declared[3] != 1 && declared[3] != 3) return 3;
  return isPicture ? 224 : declared.size() > 4 ? 32 : 128;
}

std::vector<std::string> namesOf(const std::vector<TensorSpec>& specs) {
  std::vector<std::string> names(specs.size());
  std::ranges::transform(specs, names.begin(), &TensorSpec::name);
  return names;
}

std::string_view nameOf(Form form) { return form == Form::Map ? "map" : "sequence"; }

void checkTensor(const TensorSpec& spec, const std::string& name, const Tensor& tensor) {
  if (tensor.type() != spec.type || !allows(spec, tensor.shape()))
    fail("the input '{}' must be {}, but is fed {}", name, describe(spec), tensor.describe());
}

TensorSpec specOf(const Part& part, TensorSpec container) {
  if (part.kind == Part::Kind::NoItems) return {"", DataType::UINT8, Shape{0}};
  if (part.isOfMap()) return {"", part.kind == Part::Kind::Keys ? container.keyType : container.type, Shape{kOpen}};
  if (part.kind == Part::Kind::Stack && container.shape) container.shape->insert(container.shape->begin(), kOpen);
  return container;
}

/// Absent unless the name is that of a part which such a container can have.
std::optional<Part> partOf(const TensorSpec& container, const std::string& name) {
  if (container.form == Form::Tensor) return std::nullopt;
  const std::optional<Part> part = Part::named(name, container.name);
  return part && part->isOfMap() == (container.form == Form::Map) ? part : std::nullopt;
}

/// Returns whether the feed has any part of the container.
bool checkParts(const TensorSpec& container, const NamedTensors& feed) {
  std::vector<int64_t> numbers, lengths;
  bool saysEmpty = false;
  for (const auto& [name, tensor] : feed) {
    const std::optional<Part> part = partOf(container, name);
    if (!part) continue;
    checkTensor(specOf(*part, container), name, tensor);
    if (part->kind == Part::Kind::Stack && tensor.shape().empty()) fail("the stack '{}' needs an axis", name);
    saysEmpty = saysEmpty || part->kind == Part::Kind::NoItems;
    part->isOfMap() ? lengths.push_back(tensor.size()) : numbers.push_back(part->number);
  }
  if (!lengths.empty() && (lengths.size() != 2 || lengths[0] != lengths[1]))
    fail("the map '{}' must be fed as many keys as values", container.name);
  std::ranges::sort(numbers);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (numbers[i] != i || (saysEmpty && i > 0))
      fail("the parts of the sequence '{}' must be numbered from 0, each once", container.name);
  }
  return !numbers.empty() || !lengths.empty();
}

}  // namespace

const TensorSpec& inputNamed(const importer::Interface& interface, const std::string& name) {
  for (const auto* specs : {&interface.inputs, &interface.optionalInputs}) {
    if (const auto found = std::ranges::find(*specs, name, &TensorSpec::name); found != specs->end()) return *found;
  }
  const std::vector<std::string> names = namesOf(interface.inputs);
  fail("the model has no input named '{}'{}; it takes {}", name, suggestion(name, names),
       names.empty() ? "none" : fmt::format("'{}'", fmt::join(names, "', '")));
}

void checkFeed(const importer::Interface& interface, const NamedTensors& feed) {
  runtime::NameSearch inputs(interface.inputs);
  for (const NamedTensor& fed : feed) {
    const TensorSpec* whole = inputs.find(fed.name);
    if (!whole && std::ranges::any_of(interface.inputs,
                                      [&](const TensorSpec& input) { return partOf(input, fed.name).has_value(); }))
      continue;
    const TensorSpec& spec = whole ? *whole : inputNamed(interface, fed.name);
    if (spec.form != Form::Tensor) {
      fail("the input '{}' is a {}, so it is fed in parts, such as '{}'", spec.name, nameOf(spec.form),
           Part{spec.form == Form::Map ? Part::Kind::Keys : Part::Kind::Item}.nameIn(spec.name));
    }
    checkTensor(spec, fed.name, fed.tensor);
  }
  runtime::NameSearch fed(feed);
  for (const TensorSpec& spec : interface.inputs) {
    const bool isTensor = spec.form == Form::Tensor;
    if ((isTensor ? fed.find(spec.name) != nullptr : checkParts(spec, feed)) || spec.isOptional) continue;
    fail("the input '{}' ({}) is not fed", spec.name,
         isTensor ? describe(spec) : fmt::format("a {}", nameOf(spec.form)));
  }
}

importer::Interface withFixedShapes(importer::Interface interface, const std::map<std::string, Shape>& shapes) {
  completeShapes(interface, shapes);
  for (auto* specs : {&interface.inputs, &interface.optionalInputs}) {
    for (TensorSpec& spec : *specs) {
      if (shapes.contains(spec.name)) spec.shape = shapes.at(spec.name);
    }
  }
  return interface;
}

importer::Interface withPictures(importer::Interface interface, const CompileOptions& options) {
  const auto takePixels = [](std::vector<TensorSpec>& specs, const auto& pictures) {
    for (TensorSpec& spec : specs) {
      if (pictures.contains(spec.name)) spec = {spec.name, DataType::UINT8};
    }
  };
  takePixels(interface.inputs, options.pictureInputs);
  takePixels(interface.optionalInputs, options.pictureInputs);
  takePixels(interface.outputs, options.pictureOutputs);
  for (auto& [name, bearers] : interface.namedSizes)
    std::erase_if(bearers, [&](const auto& bearer) { return options.pictureInputs.contains(bearer.first); });
  return interface;
}

std::map<std::string, Shape> examplePictures(const importer::Interface& declared, const CompileOptions& options) {
  std::map<std::string, Shape> shapes;
  for (const auto& picture : options.pictureInputs) {
    const TensorSpec& input = inputNamed(declared, picture.first);
    shapes[input.name] = withPlace([&] { return fmt::format("input '{}'", input.name); },
                                   [&] { return importer::examplePicture(picture.second, input); });
  }
  return shapes;
}

Tensor emptyState(const importer::Interface& interface, const std::string& name, const NamedTensors& feed) {
  const TensorSpec& spec = inputNamed(interface, name);
  if (!spec.shape) fail("the state '{}' has no declared shape, so its first value must be fed", name);
  const auto batched = std::ranges::find_if(feed, [](const NamedTensor& fed) { return !fed.tensor.shape().empty(); });
  Shape shape = *spec.shape;
  std::ranges::replace(shape, kOpen, batched == feed.end() ? 1 : batched->tensor.shape()[0]);
  for (const auto& [sizeName, bearers] : interface.namedSizes) {
    int64_t size = 0;
    for (const auto& [input, axis] : bearers) {
      if (const Tensor* fed = feed.find(input); fed && axis < fed->shape().size()) size = fed->shape()[axis];
    }
    for (const auto& [input, axis] : bearers) {
      if (input == name) shape[axis] = size;
    }
  }
  if (spec.type == DataType::STRING) return Tensor::ofStrings(shape, std::vector<std::string>(elementCount(shape)));
  Tensor zeros(spec.type, shape);
  std::fill_n(static_cast<char*>(zeros.data()), zeros.bytes(), 0);
  return zeros;
}

const TensorSpec& weightNamed(const importer::Interface& interface, const std::string& name) {
  const auto found = std::ranges::find(interface.weights, name, &TensorSpec::name);
  if (found == interface.weights.end())
    fail("the model has no weight named '{}'{}", name, suggestion(name, namesOf(interface.weights)));
  return *found;
}

std::map<std::string, Shape> completeShapes(const importer::Interface& interface,
                                            const std::map<std::string, Shape>& given,
                                            const std::map<std::string, Shape>& examples) {
  for (const auto& [name, shape] : given) {
    const TensorSpec& spec = inputNamed(interface, name);
    if (spec.form != Form::Tensor) fail("the input '{}' is a {}, so it has no shape", name, nameOf(spec.form));
    if (!allows(spec, shape))
      fail("the input '{}' is {}, so its shape cannot be [{}]", name, describe(spec), fmt::join(shape, ","));
    withPlace([&] { return fmt::format("the input '{}'", spec.name); }, [&size = shape] { elementCount(size); });
  }
  std::map<std::string, Shape> shapes = given;
  shapes.insert(examples.begin(), examples.end());
  for (const TensorSpec& spec : interface.inputs) {
    if (shapes.contains(spec.name) || !spec.shape || spec.form != Form::Tensor) continue;
    Shape& shape = shapes[spec.name] = *spec.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == kOpen) shape[axis] = defaultSize(*spec.shape, axis);
    }
  }
  // A size that was given is a better guess than the default for the others of its name.
  for (const auto& [sizeName, bearers] : interface.namedSizes) {
    const auto known = std::ranges::find_if(bearers, [&](const auto& bearer) { return given.contains(bearer.first); });
    for (const auto& [input, axis] : bearers) {
      if (known == bearers.end() || given.contains(input) || !shapes.contains(input) ||
          inputNamed(interface, input).shape->at(axis) != kOpen)
        continue;
      shapes.at(input).at(axis) = given.at(known->first).at(known->second);
    }
  }
  return shapes;
}

}  // namespace willow::session
