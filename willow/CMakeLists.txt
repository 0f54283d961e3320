# The layers, lowest first, and the library that they make together.
willow_layer(support LIBRARIES spdlog::spdlog PkgConfig::xxHash Threads::Threads)
target_link_libraries(willow_support PUBLIC fmt::fmt Boost::headers)
willow_layer(kernels USES support LIBRARIES PkgConfig::Highway ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
# One Highway target for each value of kernels::Isa.
target_compile_definitions(
  willow_kernels PRIVATE HWY_DISABLE_PCLMUL_AES
                         "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
willow_layer(ir USES support)
willow_layer(reference USES ir)
willow_layer(onnx/import USES reference LIBRARIES onnx_library)
willow_layer(passes USES reference)

willow_layer(onnx/builder USES support LIBRARIES onnx_library)
include(${PROJECT_SOURCE_DIR}/cmake/Opsets.cmake)
set(opset_methods ${PROJECT_BINARY_DIR}/include/willow/builder.gen.hpp ${CMAKE_CURRENT_BINARY_DIR}/builder.gen.cpp)
willow_generate_opsets(${opset_methods})
target_sources(willow_onnx_builder PRIVATE ${opset_methods})
target_include_directories(willow_onnx_builder PUBLIC ${PROJECT_BINARY_DIR}/include)
# These methods only pass their arguments on.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/builder.gen.cpp PROPERTIES COMPILE_OPTIONS -Og)
