// The thread pool, 16-bit floats, files and memory.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <thread>

#include "temporary_folder.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"
#include "willow/support/memory.hpp"
#include "willow/support/thread_pool.hpp"

using namespace willow;

namespace {

/// Whether every task ran once, and no two at once as the same member.
bool runsEachTaskOnce(int threads, int64_t tasks) {
  std::vector<std::atomic<int>> runs(tasks), busy(threads);
  std::atomic<bool> clash = false;
  Team(threads).run(tasks, [&](int64_t task, int member) {
    if (member >= tasks || busy.at(member)++ != 0) clash = true;
    ++runs[task];
    --busy[member];
  });
  return !clash && std::ranges::all_of(runs, [](const auto& count) { return count == 1; });
}

/// Every value survives a round trip, and the midpoint between neighbours goes to the even one.
template <class Half>
void checkRounding(uint16_t infinity) {
  int wrong = 0;
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    Half low, high;
    low.bits = bits;
    high.bits = bits + 1;
    const double middle = (double{low} + double{high}) / 2;
    wrong += Half(double{low}).bits != bits || Half(-double{low}).bits != (bits | 0x8000) ||
             Half(middle).bits != bits + bits % 2 || Half(std::nextafter(middle, 1e300)).bits != bits + 1;
  }
  BOOST_TEST(wrong == 0);
  BOOST_TEST(Half(1e300).bits == infinity);
  BOOST_TEST(std::isnan(float{Half(std::nan(""))}));
}

}  // namespace

BOOST_AUTO_TEST_CASE(teams_of_several_callers_run_each_task_once) {
  std::atomic<int> failures = 0;
  std::vector<std::jthread> callers;
  for (int threads = 1; threads <= 4; ++threads) {
    callers.emplace_back([&, threads] {
      for (int round = 0; round < 2000; ++round) failures += runsEachTaskOnce(threads, round % 23) ? 0 : 1;
    });
  }
  callers.clear();
  BOOST_TEST(failures == 0);
}

BOOST_AUTO_TEST_CASE(a_sleeping_worker_wakes_and_takes_part) {
  BOOST_TEST(runsEachTaskOnce(2, 2));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  // Each task waits for the other, so this ends only if two threads run them.
  std::atomic<int> arrived = 0;
  Team(2).run(2, [&](int64_t, int) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  BOOST_TEST(arrived == 2);
}

BOOST_AUTO_TEST_CASE(a_task_that_throws_reaches_the_caller) {
  Team team(3);
  for (int64_t bad = 0; bad < 6; ++bad) {
    const auto body = [&](int64_t task, int) {
      if (task == bad) fail("task {}", task);
    };
    BOOST_CHECK_EXCEPTION(team.run(6, body), Error,
                          [&](const Error& e) { return e.what() == fmt::format("task {}", bad); });
  }
  BOOST_CHECK_NO_THROW(team.run(6, [](int64_t, int) {}));
}

BOOST_AUTO_TEST_CASE(halves_round_to_nearest_even) {
  checkRounding<float16_t>(0x7c00);
  checkRounding<bfloat16_t>(0x7f80);
  BOOST_TEST(float16_t(1.0).bits == 0x3c00);
  BOOST_TEST(float{float16_t(65519.0)} == 65504);
  BOOST_TEST(float16_t(65520.0).bits == 0x7c00);
  BOOST_TEST(float16_t(0x1p-24).bits == 1);
}

BOOST_AUTO_TEST_CASE(a_failed_write_leaves_nothing_behind) {
  const test::TemporaryFolder folder;
  std::filesystem::create_directory(folder.path / "taken");
  BOOST_CHECK_THROW(writeFileAtomically(folder.path / "taken", "content"), Error);
  BOOST_TEST(folder.entries().size() == 1);
  writeFileAtomically(folder.path / "file", "content");
  BOOST_TEST(readFile(folder.path / "file").bytes == "content");
  BOOST_TEST(InputFile(folder.path / "file").map().bytes == "content");
}

BOOST_AUTO_TEST_CASE(onlyFreedBlocksAreReusedAndOthersOutliveThePool) {
  constexpr int64_t kBytes = 1 << 20;
  std::shared_ptr<std::byte> kept;
  {
    const BlockReuse reuse;
    const void* freed = allocate(kBytes).get();
    const std::shared_ptr<std::byte> larger = allocate(2 * kBytes);
    kept = allocate(kBytes / 2);
    BOOST_TEST(larger.get() != freed);
    BOOST_TEST(kept.get() == freed);
    BOOST_TEST(allocate(kBytes / 2).get() != kept.get());
    std::fill_n(kept.get(), kBytes / 2, std::byte{7});
  }
  BOOST_TEST(std::count(kept.get(), kept.get() + kBytes / 2, std::byte{7}) == kBytes / 2);
}
