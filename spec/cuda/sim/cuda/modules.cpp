// Modules, their functions, and the checks of a launch.
#include "driver.hpp"
#include "program.hpp"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <map>
#include <set>
#include <stdexcept>
#include <unistd.h>

// The C library's way to a module's thread-local variables, which are its static shared memory.
extern "C" void *__tls_get_addr(size_t *module_and_offset);

struct CUfunc_st {
  CUmodule module;
  std::string name;
  const __sim::Kernel *kernel;
  std::vector<sim::Range> parameters; // offsets and sizes
  unsigned static_shared_bytes, max_dynamic_shared_bytes;
  uint64_t launches;
};

struct CUmod_st {
  sim::Context *context;
  void *library;
  sim::Range memory;
  size_t shared_module, shared_bytes, kernel_count;
  std::map<std::string, CUfunc_st> functions;
};

namespace sim {
namespace {

constexpr size_t max_parameter_bytes = 4096;

auto &modules = *new std::set<CUmodule>; // never destroyed: finalizers call the driver at exit
auto &functions = *new std::set<CUfunction>;

CUmod_st &module_of(CUmodule module) {
  require(modules.count(module), "no such module", CUDA_ERROR_INVALID_HANDLE);
  return *module;
}

CUfunc_st &function_of(CUfunction function) {
  require(functions.count(function), "no such function", CUDA_ERROR_INVALID_HANDLE);
  return *function;
}

// Keeps the program for `./dev cuda-compile`.
void record(const Image &image) {
  const char *folder = getenv("TYCHO_SIM_RECORDS");
  if (!folder || !*folder) return;
  std::string path = folder + ("/" + digest(image.record) + ".record");
  if (access(path.c_str(), F_OK) != 0) write_file(path, image.record);
}

void *open_object(const std::string &object) {
  static unsigned opened; // dlopen takes a path that it has seen for the same library
  Scratch scratch;
  std::string path = scratch.path + format("/module%u.so", opened++);
  write_file(path, object);
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Refusal{CUDA_ERROR_INVALID_IMAGE, dlerror()};
  return library;
}

CUmod_st load(const Image &image) {
  CUmod_st module = {&current(), open_object(image.object)};
  link_map *map;
  dlinfo(module.library, RTLD_DI_LINKMAP, &map);
  dlinfo(module.library, RTLD_DI_TLS_MODID, &module.shared_module);
  module.memory.start = map->l_addr;
  module.kernel_count = from_record(image.record).kernels.size();
  auto header = reinterpret_cast<const ElfW(Ehdr) *>(image.object.data());
  auto segment = reinterpret_cast<const ElfW(Phdr) *>(image.object.data() + header->e_phoff);
  for (int i = 0; i < header->e_phnum; i++, segment++) {
    if (segment->p_type == PT_LOAD) module.memory.bytes = segment->p_vaddr + segment->p_memsz;
    if (segment->p_type == PT_TLS) module.shared_bytes = segment->p_memsz;
  }
  return module;
}

CUfunc_st find_function(CUmod_st &module, const std::string &name) {
  auto kernel = static_cast<const __sim::Kernel *>(dlsym(module.library, ("__sim_kernel_" + name).c_str()));
  // The name of a kernel that is not extern "C" is mangled.
  auto code = reinterpret_cast<uintptr_t>(dlsym(module.library, name.c_str()));
  require(kernel && module.memory.holds(code, 1), "", CUDA_ERROR_NOT_FOUND);
  CUfunc_st function = {&module, name, kernel};
  size_t offset = 0;
  for (const __sim::Parameter *parameter = kernel->parameters; parameter->size; parameter++) {
    offset = (offset + parameter->alignment - 1) / parameter->alignment * parameter->alignment;
    function.parameters.push_back({offset, parameter->size});
    offset += parameter->size;
  }
  // Where a module has several kernels, nothing says whose its shared variables are.
  function.static_shared_bytes = module.kernel_count == 1 ? module.shared_bytes : 0;
  require(function.static_shared_bytes <= default_shared_bytes, "more than 48 KB of static shared memory",
          CUDA_ERROR_INVALID_IMAGE);
  function.max_dynamic_shared_bytes = default_shared_bytes - function.static_shared_bytes;
  return function;
}

void check_extent(const char *what, Extent extent, Extent limit) {
  if (extent.x - 1 < limit.x && extent.y - 1 < limit.y && extent.z - 1 < limit.z) return;
  throw Refusal{CUDA_ERROR_INVALID_VALUE, format("expected a %s from 1 x 1 x 1 to %u x %u x %u, got %u x %u x %u", what,
                                                 limit.x, limit.y, limit.z, extent.x, extent.y, extent.z)};
}

void check_limit(const CUfunc_st &function, const char *what, size_t count, size_t limit) {
  if (count <= limit) return;
  throw Refusal{CUDA_ERROR_INVALID_VALUE,
                format("%s takes at most %zu %s, got %zu", function.name.c_str(), limit, what, count)};
}

// The parameters, laid out as the kernel has them, from either of the two ways to pass them.
std::string copy_parameters(const CUfunc_st &function, void **values, void **extra) {
  if (function.parameters.empty()) return "";
  std::string bytes(function.parameters.back().start + function.parameters.back().bytes, 0);
  check_limit(function, "bytes of parameters", bytes.size(), max_parameter_bytes);
  require(!values != !extra, "expected either kernelParams or extra");
  if (values) {
    for (Range parameter : function.parameters) memcpy(&bytes[parameter.start], *values++, parameter.bytes);
    return bytes;
  }
  std::map<void *, void *> options;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) options[extra[0]] = extra[1];
  auto buffer = static_cast<const char *>(options[CU_LAUNCH_PARAM_BUFFER_POINTER]);
  auto size = static_cast<const size_t *>(options[CU_LAUNCH_PARAM_BUFFER_SIZE]);
  require(buffer && size && *size == bytes.size(), "the buffer in extra is not the size of the parameters");
  return {buffer, *size};
}

void start(const CUfunc_st &function, Launch launch, const std::string &bytes) {
  alignas(256) static char buffer[max_parameter_bytes];
  static void *parameters[max_parameter_bytes];
  bytes.copy(buffer, bytes.size());
  for (size_t i = 0; i < function.parameters.size(); i++) parameters[i] = buffer + function.parameters[i].start;
  launch.parameters = parameters;
  launch.parameter_bytes = {reinterpret_cast<uintptr_t>(buffer), bytes.size()};
  const CUmod_st &module = *function.module;
  if (module.shared_bytes) {
    size_t variable[] = {module.shared_module, 0};
    launch.static_shared = {reinterpret_cast<uintptr_t>(__tls_get_addr(variable)), module.shared_bytes};
  }
  run(launch);
}

} // namespace
} // namespace sim

using namespace sim;

CUresult cuModuleLoadData(CUmodule *module, const void *bytes) {
  return api([&] {
    current();
    std::optional<Image> image = unpack(static_cast<const char *>(bytes));
    require(image.has_value(), "", CUDA_ERROR_INVALID_IMAGE);
    require(image->architecture <= settings.capability &&
                (image->is_ptx || image->architecture / 10 == settings.capability / 10),
            "the image is for another architecture", CUDA_ERROR_NO_BINARY_FOR_GPU);
    try {
      record(*image);
      *module = *modules.insert(new CUmod_st(load(*image))).first;
    } catch (const std::runtime_error &error) {
      throw Refusal{CUDA_ERROR_OPERATING_SYSTEM, error.what()};
    }
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return api([&] {
    CUmod_st &module = module_of(handle);
    require(module.context == &current(), "the module is not of the current context", CUDA_ERROR_INVALID_HANDLE);
    finish_device(module.context->device);
    for (auto &[name, function] : module.functions) functions.erase(&function);
    modules.erase(handle);
    dlclose(module.library);
    delete handle;
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
  return api([&] {
    CUmod_st &module = module_of(handle);
    *function = &module.functions.emplace(name, find_function(module, name)).first->second;
    functions.insert(*function);
  });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
  return api([&] {
    const CUfunc_st &function = function_of(handle);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = function.kernel->max_threads; break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = function.static_shared_bytes; break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = function.max_dynamic_shared_bytes; break;
    default: throw Refusal{CUDA_ERROR_INVALID_VALUE, format("the stand-in lacks attribute %d", attribute)};
    }
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return api([&] {
    CUfunc_st &function = function_of(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "the stand-in cannot set this attribute");
    check_limit(function, "bytes of dynamic shared memory", value, shared_bytes_limit() - function.static_shared_bytes);
    function.max_dynamic_shared_bytes = value;
  });
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
  return api([&] {
    const CUfunc_st &function = function_of(handle);
    require(index < function.parameters.size(), ""); // which is how callers count them
    *offset = function.parameters[index].start;
    if (size) *size = function.parameters[index].bytes;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **values,
                        void **extra) {
  return api([&] {
    CUfunc_st &function = function_of(handle);
    require(function.module->context == &current(), "the function is not of the current context",
            CUDA_ERROR_INVALID_HANDLE);
    Launch launch = {function.name.c_str(), function.kernel};
    launch.grid = {grid_x, grid_y, grid_z};
    launch.block = {block_x, block_y, block_z};
    launch.device = current().device;
    launch.module = function.module->memory;
    launch.dynamic_shared_bytes = shared_bytes;
    // A race that one order hides shows in the other.
    launch.backwards = function.launches++ % 2;
    check_extent("grid", launch.grid, max_grid);
    check_extent("block", launch.block, max_block);
    check_limit(function, "threads in a block", block_x * block_y * block_z,
                std::min(function.kernel->max_threads, max_threads));
    check_limit(function, "bytes of dynamic shared memory", shared_bytes, function.max_dynamic_shared_bytes);
    submit(stream,
           [&function, launch, bytes = copy_parameters(function, values, extra)] { start(function, launch, bytes); });
  });
}
