# willow_tests(<folder> <libraries>…): one Boost.Test program, test_<folder>, from the sources in tests/<folder>.
add_library(test_main STATIC main.cpp)
target_include_directories(test_main PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_main PUBLIC Boost::unit_test_framework)

function(willow_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  # Boost.Test's macros are slow to optimise, and the time goes in the library.
  target_compile_options(test_${folder} PRIVATE ${WILLOW_WARNINGS} -O0)
  target_link_libraries(test_${folder} PRIVATE test_main ${ARGN})
  add_test(NAME ${folder} COMMAND test_${folder} --report_level=short)
endfunction()

willow_tests(reference willow_onnx_import)
willow_tests(importer willow_onnx_import)
willow_tests(builder willow_onnx_builder)
willow_tests(passes willow_passes willow_onnx_import)
