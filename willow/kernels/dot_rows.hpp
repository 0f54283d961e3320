// Dot products of rows with rows: a product whose right operand is read transposed, where it lies.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/kernels/plane.hpp"

namespace willow::kernels {

/// output[i][j] is row i of `left` times row j of `right`. All have unit column stride. It suits a few left rows.
void dotRows(Isa isa, const Plane& left, int64_t leftRows, const Plane& right, int64_t rightRows, int64_t depth,
             const Plane& output);

}  // namespace willow::kernels
