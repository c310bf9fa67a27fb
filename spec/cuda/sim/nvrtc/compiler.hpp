// Compiles CUDA source with g++, into a shared object that the stand-in for the driver loads.
#pragma once

#include "program.hpp"

namespace sim {

struct Compilation {
  std::string object; // empty after an error
  std::string log;
};

// `flags` go to both runs of g++. Fills in the program's kernels, and drops the headers that it does not include.
// Throws std::runtime_error if the fault is not the program's.
Compilation compile(Program &program, const Strings &flags);

// Rewrites what macros cannot, in preprocessed source, and adds the name of each kernel to `kernels`. Lines stay put.
std::string translate(std::string_view source, Strings &kernels);

} // namespace sim
