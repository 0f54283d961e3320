// Decodes the scans of a progressive JPEG on several threads, where libjpeg alone takes them one after another.
//
// A scan refines some coefficients of every block, so it needs the scan before it only for the rows that it has got to.
// Each scan of AC coefficients gets a decoder of its own, on a file with no other scan. One more takes the DC scans,
// and then makes the pixels. Through libjpeg's memory manager, all work on the same blocks, each a few rows behind the
// last.
#include <cstdio>
// These need that.
#include <jerror.h>
#include <jpeglib.h>

#include <atomic>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "willow/support/pictures/codecs.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow::pictures {
namespace {

constexpr char kMarker = '\xff', kStartOfScan = '\xda', kEnd = '\xd9', kProgressiveFrame = '\xc2';
/// Encoders write about 10.
constexpr size_t kMostScans = 64;
/// A smaller file takes less time than a worker does to wake and set up.
constexpr size_t kLeastBytes = 20'000;

/// Anything amiss leaves the file to the plain decoder, which knows what to say.
struct GiveUp : std::exception {};

struct Scan {
  /// A whole JPEG.
  std::string file;
  char component = 0;
  const Scan* before = nullptr;
  /// Of blocks.
  std::atomic<JDIMENSION> finishedRows = 0;
};

size_t endOfCodedData(std::string_view file, size_t start) {
  // A marker's byte within the data is followed by a zero, or by the number of a restart.
  for (size_t at = file.find(kMarker, start); at < file.size() - 1; at = file.find(kMarker, at + 2)) {
    if (file[at + 1] != 0 && (static_cast<uint8_t>(file[at + 1]) & 0xf8) != JPEG_RST0) return at;
  }
  throw GiveUp();
}

/// The first has the DC scans.
std::deque<Scan> splitScans(std::string_view file) {
  std::deque<Scan> scans(1);
  std::string tables(scans[0].file = file.substr(0, 2));
  bool isProgressive = false;
  // For each component, how many of its AC coefficients have got their last bit.
  std::map<char, int> finished;
  for (size_t at = 2, end = 0;; at = end) {
    if (at + 2 > file.size() || file[at] != kMarker || scans.size() > kMostScans) throw GiveUp();
    const char kind = file[at + 1];
    if (kind == kEnd) break;
    if (at + 4 > file.size()) throw GiveUp();
    const size_t header = 2 + (static_cast<uint8_t>(file[at + 2]) << 8 | static_cast<uint8_t>(file[at + 3]));
    // All decoders must find the one frame, or they would not agree on the blocks.
    if (kind == kProgressiveFrame ? std::exchange(isProgressive, true) : kind == kStartOfScan && !isProgressive)
      throw GiveUp();
    // A frame's header has the number of components at 9, and then three bytes on each.
    for (size_t i = at + 10; kind == kProgressiveFrame && i < std::min(at + header, file.size()); i += 3)
      finished[file[i]];
    end = kind == kStartOfScan ? endOfCodedData(file, at + header) : at + header;
    const std::string_view segment = file.substr(at, end - at);
    // A scan's header names its first component at 5, and its first coefficient 3 bytes before its end.
    if (kind != kStartOfScan || header < 10 || segment[header - 3] == 0) {
      scans[0].file += segment;
      if (kind != kStartOfScan && static_cast<uint8_t>(kind) < JPEG_APP0) tables += segment;
      continue;
    }
    if ((segment[header - 1] & 0xf) == 0) finished[segment[5]] += segment[header - 2] - segment[header - 3] + 1;
    const auto before =
        std::find_if(scans.rbegin(), scans.rend() - 1, [&](const Scan& one) { return one.component == segment[5]; });
    const Scan* earlier = before == scans.rend() - 1 ? nullptr : &*before;
    scans.emplace_back(std::string(tables).append(segment), segment[5], earlier);
  }
  // libjpeg smooths the blocks of a picture whose last scans are left out, by what one decoder knows of them all.
  if (std::ranges::any_of(finished, [](const auto& entry) { return entry.second != DCTSIZE2 - 1; })) throw GiveUp();
  for (Scan& scan : scans) scan.file += {kMarker, kEnd};
  return scans;
}

/// One component's coefficients.
struct Blocks {
  Blocks(JDIMENSION columns, JDIMENSION count) : memory(DataType::INT16, {count, columns, DCTSIZE2}) {
    std::ranges::fill(memory.values<int16_t>(), 0);
    for (size_t row = 0; row < count; ++row) rows.push_back(static_cast<JBLOCKROW>(memory.data()) + row * columns);
  }

  Tensor memory;
  std::vector<JBLOCKROW> rows;
};

class Decoder {
 public:
  Decoder(Scan& scan, std::deque<Blocks>& components) : scan_(scan), components_(components) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr) { throw GiveUp(); };
    errors_.emit_message = [](j_common_ptr info, int level) {
      if (level < 0 && info->err->msg_code != JWRN_BOGUS_PROGRESSION) throw GiveUp();
    };
    jpeg_create_decompress(&info_);
    info_.mem->request_virt_barray = nextComponent;
    info_.mem->access_virt_barray = reachRows;
    jpeg_mem_src(&info_, reinterpret_cast<const uint8_t*>(scan.file.data()), scan.file.size());
  }
  ~Decoder() { jpeg_destroy_decompress(&info_); }
  Decoder(const Decoder&) = delete;

  void readCoefficients() {
    jpeg_read_header(&info_, TRUE);
    jpeg_read_coefficients(&info_);
  }

  // The steps of the one that makes the pixels. The first makes the blocks.
  void start() {
    jpeg_read_header(&info_, TRUE);
    info_.out_color_space = JCS_RGB;
    info_.buffered_image = TRUE;
    info_.do_block_smoothing = FALSE;
    jpeg_start_decompress(&info_);
  }
  void consume() {
    while (jpeg_consume_input(&info_) != JPEG_REACHED_EOI) {
      if (info_.input_scan_number > kMostScans) throw GiveUp();
    }
  }
  void finish(const Tensor& picture) {
    jpeg_start_output(&info_, info_.input_scan_number);
    std::vector<JSAMPROW> rows;
    for (size_t row = 0; row < info_.output_height; ++row)
      rows.push_back(pixelsOf(picture) + 3 * row * info_.output_width);
    while (info_.output_scanline < rows.size())
      jpeg_read_scanlines(&info_, &rows[info_.output_scanline], rows.size() - info_.output_scanline);
  }

 private:
  static jvirt_barray_ptr nextComponent(j_common_ptr info, int, boolean, JDIMENSION columns, JDIMENSION rows,
                                        JDIMENSION) {
    Decoder& self = *static_cast<Decoder*>(info->client_data);
    if (self.requests_ == self.components_.size()) self.components_.emplace_back(columns, rows);
    return reinterpret_cast<jvirt_barray_ptr>(&self.components_.at(self.requests_++));
  }

  static JBLOCKARRAY reachRows(j_common_ptr info, jvirt_barray_ptr blocks, JDIMENSION first, JDIMENSION count,
                               boolean) {
    Scan& scan = static_cast<Decoder*>(info->client_data)->scan_;
    scan.finishedRows = first;
    while (scan.before && scan.before->finishedRows < first + count) std::this_thread::yield();
    return &reinterpret_cast<Blocks*>(blocks)->rows[first];
  }

  Scan& scan_;
  std::deque<Blocks>& components_;
  size_t requests_ = 0;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct info_{};
};

}  // namespace

bool decodeScansTogether(File file, const Tensor& picture, int threads) try {
  if (threads < 2 || file.size() < kLeastBytes) return false;
  std::deque<Scan> scans = splitScans(textOf(file));
  if (scans.size() < 2) return false;
  std::deque<Blocks> components;
  Decoder painter(scans[0], components);
  painter.start();

  // The first component's scans are the longest chain, so they start first. A scan is claimed only after the one that
  // it waits for.
  std::vector<Scan*> order;
  for (Scan& scan : scans) order.push_back(&scan);
  std::ranges::stable_partition(
      order, [&](const Scan* scan) { return scan != &scans.front() && scan->component == scans[1].component; });
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t claimed = 0; (claimed = next++) < order.size();) {
      Scan& scan = *order[claimed];
      const std::shared_ptr<void> release(nullptr, [&](void*) { scan.finishedRows = JPEG_MAX_DIMENSION; });
      &scan == &scans.front() ? painter.consume() : Decoder(scan, components).readCoefficients();
    }
  };
  Team(threads).run(threads, [&work](int64_t, int) { work(); });
  painter.finish(picture);
  return true;
} catch (const GiveUp&) {
  return false;
}

}  // namespace willow::pictures
