// The CPU's own ops: core ops with their algorithm chosen, their weights packed and their neighbours fused in.
// Values keep their logical shapes. How they lie in memory is decided afterwards, in layout.hpp.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/ir/ops.hpp"
#include "willow/kernels/map.hpp"
#include "willow/kernels/matmul.hpp"

namespace willow::cpu {

enum class ConvAlgorithm { Direct, Depthwise, Winograd };

namespace key {
using namespace ir::key;
inline constexpr ir::Key<ConvAlgorithm> algorithm{"algorithm"};
/// The low and the high bound.
inline constexpr ir::Key<ir::Floats> clamp{"clamp"};
/// The fields of a kernels::Codes, or nothing for plain weights.
inline constexpr ir::Key<ir::Ints> codes{"codes"};
/// The shape of the weights before they were packed.
inline constexpr ir::Key<ir::Dims> filter{"filter"};
/// An index into kernels::kWinogradForms.
inline constexpr ir::Key<int64_t> form{"form"};
/// How many neighbouring channels share their moments.
inline constexpr ir::Key<int64_t> members{"members"};
inline constexpr ir::Key<kernels::Method> method{"method"};
/// A kernels::MapProgram, as `encode` writes it.
inline constexpr ir::Key<ir::Ints> program{"program"};
/// What a program computes in: float32, or one of the types of kernels::mapWide.
inline constexpr ir::Key<DataType> registers{"registers"};
inline constexpr ir::Key<ir::Ints> repeats{"repeats"};
inline constexpr ir::Key<bool> residual{"residual"};

}  // namespace key

namespace op {

/// (inputs…) {program, registers, shape, type}: a chain of elementwise ops.
extern const ir::Op Map;

// Conv and MatMul end in an epilogue, {residual, clamp, program}. Its operands follow the first kMainOperands: the
// residual if there is one, and then the program's other inputs.

/// (x, packed weights, bias, …) {algorithm, method, form, filter, groups, strides, dilations, before, after, shape},
/// with a prologue {padMode, repeats}: see kernels::WindowAxis. It has one or two spatial axes.
extern const ir::Op Conv;
/// (a, packed b, bias, …) {method, codes, shape}
extern const ir::Op MatMul;
/// As MatMul, with squared differences in place of products. Its epilogue has only a program.
extern const ir::Op Distances;
/// (weights) {algorithm, method, form, groups, shape}
extern const ir::Op PackFilters;
/// (b[…,K,N]) {method, shape}: gives […, floats].
extern const ir::Op PackMatrix;
/// The operands of a DequantizeBlocks {codes, filter, shape}.
extern const ir::Op PackCodes;
/// (plainly packed weights) {method, filter, shape}. `filter` is [matrices, depth, columns], and the matrices lie along
/// the plain one's depth. What follows that is kept as it is.
extern const ir::Op PackBalanced;
/// (x[N,C,…], scale[C]) {epsilon, members}: for each channel of each sample, the mean and scale / √(variance +
/// epsilon).
extern const ir::Op Moments;
/// (x) {shape}: the least and the greatest of all its elements, each as a tensor of that shape.
extern const ir::Op Extremes;
/// (x): the same elements in another layout.
extern const ir::Op Copy;

}  // namespace op

inline constexpr size_t kMainOperands = 3;

ir::Ints encode(const kernels::MapProgram& program);
kernels::MapProgram decode(const ir::Ints& numbers);

/// Whether the node is one of the two with an epilogue.
inline bool hasEpilogue(const ir::Node& node) { return node.is(op::Conv) || node.is(op::MatMul); }

/// Whether a core op's own kernel can take this node. If not, it runs on the reference evaluator.
bool hasTunedKernel(const ir::Node& node);

}  // namespace willow::cpu
