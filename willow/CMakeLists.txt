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
willow_layer(passes USES reference)
