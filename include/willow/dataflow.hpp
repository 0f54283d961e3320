// How many batches a step runs, and which tensors it returns.
#pragma once

#include <initializer_list>
#include <map>

#include "willow/names.hpp"

namespace willow {

enum class AnchorReturnTypeId { Final, EveryN, All, Sum };

/// Which of a step's batches an anchor returns.
class AnchorReturnType {
 public:
  /// "All", "Final" or "Sum", in any case.
  explicit AnchorReturnType(const std::string& type = "All");
  /// "EveryN": the last of each `returnPeriod` batches.
  AnchorReturnType(const std::string& type, int returnPeriod);

  AnchorReturnTypeId id() const { return id_; }
  /// The period of EveryN, and 1 for the others.
  int rp() const { return period_; }

 private:
  AnchorReturnTypeId id_;
  int period_ = 1;
};

using AnchorReturnTypeMap = std::map<TensorId, AnchorReturnType>;

/// An anchor is a tensor that a step returns: any of the model's.
class DataFlow {
 public:
  DataFlow() = default;
  explicit DataFlow(int batchesPerStep) : DataFlow(batchesPerStep, AnchorReturnTypeMap()) {}
  DataFlow(int batchesPerStep, AnchorReturnTypeMap anchors);
  DataFlow(int batchesPerStep, const std::vector<TensorId>& anchors, const AnchorReturnType& type = AnchorReturnType());
  DataFlow(int batchesPerStep, std::initializer_list<TensorId> anchors,
           const AnchorReturnType& type = AnchorReturnType())
      : DataFlow(batchesPerStep, std::vector<TensorId>(anchors), type) {}

  int batchesPerStep() const { return batchesPerStep_; }
  std::vector<TensorId> anchors() const;
  int nAnchors() const { return static_cast<int>(anchors_.size()); }
  bool isAnchored(const TensorId& id) const { return anchors_.contains(id); }
  /// These throw unless the id is an anchor's.
  AnchorReturnType art(const TensorId& id) const;
  /// How many values the anchor returns in a step, for each replica.
  int returnsPerStep(const TensorId& id) const;

 private:
  int batchesPerStep_ = 1;
  AnchorReturnTypeMap anchors_;
};

}  // namespace willow
