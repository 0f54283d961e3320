add_executable(bench_features features.cpp)
target_compile_options(bench_features PRIVATE ${WILLOW_WARNINGS})
target_link_libraries(bench_features PRIVATE willow::willow fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(bench_features PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
