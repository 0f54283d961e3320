# willow_layer(<folder> [USES <layers>] [LIBRARIES <private libraries>])
#
# Makes the static library willow_<folder> from the sources in willow/<folder>. The source root is on no include
# path: each layer exposes a link to its own folder alone, so including a layer that is not in USES fails to compile.
function(willow_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  string(REPLACE "/" "_" name ${folder})
  set(source_folder ${PROJECT_SOURCE_DIR}/willow/${folder})
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  get_filename_component(link_parent ${include_root}/willow/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${link_parent})
  file(CREATE_LINK ${source_folder} ${include_root}/willow/${folder} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source_folder}/*.cpp)
  add_library(willow_${name} STATIC ${sources})
  list(TRANSFORM layer_USES PREPEND willow_)
  target_include_directories(willow_${name} PUBLIC ${include_root} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(willow_${name} PRIVATE ${WILLOW_WARNINGS})
  target_link_libraries(willow_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY WILLOW_LAYERS willow_${name})
endfunction()
