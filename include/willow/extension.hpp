// Adding ops and rewrites of your own.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "willow/tensor.hpp"

namespace willow {

class Model;

/// An attribute of another kind, such as a subgraph: ONNX's AttributeProto, serialised.
struct OpaqueAttribute {
  std::string message;
};

using AttributeData = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                                   std::vector<std::string>, Tensor, OpaqueAttribute>;
using AttributeMap = std::map<std::string, AttributeData>;

/// A size that may differ from run to run. Arithmetic keeps it open, so one executable serves all its values. Asking
/// for its value or comparing it is allowed too, and a run with another answer compiles another variant.
class Size {
 public:
  struct Expression;

  Size(int64_t value);  // NOLINT(google-explicit-constructor): a number is a size
  explicit Size(std::shared_ptr<const Expression> expression) : expression_(std::move(expression)) {}

  int64_t value() const;
  const Expression& expression() const { return *expression_; }

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  /// Rounds down.
  friend Size operator/(const Size& a, const Size& b);
  friend bool operator==(const Size& a, const Size& b);
  friend bool operator<=(const Size& a, const Size& b);
  friend bool operator<(const Size& a, const Size& b) { return !(b <= a); }

 private:
  std::shared_ptr<const Expression> expression_;
};

/// The element type is UNDEFINED for an input that a node leaves out.
struct TensorType {
  DataType type = DataType::UNDEFINED;
  std::vector<Size> shape;
};

/// An op on tensors of numbers or booleans, whose results depend on nothing but its inputs and attributes. It runs on
/// the host, on the thread that runs the engine, so several calls may be in progress at once.
struct CustomOp {
  /// As in the model's nodes. It takes the place of any op that Willow has under those names.
  std::string domain, name;
  /// Gives the types of the outputs, or throws. Absent means one output, like the first input.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs, const AttributeMap& attributes)> shapeRule;
  /// Fills the outputs. The tensors are dense, and valid during the call alone.
  std::function<void(std::span<const Tensor> inputs, const AttributeMap& attributes, std::span<const Tensor> outputs)>
      kernel;
  /// Part of the engine cache's key. Change it when the op changes.
  std::string version;
};

/// Changes a model before it is compiled. The engine cache goes by the model that comes out.
using CustomRewrite = std::function<void(Model& model)>;

struct Extensions {
  std::vector<CustomOp> ops;
  /// Each is applied once, in this order.
  std::vector<CustomRewrite> rewrites;

  /// Adds those of a shared library that defines `willowExtend`. The library's hash becomes part of its ops' versions,
  /// and it stays loaded.
  void load(const std::filesystem::path& library);
};

}  // namespace willow

/// What a library of extensions defines.
extern "C" __attribute__((visibility("default"))) void willowExtend(willow::Extensions& extensions);
