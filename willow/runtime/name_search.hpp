// Looking up many names in one list, with no index to allocate.
#pragma once

#include <string_view>
#include <utility>

namespace willow::runtime {

/// Each search starts after the last hit. Feeds list their tensors in nearly the model's order, so most take one
/// comparison. The items have distinct `name`s, and must outlive this.
template <class List>
class NameSearch {
 public:
  explicit NameSearch(const List& items) : items_(items) {}

  /// Null if there is none of that name.
  auto find(std::string_view name) -> decltype(&std::declval<const List&>()[0]) {
    for (size_t left = items_.size(); left > 0; --left) {
      const auto& item = items_[next_];
      if (++next_ == items_.size()) next_ = 0;
      if (item.name == name) return &item;
    }
    return nullptr;
  }

 private:
  const List& items_;
  size_t next_ = 0;
};

}  // namespace willow::runtime
