# The layers, lowest first, and the library that they make together.
willow_layer(support LIBRARIES spdlog::spdlog PkgConfig::xxHash PkgConfig::Pictures Threads::Threads)
target_link_libraries(willow_support PUBLIC fmt::fmt Boost::headers)
willow_layer(kernels USES support LIBRARIES PkgConfig::Highway ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
# One Highway target for each value of kernels::Isa.
target_compile_definitions(willow_kernels PRIVATE HWY_DISABLE_PCLMUL_AES)
# Kernels are serial, so TSan needs only one form of each.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64" AND NOT WILLOW_SANITIZE STREQUAL "thread")
  target_compile_definitions(willow_kernels PRIVATE "HWY_DISABLED_TARGETS=(~(HWY_SSE4|HWY_AVX2|HWY_AVX3|HWY_SCALAR))")
else()
  target_compile_definitions(willow_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()
willow_layer(ir USES support)
willow_layer(reference USES ir LIBRARIES PkgConfig::Text)
willow_layer(onnx/import USES reference LIBRARIES onnx_library)
add_custom_command(
  OUTPUT schemas.inc
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/onnx/import/list_schemas.py schemas.inc
  DEPENDS onnx/import/list_schemas.py ${onnx_generated}/onnx/common/version.h)
target_sources(willow_onnx_import PRIVATE schemas.inc)
target_include_directories(willow_onnx_import PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
willow_layer(passes USES reference)

willow_layer(onnx/builder USES support LIBRARIES onnx_library)
include(${PROJECT_SOURCE_DIR}/cmake/Opsets.cmake)
set(opset_methods ${PROJECT_BINARY_DIR}/include/willow/builder.gen.hpp ${CMAKE_CURRENT_BINARY_DIR}/builder.gen.cpp)
willow_generate_opsets(${opset_methods})
target_sources(willow_onnx_builder PRIVATE ${opset_methods})
target_include_directories(willow_onnx_builder PUBLIC ${PROJECT_BINARY_DIR}/include)
# These methods only pass their arguments on.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/builder.gen.cpp PROPERTIES COMPILE_OPTIONS -Og)

willow_layer(onnx/model USES onnx_import onnx_builder passes LIBRARIES onnx_library)

willow_layer(plan USES ir)

willow_layer(runtime USES passes plan)
willow_schema(willow_runtime PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/runtime/executable.fbs)
# The engine cache tells builds apart by this.
target_link_options(willow_runtime INTERFACE LINKER:--build-id)

willow_layer(targets/reference USES runtime)
willow_layer(targets/cpu USES runtime kernels)
willow_layer(device_sim SOURCES ${PROJECT_SOURCE_DIR}/device_sim USES kernels)
willow_schema(willow_device_sim PUBLIC ${PROJECT_SOURCE_DIR}/device_sim/tile_program.fbs --gen-object-api)
willow_layer(targets/tile USES runtime device_sim LIBRARIES nlohmann_json::nlohmann_json)
willow_layer(session USES targets_tile targets_cpu targets_reference onnx_model
             LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

willow_layer(tools USES onnx_import LIBRARIES nlohmann_json::nlohmann_json PkgConfig::Zip)
set(page_template ${CMAKE_CURRENT_SOURCE_DIR}/tools/profile_page.html)
file(READ ${page_template} page)
file(CONFIGURE OUTPUT profile_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_template})
target_include_directories(willow_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

get_property(layers GLOBAL PROPERTY WILLOW_LAYERS)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
add_library(willow SHARED ${objects})
add_library(willow::willow ALIAS willow)
target_link_libraries(willow PRIVATE ${layers})
target_compile_features(willow PUBLIC cxx_std_20)
target_include_directories(willow PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_BINARY_DIR}/include>")
target_link_options(willow PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions
                    LINKER:--no-undefined)
set_target_properties(
  willow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib VERSION ${PROJECT_VERSION}
                    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_subdirectory(cli)
