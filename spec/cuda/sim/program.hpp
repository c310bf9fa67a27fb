// A CUDA program as NVRTC is given it, and the image into which the stand-in compiles it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sim {

using Strings = std::vector<std::string>;

struct Program {
  std::string name, source;
  Strings header_names, headers;
  Strings options; // all but the architecture
  Strings kernels; // the names of the __global__ functions that it defines
};

struct Image {
  int architecture; // 90 for sm_90
  bool is_ptx;
  std::string record; // the Program, so that one that comes from a cache is recorded too
  std::string object; // a shared object
};

extern const uint64_t fingerprint;

std::string to_record(const Program &program);
Program from_record(std::string_view record);

// The bytes that stand for a cubin or, as text, for PTX.
std::string pack(const Image &image);
// Nothing for bytes that are damaged, or that this version of the stand-in did not write.
std::optional<Image> unpack(const char *bytes);

// Sixteen hexadecimal digits.
std::string digest(std::string_view bytes);

// A missing file reads as empty.
std::string read_file(const std::string &path);
// Makes the folders on the way, and replaces the file in one step. Throws std::runtime_error.
void write_file(const std::string &path, std::string_view bytes);

// A new folder for temporary files, which go with it. Throws std::runtime_error.
struct Scratch {
  Scratch();
  Scratch(const Scratch &) = delete;
  ~Scratch();
  std::string path;
};

} // namespace sim
