// ONNX Runtime's own ops, which published models carry. ONNX has no schemas for them, so these tables stand in.
#pragma once

#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {

struct ContribOp {
  Lowering lowering;
  /// The inputs that the lowering knows. It checks that the required ones are there.
  size_t inputs;
  /// The attributes that it knows, with their defaults. One without a default has an empty or invalid value.
  SourceAttributes attributes = {};
  /// Options that it lacks, which may be given at these values alone.
  SourceAttributes fixed = {};
  std::string_view domain = "com.microsoft";

  /// Throws if the node has an input or an attribute that the lowering would ignore.
  void check(const SourceNode& node) const;
};

/// Null unless the node is one of these ops.
const ContribOp* findContribOp(const SourceNode& node);

inline SourceAttribute integerOption(std::string_view name, int64_t value = 0) { return {name, 0, value}; }
inline SourceAttribute realOption(std::string_view name, double value) { return {name, 0, value}; }
inline SourceAttribute textOption(std::string_view name, std::string_view value) { return {name, 0, value}; }
inline SourceAttribute listOption(std::string_view name) { return {name, 0, Ints()}; }
/// The attributes that convolutions and pools share, and `others`.
SourceAttributes windowOptions(SourceAttributes others);

/// An attribute that must be given.
int64_t positiveInteger(const NodeReader& node, std::string_view name);
/// x plus the node's input at that index, if it has one, which must not widen x.
Value* plusInput(NodeReader& node, Value* x, size_t index);
/// Moves the last axis of x to the second place, or back.
Value* channelsFirst(NodeReader& node, Value* x);
Value* channelsLast(NodeReader& node, Value* x);

/// The int32 sums of a quantised product as floats, times both scales.
Value* rescaled(NodeReader& node, Value* sums, Value* leftScale, Value* rightScale);
/// EmbedLayerNormalization, which its quantised form builds on.
Values embedLayerNorm(NodeReader& node);

std::vector<ContribOp> contribAttentionOps();
std::vector<ContribOp> contribFusedOps();
std::vector<ContribOp> contribImageOps();
std::vector<ContribOp> contribQuantizedOps();
std::vector<ContribOp> contribWeightOps();
std::vector<ContribOp> contribTextOps();

}  // namespace willow::importer
