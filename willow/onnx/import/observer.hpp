// Sizes that depend on data: a small value of the main graph is observed, and its elements become symbols.
#pragma once

#include <unordered_map>

#include "willow/onnx/import/importer.hpp"

namespace willow::importer {

/// An observed value becomes an output with no name. A run stops to read it, and then goes on with those symbols.
class Observer {
 public:
  Observer(ir::Graph& graph, const Examples& examples) : graph_(graph), examples_(examples) {}

  /// The examples are those that a run has seen, or else what the feed or its sizes give, or else `guess`. With none of
  /// those, it throws NeedsValues.
  ir::Dims observe(const ir::Value& value, std::optional<int64_t> guess);

  bool hasGuessed() const { return guessed_; }
  /// After this, `observe` throws.
  void close() { closed_ = true; }

 private:
  bool hasFeed() const { return examples_.values.size() == graph_.inputs().size(); }
  /// Null if it needs the feed, and there is none.
  const Tensor* evaluate(const ir::Value& value);

  ir::Graph& graph_;
  const Examples& examples_;
  std::unordered_map<const ir::Value*, Tensor> tensors_;
  bool guessed_ = false;
  bool closed_ = false;
};

}  // namespace willow::importer
