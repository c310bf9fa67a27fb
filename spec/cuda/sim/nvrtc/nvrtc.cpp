// NVRTC's interface and its options.
#include "compiler.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

struct _nvrtcProgram {
  sim::Program program;
  std::string log, cubin, ptx;
};

namespace sim {
namespace {

constexpr int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

struct Options {
  int architecture = architectures[0];
  bool is_virtual = true;
  Strings flags; // for g++
  Strings kept;  // for the record
};

// What follows the first of the prefixes with which the option starts.
std::optional<std::string> value_of(const std::string &option, std::initializer_list<const char *> prefixes) {
  for (const char *prefix : prefixes)
    if (option.rfind(prefix, 0) == 0 && option != prefix) return option.substr(strlen(prefix));
  return std::nullopt;
}

bool read_architecture(const std::string &name, Options &options) {
  for (int architecture : architectures) {
    std::string number = std::to_string(architecture);
    if (name != "sm_" + number && name != "compute_" + number) continue;
    options.architecture = architecture;
    options.is_virtual = name[0] == 'c';
    return true;
  }
  return false;
}

bool read_option(const std::string &option, Options &options) {
  if (auto name = value_of(option, {"--gpu-architecture=", "-arch="})) return read_architecture(*name, options);
  options.kept.push_back(option);
  if (auto macro = value_of(option, {"--define-macro=", "-D"})) {
    options.flags.push_back("-D" + *macro);
  } else if (auto dialect = value_of(option, {"--std=", "-std="})) {
    // The prelude needs C++17, which accepts nearly all of the earlier dialects.
    if (dialect == "c++20") options.flags.push_back("-std=c++20");
    return dialect == "c++11" || dialect == "c++14" || dialect == "c++17" || dialect == "c++20";
  } else if (auto fuses = value_of(option, {"--fmad=", "-fmad="})) {
    options.flags.push_back(fuses == "false" ? "-ffp-contract=off" : "-ffp-contract=fast");
    return fuses == "true" || fuses == "false";
  } else {
    return option == "-default-device" || option == "--device-as-default-execution-space" || option == "-lineinfo" ||
           option == "--generate-line-info";
  }
  return true;
}

nvrtcResult build(_nvrtcProgram &unit, const Options &options) {
  Program program = unit.program;
  program.options = options.kept;
  Compilation result = compile(program, options.flags);
  unit.log = result.log;
  if (result.object.empty()) return NVRTC_ERROR_COMPILATION;
  Image image = {options.architecture, true, to_record(program), result.object};
  unit.ptx = pack(image);
  image.is_ptx = false;
  if (!options.is_virtual) unit.cubin = pack(image);
  return NVRTC_SUCCESS;
}

using Field = std::string _nvrtcProgram::*;

// Text ends with a zero, and a cubin does not.
size_t size_of(nvrtcProgram unit, Field field) { return (unit->*field).size() + (field != &_nvrtcProgram::cubin); }

nvrtcResult get_size(nvrtcProgram unit, Field field, size_t *size) {
  if (!unit) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!size) return NVRTC_ERROR_INVALID_INPUT;
  *size = size_of(unit, field);
  return NVRTC_SUCCESS;
}

nvrtcResult get_bytes(nvrtcProgram unit, Field field, char *bytes) {
  if (!unit) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!bytes) return NVRTC_ERROR_INVALID_INPUT;
  memcpy(bytes, (unit->*field).c_str(), size_of(unit, field));
  return NVRTC_SUCCESS;
}

} // namespace
} // namespace sim

using namespace sim;

// The minor number follows the fingerprint, so that a cache that goes by the version keeps the stand-in's kernels
// apart from real ones, and from those of another prelude.
nvrtcResult nvrtcVersion(int *major, int *minor) {
  *major = 13, *minor = 1000 + fingerprint % 9000;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
  case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
  case NVRTC_ERROR_INVALID_INPUT: return "NVRTC_ERROR_INVALID_INPUT";
  case NVRTC_ERROR_INVALID_PROGRAM: return "NVRTC_ERROR_INVALID_PROGRAM";
  case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
  case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
  case NVRTC_ERROR_INTERNAL_ERROR: return "NVRTC_ERROR_INTERNAL_ERROR";
  default: return "NVRTC_ERROR unknown";
  }
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  *count = std::size(architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *list) {
  std::copy(std::begin(architectures), std::end(architectures), list);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *unit, const char *source, const char *name, int count,
                               const char *const *headers, const char *const *header_names) {
  if (!unit) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!source || count < 0 || (count > 0 && !(headers && header_names))) return NVRTC_ERROR_INVALID_INPUT;
  *unit = new _nvrtcProgram{{name && *name ? name : "default_program", source,
                             Strings(header_names, header_names + count), Strings(headers, headers + count)}};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *unit) {
  if (!unit || !*unit) return NVRTC_ERROR_INVALID_PROGRAM;
  delete *unit;
  *unit = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram unit, int count, const char *const *words) {
  if (!unit) return NVRTC_ERROR_INVALID_PROGRAM;
  if (count < 0 || (count > 0 && !words)) return NVRTC_ERROR_INVALID_INPUT;
  unit->cubin = unit->ptx = "";
  Options options;
  for (const std::string &option : Strings(words, words + count)) {
    if (read_option(option, options)) continue;
    unit->log = "nvrtc: error: the stand-in does not know the option " + option + "\n";
    return NVRTC_ERROR_INVALID_OPTION;
  }
  try {
    return build(*unit, options);
  } catch (const std::runtime_error &error) {
    unit->log = std::string("nvrtc: error: ") + error.what() + "\n";
    return NVRTC_ERROR_INTERNAL_ERROR;
  }
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram unit, size_t *size) {
  return get_size(unit, &_nvrtcProgram::log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram unit, char *log) { return get_bytes(unit, &_nvrtcProgram::log, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram unit, size_t *size) { return get_size(unit, &_nvrtcProgram::cubin, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram unit, char *cubin) { return get_bytes(unit, &_nvrtcProgram::cubin, cubin); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram unit, size_t *size) { return get_size(unit, &_nvrtcProgram::ptx, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram unit, char *ptx) { return get_bytes(unit, &_nvrtcProgram::ptx, ptx); }
