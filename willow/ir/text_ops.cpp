#include "willow/ir/text_ops.hpp"

#include <algorithm>

#include "willow/ir/shape_rules.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::ir {
namespace {

void requireStrings(const Operands& in) {
  if (sameElementType(in) != DataType::STRING) fail("it takes strings, but {}", in.describe(0));
}

template <DataType Result>
std::vector<Type> eachString(const Operands& in) {
  requireStrings(in);
  return {{Result, in[0].shape}};
}

std::vector<Type> joinText(const Operands& in) {
  const auto equal = [&](const Dim& a, const Dim& b) { return in.symbols.equal(a, b); };
  if (!std::ranges::equal(in[0].shape, in[1].shape, equal))
    fail("the operands must have one shape, but {} and {}", in.describe(0), in.describe(1));
  return eachString<DataType::STRING>(in);
}

std::vector<Type> printNumber(const Operands& in) {
  if (!isComputable(in[0].element)) fail("it takes numbers, but {}", in.describe(0));
  return {{DataType::STRING, in[0].shape}};
}

std::vector<Type> parseNumber(const Operands& in) {
  requireStrings(in);
  if (!isComputable(in.attributes[key::type])) fail("it gives numbers, not {}", in.attributes[key::type]);
  return {{in.attributes[key::type], in[0].shape}};
}

std::vector<Type> matchText(const Operands& in) {
  if (in[1].rank() != 0) fail("it takes one pattern, but {}", in.describe(1));
  return eachString<DataType::BOOL>(in);
}

std::vector<Type> splitText(const Operands& in) {
  requireStrings(in);
  if (in[1].rank() != 1 || !in.symbols.lessOrEqual(1, in[1].dim(0)))
    fail("it takes a list of patterns, but {}", in.describe(1));
  Dims shape = in[0].shape;
  shape.emplace_back(2);
  return {{DataType::INT64, shape}};
}

std::vector<Type> decodePicture(const Operands& in) {
  if (in[0].element != DataType::UINT8 || in[0].rank() != 1) fail("it takes a list of bytes, but {}", in.describe(0));
  return {{DataType::INT64, {3}}};
}

std::vector<Type> unpack(const Operands& in) {
  const Dims& shape = in.attributes[key::shape];
  if (in[0].element != DataType::INT64 || in[1].rank() != 0 || shape.empty() ||
      Dims(shape.begin(), shape.end() - 1) != in[0].shape)
    fail("it cannot give {}, since {} and {}", toString(shape), in.describe(0), in.describe(1));
  requireNonNegative(in, shape, "a size");
  return {{in[1].element, shape}};
}

}  // namespace

const Op op::JoinText{"JoinText", OpKind::Other, 2, 2, {}, joinText};
const Op op::PrintNumber{"PrintNumber", OpKind::Other, 1, 1, {}, printNumber};
const Op op::ParseNumber{"ParseNumber", OpKind::Other, 1, 1, {"type"}, parseNumber};
const Op op::MatchText{"MatchText", OpKind::Other, 2, 2, {}, matchText};
const Op op::ChangeCase{"ChangeCase", OpKind::Other, 1, 1, {"toUpper"}, eachString<DataType::STRING>};
const Op op::RankText{"RankText", OpKind::Other, 1, 1, {}, eachString<DataType::INT64>};
const Op op::SplitText{"SplitText", OpKind::Other, 2, 2, {"splitting", "mostSplits", "shortestPiece"}, splitText};
const Op op::DecodePicture{"DecodePicture", OpKind::Other, 1, 1, {"pixelFormat"}, decodePicture};
const Op op::Unpack{"Unpack", OpKind::Other, 2, 2, {"shape"}, unpack};

std::vector<const Op*> textOps() {
  return {&op::JoinText, &op::PrintNumber, &op::ParseNumber,   &op::MatchText, &op::ChangeCase,
          &op::RankText, &op::SplitText,   &op::DecodePicture, &op::Unpack};
}

bool usesStringTable(const Op& op) { return std::ranges::count(textOps(), &op) > 0; }

}  // namespace willow::ir
