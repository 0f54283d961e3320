#include "willow/onnx/builder/ranks.hpp"

namespace willow::authoring {
namespace {

// Above any real rank. It keeps a long list that was passed as a shape by mistake from becoming one.
constexpr int64_t kHighestRank = 64;

std::optional<int64_t> rankOf(const onnx::NodeProto& node, const Reads& reads) {
  static const std::map<std::string, int64_t> kFixedRanks = {
      {"BlackmanWindow", 1}, {"HammingWindow", 1}, {"HannWindow", 1}, {"MelWeightMatrix", 2}, {"STFT", 4}};
  static const std::set<std::string> kKeepRank = {"CenterCropPad", "Compress", "MaxUnpool", "Pad",     "Resize",
                                                  "Slice",         "Split",    "Tile",      "Upsample"};
  const std::string& op = node.op_type();
  if (kFixedRanks.contains(op)) return kFixedRanks.at(op);
  if (op == "Compress" && !findAttribute(node, "axis")) return 1;

  const auto inputInfo = [&](int index) {
    const bool given = index < node.input_size() && !node.input(index).empty();
    return given ? infoOf(reads.at(node.input(index))->type) : std::nullopt;
  };
  // The second input of the remaining ops is a list of sizes or of axes.
  const auto list = inputInfo(1);
  const int64_t listed = list && list->isFixed() ? list->nelms() : -1;
  if (op == "Reshape" && listed >= 0) return listed;

  const auto data = inputInfo(0);
  if (!data) return std::nullopt;
  const bool reduces = op.starts_with("Reduce");
  if (kKeepRank.contains(op) || (reduces && intAttribute(node, "keepdims", 1))) return data->rank();
  if (op == "Unsqueeze" && listed >= 0) return data->rank() + listed;
  if ((reduces || op == "Squeeze") && listed > 0) return data->rank() - listed;
  if (reduces && listed == 0) return intAttribute(node, "noop_with_empty_axes", 0) ? data->rank() : 0;
  return std::nullopt;
}

}  // namespace

void supplyRank(const onnx::NodeProto& node, const Reads& reads, onnx::TypeProto& output) {
  if (!output.has_tensor_type() || output.tensor_type().has_shape()) return;
  if (node.op_type() == "GroupNormalization") {
    output = reads.at(node.input(0))->type;
  } else if (const auto rank = rankOf(node, reads); rank && *rank >= 0 && *rank <= kHighestRank) {
    onnx::TensorShapeProto& shape = *output.mutable_tensor_type()->mutable_shape();
    for (int64_t axis = 0; axis < *rank; ++axis) shape.add_dim();
  }
}

}  // namespace willow::authoring
