// The simulator does only what a program says, and catches a program that is wrong.
#include "willow/device_sim/simulator.hpp"

#include <boost/test/unit_test.hpp>

#include "import_text.hpp"
#include "test_tensors.hpp"
#include "willow/targets/tile/tile_target.hpp"

using namespace willow;

namespace {

constexpr int64_t kSide = 48;

/// Whole numbers keep (a·b)·a exact.
struct TwoProducts {
  TwoProducts() {
    for (const Tensor& tensor : {a, b}) {
      for (float& value : tensor.values<float>()) value = std::round(value);
    }
    const auto target = tile::makeTarget({.device = R"({"base": "ipu2", "tiles": 12})", .threads = 2});
    const Tensor bytes = tile::tileProgramOf(target->lower(test::importText(R"(
        g (float[48, 48] a, float[48, 48] b) => (float[48, 48] y) { p = MatMul(a, b) t = Transpose(p) y = MatMul(t, a) })")));
    program = sim::UnPackProgram(bytes.data());
  }

  sim::Simulator simulator() const {
    flatbuffers::FlatBufferBuilder out;
    out.Finish(sim::Program::Pack(out, program.get()));
    return {{reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize()}, 2};
  }

  /// Runs twice, so that the second run has the first one's bytes lying about.
  void run() const {
    std::vector<std::span<std::byte>> host;
    for (const Tensor& tensor : {a, b, y}) host.emplace_back(static_cast<std::byte*>(tensor.data()), tensor.bytes());
    sim::Simulator machine = simulator();
    for (int batch = 0; batch < 2; ++batch) machine.run(host, nullptr);
  }

  void expectFailure(const std::string& words) const {
    BOOST_CHECK_EXCEPTION(
        run(), Error, [&](const Error& error) { return std::string(error.what()).find(words) != std::string::npos; });
  }

  sim::StepT& lastStep(sim::StepKind kind) const {
    return **std::find_if(program->steps.rbegin(), program->steps.rend(), [&](const auto& step) {
      return step->kind == kind && step->deliveries.size() + step->vertices.size() > 0;
    });
  }

  Tensor a = test::uniform({kSide, kSide}, -4, 4, 1), b = test::uniform({kSide, kSide}, -4, 4, 2),
         y{DataType::FLOAT, {kSide, kSide}};
  std::unique_ptr<sim::ProgramT> program;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_program_gives_the_right_result, TwoProducts) {
  run();
  std::vector<float> expected(kSide * kSide);
  const auto at = [](const Tensor& matrix, int64_t row, int64_t column) {
    return static_cast<float*>(matrix.data())[row * kSide + column];
  };
  for (int64_t i = 0; i < kSide * kSide; ++i) {
    for (int64_t k = 0; k < kSide * kSide; ++k)
      expected[i] += at(a, k / kSide, k % kSide) * at(b, k % kSide, i / kSide) * at(a, k / kSide, i % kSide);
  }
  BOOST_TEST(test::sameBits(y, Tensor::of({kSide, kSide}, expected)));
}

BOOST_FIXTURE_TEST_CASE(dropping_any_one_message_is_caught, TwoProducts) {
  int exchanged = 0;
  for (const auto& step : program->steps) {
    for (const auto& delivery : step->deliveries) {
      const std::vector<sim::Message> all = delivery->messages;
      for (int64_t dropped = 0; dropped < std::ssize(all); ++dropped) {
        delivery->messages.erase(delivery->messages.begin() + dropped);
        expectFailure("reads bytes that nothing wrote");
        delivery->messages = all;
        exchanged += step->kind == sim::StepKind::Exchange ? 1 : 0;
      }
    }
  }
  BOOST_TEST(exchanged > 12);
}

BOOST_FIXTURE_TEST_CASE(a_vertex_sees_only_its_own_tile, TwoProducts) {
  // The first vertex of a step: its tile, its call, and then its operands' addresses.
  std::vector<int>& vertex = lastStep(sim::StepKind::Compute).vertices;
  const int address = std::exchange(vertex[2], static_cast<int>(program->machine->tile_bytes) - 4);
  expectFailure("reaches for the bytes");
  vertex[2] = address;
  vertex[0] = program->machine->tiles++;
  expectFailure("tile 12 reads bytes that nothing wrote");
}

BOOST_FIXTURE_TEST_CASE(an_exchange_cannot_reach_the_host, TwoProducts) {
  lastStep(sim::StepKind::Transfer).kind = sim::StepKind::Exchange;
  expectFailure("outside the host's tensor");
}

BOOST_FIXTURE_TEST_CASE(cycles_follow_the_messages_and_the_machine, TwoProducts) {
  const sim::Timing before = simulator().timing();
  int64_t syncs = 0;
  for (const sim::PhaseCycles& layer : before.layers) syncs += layer.sync / program->machine->sync_cycles;
  BOOST_TEST(syncs >= 2);
  program->machine->sync_cycles += 7;
  BOOST_TEST(simulator().timing().cycles == before.cycles + 7 * syncs);
  program->machine->sync_cycles -= 7;

  std::vector<sim::Message>& messages = lastStep(sim::StepKind::Exchange).deliveries[0]->messages;
  messages.insert(messages.end(), 100, sim::Message(messages[0]));
  BOOST_TEST(simulator().timing().cycles > before.cycles);
}

BOOST_AUTO_TEST_CASE(a_count_of_chips_need_not_be_utf8) {
  BOOST_CHECK_THROW(tile::makeTarget({.device = "ipu2:\xff"}), Error);
}

BOOST_AUTO_TEST_CASE(memory_knows_each_byte) {
  const sim::TileMemory memory(2, 1024);
  const sim::Access everyOther(DataType::UINT8, {100}, {2}), oneByte = sim::Access::dense(DataType::UINT8, {});
  memory[1].write(3, everyOther);
  BOOST_CHECK_NO_THROW(memory[1].read(3, everyOther));
  BOOST_CHECK_THROW(memory[1].read(4, oneByte), Error);
  BOOST_CHECK_THROW(memory[0].read(3, oneByte), Error);
  memory[1].write(4, everyOther);
  BOOST_CHECK_NO_THROW(memory[1].read(3, sim::Access::dense(DataType::UINT8, {200})));
  memory[1].forget(96, 8);
  BOOST_CHECK_THROW(memory[1].read(3, sim::Access::dense(DataType::UINT8, {200})), Error);
}
