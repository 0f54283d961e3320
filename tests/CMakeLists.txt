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

willow_tests(support willow_support)
willow_tests(ir willow_ir)
willow_tests(plan willow_plan)
willow_tests(reference willow_onnx_import)
willow_tests(importer willow_onnx_import)
willow_tests(builder willow_onnx_builder)
willow_tests(passes willow_passes willow_onnx_import)
willow_tests(session willow::testing)
add_test(NAME session_ipu2 COMMAND test_session --report_level=short -- 1472)
add_test(NAME session_4_tiles COMMAND test_session --report_level=short -- 4)
# Never built here. This gives the linter its flags.
add_executable(installed_suite EXCLUDE_FROM_ALL installed/suite.cpp)
target_link_libraries(installed_suite PRIVATE willow::testing)
willow_tests(runtime willow nlohmann_json::nlohmann_json)
target_compile_definitions(test_runtime PRIVATE WILLOW_DEFAULT_MODELS="${PROJECT_SOURCE_DIR}/../shared/models")
# For the parts of the runtime that are all in a header.
target_include_directories(test_runtime PRIVATE ${PROJECT_SOURCE_DIR})
willow_tests(cpu willow nlohmann_json::nlohmann_json)
set_source_files_properties(cpu/oracle.cpp PROPERTIES COMPILE_OPTIONS -O3)
willow_tests(tile willow_targets_tile willow_onnx_import willow_onnx_builder)
