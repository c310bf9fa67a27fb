cmake_minimum_required(VERSION 3.20)
project(tycho VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -fno-trapping-math)
add_compile_definitions(_GNU_SOURCE TY_VERSION="${PROJECT_VERSION}")
if(APPLE)
  add_compile_definitions(_REENTRANT) # declares lgamma_r
else()
  add_compile_options(-fno-plt)
endif()
include_directories(core core/include)

# The build type of `./dev sanitize`.
set(TYCHO_SANITIZER_FLAGS "" CACHE STRING "Flags of a sanitizer, to compile and link with")
set(CMAKE_C_FLAGS_SANITIZE "-O1 -g1 -fno-omit-frame-pointer ${TYCHO_SANITIZER_FLAGS}")

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED) # part of the C library on Linux
find_path(JANSSON_INCDIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson HINTS ${JANSSON_LIBDIR} REQUIRED)
find_path(STB_INCDIR stb/stb_image.h REQUIRED) # compiled in
find_path(EDIT_INCDIR histedit.h REQUIRED)
find_library(EDIT_LIBRARY edit HINTS ${EDIT_LIBDIR} REQUIRED)
find_path(LUA_INCDIR lua.h PATH_SUFFIXES lua5.4 lua54 lua-5.4 REQUIRED)
find_program(LUA NAMES lua5.4 lua54 lua-5.4 lua REQUIRED)
file(STRINGS "${LUA_INCDIR}/lua.h" is_lua_54 REGEX "define[ \t]+LUA_VERSION_NUM[ \t]+504")
if(NOT is_lua_54)
  message(FATAL_ERROR "${LUA_INCDIR}/lua.h is not from Lua 5.4: give the folder of its headers as LUA_INCDIR")
endif()

file(GLOB engine_sources CONFIGURE_DEPENDS core/*.c core/*/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/core/cuda/[^/]*$")
add_library(engine STATIC ${engine_sources})
include(core/cuda/cuda.cmake)
target_include_directories(engine SYSTEM PUBLIC ${JANSSON_INCDIR} PRIVATE ${STB_INCDIR})
target_link_libraries(engine PUBLIC Threads::Threads m ${CMAKE_DL_LIBS} ZLIB::ZLIB Iconv::Iconv ${JANSSON_LIBRARY})
# stb's arithmetic may overflow on a damaged image, which then decodes to noise.
set_source_files_properties(core/io/image.c PROPERTIES COMPILE_OPTIONS "-fwrapv;-fno-sanitize=shift")
# A vector that is loaded just after its elements were stored one by one has to wait for them.
set_source_files_properties(core/cpu/small_linalg.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

# The kernels of core/cpu/vector are compiled once for each instruction set; core/cpu/isa.c picks one at load.
file(GLOB vector_sources CONFIGURE_DEPENDS core/cpu/vector/*.c)
function(add_instruction_set name)
  add_library(vector_${name} OBJECT ${vector_sources})
  target_compile_definitions(vector_${name} PRIVATE TY_ISA_NAME=${name})
  target_compile_options(vector_${name} PRIVATE -fopenmp-simd ${ARGN})
  target_sources(engine PRIVATE $<TARGET_OBJECTS:vector_${name}>)
  set_property(SOURCE core/cpu/isa.c APPEND PROPERTY COMPILE_DEFINITIONS TY_HAS_${name})
endfunction()
# In a fused chain a cheap formula works within the first cache, where the loop itself would take half its time.
set_source_files_properties(core/cpu/vector/formulas_float32.c PROPERTIES
  COMPILE_OPTIONS "$<$<AND:$<C_COMPILER_ID:GNU>,$<CONFIG:Release>>:-funroll-loops;--param=max-unroll-times=4>")
add_instruction_set(baseline)
set(TYCHO_WIDE_SETS avx2 avx512 CACHE STRING "The instruction sets of x86-64 that get kernels of their own")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  if(avx2 IN_LIST TYCHO_WIDE_SETS)
    # Otherwise GCC makes a memcpy of 32 bytes two moves of 16.
    if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
      set(whole_moves "$<$<CONFIG:Release>:-mmove-max=256>" "$<$<CONFIG:Release>:-mstore-max=256>")
    endif()
    add_instruction_set(avx2 -mavx2 -mfma -mf16c ${whole_moves})
    set_target_properties(vector_baseline PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # one is enough for clang-tidy
  endif()
  if(avx512 IN_LIST TYCHO_WIDE_SETS)
    add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mprefer-vector-width=512)
    # These vectors are of 32 bytes, for which GCC would move each comparison through a mask register and back.
    set_source_files_properties(core/cpu/vector/cheap.c PROPERTIES COMPILE_OPTIONS -mno-avx512f)
    set_target_properties(vector_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endif()

# The build folder holds the module where `require "tycho.core"` looks for it: tycho/core.so.
file(GLOB binding_sources CONFIGURE_DEPENDS lua/binding/*.c)
add_library(core MODULE ${binding_sources})
target_include_directories(core SYSTEM PRIVATE ${LUA_INCDIR})
target_link_libraries(core PRIVATE engine)
set_target_properties(core PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tycho)

# The REPL's line editor is a module apart, so that scripts do not load libedit.
add_library(editor MODULE lua/binding/editor/editor.c lua/binding/editor/keyboard.c)
target_include_directories(editor SYSTEM PRIVATE ${LUA_INCDIR} ${EDIT_INCDIR})
target_link_libraries(editor PRIVATE ${EDIT_LIBRARY})
set_target_properties(editor PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tycho)

# lua_close unloads modules, and the pool's threads run on. macOS never unloads one that has thread-local variables,
# but must be told that Lua's functions come from the host.
if(APPLE)
  string(APPEND CMAKE_MODULE_LINKER_FLAGS " -undefined dynamic_lookup")
else()
  target_link_options(core PRIVATE -Wl,-z,nodelete)
  target_link_options(editor PRIVATE -Wl,-z,nodelete) # libedit keeps buffers that unloading it would leak
endif()

# The transport of tycho.distributed is a module apart too, built only where there is an MPI.
option(TYCHO_MPI "Build tycho.distributed if MPI is found" ON)
if(TYCHO_MPI AND NOT CMAKE_CROSSCOMPILING)
  find_package(MPI COMPONENTS C QUIET)
endif()
if(MPI_C_FOUND)
  add_library(mpi_module MODULE lua/binding/mpi/collective.c lua/binding/mpi/module.c lua/binding/mpi/worker.c)
  target_include_directories(mpi_module SYSTEM PRIVATE ${LUA_INCDIR})
  target_link_libraries(mpi_module PRIVATE MPI::MPI_C Threads::Threads)
  target_link_options(mpi_module PRIVATE $<$<NOT:$<PLATFORM_ID:Darwin>>:LINKER:-z,nodelete>) # it runs at exit
  set_target_properties(mpi_module PROPERTIES PREFIX "" OUTPUT_NAME mpi LIBRARY_OUTPUT_DIRECTORY tycho)
endif()

# For a few dozen bytes, GCC's `rep stos` takes longer to start than the C library takes to finish.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(engine PUBLIC $<$<CONFIG:Release>:-mstringop-strategy=libcall>)
endif()

# A small op passes through a dozen files, so inlining across them pays. The vector kernels keep their own flags.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_ipo)
if(has_ipo)
  set_target_properties(engine core PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()

# Writes the tycho command, given the ways from its folder to the Lua files and to the module.
function(add_launcher output LUA_FROM_BIN LIB_FROM_BIN)
  configure_file(lua/tycho.in ${output} @ONLY FILE_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()
file(RELATIVE_PATH sources_from_bin "${PROJECT_BINARY_DIR}/bin" "${PROJECT_SOURCE_DIR}/lua")
add_launcher(bin/tycho "${sources_from_bin}" ..)

# The defaults are the layout of a luarocks tree. luarocks sets folders of its own, and then moves the files there.
set(LUADIR share/lua/5.4 CACHE STRING "Where the Lua files are installed")
set(LIBDIR lib/lua/5.4 CACHE STRING "Where the C module is installed")
set(BINDIR bin CACHE STRING "Where the tycho command is installed")
if(IS_ABSOLUTE "${BINDIR}")
  add_launcher(installed/tycho ../share/lua/5.4 ../lib/lua/5.4)
else()
  foreach(kind LUA LIB)
    cmake_path(ABSOLUTE_PATH ${kind}DIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/${BINDIR}" OUTPUT_VARIABLE way_to_${kind})
  endforeach()
  add_launcher(installed/tycho "${way_to_LUA}" "${way_to_LIB}")
endif()
install(DIRECTORY lua/tycho DESTINATION "${LUADIR}" FILES_MATCHING PATTERN *.lua)
install(FILES core/include/tycho.h DESTINATION "${LUADIR}/tycho/include")
install(PROGRAMS "${PROJECT_BINARY_DIR}/installed/tycho" DESTINATION "${BINDIR}")
install(TARGETS core editor DESTINATION "${LIBDIR}/tycho")

# The definitions for editors come from the registry, so they need a Tycho that runs on this machine.
if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "
    file(MAKE_DIRECTORY [[${PROJECT_BINARY_DIR}/types]])
    execute_process(COMMAND bin/tycho [[${PROJECT_SOURCE_DIR}/lua/tools/generate.lua]] definitions types
      WORKING_DIRECTORY [[${PROJECT_BINARY_DIR}]] COMMAND_ERROR_IS_FATAL ANY)")
  install(DIRECTORY "${PROJECT_BINARY_DIR}/types" DESTINATION "${LUADIR}/tycho")
endif()

if(MPI_C_FOUND)
  set_target_properties(mpi_module PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON) # clusters keep MPI in folders of its own
  install(TARGETS mpi_module DESTINATION "${LIBDIR}/tycho")
endif()
