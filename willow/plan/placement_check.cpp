// The independent check of a placement.
#include <algorithm>
#include <map>

#include "willow/plan/memory_plan.hpp"
#include "willow/support/fail.hpp"

namespace willow::plan {
namespace {

/// Tracks whose data the arena holds.
class Arena {
 public:
  Arena(Sizes bytes, const Placement& placement) : bytes_(bytes), placement_(placement), states_(bytes.size()) {}

  void write(int buffer) {
    if (states_[buffer] == State::Destroyed) fail("buffer {} is destroyed between two writes", buffer);
    if (states_[buffer] == State::Whole || bytes_[buffer] == 0) return;
    const int64_t start = placement_.offsets[buffer], end = start + bytes_[buffer];
    if (start < 0 || end > placement_.arenaBytes) fail("buffer {} leaves the arena", buffer);
    for (auto other = byEnd_.upper_bound(start); other != byEnd_.end() && placement_.offsets[other->second] < end;) {
      states_[other->second] = State::Destroyed;
      other = byEnd_.erase(other);
    }
    byEnd_[end] = buffer;
    states_[buffer] = State::Whole;
  }

  bool holds(int buffer) const { return states_[buffer] == State::Whole || bytes_[buffer] == 0; }

 private:
  enum class State { Unwritten, Whole, Destroyed };

  Sizes bytes_;
  const Placement& placement_;
  std::vector<State> states_;
  std::map<int64_t, int> byEnd_;
};

}  // namespace

void checkPlacement(std::span<const Job> jobs, Sizes bytes, const Placement& placement) {
  Arena arena(bytes, placement);
  for (size_t index = 0; index < jobs.size(); ++index) {
    const Job& job = jobs[index];
    const auto require = [&](bool held, int buffer) {
      if (!held) fail("the memory plan is wrong: job {} does not have buffer {} whole", index, buffer);
    };
    for (const int buffer : job.reads) require(arena.holds(buffer), buffer);
    // Within a job nothing is ordered, so what it reads and writes must all be whole at its end.
    for (const int buffer : job.writes) arena.write(buffer);
    for (const int buffer : job.writes) require(arena.holds(buffer), buffer);
    for (const int buffer : job.reads) {
      const bool inPlace = std::ranges::count(job.mayOverwrite, buffer) > 0 &&
                           placement.offsets[buffer] == placement.offsets[job.writes[0]] &&
                           bytes[buffer] == bytes[job.writes[0]];
      require(inPlace || arena.holds(buffer), buffer);
    }
  }
}

}  // namespace willow::plan
