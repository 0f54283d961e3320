// Handing a Custom op to whoever knows it.
#pragma once

#include "willow/reference/evaluate.hpp"

namespace willow::reference {

/// While it lives, the Custom ops that this thread evaluates go to it.
class CustomEvaluator {
 public:
  CustomEvaluator();
  virtual ~CustomEvaluator();
  CustomEvaluator(const CustomEvaluator&) = delete;
  CustomEvaluator& operator=(const CustomEvaluator&) = delete;

  virtual void evaluate(const Call& call) const = 0;

 private:
  const CustomEvaluator* outer_;
};

}  // namespace willow::reference
