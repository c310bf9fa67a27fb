# The CUDA back end needs only the toolkit's headers to build: its libraries are opened at run time.
option(TYCHO_CUDA "Build the CUDA back end if the CUDA Toolkit's headers are found" ON)
if(TYCHO_CUDA)
  find_path(CUDA_INCDIR nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH ${CUDA_DIR} /usr/local/cuda /opt/cuda
    PATH_SUFFIXES include)
endif()
if(NOT TYCHO_CUDA)
  set(no_cuda "TYCHO_CUDA is off")
elseif(NOT EXISTS "${CUDA_INCDIR}/cuda.h")
  set(no_cuda "found no nvrtc.h and cuda.h in CUDA_HOME or /usr/local/cuda")
else()
  file(STRINGS "${CUDA_INCDIR}/cuda.h" cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
  if(cuda_version LESS 12000)
    set(no_cuda "the headers in ${CUDA_INCDIR} are older than CUDA 12")
  endif()
endif()
if(no_cuda)
  message(STATUS "Building without CUDA: ${no_cuda}")
  unset(CUDA_INCDIR CACHE) # so that the next run looks again
  target_sources(engine PRIVATE core/cuda/absent.c)
  return()
endif()
message(STATUS "Building with CUDA: the headers are in ${CUDA_INCDIR}")

file(GLOB cuda_sources CONFIGURE_DEPENDS core/cuda/*.c)
list(FILTER cuda_sources EXCLUDE REGEX "/absent.c$")
get_filename_component(cuda_home "${CUDA_INCDIR}" DIRECTORY)
set_source_files_properties(core/cuda/library.c PROPERTIES COMPILE_DEFINITIONS "TY_CUDA_HOME=\"${cuda_home}\"")

# Kernels are compiled when they are first used, so their text goes into the library.
file(GLOB kernel_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/core" core/cuda/kernels/* core/formulas/*)
list(TRANSFORM kernel_files PREPEND "${PROJECT_SOURCE_DIR}/core/" OUTPUT_VARIABLE kernel_paths)
add_custom_command(OUTPUT cuda_sources.c
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${kernel_files}" "-DOUTPUT=${PROJECT_BINARY_DIR}/cuda_sources.c" -P cuda/embed.cmake
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/core" DEPENDS core/cuda/embed.cmake ${kernel_paths} VERBATIM)

target_sources(engine PRIVATE ${cuda_sources} "${PROJECT_BINARY_DIR}/cuda_sources.c")
target_include_directories(engine SYSTEM PRIVATE ${CUDA_INCDIR})
