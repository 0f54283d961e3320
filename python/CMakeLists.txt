# The Python package. The whole of it is laid out in <build>/python/willowrt, so PYTHONPATH=<build>/python imports it.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/willowrt)

# Links, so that an edit to a Python file needs no build.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} willowrt/*.py willowrt/py.typed)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
# What an installed wheel would tell PyTorch.
set(metadata ${package}-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: willowrt\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nwillow = willowrt.torch:backend\n")

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(willow_core NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(willow_core PRIVATE ${WILLOW_WARNINGS})
target_compile_definitions(willow_core PRIVATE WILLOW_VERSION="${PROJECT_VERSION}")
target_link_libraries(willow_core PRIVATE willow::willow Python::NumPy)
set_target_properties(willow_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                             INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

# This target makes the whole package: a generated module is one more dependency of it.
if(WILLOW_SANITIZE)
  # Writing the stub imports the module, which would need the sanitizer's runtime preloaded.
  add_custom_target(willow_python ALL)
  add_dependencies(willow_python willow_core)
else()
  nanobind_add_stub(willow_python MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package} DEPENDS willow_core)
endif()
willow_generate_opsets(${package}/_opsets.py)
target_sources(willow_python PRIVATE ${package}/_opsets.py)

# In a wheel, the package's folder is the install prefix. scikit-build-core adds the modules that are not generated.
if(SKBUILD)
  install(TARGETS willow_core LIBRARY DESTINATION .)
  install(FILES ${package}/_core.pyi ${package}/_opsets.py DESTINATION .)
  install(FILES willowrt_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
endif()
