# A user's Boost.Test suite. tests/python/test_install.py builds a copy of this folder against an installed Willow.
cmake_minimum_required(VERSION 3.25)
project(suite LANGUAGES CXX)
find_package(willow REQUIRED)
add_executable(suite suite.cpp)
target_link_libraries(suite PRIVATE willow::testing)
