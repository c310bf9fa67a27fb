#include "compiler.hpp"

#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>

namespace sim {
namespace {

// Runs g++ in a folder, adds what it prints to the file `log`, and returns whether it succeeded.
bool run_compiler(const std::string &folder, const std::string &log, Strings arguments, const Strings &flags) {
  arguments.insert(arguments.begin(), {COMPILER, "-std=c++17", "-fdiagnostics-plain-output"});
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  std::vector<char *> words;
  for (std::string &argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  pid_t child;
  int status = posix_spawn(&child, COMPILER, &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) throw std::runtime_error(std::string("cannot run " COMPILER ": ") + strerror(status));
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) throw std::runtime_error(std::string("lost " COMPILER ": ") + strerror(errno));
  return status == 0;
}

Strings code_flags() {
  // clang-format off
  Strings flags = {
    "-O1", "-pipe", "-w", "-fPIC", "-fno-plt", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing",
    "-fno-math-errno", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-extern-tls-init",
    "-fno-asynchronous-unwind-tables", "-fno-stack-protector", "-fcf-protection=none",
    // Every access to memory calls a hook of cuda/guards.cpp, as does each fault of these other kinds.
    "-fsanitize=kernel-address,alignment,bounds,shift-exponent", "-fno-sanitize-recover=all",
    "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0", "--param=asan-globals=0",
    "-shared", "-nostdlib", "-fuse-ld=" LINKER, "-fno-use-linker-plugin", "-Wl,-Bsymbolic,-z,norelro,--no-as-needed",
  };
  for (const char *hook : {"load1", "load2", "load4", "load8", "load16", "loadN", "store1", "store2", "store4",
                           "store8", "store16", "storeN", "handle_no_return", "before_dynamic_init",
                           "after_dynamic_init"})
    flags.push_back(std::string("-Wl,--wrap=__asan_") + hook);
  // clang-format on
  for (const char *hook : {"type_mismatch_v1", "out_of_bounds", "shift_out_of_bounds"})
    flags.push_back(std::string("-Wl,--wrap=__ubsan_handle_") + hook + "_abort");
  // NVRTC fuses a product into the sum that follows it, which changes roundings.
  flags.push_back("-fexpensive-optimizations");
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) flags.insert(flags.end(), {"-mfma", "-mf16c"});
  flags.push_back("-mstringop-strategy=libcall"); // each thread copies the parameters, and `rep movs` is slow to start
#endif
  return flags;
}

void write_sources(const Program &program, const std::string &folder) {
  for (size_t i = 0; i < program.headers.size(); i++) {
    const std::string &name = program.header_names[i];
    if (name.empty() || name[0] == '/' || name.find("..") != name.npos)
      throw std::runtime_error("the stand-in takes only plain relative names for headers, got '" + name + "'");
    write_file(folder + "/" + name, program.headers[i]);
  }
  std::string name;
  for (char letter : program.name) name += strchr("\"\\\n", letter) ? '_' : letter;
  write_file(folder + "/.program", "#line 1 \"" + name + "\"\n" + program.source);
}

void drop_unused_headers(Program &program, const std::string &preprocessed) {
  for (size_t i = program.headers.size(); i-- > 0;) {
    if (preprocessed.find(program.header_names[i] + "\" 1") != preprocessed.npos) continue;
    program.header_names.erase(program.header_names.begin() + i);
    program.headers.erase(program.headers.begin() + i);
  }
}

} // namespace

Compilation compile(Program &program, const Strings &flags) {
  Scratch scratch;
  std::string sources = scratch.path + "/sources", log = scratch.path + "/log";
  std::string expanded = scratch.path + "/program.ii", object = scratch.path + "/program.so";
  write_sources(program, sources);
  if (run_compiler(sources, log,
                   {"-E", "-undef", "-nostdinc", "-ftrack-macro-expansion=0", "-I.", "-include", PRELUDE, "-xc++",
                    ".program", "-o", expanded},
                   flags)) {
    std::string text = read_file(expanded);
    drop_unused_headers(program, text);
    write_file(expanded, translate(text, program.kernels));
    Strings arguments = code_flags();
    arguments.insert(arguments.end(), {expanded, DRIVER, "-o", object});
    if (run_compiler(sources, log, arguments, flags)) return {read_file(object), read_file(log)};
  }
  return {"", read_file(log)};
}

} // namespace sim
