#include "willow/reference/unicode.hpp"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <list>
#include <optional>

#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

/// More than a text pipeline's tokenizers have together.
constexpr size_t kKeptPatterns = 32;

constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

/// Calls `visit(code point, its bytes)` in order.
template <class Visit>
void forEachCharacter(std::string_view text, const Visit& visit) {
  for (size_t start = 0; start < text.size();) {
    const std::string_view rest = text.substr(start);
    int32_t code = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(rest.data()), std::ssize(rest), &code);
    if (length < 1) fail("a string is not UTF-8 at its byte {}", start);
    visit(code, rest.substr(0, length));
    start += length;
  }
}

bool startsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

bool hasCharacters(std::string_view text, int64_t least) {
  return std::ranges::count_if(text, startsCharacter) >= least;
}

/// Past the end if `position` is the end.
size_t nextCharacter(std::string_view text, size_t position) {
  do ++position;
  while (position < text.size() && !startsCharacter(text[position]));
  return position;
}

const RE2& compiled(std::string_view pattern) {
  thread_local std::list<RE2> kept;
  const auto found = std::ranges::find_if(kept, [&](const RE2& one) { return one.pattern() == pattern; });
  if (found != kept.end()) {
    kept.splice(kept.begin(), kept, found);
  } else {
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    kept.emplace_front(std::string(pattern), options);
    if (kept.size() > kKeptPatterns) kept.pop_back();
  }
  if (!kept.front().ok()) fail("'{}' is not a regular expression: {}", pattern, kept.front().error());
  return kept.front();
}

struct Match {
  size_t start, end;
};

std::optional<Match> firstMatch(const RE2& pattern, std::string_view text, size_t from) {
  re2::StringPiece match;
  if (from > text.size() || !pattern.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1))
    return std::nullopt;
  const auto start = static_cast<size_t>(match.data() - text.data());
  return Match{start, start + match.size()};
}

Pieces splitAtWhiteSpace(std::string_view text, int64_t mostSplits) {
  Pieces pieces;
  for (size_t start = text.find_first_not_of(kWhiteSpace); start != std::string_view::npos;) {
    const size_t end = std::ssize(pieces) < mostSplits ? text.find_first_of(kWhiteSpace, start)
                                                       : text.find_last_not_of(kWhiteSpace) + 1;
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kWhiteSpace, end);
  }
  return pieces;
}

}  // namespace

std::string encodeCharacter(int32_t code) {
  if (!utf8proc_codepoint_valid(code)) fail("{} is not a code point of Unicode", code);
  std::array<uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
}

std::string withCase(std::string_view text, bool upper) {
  std::string result;
  forEachCharacter(text, [&](int32_t code, std::string_view) {
    result += encodeCharacter(upper ? utf8proc_toupper(code) : utf8proc_tolower(code));
  });
  return result;
}

Pieces charactersOf(std::string_view text) {
  Pieces pieces;
  forEachCharacter(text, [&](int32_t, std::string_view bytes) { pieces.push_back(bytes); });
  return pieces;
}

Pieces splitAtText(std::string_view text, std::string_view delimiter, int64_t mostSplits) {
  if (delimiter.empty()) return splitAtWhiteSpace(text, mostSplits);
  Pieces pieces;
  if (text.empty()) return pieces;
  for (size_t end = text.find(delimiter); end != std::string_view::npos && std::ssize(pieces) < mostSplits;
       end = text.find(delimiter)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  pieces.push_back(text);
  return pieces;
}

bool matchesWhole(std::string_view text, std::string_view pattern) {
  return RE2::FullMatch({text.data(), text.size()}, compiled(pattern));
}

Pieces matchesIn(std::string_view text, std::string_view pattern, int64_t shortest) {
  const RE2& expression = compiled(pattern);
  Pieces pieces;
  for (size_t from = 0; const std::optional<Match> match = firstMatch(expression, text, from);) {
    const std::string_view piece = text.substr(match->start, match->end - match->start);
    const bool isKept = !piece.empty() && hasCharacters(piece, shortest);
    if (isKept) pieces.push_back(piece);
    from = isKept ? match->end : nextCharacter(text, match->start);
  }
  return pieces;
}

Pieces splitAtMatches(std::string_view text, std::string_view pattern, int64_t shortest) {
  const RE2& expression = compiled(pattern);
  Pieces pieces;
  for (size_t from = 0; from < text.size();) {
    const Match match = firstMatch(expression, text, from).value_or(Match{text.size(), text.size()});
    const std::string_view piece = text.substr(from, match.start - from);
    if (hasCharacters(piece, shortest)) pieces.push_back(piece);
    from = match.end > match.start ? match.end : nextCharacter(text, match.end);
  }
  return pieces;
}

}  // namespace willow::reference
