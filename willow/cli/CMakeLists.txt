# The `willow` command. It sees the public headers alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(willow_cli ${sources})
target_compile_options(willow_cli PRIVATE ${WILLOW_WARNINGS})
target_compile_definitions(willow_cli PRIVATE WILLOW_COMMAND_VERSION="${PROJECT_VERSION}")
target_link_libraries(willow_cli PRIVATE willow::willow Boost::program_options fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(willow_cli PROPERTIES OUTPUT_NAME willow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
