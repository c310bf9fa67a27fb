# The fuzzer, and a Tycho for it: all under ASan and UBSan, with coverage of what parses.
cmake_minimum_required(VERSION 3.20)
project(fuzzer LANGUAGES C)

get_filename_component(root "${PROJECT_SOURCE_DIR}/../../.." ABSOLUTE)
set(CMAKE_BUILD_TYPE Fuzz)
string(APPEND CMAKE_C_FLAGS " -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all")
add_compile_definitions(__SANITIZE_ADDRESS__) # as GCC does; the engine then caches no memory
set(TYCHO_CUDA OFF CACHE BOOL "")
set(TYCHO_MPI OFF CACHE BOOL "")
set(TYCHO_WIDE_SETS "" CACHE STRING "") # the kernels take most of a build
add_subdirectory("${root}" product EXCLUDE_FROM_ALL)

file(GLOB parsers "${root}/core/io/*.c")
foreach(file core/dispatch/schema lua/binding/csv lua/binding/files lua/binding/formats lua/binding/json)
  list(APPEND parsers "${root}/${file}.c")
endforeach()
set_property(SOURCE ${parsers} DIRECTORY "${root}" APPEND PROPERTY COMPILE_OPTIONS -O1 -fsanitize=fuzzer-no-link)

set_property(TARGET core PROPERTY LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tycho")

find_library(LUA_LIBRARY NAMES lua5.4 lua54 lua-5.4 REQUIRED)
add_executable(fuzzer host.c)
target_compile_options(fuzzer PRIVATE -O2 -Wall -Wextra -fno-sanitize=all)
target_include_directories(fuzzer SYSTEM PRIVATE ${LUA_INCDIR})
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -rdynamic)
target_link_libraries(fuzzer PRIVATE ${LUA_LIBRARY})
add_dependencies(fuzzer core)
