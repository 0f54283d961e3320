// What the Builder's typed op methods stand on: attribute values, and the ops that are written by hand.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "willow/voiddata.hpp"

namespace willow {

class Builder;

/// An attribute of a node. One with no value, an empty list or an empty ConstVoidData takes its default.
struct NodeAttribute {
  /// A Builder stands for its subgraph, and a TensorInfo for a type.
  using Value = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                             std::vector<std::string>, ConstVoidData, const Builder*, TensorInfo>;

  std::string name;
  Value value;
};

/// The base of `AiOnnxOpset6` and its successors, which builder.gen.hpp declares. It refers to its Builder.
class AiOnnxOpset {
 public:
  AiOnnxOpset(Builder& builder, int version) : builder_(&builder), version_(version) {}

  int getOpsetVersion() const { return version_; }

  /// Adds a Constant node with a copy of `value`.
  TensorId constant(const ConstVoidData& value, const std::string& name = {}) const;
  /// From opset 11, the node can store only the elements that are not zero.
  template <std::integral Flag>  // Not plain bool, to which a string literal would convert.
  TensorId constant(const ConstVoidData& value, Flag sparse, const std::string& name = {}) const {
    return addNode("Constant", {}, 1, {{sparse ? "sparse_value" : "value", value}}, name)[0];
  }

 protected:
  std::vector<TensorId> addNode(const char* opType, const std::vector<TensorId>& inputs, int64_t outputCount,
                                const std::vector<NodeAttribute>& attributes, const std::string& name) const;

 private:
  Builder* builder_;
  int version_;
};

/// PopART's own ops, written as standard ONNX in whichever opset the model has. They do not fix the opset.
class AiGraphcoreOpset1 {
 public:
  explicit AiGraphcoreOpset1(Builder& builder) : builder_(&builder) {}

  /// {x}: x times `scale`.
  TensorId scale(const std::vector<TensorId>& args, float scale, const std::string& name = {}) const;
  /// {x}: GELU in its tanh form.
  TensorId gelu(const std::vector<TensorId>& args, const std::string& name = {}) const;
  /// {x, scale, bias}, with a scale and a bias for each channel. Returns the result, and the mean and the inverse
  /// standard deviation of each group, both of shape [batch · groups].
  std::vector<TensorId> groupnormalization(const std::vector<TensorId>& args, int64_t num_groups, float epsilon = 1e-5f,
                                           const std::string& name = {}) const;
  /// Copies the nodes of `callee`, a subgraph builder, with `args` for its inputs.
  std::vector<TensorId> call(const std::vector<TensorId>& args, int64_t num_outputs, const Builder& callee,
                             const std::string& name = {}) const;
  /// {x, offsets}: the block of x that starts at `offsets[i]` and is `sizes[i]` long on axis `axes[i]`.
  /// `noOverlap` concerns gradients alone.
  TensorId dynamicslice(const std::vector<TensorId>& args, const std::vector<int64_t>& axes,
                        const std::vector<int64_t>& sizes, int64_t noOverlap = 0, const std::string& name = {}) const;
  /// {x, offsets, block}: x with that block replaced.
  TensorId dynamicupdate(const std::vector<TensorId>& args, const std::vector<int64_t>& axes,
                         const std::vector<int64_t>& sizes, int64_t noOverlap = 0, const std::string& name = {}) const;

 private:
  Builder* builder_;
};

}  // namespace willow
