# The distribution's libraries, and the Python environment that holds ONNX's sources and nanobind.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options unit_test_framework)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(Text REQUIRED IMPORTED_TARGET re2 libutf8proc)
pkg_check_modules(Pictures REQUIRED IMPORTED_TARGET libjpeg libturbojpeg libpng libwebp libexif)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)
find_program(FLATC_PROGRAM flatc REQUIRED)
# oneDNN's own package file asks for OpenCL's headers, which nothing here uses.
find_library(DNNL_LIBRARY dnnl REQUIRED)
# Only to hold oneDNN to one thread.
find_package(OpenMP REQUIRED COMPONENTS CXX)
