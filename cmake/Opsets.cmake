# willow_generate_opsets(<files>…): the Builder's typed op methods, from ONNX's schemas. A file's extension (.hpp, .cpp
# or .py) says which part it gets.
function(willow_generate_opsets)
  set(generator ${PROJECT_SOURCE_DIR}/willow/onnx/builder/generate_opsets.py)
  add_custom_command(
    OUTPUT ${ARGN}
    COMMAND ${Python_EXECUTABLE} ${generator} ${ARGN}
    DEPENDS ${generator} ${onnx_generated}/onnx/common/version.h)
endfunction()
