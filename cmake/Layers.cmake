# willow_layer(<folder> [SOURCES <another folder>] [USES <layers>] [LIBRARIES <private libraries>])
#
# Makes the static library willow_<folder> from the sources in willow/<folder>. The source root is on no include
# path: each layer exposes a link to its own folder alone, so including a layer that is not in USES fails to compile.
function(willow_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "SOURCES" "USES;LIBRARIES")
  string(REPLACE "/" "_" name ${folder})
  set(source_folder ${PROJECT_SOURCE_DIR}/willow/${folder})
  if(layer_SOURCES)
    set(source_folder ${layer_SOURCES})
  endif()
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  get_filename_component(link_parent ${include_root}/willow/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${link_parent})
  file(CREATE_LINK ${source_folder} ${include_root}/willow/${folder} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source_folder}/*.cpp)
  add_library(willow_${name} STATIC ${sources})
  list(TRANSFORM layer_USES PREPEND willow_)
  target_include_directories(willow_${name} PUBLIC ${include_root} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(willow_${name} PRIVATE ${WILLOW_WARNINGS})
  # What the kernels compare is data, which would slow a fuzzer and teach it nothing.
  if(NOT folder STREQUAL "kernels")
    target_compile_options(willow_${name} PRIVATE ${WILLOW_COVERAGE})
  endif()
  target_precompile_headers(willow_${name} PRIVATE ${WILLOW_PRECOMPILED})
  target_link_libraries(willow_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY WILLOW_LAYERS willow_${name})
endfunction()

# willow_schema(<target> <PUBLIC|PRIVATE> <schema> [flatc options…]): gives the target the schema's generated header.
function(willow_schema target scope schema)
  get_filename_component(name ${schema} NAME_WE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/schemas/${name})
  add_custom_command(
    OUTPUT ${folder}/${name}_generated.h
    COMMAND ${FLATC_PROGRAM} --cpp --cpp-std c++17 ${ARGN} -o ${folder} ${schema}
    DEPENDS ${schema})
  target_sources(${target} PRIVATE ${folder}/${name}_generated.h)
  target_include_directories(${target} SYSTEM ${scope} ${folder})
endfunction()
