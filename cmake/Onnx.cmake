# Builds ONNX's C++ library from the sources in its Python package, so C++ and Python agree on the newest opset.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.metadata as m; d = m.distribution('onnx'); print(d.locate_file('onnx'), d.version, sep=';', end='')"
  OUTPUT_VARIABLE onnx_package ERROR_QUIET)
if(NOT onnx_package)
  message(FATAL_ERROR "Willow builds ONNX from its Python package, which ${Python_EXECUTABLE} lacks. "
                      "Set Python_EXECUTABLE, or:\n  pip install --group ${PROJECT_SOURCE_DIR}/pyproject.toml:build\n")
endif()
list(GET onnx_package 0 onnx_sources)
list(GET onnx_package 1 ONNX_VERSION)
string(REPLACE "." ";" onnx_version_parts ${ONNX_VERSION})
list(POP_FRONT onnx_version_parts ONNX_VERSION_MAJOR ONNX_VERSION_MINOR ONNX_VERSION_PATCH)

# The link keeps the rest of site-packages off the include path.
set(onnx_root ${PROJECT_BINARY_DIR}/onnx/source)
set(onnx_generated ${PROJECT_BINARY_DIR}/onnx/generated)
file(MAKE_DIRECTORY ${onnx_root} ${onnx_generated})
file(CREATE_LINK ${onnx_sources} ${onnx_root}/onnx SYMBOLIC)
configure_file(${onnx_sources}/common/version.h.in ${onnx_generated}/onnx/common/version.h @ONLY)

set(onnx_protos onnx/onnx-ml onnx/onnx-operators-ml onnx/onnx-data)
list(TRANSFORM onnx_protos APPEND .proto OUTPUT_VARIABLE onnx_proto_files)
list(TRANSFORM onnx_protos REPLACE "(.+)" "${onnx_generated}/\\1.pb.cc" OUTPUT_VARIABLE onnx_proto_sources)
add_custom_command(
  OUTPUT ${onnx_proto_sources}
  COMMAND protobuf::protoc --cpp_out=${onnx_generated} ${onnx_proto_files}
  DEPENDS ${onnx_generated}/onnx/common/version.h
  WORKING_DIRECTORY ${onnx_root})

file(GLOB_RECURSE onnx_files ${onnx_root}/onnx/defs/*.cc ${onnx_root}/onnx/shape_inference/*.cc
     ${onnx_root}/onnx/common/*.cc ${onnx_root}/onnx/inliner/*.cc ${onnx_root}/onnx/version_converter/*.cc)
add_library(onnx_library STATIC ${onnx_files} ${onnx_root}/onnx/checker.cc ${onnx_proto_sources})
target_include_directories(onnx_library SYSTEM PUBLIC ${onnx_root} ${onnx_generated})
target_compile_definitions(onnx_library PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1
                                               __ONNX_NO_DOC_STRINGS)
# Schemas are built once for each process, so their code gains nothing from a slower build.
target_compile_options(onnx_library PRIVATE -O1 -w)
target_link_libraries(onnx_library PUBLIC protobuf::libprotobuf-lite)
set_target_properties(onnx_library PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
