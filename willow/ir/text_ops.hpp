// The core ops that read or make the text of strings. Every other op sees a string as its handle.
//
// They use the active StringTable, so none is folded: a recipe would outlive the table that its results are in.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

enum class Splitting {
  /// At each occurrence of the one pattern, which is plain text. If it is empty, around runs of white space.
  AtText,
  /// At the matches of each regular expression in turn.
  AtMatches,
  /// The pieces are the matches of the one regular expression.
  IntoMatches,
  IntoCharacters,
};

enum class PixelFormat { Rgb, Bgr, Grey };

namespace key {
inline constexpr Key<int64_t> mostSplits{"mostSplits"};
inline constexpr Key<PixelFormat> pixelFormat{"pixelFormat"};
inline constexpr Key<int64_t> shortestPiece{"shortestPiece"};
inline constexpr Key<Splitting> splitting{"splitting"};
inline constexpr Key<bool> toUpper{"toUpper"};
}  // namespace key

namespace op {

/// (a, b), of one shape: each string of a followed by that of b.
extern const Op JoinText;
/// (numbers): in decimal, floats with 8 significant digits.
extern const Op PrintNumber;
/// (strings) {type}. One that is no number is an error.
extern const Op ParseNumber;
/// (strings, scalar pattern): whether the whole of each matches the regular expression, in RE2's syntax.
extern const Op MatchText;
/// (strings) {toUpper}: by Unicode's mapping of single characters.
extern const Op ChangeCase;
/// (strings): int64s that are ordered as the strings' bytes are.
extern const Op RankText;

// A result whose length depends on data is packed into one string of the table, until that length has been observed.

/// (strings[…], patterns[n]) {splitting, mostSplits, shortestPiece}: int64[…,2], the count of each one's pieces and
/// their pack. `mostSplits` bounds AtText, and the regular expressions drop pieces of fewer characters than
/// `shortestPiece`.
extern const Op SplitText;
/// (uint8 file[n]) {pixelFormat}: int64[3], the height, the width and the pack of pixels. A damaged file has none.
extern const Op DecodePicture;
/// (int64 packs[…], scalar fill) {shape}, which is […,n]: each pack's elements, of the fill's type, and then the fill.
extern const Op Unpack;

}  // namespace op

std::vector<const Op*> textOps();
bool usesStringTable(const Op& op);

}  // namespace willow::ir
