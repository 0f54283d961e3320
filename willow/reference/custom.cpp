#include "willow/reference/custom.hpp"

#include <utility>

#include "willow/ir/custom_op.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

thread_local const CustomEvaluator* active = nullptr;

void handOver(const Call& call) {
  if (!active) fail("no custom op is registered");
  active->evaluate(call);
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Custom, handOver}};

}  // namespace

CustomEvaluator::CustomEvaluator() : outer_(std::exchange(active, this)) {}

CustomEvaluator::~CustomEvaluator() { active = outer_; }

std::span<const OpEvaluator> customEvaluators() { return kEvaluators; }

}  // namespace willow::reference
