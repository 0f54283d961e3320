// The core ops that search sorted tables. They take strings too, whose handles they compare.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

namespace key {
inline constexpr Key<int64_t> columns{"columns"};
inline constexpr Key<int64_t> mostSkipped{"mostSkipped"};
}  // namespace key

/// A row of the trie that CountGrams takes: the node that it leaves, the token that it reads, the node that it reaches,
/// and the column that counts the n-gram which ends there, or −1. The root is node 0.
enum TrieField : uint8_t { kTrieFrom, kTrieToken, kTrieTo, kTrieColumn, kTrieFields };

namespace op {

/// (x, keys[n] in the order of SortRows): for each element, the int64 position of the last key that equals it, or −1.
/// NaN equals NaN.
extern const Op Find;
/// (tokens[N,L], sorted int64 trie[E,4]) {columns, mostSkipped}: float32[N,columns], how often each row has each
/// n-gram, with the same number of other tokens between all of its own.
extern const Op CountGrams;

}  // namespace op

std::vector<const Op*> lookupOps();

}  // namespace willow::ir
