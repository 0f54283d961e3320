// The ops on the text of strings, which is in this thread's active table.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <optional>

#include "willow/ir/text_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"
#include "willow/reference/unicode.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/string_table.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;

/// In row-major order.
Pieces textsOf(const View& view) {
  const StringTable& table = ActiveStrings::table();
  Pieces texts;
  forEachElement<StringHandle>(view, [&](StringHandle handle) { texts.push_back(table.at(handle)); });
  return texts;
}

/// Sets each element of the output to `function` of the input's there. A column of categories repeats few values, so
/// the latest results are remembered.
template <class From, class To, class Function>
void mapRemembering(const Call& call, const Function& function) {
  constexpr int kSlotBits = 6;
  std::array<std::optional<std::pair<uint64_t, To>>, 1 << kSlotBits> known;
  std::vector<To> results;
  forEachElement<From>(call.inputs[0], [&](From element) {
    const auto bits = std::bit_cast<uint64_t>(element);
    auto& slot = known[bits * 0x9e3779b97f4a7c15 >> (64 - kSlotBits)];
    if (!slot || slot->first != bits) slot.emplace(bits, function(element));
    results.push_back(slot->second);
  });
  storeDense(results, call.outputs[0]);
}

/// The same, for a function of the strings' text.
template <class Wide, class Function>
void mapTexts(const Call& call, const Function& function) {
  const StringTable& table = ActiveStrings::table();
  mapRemembering<StringHandle, Wide>(call, [&](StringHandle handle) { return function(table.at(handle)); });
}

StringHandle added(std::string_view text) { return ActiveStrings::table().add(text); }

void joinText(const Call& call) {
  std::vector<StringHandle> handles;
  std::ranges::transform(
      textsOf(call.inputs[0]), textsOf(call.inputs[1]), std::back_inserter(handles),
      [](std::string_view start, std::string_view end) { return added(std::string(start).append(end)); });
  storeDense(handles, call.outputs[0]);
}

template <class Wide>
std::string printed(Wide number) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
    return std::isnan(number) ? "NaN" : fmt::format("{:.8g}", number);
  } else {
    return std::to_string(number);
  }
}

void printNumber(const Call& call) {
  visitWide(call.inputs[0].type, [&]<class Wide>(Wide) {
    mapRemembering<Wide, StringHandle>(call, [](Wide number) { return added(printed(number)); });
  });
}

/// An integer may be written as a real number, which is truncated.
template <class Wide>
Wide parsed(std::string_view text, DataType type) {
  const Pieces words = splitAtText(text, "", 0);
  std::string_view digits = words.empty() ? "" : words[0];
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  const auto readInto = [&](auto& number) {
    const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return status == std::errc() && end == digits.data() + digits.size();
  };
  if (Wide exact{}; readInto(exact)) return exact;
  double real = 0;
  if (!readInto(real)) fail("the string '{}' cannot be read as {}", text, type);
  Wide whole{};
  widen({DataType::DOUBLE, reinterpret_cast<std::byte*>(&real), 0, 1}, &whole);
  return whole;
}

void parseNumber(const Call& call) {
  const DataType type = call.outputs[0].type;
  visitWide(type == DataType::BOOL ? DataType::DOUBLE : type, [&]<class Wide>(Wide) {
    mapTexts<Wide>(call, [&](std::string_view text) { return parsed<Wide>(text, type); });
  });
}

void matchText(const Call& call) {
  const std::string_view pattern = textsOf(call.inputs[1]).at(0);
  mapTexts<int64_t>(call, [&](std::string_view text) { return matchesWhole(text, pattern); });
}

void changeCase(const Call& call) {
  const bool upper = call.attributes[key::toUpper];
  mapTexts<StringHandle>(call, [&](std::string_view text) { return added(withCase(text, upper)); });
}

void rankText(const Call& call) {
  Pieces sorted = textsOf(call.inputs[0]);
  std::ranges::sort(sorted);
  mapTexts<int64_t>(call,
                    [&](std::string_view text) { return std::ranges::lower_bound(sorted, text) - sorted.begin(); });
}

Pieces piecesOf(std::string_view text, const Pieces& patterns, const ir::Attributes& attributes) {
  const int64_t shortest = attributes[key::shortestPiece];
  switch (attributes[key::splitting]) {
    case ir::Splitting::AtText: return splitAtText(text, patterns[0], attributes[key::mostSplits]);
    case ir::Splitting::IntoMatches: return matchesIn(text, patterns[0], shortest);
    case ir::Splitting::IntoCharacters: return charactersOf(text);
    case ir::Splitting::AtMatches: break;
  }
  Pieces pieces{text};
  for (const std::string_view pattern : patterns) {
    for (const std::string_view piece : std::exchange(pieces, {}))
      std::ranges::copy(splitAtMatches(piece, pattern, shortest), std::back_inserter(pieces));
  }
  return pieces;
}

void splitText(const Call& call) {
  const Pieces patterns = textsOf(call.inputs[1]);
  std::vector<int64_t> results;
  std::vector<StringHandle> handles;
  for (const std::string_view text : textsOf(call.inputs[0])) {
    handles.clear();
    std::ranges::transform(piecesOf(text, patterns, call.attributes), std::back_inserter(handles), added);
    results.push_back(std::ssize(handles));
    results.push_back(added({reinterpret_cast<const char*>(handles.data()), std::span(handles).size_bytes()}));
  }
  storeDense(results, call.outputs[0]);
}

void unpack(const Call& call) {
  const View &packs = call.inputs[0], &output = call.outputs[0];
  const int last = packs.rank();
  const int64_t room = output.shape[last];
  forEachIndex(packs.shape, [&](const Extents& index) {
    const std::string_view pack = ActiveStrings::table().at(read<StringHandle>(packs, offsetOf(packs, index)));
    const int64_t count = std::min(room, std::ssize(pack) / widthOf(output.type)), start = offsetOf(output, index);
    copy({output.type, reinterpret_cast<std::byte*>(const_cast<char*>(pack.data())), 1, count},
         runOf(output, start, last, count));
    copy({output.type, call.inputs[1].as<std::byte>(), 0, room - count},
         runOf(output, start + count * output.strides[last], last, room - count));
  });
}

constexpr OpEvaluator kEvaluators[] = {
    {&op::JoinText, joinText},   {&op::PrintNumber, printNumber}, {&op::ParseNumber, parseNumber},
    {&op::MatchText, matchText}, {&op::ChangeCase, changeCase},   {&op::RankText, rankText},
    {&op::SplitText, splitText}, {&op::Unpack, unpack},
};

}  // namespace

std::span<const OpEvaluator> textEvaluators() { return kEvaluators; }

}  // namespace willow::reference
