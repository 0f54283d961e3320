// Pointers to elements that the caller owns, with their type and shape.
#pragma once

#include <utility>

#include "willow/tensorinfo.hpp"

namespace willow {

struct ConstVoidData {
  ConstVoidData() = default;
  ConstVoidData(const void* elements, TensorInfo description) : data(elements), info(std::move(description)) {}

  const void* data = nullptr;
  TensorInfo info;
};

struct MutableVoidData {
  MutableVoidData() = default;
  MutableVoidData(void* elements, TensorInfo description) : data(elements), info(std::move(description)) {}

  void* data = nullptr;
  TensorInfo info;
};

}  // namespace willow
