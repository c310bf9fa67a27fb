#include "program.hpp"

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <unistd.h>

namespace sim {

const uint64_t fingerprint = FINGERPRINT;

namespace {

constexpr size_t digits = 16;

std::string hexadecimal(uint64_t number) {
  char text[digits + 1];
  snprintf(text, sizeof text, "%016llx", static_cast<unsigned long long>(number));
  return text;
}

// Each string follows its length.
std::string join(const Strings &fields) {
  std::string bytes;
  for (const std::string &field : fields) bytes += hexadecimal(field.size()) + field;
  return bytes;
}

uint64_t read_number(std::string_view text) { return strtoull(std::string(text).c_str(), nullptr, 16); }

Strings split(std::string_view bytes) {
  Strings fields;
  while (bytes.size() >= digits) {
    fields.emplace_back(bytes.substr(digits, read_number(bytes.substr(0, digits))));
    bytes.remove_prefix(digits + fields.back().size());
  }
  return fields;
}

// PTX is passed as a C string, so each byte becomes two letters.
std::string to_letters(std::string_view bytes) {
  std::string text;
  for (unsigned char byte : bytes) text += {char('a' + byte / 16), char('a' + byte % 16)};
  return text;
}

std::string from_letters(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i + 1 < text.size(); i += 2) bytes += char((text[i] - 'a') * 16 + text[i + 1] - 'a');
  return bytes;
}

std::string signature(bool is_ptx) { return (is_ptx ? "sim-ptx " : "sim-cubin ") + hexadecimal(fingerprint); }

} // namespace

std::string digest(std::string_view bytes) { return hexadecimal(std::hash<std::string_view>()(bytes)); }

std::string to_record(const Program &program) {
  return join({program.name, program.source, join(program.header_names), join(program.headers), join(program.options),
               join(program.kernels)});
}

Program from_record(std::string_view record) {
  Strings fields = split(record);
  fields.resize(6);
  return {fields[0], fields[1], split(fields[2]), split(fields[3]), split(fields[4]), split(fields[5])};
}

std::string pack(const Image &image) {
  std::string body = join({std::to_string(image.architecture), image.record, image.object});
  if (image.is_ptx) body = to_letters(body);
  return signature(image.is_ptx) + hexadecimal(body.size()) + digest(body) + body;
}

std::optional<Image> unpack(const char *bytes) {
  for (bool is_ptx : {false, true}) {
    std::string start = signature(is_ptx);
    if (strncmp(bytes, start.c_str(), start.size()) != 0) continue;
    const char *size = bytes + start.size(), *sum = size + digits;
    std::string_view body(sum + digits, read_number({size, digits}));
    if (digest(body) != std::string_view(sum, digits)) break;
    Strings fields = is_ptx ? split(from_letters(body)) : split(body);
    return Image{std::stoi(fields[0]), is_ptx, fields[1], fields[2]};
  }
  return std::nullopt;
}

std::string read_file(const std::string &path) {
  std::string bytes;
  if (FILE *file = fopen(path.c_str(), "rbe")) {
    char chunk[16384];
    while (size_t count = fread(chunk, 1, sizeof chunk, file)) bytes.append(chunk, count);
    fclose(file);
  }
  return bytes;
}

void write_file(const std::string &path, std::string_view bytes) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::string draft = path + "." + std::to_string(gettid());
  FILE *file = fopen(draft.c_str(), "wbe");
  bool written = file && fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (file && fclose(file) != 0) written = false;
  if (!written || rename(draft.c_str(), path.c_str()) != 0)
    throw std::runtime_error("cannot write " + path + ": " + strerror(errno));
}

Scratch::Scratch() : path(std::filesystem::absolute(std::filesystem::temp_directory_path()) / "cuda-sim-XXXXXX") {
  if (!mkdtemp(path.data())) throw std::runtime_error("cannot make " + path + ": " + strerror(errno));
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

} // namespace sim
