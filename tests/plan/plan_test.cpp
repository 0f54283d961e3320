// The scheduler, the memory planner with its checker, and the partitioner.
#include <boost/test/unit_test.hpp>
#include <numeric>
#include <random>

#include "willow/ir/editor.hpp"
#include "willow/plan/memory_plan.hpp"
#include "willow/plan/partition.hpp"
#include "willow/plan/schedule.hpp"

using namespace willow;
using namespace willow::plan;
using Bytes = std::vector<int64_t>;

namespace {

/// Job i writes buffer i, and reads some recent ones.
std::vector<Job> randomJobs(std::mt19937& random, int count) {
  std::vector<Job> jobs{{{}, {0}}};
  for (int job = 1; job < count; ++job) {
    jobs.push_back({{job - 1 - static_cast<int>(random() % std::min(job, 2))}, {job}});
    if (random() % 3 == 0) jobs.back().reads.push_back(job - 1 - static_cast<int>(random() % std::min(job, 6)));
  }
  return jobs;
}

Bytes randomBytes(std::mt19937& random, size_t count) {
  Bytes bytes(count);
  for (int64_t& size : bytes) size = static_cast<int64_t>(random() % 9) << random() % 3;
  return bytes;
}

/// Runs the jobs on real memory, in which each byte names the buffer that wrote it.
bool survives(const std::vector<Job>& jobs, const Bytes& bytes, const Placement& placement) {
  std::vector<int> arena(placement.arenaBytes, -1);
  const auto cells = [&](int buffer) { return std::span(arena).subspan(placement.offsets[buffer], bytes[buffer]); };
  return std::ranges::all_of(jobs, [&](const Job& job) {
    std::ranges::fill(cells(job.writes[0]), job.writes[0]);
    return std::ranges::all_of(job.reads,
                               [&](int buffer) { return std::ranges::count(cells(buffer), buffer) == bytes[buffer]; });
  });
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_plan_is_tight_for_its_sizes_and_right_for_any) {
  std::mt19937 random(1);
  double arenas = 0, bounds = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<Job> jobs = randomJobs(random, 40);
    const Bytes planned = randomBytes(random, jobs.size()), other = randomBytes(random, jobs.size());
    const MemoryPlan plan = planMemory(jobs, planned);
    const Placement placement = place(plan, jobs, planned);
    BOOST_REQUIRE(survives(jobs, planned, placement) && survives(jobs, other, place(plan, jobs, other)));
    BOOST_REQUIRE(placement.arenaBytes >= placement.lowerBoundBytes);
    arenas += static_cast<double>(placement.arenaBytes);
    bounds += static_cast<double>(placement.lowerBoundBytes);
  }
  BOOST_TEST(arenas / bounds < 1.02);
}

BOOST_AUTO_TEST_CASE(the_checker_agrees_with_real_memory) {
  std::mt19937 random(2);
  int refused = 0;
  constexpr int kTrials = 1000;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<Job> jobs = randomJobs(random, 10);
    const Bytes bytes = randomBytes(random, jobs.size());
    Placement placement = place(planMemory(jobs, bytes), jobs, bytes);
    placement.offsets[random() % jobs.size()] = static_cast<int64_t>(random() % 64);
    placement.arenaBytes += 128;
    if (survives(jobs, bytes, placement)) {
      BOOST_REQUIRE_NO_THROW(checkPlacement(jobs, bytes, placement));
    } else {
      BOOST_REQUIRE_THROW(checkPlacement(jobs, bytes, placement), Error);
      ++refused;
    }
  }
  BOOST_TEST((refused > kTrials / 10 && refused < kTrials * 9 / 10));
}

BOOST_AUTO_TEST_CASE(only_a_buffer_that_dies_is_updated_in_place) {
  const Bytes bytes{8, 8, 8};
  const std::vector<Job> chain{{{}, {0}}, {{0}, {1}, {0}}, {{1}, {2}, {1}}};
  const std::vector<Job> residual{{{}, {0}}, {{0}, {1}, {0}}, {{0, 1}, {2}, {0, 1}}};
  const Placement shared = place(planMemory(chain, bytes), chain, bytes);
  BOOST_TEST(shared.arenaBytes == 8);
  BOOST_CHECK_NO_THROW(checkPlacement(chain, bytes, shared));
  BOOST_CHECK_THROW(checkPlacement(residual, bytes, shared), Error);
  BOOST_TEST(place(planMemory(residual, bytes), residual, bytes).arenaBytes == 16);
}

BOOST_AUTO_TEST_CASE(the_scheduler_finishes_one_large_branch_before_the_next) {
  const std::vector<Job> jobs{{{}, {0}}, {{}, {1}}, {{0}, {2}}, {{1}, {3}}, {{2, 3}, {4}}};
  BOOST_TEST(schedule(jobs, Bytes{100, 100, 1, 1, 1}) == (std::vector{0, 2, 1, 3, 4}));
}

BOOST_AUTO_TEST_CASE(a_schedule_keeps_dependencies_and_never_raises_the_peak) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<Job> jobs = randomJobs(random, 30);
    const Bytes bytes = randomBytes(random, jobs.size());
    std::vector<Job> ordered;
    std::vector<bool> written(jobs.size());
    for (const int job : schedule(jobs, bytes)) {
      BOOST_REQUIRE(!written[job] && std::ranges::all_of(jobs[job].reads, [&](int buffer) { return written[buffer]; }));
      written[job] = true;
      ordered.push_back(jobs[job]);
    }
    BOOST_REQUIRE(ordered.size() == jobs.size());
    BOOST_REQUIRE(peakBytes(lifetimesOf(ordered, bytes.size()), bytes) <=
                  peakBytes(lifetimesOf(jobs, bytes.size()), bytes));
  }
}

BOOST_AUTO_TEST_CASE(independent_unsupported_nodes_share_one_part) {
  using namespace ir;
  Graph graph;
  Editor editor(graph);
  Value* x = graph.addInput("x", {DataType::FLOAT, {4}});
  Value* first = editor.add(op::Sin, {editor.add(op::Neg, {x})});
  Value* second = editor.add(op::Sin, {editor.add(op::Abs, {x})});
  graph.addOutput("y", editor.add(op::Add, {first, second}));

  const Partitioning split = partition(graph, [](const Node& node) { return !node.is(op::Sin); });
  BOOST_REQUIRE(split.parts.size() == 3);
  BOOST_TEST((split.parts[0].onDevice && !split.parts[1].onDevice && split.parts[2].onDevice));
  BOOST_TEST(split.parts[0].inputSlots == std::vector{0});
  BOOST_TEST(split.parts[1].inputSlots == split.parts[0].outputSlots);
  BOOST_TEST(split.parts[2].inputSlots == split.parts[1].outputSlots);
  BOOST_TEST(split.parts[2].outputSlots == std::vector{1});
  BOOST_TEST(partition(graph, [](const Node&) { return true; }).parts.size() == 1);
}
