# The installed package: willow::willow, which needs nothing else, and willow::testing, which needs Boost.Test.
include(${CMAKE_CURRENT_LIST_DIR}/willowTargets.cmake)

# A function, so that the caller's own Boost_* variables stay as they are.
function(_willow_find_boost_test)
  find_package(Boost QUIET CONFIG COMPONENTS unit_test_framework)
endfunction()
_willow_find_boost_test()
