#include "willow/ir/attributes.hpp"

#include <algorithm>

#include "willow/ir/printer.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

struct HashValue {
  Hash operator()(int64_t number) const { return Hash::of(&number, sizeof number); }
  Hash operator()(double number) const { return Hash::of(&number, sizeof number); }
  template <class T>
  Hash operator()(const std::vector<T>& numbers) const {
    return Hash::of(numbers.data(), numbers.size() * sizeof(T));
  }
  Hash operator()(const Dims& dims) const { return Hash::of(toString(dims)); }
  Hash operator()(const RecipePtr& recipe) const { return recipe->key(); }
  Hash operator()(const GraphPtr& graph) const { return Hash::of(toString(*graph)); }
};

}  // namespace

Attributes::Attributes(std::initializer_list<Attribute> attributes) {
  for (const Attribute& attribute : attributes) set(attribute);
}

bool Attributes::has(std::string_view name) const {
  return std::ranges::find(attributes_, name, &Attribute::name) != attributes_.end();
}

const AttributeValue& Attributes::at(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  if (found == attributes_.end()) fail("the attribute '{}' is missing", name);
  return found->value;
}

void Attributes::set(Attribute attribute) {
  const auto place = std::ranges::lower_bound(attributes_, attribute.name, {}, &Attribute::name);
  if (place != attributes_.end() && place->name == attribute.name) {
    *place = std::move(attribute);
  } else {
    attributes_.insert(place, std::move(attribute));
  }
}

Attributes Attributes::with(std::initializer_list<Attribute> changes) const {
  Attributes result = *this;
  for (const Attribute& change : changes) result.set(change);
  return result;
}

Attributes Attributes::bound(std::span<const int64_t> symbols) const {
  Attributes result = *this;
  for (Attribute& attribute : result.attributes_) {
    if (auto* dims = std::get_if<Dims>(&attribute.value)) {
      for (Dim& dim : *dims) dim = dim.evaluate(symbols);
    }
  }
  return result;
}

Hash Attributes::hash() const {
  Hash hash;
  for (const auto& [name, value] : attributes_) hash = hash.then(name).then(std::visit(HashValue(), value));
  return hash;
}

}  // namespace willow::ir
