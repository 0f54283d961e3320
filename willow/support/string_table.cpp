#include "willow/support/string_table.hpp"

#include <algorithm>
#include <utility>

#include "willow/support/fail.hpp"
#include "willow/support/hash.hpp"

namespace willow {
namespace {

thread_local StringTable* activeTable = nullptr;

}  // namespace

StringHandle handleOf(std::string_view text) {
  return text.empty() ? 0 : static_cast<StringHandle>(Hash::of(text).low);
}

const std::string* StringTable::find(StringHandle handle) const {
  static const std::string kEmpty;
  if (handle == 0) return &kEmpty;
  if (const auto found = texts_.find(handle); found != texts_.end()) return &found->second;
  return base_ ? base_->find(handle) : nullptr;
}

StringHandle StringTable::add(std::string_view text) {
  const StringHandle handle = handleOf(text);
  const std::string* known = find(handle);
  if (!known) texts_.emplace(handle, text);
  if (known && *known != text) fail("the strings '{}' and '{}' have the same 64-bit hash", *known, text);
  return handle;
}

void StringTable::addAll(const Tensor& tensor) {
  if (tensor.type() != DataType::STRING) return;
  for (const std::string& text : tensor.strings()) add(text);
}

std::string_view StringTable::at(StringHandle handle) const {
  const std::string* text = find(handle);
  if (!text) fail("no string has the handle {}", handle);
  return *text;
}

Tensor StringTable::spelledOut(const Tensor& handles) const {
  std::vector<std::string> strings;
  strings.reserve(handles.size());
  for (const StringHandle handle : std::span(static_cast<const StringHandle*>(handles.data()), handles.size()))
    strings.emplace_back(at(handle));
  return Tensor::ofStrings(handles.shape(), std::move(strings));
}

std::vector<std::string> StringTable::sorted() const {
  std::vector<std::string> strings;
  for (const auto& [handle, text] : texts_) strings.push_back(text);
  std::ranges::sort(strings);
  return strings;
}

ActiveStrings::ActiveStrings(StringTable& table) : outer_(std::exchange(activeTable, &table)) {}

ActiveStrings::~ActiveStrings() { activeTable = outer_; }

StringTable& ActiveStrings::table() {
  if (!activeTable) fail("strings can be read only while a model is imported or run");
  return *activeTable;
}

}  // namespace willow
