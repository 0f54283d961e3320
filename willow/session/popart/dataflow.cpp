#include "willow/dataflow.hpp"

#include <strings.h>

#include "willow/support/fail.hpp"

namespace willow {
namespace {

AnchorReturnTypeId parseReturnType(const std::string& type) {
  using enum AnchorReturnTypeId;
  for (const auto& [name, id] : {std::pair{"Final", Final}, {"EveryN", EveryN}, {"All", All}, {"Sum", Sum}}) {
    if (strcasecmp(type.c_str(), name) == 0) return id;
  }
  fail("'{}' is not an anchor return type: those are All, EveryN, Final and Sum", type);
}

AnchorReturnTypeMap withType(const std::vector<TensorId>& ids, const AnchorReturnType& type) {
  AnchorReturnTypeMap anchors;
  for (const TensorId& id : ids) anchors.emplace(id, type);
  return anchors;
}

}  // namespace

AnchorReturnType::AnchorReturnType(const std::string& type) : id_(parseReturnType(type)) {
  if (id_ == AnchorReturnTypeId::EveryN) fail("the anchor return type EveryN needs a return period");
}

AnchorReturnType::AnchorReturnType(const std::string& type, int returnPeriod)
    : id_(parseReturnType(type)), period_(returnPeriod) {
  if (id_ != AnchorReturnTypeId::EveryN) fail("the anchor return type {} takes no return period", type);
  if (returnPeriod < 1) fail("the return period must be positive, but is {}", returnPeriod);
}

DataFlow::DataFlow(int batchesPerStep, AnchorReturnTypeMap anchors)
    : batchesPerStep_(batchesPerStep), anchors_(std::move(anchors)) {
  if (batchesPerStep < 1) fail("the number of batches per step must be positive, but is {}", batchesPerStep);
  for (const auto& [id, type] : anchors_) {
    if (batchesPerStep % type.rp() != 0) {
      fail("anchor '{}': the return period {} does not divide the {} batches per step", id, type.rp(), batchesPerStep);
    }
  }
}

DataFlow::DataFlow(int batchesPerStep, const std::vector<TensorId>& anchors, const AnchorReturnType& type)
    : DataFlow(batchesPerStep, withType(anchors, type)) {}

std::vector<TensorId> DataFlow::anchors() const {
  std::vector<TensorId> ids;
  for (const auto& [id, type] : anchors_) ids.push_back(id);
  return ids;
}

AnchorReturnType DataFlow::art(const TensorId& id) const {
  if (!isAnchored(id)) fail("'{}' is not an anchor", id);
  return anchors_.at(id);
}

int DataFlow::returnsPerStep(const TensorId& id) const {
  const AnchorReturnType type = art(id);
  const bool once = type.id() == AnchorReturnTypeId::Final || type.id() == AnchorReturnTypeId::Sum;
  return once ? 1 : batchesPerStep_ / type.rp();
}

}  // namespace willow
