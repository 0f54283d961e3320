# The layers, lowest first, and the library that they make together.
willow_layer(support LIBRARIES spdlog::spdlog PkgConfig::xxHash Threads::Threads)
target_link_libraries(willow_support PUBLIC fmt::fmt Boost::headers)
willow_layer(ir USES support)
