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

std::span<const OpEvaluator> customEvaluators();
std::span<const OpEvaluator> elementwiseEvaluators();
std::span<const OpEvaluator> forestEvaluators();
std::span<const OpEvaluator> filteringEvaluators();
std::span<const OpEvaluator> fourierEvaluators();
std::span<const OpEvaluator> movementEvaluators();
std::span<const OpEvaluator> productEvaluators();
std::span<const OpEvaluator> quantizedEvaluators();
std::span<const OpEvaluator> recurrentEvaluators();
std::span<const OpEvaluator> reductionEvaluators();
std::span<const OpEvaluator> samplingEvaluators();
std::span<const OpEvaluator> randomEvaluators();
std::span<const OpEvaluator> regionEvaluators();
std::span<const OpEvaluator> seriesEvaluators();
std::span<const OpEvaluator> scatterEvaluators();
std::span<const OpEvaluator> selectionEvaluators();
std::span<const OpEvaluator> lookupEvaluators();
std::span<const OpEvaluator> pictureEvaluators();
std::span<const OpEvaluator> textEvaluators();

}  // namespace willow::reference
