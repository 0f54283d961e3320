# The C++ examples. On their own, they build against an installed Willow.
cmake_minimum_required(VERSION 3.25)
project(willow_examples LANGUAGES CXX)
if(NOT TARGET willow::willow)
  find_package(willow REQUIRED)
endif()

foreach(name classify custom_op)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE willow::willow)
endforeach()

add_library(extension MODULE extension.cpp)
target_link_libraries(extension PRIVATE willow::willow)
