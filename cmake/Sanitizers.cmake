# WILLOW_SANITIZE=address builds with ASan, UBSan and libFuzzer's coverage, and WILLOW_SANITIZE=thread with TSan.
# ONNX's library is made before this, so it stays as it is.
if(NOT WILLOW_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "WILLOW_SANITIZE needs Clang. `./dev sanitize` installs and chooses it.")
endif()

if(WILLOW_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  set(WILLOW_COVERAGE -fsanitize=fuzzer-no-link)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(WILLOW_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "WILLOW_SANITIZE is '${WILLOW_SANITIZE}', but must be address or thread.")
endif()

# The runtime is a shared library so that Python can preload it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib/linux OUTPUT_VARIABLE runtime_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
add_compile_options(${sanitizers} -gline-tables-only -fno-omit-frame-pointer "SHELL:-Xclang -fno-pch-timestamp")
# Parsing these again for each file would be a third of the build.
set(WILLOW_PRECOMPILED <algorithm> <chrono> <filesystem> <functional> <future> <map> <ranges> <set> <unordered_map>
                       <variant> <boost/container/small_vector.hpp> <fmt/ranges.h>)
add_compile_definitions(WILLOW_SANITIZED)
add_link_options(${sanitizers} -shared-libsan LINKER:-rpath,${runtime_folder})
