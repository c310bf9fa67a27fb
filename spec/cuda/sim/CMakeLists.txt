# Stand-ins for NVIDIA's libraries, which run CUDA programs on the CPU for the tests. Nothing here is installed.
cmake_minimum_required(VERSION 3.20)
project(tycho_cuda_sim LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  message(FATAL_ERROR "The stand-in needs g++, whose instrumentation checks the kernels")
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-O2 -g1 -Wall -Wextra -Wno-missing-field-initializers -fno-plt)

find_package(Threads REQUIRED)
find_path(CUDA_INCDIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include REQUIRED)
find_library(REAL_NVRTC nvrtc HINTS ${CUDA_INCDIR}/.. PATH_SUFFIXES lib64 lib REQUIRED)
find_program(GOLD ld.gold)
include_directories(.)
include_directories(SYSTEM ${CUDA_INCDIR})

# A digest of all that decides what a compiled kernel holds. A kernel compiled under another one is never loaded.
file(GLOB recipe CONFIGURE_DEPENDS prelude/* nvrtc/* program.*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipe})
set(fingerprint ${CMAKE_CXX_COMPILER_VERSION})
foreach(path IN LISTS recipe)
  file(SHA256 ${path} digest)
  string(SHA256 fingerprint ${fingerprint}${digest})
endforeach()
string(SUBSTRING ${fingerprint} 0 16 fingerprint)
file(WRITE ${PROJECT_BINARY_DIR}/fingerprint ${fingerprint})

add_library(program STATIC program.cpp)
target_compile_definitions(program PRIVATE FINGERPRINT=0x${fingerprint})

# add_stand_in(NAME VERSION) builds libNAME.so.VERSION from the folder NAME.
function(add_stand_in name version)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(${name} SHARED ${sources})
  set_target_properties(${name} PROPERTIES SOVERSION ${version})
  target_link_options(${name} PRIVATE -Wl,-z,defs,-z,nodelete)
endfunction()

add_stand_in(cuda 1)
target_compile_options(cuda PRIVATE -fcf-protection=none) # fibres do not keep a shadow stack
target_link_libraries(cuda PRIVATE program Threads::Threads ${CMAKE_DL_LIBS})

add_stand_in(nvrtc 13)
target_link_libraries(nvrtc PRIVATE program)
target_compile_definitions(nvrtc PRIVATE COMPILER="${CMAKE_CXX_COMPILER}" LINKER="$<IF:$<BOOL:${GOLD}>,gold,bfd>"
  PRELUDE="${PROJECT_SOURCE_DIR}/prelude/prelude.hpp" DRIVER="$<TARGET_SONAME_FILE:cuda>")

add_stand_in(cublas 13)
target_link_libraries(cublas PRIVATE cuda)

find_library(OPENBLAS NAMES openblas libopenblas.so.0 REQUIRED)
add_stand_in(cusolver 12)
target_link_libraries(cusolver PRIVATE cuda ${OPENBLAS})
target_link_libraries(cublas PRIVATE ${OPENBLAS})

add_stand_in(cublasLt 13)
target_link_libraries(cublasLt PRIVATE cuda)

add_stand_in(cudnn 9)
target_link_libraries(cudnn PRIVATE cuda)

find_file(NCCL_HEADER nccl.h HINTS ${CUDA_INCDIR})
if(NCCL_HEADER)
  add_stand_in(nccl 2)
  target_link_libraries(nccl PRIVATE cuda)
endif()

find_path(LUA_INCDIR lua.hpp PATH_SUFFIXES lua5.4 lua54 lua-5.4 REQUIRED)
add_library(foreign MODULE tools/foreign.cpp)
set_target_properties(foreign PROPERTIES PREFIX "")
target_include_directories(foreign SYSTEM PRIVATE ${LUA_INCDIR})
target_link_libraries(foreign PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Its search path comes before LD_LIBRARY_PATH, so that it never meets the stand-in.
add_executable(compile_records tools/compile_records.cpp)
target_link_libraries(compile_records PRIVATE program ${REAL_NVRTC})
target_link_options(compile_records PRIVATE -Wl,--disable-new-dtags)
