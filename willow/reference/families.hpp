// The evaluators of each family of ops, which `evaluatorFor` chooses from.
#pragma once

#include <span>

#include "willow/ir/ops.hpp"
#include "willow/reference/evaluate.hpp"

namespace willow::reference {

struct OpEvaluator {
  const ir::Op* op;
  Evaluator evaluator;
};

std::span<const OpEvaluator> elementwiseEvaluators();
std::span<const OpEvaluator> movementEvaluators();
std::span<const OpEvaluator> productEvaluators();
std::span<const OpEvaluator> reductionEvaluators();
std::span<const OpEvaluator> samplingEvaluators();

}  // namespace willow::reference
