#include "willow/tensor.hpp"

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"
#include "willow/support/string_table.hpp"

namespace willow {

Tensor::Tensor(DataType type, Shape shape) : type_(type), shape_(std::move(shape)) {
  if (bitsOf(type) == 0) fail("a tensor cannot hold elements of type {}", type);
  std::shared_ptr<std::byte> block = allocate(bytes());
  data_ = block.get();
  owner_ = std::move(block);
}

Tensor Tensor::borrow(DataType type, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.shape_ = std::move(shape);
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  if (tensor.size() > 0 && !data) fail("the data of a {} tensor is a null pointer", tensor.describe());
  return tensor;
}

Tensor Tensor::ofStrings(Shape shape, std::vector<std::string> strings) {
  Tensor tensor(DataType::STRING, std::move(shape));
  tensor.expect(DataType::STRING, std::ssize(strings));
  std::ranges::transform(strings, static_cast<StringHandle*>(tensor.data_), handleOf);
  tensor.strings_ = std::make_shared<const std::vector<std::string>>(std::move(strings));
  return tensor;
}

std::span<const std::string> Tensor::strings() const {
  if (!strings_) fail("a {} tensor that Tensor::ofStrings did not make holds no strings", describe());
  return *strings_;
}

int64_t Tensor::size() const { return elementCount(shape_); }
int64_t Tensor::bytes() const { return byteCount(type_, shape_); }
std::string Tensor::describe() const { return willow::describe(type_, shape_); }

Tensor Tensor::reshaped(Shape shape) const {
  expect(type_, elementCount(shape));
  Tensor other = *this;
  other.shape_ = std::move(shape);
  return other;
}

Tensor Tensor::clone() const {
  Tensor copy(type_, shape_);
  std::copy_n(static_cast<const std::byte*>(data_), bytes(), static_cast<std::byte*>(copy.data_));
  copy.strings_ = strings_;
  return copy;
}

void Tensor::expect(DataType type, int64_t count) const {
  if (type != type_ || count != size()) fail("a {} tensor does not hold {} elements of {}", describe(), count, type);
}

NamedTensors::NamedTensors(std::initializer_list<NamedTensor> tensors) {
  for (const auto& [name, tensor] : tensors) set(name, tensor);
}

void NamedTensors::set(std::string_view name, Tensor tensor) {
  const auto found = std::ranges::find(tensors_, name, &NamedTensor::name);
  if (found != tensors_.end()) {
    found->tensor = std::move(tensor);
  } else {
    tensors_.push_back({std::string(name), std::move(tensor)});
  }
}

const Tensor* NamedTensors::find(std::string_view name) const {
  const auto found = std::ranges::find(tensors_, name, &NamedTensor::name);
  return found == tensors_.end() ? nullptr : &found->tensor;
}

const Tensor& NamedTensors::at(std::string_view name) const {
  const Tensor* tensor = find(name);
  if (!tensor) fail("there is no tensor named '{}'", name);
  return *tensor;
}

}  // namespace willow
