// The ways to fold many values into one, which graphs and kernels both name.
#pragma once

namespace willow {

/// Max and Min propagate NaN.
enum class Reduction { Sum, Mean, Product, Max, Min };

}  // namespace willow
