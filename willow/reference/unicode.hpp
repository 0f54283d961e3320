// Plain functions on UTF-8 text: case, regular expressions, and cutting into pieces.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace willow::reference {

using Pieces = std::vector<std::string_view>;

/// Throws unless it is a code point.
std::string encodeCharacter(int32_t code);

/// These two throw unless the text is UTF-8.
std::string withCase(std::string_view text, bool upper);
Pieces charactersOf(std::string_view text);

/// At the first `mostSplits` occurrences of the delimiter or, if that is empty, around runs of ASCII white space.
Pieces splitAtText(std::string_view text, std::string_view delimiter, int64_t mostSplits);

// Patterns are in RE2's syntax, and one that is malformed is an error. Each thread keeps its latest few compiled.
bool matchesWhole(std::string_view text, std::string_view pattern);
/// The leftmost longest matches that have at least `shortest` characters.
Pieces matchesIn(std::string_view text, std::string_view pattern, int64_t shortest);
/// What lies between the matches, where it has at least `shortest` characters.
Pieces splitAtMatches(std::string_view text, std::string_view pattern, int64_t shortest);

}  // namespace willow::reference
