// The choice between a team and one thread, on made-up timings.
#include "willow/runtime/pace.hpp"

#include <boost/test/unit_test.hpp>

using namespace std::chrono_literals;
using willow::runtime::Pace;

namespace {

/// How many of that many runs go alone.
int runsAlone(Pace& pace, int runs, Pace::Duration alone, Pace::Duration team) {
  int count = 0;
  for (int run = 0; run < runs; ++run) {
    count += pace.goesAlone() ? 1 : 0;
    pace.record(pace.goesAlone() ? alone : team);
  }
  return count;
}

}  // namespace

BOOST_AUTO_TEST_CASE(theQuickerWayTakesNearlyAllRuns) {
  Pace slowTeam, quickTeam;
  BOOST_TEST(runsAlone(slowTeam, 10000, 100us, 200us) > 9800);
  BOOST_TEST(runsAlone(quickTeam, 10000, 200us, 100us) < 10);
}

BOOST_AUTO_TEST_CASE(aTeamThatLostNarrowlyReturnsSoonAfterItGetsQuicker) {
  Pace pace;
  runsAlone(pace, 20, 1400us, 1480us);
  BOOST_TEST_REQUIRE(pace.goesAlone());
  BOOST_TEST(runsAlone(pace, 1000, 1400us, 850us) < 40);
}
