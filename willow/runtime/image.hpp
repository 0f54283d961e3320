// An executable as bytes. A fresh compile and a cache hit both end in an image, and both run what is loaded from it.
#pragma once

#include <map>

#include "willow/runtime/executable.hpp"
#include "willow/support/files.hpp"

namespace willow::runtime {

struct Image {
  /// A FlatBuffer, by executable.fbs.
  SharedBytes program;
  /// The elements of the weights that the program lists, each aligned to a cache line.
  std::vector<SharedBytes> weights;
};

/// Evaluated weights, by the keys of their recipes. The variants of an engine share them.
using KnownWeights = std::map<Hash, SharedBytes>;

/// Evaluates each recipe that is not known yet, once.
Image store(const Executable& executable, const KnownWeights& known);

/// The result shares the image's weights. Throws if the image is malformed.
Executable load(const Image& image);

KnownWeights weightsOf(const Image& image);

}  // namespace willow::runtime
