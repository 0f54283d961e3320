// Whether a short run is quicker with a team or alone.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace willow::runtime {

/// A cache line takes 40 ns to reach one core, and 200 ns to reach another, and a virtual machine does not say which it
/// has been given. So the choice is made by timing runs, a few at a time. Results do not depend on it.
class Pace {
 public:
  using Duration = std::chrono::steady_clock::duration;

  bool goesAlone() const { return alone_; }

  void record(Duration time) {
    quickest_ = std::min(quickest_, time);
    if (++runs_ % kRunsInSample != 0) return;
    const Duration now = std::exchange(quickest_, Duration::max());
    // A run alone takes much the same time always, so a team that beats it is never tried against it again.
    sinceChange_ += now * kRunsInSample;
    const Duration trialCost = (other_ - now) * (alone_ ? kRunsInSample : 0) + kWakingTime;
    const bool doubts = alone_ ? sinceChange_ > trialCost * kTrialFraction : runs_ == kFirstTrial;
    const bool isBeaten = other_ < now - now / kMarginFraction;
    if (!isBeaten && !doubts) return;
    if (!alone_ && now > kLongestRun) return;
    alone_ = !alone_;
    other_ = now;
    sinceChange_ = {};
  }

 private:
  /// The first run of a sample warms the caches, and wakes the workers.
  static constexpr int64_t kRunsInSample = 4;
  static constexpr int64_t kFirstTrial = 3 * kRunsInSample;
  /// The team is tried again as often as this fraction of the time pays for, so a narrow loser gets many chances.
  static constexpr int64_t kTrialFraction = 100;
  /// Of a sleeping worker, in a virtual machine.
  static constexpr std::chrono::microseconds kWakingTime{50};
  static constexpr int64_t kMarginFraction = 32;
  /// A longer run has steps that are worth sharing between any cores.
  static constexpr std::chrono::microseconds kLongestRun{1500};

  bool alone_ = false;
  int64_t runs_ = 0;
  Duration quickest_ = Duration::max();
  /// The latest sample of the other way.
  Duration other_ = Duration::max();
  Duration sinceChange_{};
};

}  // namespace willow::runtime
