// The layout of packed matrices, and packing them.
#include <cstring>

#include "willow/kernels/balanced.hpp"
#include "willow/kernels/copy.hpp"
#include "willow/kernels/matmul.hpp"
#include "willow/kernels/tile_shapes.hpp"

namespace willow::kernels {

Packing::Packing(Isa isa, int64_t depth, int64_t columns, Method method)
    : isa_(isa), depth_(depth), columns_(columns), method_(method) {
  // Panels of equal width, so that the last is not left with one vector.
  const int64_t lanes = lanesOf(isa), vectors = std::max<int64_t>(ceilDiv(columns, lanes), 1);
  panelColumns_ = lanes * (thin() ? vectors : ceilDiv(vectors, ceilDiv(vectors, maxTileVectors(lanes))));
}

Packing::Packing(Isa isa, int64_t depth, int64_t columns, const Codes& codes) : Packing(isa, depth, columns) {
  codes_ = codes;
}

Packing Packing::unpacked(Isa isa, int64_t depth, int64_t columns, int64_t rowStride) {
  Packing packing(isa, depth, columns);
  packing.rowStride_ = rowStride;
  return packing;
}

bool Packing::favorsThin(Isa isa, int64_t depth, int64_t run, int64_t columns) {
  // Adding up a vector's lanes and storing the sum takes as long as about this many multiply-adds.
  constexpr int64_t kSumCost = 12;
  const int64_t lanes = lanesOf(isa);
  if (run < lanes || columns >= lanes) return false;
  return columns * (depth / run * ceilDiv(run, lanes) + kSumCost) * 3 < depth * 2;
}

int64_t Packing::floats() const {
  return isBalanced() ? Slabs(*this).floats() : roundUp(columns_, lanesOf(isa_)) * rowsFor(depth_);
}

int64_t Packing::tileRows() const {
  const int64_t lanes = lanesOf(isa_);
  if (thin()) return thinTileRows(lanes);
  return (method_ == Method::Paired ? pairedTileRows : tileRowsFor)(lanes, panelColumns_ / lanes);
}

void pack(const Packing& packing, const Plane& matrix, int64_t images, int64_t panel, float* packed) {
  const Range columns = packing.columnsOf(panel);
  const int64_t width = packing.widthOf(panel), rows = packing.depth() / images;
  float* start = packed + packing.offsetOf(panel);
  if (columns.size() < width) std::fill_n(start, width * packing.depth(), 0.0F);
  const Plane to = packing.thin() ? Plane{start, 1, packing.depth(), rows} : Plane{start, width, 1, rows * width};
  copy(packing.isa(), matrix.at(0, columns.begin), to, images, rows, columns.size());
}

void packCodes(const Packing& packing, const uint8_t* codes, const float* scales, const float* zeros, int64_t panel,
               float* packed) {
  const Codes& form = *packing.codes();
  const Range columns = packing.columnsOf(panel);
  const int64_t width = packing.widthOf(panel), blocks = ceilDiv(packing.depth(), form.block);
  const int64_t words = form.blockRows() - form.leadingRows(), wordBytes = 4 * form.bits / form.packedBits();
  float* start = packed + packing.offsetOf(panel);
  if (columns.size() < width) std::fill_n(start, packing.floatsBefore(packing.depth(), panel), 0.0F);
  for (int64_t block = 0; block < blocks; ++block, start += form.blockRows() * width) {
    for (int64_t i = 0; i < columns.size(); ++i) {
      const int64_t index = (columns.begin + i) * blocks + block;
      start[i] = scales[index];
      if (zeros) start[width + i] = zeros[index];
      for (int64_t row = 0; row < words; ++row) {
        const uint8_t* bytes = codes + (index * words + row) * wordBytes;
        uint32_t word = 0;
        if (form.bits == form.packedBits()) {
          std::memcpy(&word, bytes, sizeof word);
        } else {
          for (int code = 0; code < 8; ++code) word |= (bytes[code / 4] >> (code % 4 * 2) & 3U) << (code * 4);
        }
        std::memcpy(start + (form.leadingRows() + row) * width + i, &word, sizeof word);
      }
    }
  }
}

}  // namespace willow::kernels
