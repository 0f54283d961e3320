// An executable as bytes. A fresh compile and a cache hit both end in an image, and both run what is loaded from it.
#pragma once

#include <map>
#include <set>

#include "willow/runtime/executable.hpp"
#include "willow/runtime/sections.hpp"

namespace willow::runtime {

struct Image {
  /// A FlatBuffer, by executable.fbs.
  SharedBytes program;
  /// The elements of the weights that the program lists, each aligned to a cache line.
  std::vector<SharedBytes> weights;
};

/// Evaluated weights, by the keys of their recipes. The variants of an engine share them.
using KnownWeights = std::map<Hash, SharedBytes>;

/// Evaluates each recipe that is not known yet, once. `progress` is told the share of their bytes that is done.
Image store(const Executable& executable, const KnownWeights& known, int threads,
            const std::function<void(double)>& progress);

/// The result shares the image's weights. Throws if the image is malformed.
Executable load(const Image& image);

struct WeightInfo {
  Hash key;
  /// Whether it derives from a variable.
  bool isVariable;
};

/// One for each of `image.weights`.
std::vector<WeightInfo> describeWeights(const Image& image);

/// The image after some variables have changed. Only the recipes that read those run again, unless `known`, which
/// gains the results, has them already. `valueOf` gives any variable's new or present value.
Image withNewVariables(Image image, const std::set<std::string>& changed,
                       const std::function<Tensor(const std::string&)>& valueOf, const Targets& targets,
                       KnownWeights& known);

/// A weight that several images share is written once.
Pieces joinImages(const std::vector<Image>& images);
std::vector<Image> splitImages(const SharedBytes& joined);

}  // namespace willow::runtime
