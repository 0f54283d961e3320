// Fuzzes the importer, through to a run. Mutations follow protobuf's fields, since few others would parse.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <array>
#include <random>

#include "fuzz/harness.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t mostBytes);

namespace willow::fuzzing {
namespace {

namespace io = google::protobuf::io;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Field {
  uint32_t tag = 0;
  uint64_t number = 0;
  std::string bytes;

  uint32_t type() const { return tag & 7; }
};
using Message = std::vector<Field>;

/// Empty if the bytes are no message.
Message parse(std::string_view bytes) {
  io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  Message message;
  while (!in.ExpectAtEnd()) {
    Field& field = message.emplace_back(Field{in.ReadTag()});
    const uint32_t type = field.type();
    uint32_t length = type == kFixed64 ? 8 : 4;
    const bool hasLength = type == kFixed32 || type == kFixed64 || (type == kBytes && in.ReadVarint32(&length));
    const bool isRead =
        type == kVarint ? in.ReadVarint64(&field.number)
                        : hasLength && length <= bytes.size() && in.ReadString(&field.bytes, static_cast<int>(length));
    if (field.tag < 8 || !isRead) return {};
  }
  return message;
}

std::string serialize(const Message& message) {
  std::string bytes;
  {
    io::StringOutputStream stream(&bytes);
    io::CodedOutputStream out(&stream);
    for (const Field& field : message) {
      out.WriteTag(field.tag);
      if (field.type() == kVarint) out.WriteVarint64(field.number);
      if (field.type() == kBytes) out.WriteVarint64(field.bytes.size());
      out.WriteString(field.bytes);
    }
  }
  return bytes;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  /// Changes one field, at any depth. A longer field is the likelier to be entered.
  std::string mutated(const std::string& bytes) {
    Message message = parse(bytes);
    if (message.empty() || isText(bytes)) return mutatedLeaf(bytes);
    const auto field = message.begin() + pick(message);
    switch (below(kChoices)) {
      case 0: message.erase(field); break;
      case 1: message.insert(field, Field(*field)); break;
      case 2: *field = Field(message[pick(message)]); break;
      default:
        if (field->type() == kVarint) field->number = mutatedNumber(static_cast<int64_t>(field->number));
        if (field->type() == kBytes) field->bytes = mutated(field->bytes);
        if (field->type() == kFixed32)
          std::copy_n(reinterpret_cast<const char*>(&anyOf(kReals)), 4, field->bytes.data());
    }
    return serialize(message);
  }

  /// Puts a field of the second message, at any depth, into the same place of the first.
  std::string crossed(const std::string& bytes, const std::string& otherBytes) {
    Message message = parse(bytes);
    const Message other = parse(otherBytes);
    if (message.empty() || other.empty() || isText(bytes) || below(kChoices) == 0) return otherBytes;
    const Field& given = other[pick(other)];
    const auto own = std::ranges::find(message, given.tag, &Field::tag);
    if (own == message.end() || given.type() != kBytes || below(kChoices) == 0) {
      message.push_back(given);
    } else {
      own->bytes = crossed(own->bytes, given.bytes);
    }
    return serialize(message);
  }

 private:
  static constexpr size_t kChoices = 24;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr std::array kReals{0.F,   -1.F,  0.5F,      2.F,        1e-30F,
                                     1e10F, 1e30F, kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()};
  static constexpr auto kEdges =
      std::to_array<int64_t>({0, 0, -1, 255, 65536, INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN});

  static bool isText(std::string_view bytes) {
    return std::ranges::all_of(bytes, [](char letter) { return letter >= '-'; });
  }

  size_t below(size_t count) { return random_() % count; }
  template <class List>
  const List::value_type& anyOf(const List& list) {
    return list[below(list.size())];
  }

  int64_t pick(const Message& message) {
    constexpr double kLongestWeight = 200;
    std::vector<double> weights;
    for (const Field& field : message)
      weights.push_back(std::min(4 + static_cast<double>(field.bytes.size()), kLongestWeight));
    return std::discrete_distribution<int64_t>(weights.begin(), weights.end())(random_);
  }

  uint64_t mutatedNumber(int64_t number) {
    const size_t way = below(4);
    return way == 0 ? anyOf(kEdges) : way == 1 ? below(kChoices) - 3 : static_cast<uint64_t>(number) + below(5) - 2;
  }

  /// The elements of a tensor, or a name.
  std::string mutatedLeaf(std::string bytes) {
    constexpr size_t kGrowth = 8;
    if (!bytes.empty() && bytes.size() % sizeof(int64_t) == 0 && below(4) != 0) {
      int64_t& element = reinterpret_cast<int64_t*>(bytes.data())[below(bytes.size() / sizeof(int64_t))];
      element = static_cast<int64_t>(mutatedNumber(element));
      return bytes;
    }
    const size_t size = bytes.size();
    bytes.resize(size + kGrowth);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }

  std::minstd_rand random_;
};

size_t written(const std::string& bytes, uint8_t* into, size_t room) {
  return bytes.copy(reinterpret_cast<char*>(into), room);
}

}  // namespace

/// The length chooses the device.
void fuzz(std::string_view input) {
  CompileOptions options = modestOptions();
  if (input.size() % 8 == 0) options.device = "reference";
  if (input.size() % 8 == 1) options.device = R"({"base": "ipu2", "tiles": 4})";
  if (input.size() % 8 == 2) options.precision = "half";
  options.instructionSet = instructionSets()[input.size() % instructionSets().size()];
  runBriefly(Engine::compileBytes(input, options));
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  constexpr unsigned kRawShare = 32;
  if (seed % kRawShare == 0) return LLVMFuzzerMutate(data, size, room);
  return written(Mutator(seed).mutated({data, data + size}), data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other, size_t otherSize,
                                            uint8_t* into, size_t room, unsigned seed) {
  return written(Mutator(seed).crossed({data, data + size}, {other, other + otherSize}), into, room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace willow::fuzzing
