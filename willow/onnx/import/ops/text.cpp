// The ops on strings, and the decoding of pictures, which shares their way to results of unknown length.
#include "willow/onnx/import/ops/text.hpp"

#include "willow/ir/lookup_ops.hpp"
#include "willow/ir/selection_ops.hpp"
#include "willow/ir/text_ops.hpp"
#include "willow/onnx/import/contrib.hpp"
#include "willow/reference/unicode.hpp"
#include "willow/support/string_table.hpp"

namespace willow::importer {
namespace {

using ir::Splitting;

/// The examples of sizes that depend on data, where there is no feed to take them from.
constexpr int64_t kGuessedPieces = 16, kGuessedSide = 224;

/// Entry `index` along the last axis, without that axis.
Value* column(NodeReader& node, Value* x, int64_t index) {
  return node.reshape(node.slice(x, x->rank() - 1, index, 1), withoutAxes(x->shape(), {x->rank() - 1}));
}

Dim observedSize(NodeReader& node, Value* size, int64_t guess) { return maxOf(node.observe(size, guess), 0); }

Value* unpacked(NodeReader& node, Value* packs, const Dim& length, Value* fill) {
  Dims shape = packs->shape();
  shape.push_back(length);
  return node.add(op::Unpack, {packs, fill}, {key::shape(shape)});
}

/// Throws now where a run would.
std::string_view checkedPattern(std::string_view pattern) {
  reference::matchesWhole("", pattern);
  return pattern;
}

/// Strings that have been cut into pieces.
struct Split {
  Split(NodeReader& node, const Names& patterns, ir::Attributes attributes) {
    Value* both = node.add(op::SplitText, {node.input(), stringList(node, patterns)}, std::move(attributes));
    counts = column(node, both, 0);
    packs = column(node, both, 1);
    Value* all = node.add(op::Concat, {node.flat(counts), node.sizes({0}, {1})}, {key::axis(0)});
    most = observedSize(node, node.reduce(all, {0}, ir::Reduction::Max), kGuessedPieces);
  }

  Value *counts, *packs;
  Dim most;
};

Values stringSplit(NodeReader& node) {
  const int64_t limit = node.has("maxsplit") ? node.integer("maxsplit") : -1;
  const Split split(
      node, {node.has("delimiter") ? node.text("delimiter") : ""},
      {key::splitting(Splitting::AtText), key::mostSplits(limit < 0 ? INT64_MAX : limit), key::shortestPiece(0)});
  return {unpacked(node, split.packs, split.most, stringScalar(node, "")), split.counts};
}

/// Puts a start mark before each row's tokens, and an end mark between them and the padding. No tokens at all get none.
Value* markedTokens(NodeReader& node, const Split& split, Value* padding) {
  const int last = split.counts->rank();
  Value* tokens = unpacked(node, split.packs, split.most + 1, padding);
  Dims oneEach = split.counts->shape();
  oneEach.emplace_back(1);
  Value* isEnd = node.add(op::Equal, {node.reshape(split.counts, oneEach), node.positions(split.most + 1, 0, 1)});
  Value* marked = node.add(op::Concat,
                           {node.expand(stringScalar(node, "\x02"), oneEach),
                            node.add(op::Where, {isEnd, stringScalar(node, "\x03"), tokens})},
                           {key::axis(last)});
  return node.symbols().equal(split.most, 0) ? node.slice(marked, last, 0, 0) : marked;
}

Value* tokenizer(NodeReader& node) {
  if (node.input()->rank() != 1 && node.input()->rank() != 2)
    fail("it takes one or two axes, but {}", describe(node.input()));
  const Names patterns = node.has("separators") ? node.texts("separators") : Names{node.text("tokenexp")};
  if (patterns.empty() || (!node.has("separators") && patterns[0].empty())) fail("it needs 'separators' or 'tokenexp'");
  std::ranges::for_each(patterns, checkedPattern);
  const int64_t shortest = positiveInteger(node, "mincharnum");
  const Splitting splitting = !node.has("separators") ? Splitting::IntoMatches
                              : patterns == Names{""} ? Splitting::IntoCharacters
                                                      : Splitting::AtMatches;
  if (splitting == Splitting::IntoCharacters && shortest > 1) fail("single characters need a 'mincharnum' of 1");
  // In ONNX Runtime, whose op this is, an empty input gains no axis.
  if (Value* x = node.input(); node.symbols().equal(x->type().size(), 0))
    return x->rank() == 1 ? x : node.reshape(x, {x->shape()[0], 0});
  const Split split(node, patterns, {key::splitting(splitting), key::mostSplits(0), key::shortestPiece(shortest)});
  Value* padding = stringScalar(node, node.text("pad_value"));
  return node.flag("mark") ? markedTokens(node, split, padding) : unpacked(node, split.packs, split.most, padding);
}

Value* stringConcat(NodeReader& node) {
  const Dims shape = node.symbols().broadcast(node.input(0)->shape(), node.input(1)->shape());
  return node.add(op::JoinText, {node.expand(node.input(0), shape), node.expand(node.input(1), shape)});
}

Value* regexFullMatch(NodeReader& node) {
  return node.add(op::MatchText, {node.input(), stringScalar(node, checkedPattern(node.text("pattern")))});
}

/// Takes words[n]. If none is left, it gives one empty string.
Value* withoutStopWords(NodeReader& node, Value* words) {
  const bool keepsCase = node.flag("is_case_sensitive");
  std::vector<std::string> stopWords;
  for (const std::string_view word : node.texts("stopwords"))
    stopWords.push_back(keepsCase ? std::string(word) : reference::withCase(word, false));
  Value* found = positionsAmong(node, keepsCase ? words : node.add(op::ChangeCase, {words}, {key::toUpper(false)}),
                                stringList(node, {stopWords.begin(), stopWords.end()}));
  Value* isKept = node.add(op::Less, {found, node.like(found, 0)});
  Value* keptCount = node.reduce(node.cast(isKept, DataType::INT64), {0}, ir::Reduction::Sum);
  NodeReader selection = node.withInputs(
      {node.add(op::Concat, {words, stringList(node, {""})}, {key::axis(0)}),
       node.add(op::Concat, {isKept, node.add(op::Equal, {keptCount, node.like(found, 0)})}, {key::axis(0)})});
  return loweringOf(selectionLowerings(), "Compress")(selection).at(0);
}

Value* stringNormalizer(NodeReader& node) {
  enum class Change : uint8_t { None, Lower, Upper };
  const auto change = node.choice<Change>("case_change_action",
                                          {{"NONE", Change::None}, {"LOWER", Change::Lower}, {"UPPER", Change::Upper}});
  Value* x = node.input();
  if (x->rank() != 1 && (x->rank() != 2 || !node.symbols().equal(x->shape()[0], 1)))
    fail("it takes a list or one row, but {}", describe(x));
  Value* words = node.reshape(x, {x->shape().back()});
  if (node.has("stopwords") && !node.texts("stopwords").empty()) words = withoutStopWords(node, words);
  if (change != Change::None) words = node.add(op::ChangeCase, {words}, {key::toUpper(change == Change::Upper)});
  return x->rank() == 1 ? words : node.reshape(words, {1, words->shape()[0]});
}

Value* imageDecoder(NodeReader& node) {
  using enum ir::PixelFormat;
  const auto format = node.choice<ir::PixelFormat>("pixel_format", {{"RGB", Rgb}, {"BGR", Bgr}, {"Grayscale", Grey}});
  Value* decoded = node.add(op::DecodePicture, {node.input()}, {key::pixelFormat(format)});
  const Dim height = observedSize(node, node.slice(decoded, 0, 0, 1), kGuessedSide);
  const Dim width = observedSize(node, node.slice(decoded, 0, 1, 1), kGuessedSide);
  const Dims shape{height, width, format == Grey ? 1 : 3};
  return node.reshape(unpacked(node, column(node, decoded, 2), product(shape), node.scalar(DataType::UINT8, 0)), shape);
}

constexpr Lowering kLowerings[] = {{"ImageDecoder", imageDecoder},
                                   {"RegexFullMatch", regexFullMatch},
                                   {"StringConcat", stringConcat},
                                   {"StringNormalizer", stringNormalizer},
                                   {"StringSplit", stringSplit}};

}  // namespace

ir::RecipePtr admitted(ir::RecipePtr recipe) {
  if (supportedType(recipe->type()) == DataType::STRING) ActiveStrings::table().addAll(recipe->evaluate());
  return recipe;
}

Value* stringList(NodeReader& node, const Names& texts) {
  return node.constant(
      admitted(ir::Recipe::literal(Tensor::ofStrings({std::ssize(texts)}, {texts.begin(), texts.end()}))));
}

Value* stringScalar(NodeReader& node, std::string_view text) { return node.asScalar(stringList(node, {text})); }

Value* castAny(NodeReader& node, Value* x, DataType type) {
  if (x->element() == type) return x;
  if (x->element() == DataType::STRING) return node.add(op::ParseNumber, {x}, {key::type(type)});
  return type == DataType::STRING ? node.add(op::PrintNumber, {x}) : node.cast(x, type);
}

Value* positionsAmong(NodeReader& node, Value* x, Value* keys) {
  Value* order = node.add(op::SortRows, {node.reshape(keys, {keys->shape()[0], 1})});
  Value* found = node.add(op::Find, {x, node.add(op::Gather, {keys, order}, {key::axis(0)})});
  return node.add(op::Gather, {node.add(op::Concat, {order, node.sizes({-1}, {1})}, {key::axis(0)}), found},
                  {key::axis(0)});
}

std::span<const Lowering> textLowerings() { return kLowerings; }

std::vector<ContribOp> contribTextOps() {
  return {{{"Tokenizer", tokenizer},
           1,
           {integerOption("mark"),
            integerOption("mincharnum"),
            textOption("pad_value", ""),
            textOption("tokenexp", ""),
            {"separators", 0, Names()}}}};
}

}  // namespace willow::importer
