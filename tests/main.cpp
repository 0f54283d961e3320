// The entry point of every C++ test program.
#define BOOST_TEST_MODULE willow
#include <boost/test/unit_test.hpp>
