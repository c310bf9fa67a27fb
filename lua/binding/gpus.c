/* What tycho.cuda is made of. A GPU is given by its number. */
#include "binding.h"

#include "ops/elementwise.h"

#include <string.h>

static const char KERNEL[] = "tycho.cuda.Kernel";

typedef struct {
  ty_gpu_kernel kernel;
  int gpu;
} script_kernel;

/* Opens the GPU that argument 1 numbers. */
static int check_gpu(lua_State *L, ty_binding *b, const char *word) {
  lua_Integer index = luaL_checkinteger(L, 1);
  if (b->engine.gpus->open(&b->engine, (int)TY_MAX(-1, TY_MIN(index, INT16_MAX))) != TY_OK)
    ty_lua_fail(L, b, word, "cuda:%lld is not available: %s", (long long)index, ty_last_error());
  return (int)index;
}

/* gpu_count() -> the count, and what is missing if that is 0 */
static int gpu_count(lua_State *L) {
  int count = 0;
  char missing[1024] = "";
  if (ty_lua_enter(L)->engine.gpus->count(&count) != TY_OK)
    (void)snprintf(missing, sizeof missing, "%s", ty_last_error());
  lua_pushinteger(L, count);
  lua_pushstring(L, count ? NULL : missing);
  return 2;
}

/* gpus_opened() -> bit n is set if this state has used GPU n */
static int gpus_opened(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)ty_lua_enter(L)->engine.gpu.opened);
  return 1;
}

/* gpu_facts(gpu): it does not open the GPU, which would cost memory there. */
static int gpu_facts(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_Integer index = luaL_checkinteger(L, 1);
  int count = 0;
  if (b->engine.gpus->count(&count) != TY_OK || index < 0 || index >= count) check_gpu(L, b, NULL);
  const ty_gpu_facts *facts = b->engine.gpus->facts((int)index);
  lua_createtable(L, 0, 5);
  lua_pushstring(L, facts->name);
  lua_setfield(L, -2, "name");
  ty_lua_set_integer(L, "major", facts->major);
  ty_lua_set_integer(L, "minor", facts->minor);
  ty_lua_set_integer(L, "multi_processor_count", facts->processors);
  ty_lua_set_integer(L, "total_memory", (lua_Integer)facts->total);
  return 1;
}

/* gpu_usage(gpu [, reset_peak]) -> allocated, peak, reserved */
static int gpu_usage(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_gpu_usage *usage = b->engine.gpus->usage(&b->engine, check_gpu(L, b, NULL));
  if (lua_toboolean(L, 2)) usage->peak = usage->allocated;
  lua_pushinteger(L, (lua_Integer)usage->allocated);
  lua_pushinteger(L, (lua_Integer)usage->peak);
  lua_pushinteger(L, (lua_Integer)usage->reserved);
  return 3;
}

static int gpu_synchronize(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  int gpu = check_gpu(L, b, "synchronize");
  TY_LUA_TRY(L, b, "synchronize", b->engine.gpus->synchronize(&b->engine, gpu));
  return 0;
}

static int gpu_empty_cache(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  int gpu = check_gpu(L, b, "empty_cache");
  ty_lua_collect(L, b);
  TY_LUA_TRY(L, b, "empty_cache", b->engine.gpus->empty_cache(&b->engine, gpu));
  return 0;
}

/* gpu_compile(gpu, source, name) -> the kernel, and for each parameter "read", "written", "int", "float", "bool" or
   "other" */
static int gpu_compile(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  int gpu = check_gpu(L, b, "compile");
  const char *source = luaL_checkstring(L, 2), *name = luaL_checkstring(L, 3);
  script_kernel *made = lua_newuserdatauv(L, sizeof *made, 0);
  made->gpu = gpu;
  TY_LUA_TRY(L, b, "compile", b->engine.gpus->compile(&made->kernel, &b->engine, gpu, source, name));
  luaL_setmetatable(L, KERNEL);
  lua_createtable(L, made->kernel.count, 0);
  for (int i = 0; i < made->kernel.count; i++) {
    static const char *const categories[] = {"bool", "int", "float"};
    ty_gpu_param param = made->kernel.params[i];
    const char *scalar = param.dtype < 0 ? "other" : categories[ty_dtype_category(param.dtype)];
    lua_pushstring(L, !param.is_pointer ? scalar : param.is_const ? "read" : "written");
    lua_rawseti(L, -2, i + 1);
  }
  return 2;
}

static ty_status read_pointer(ty_element *out, ty_tensor *tensor, ty_gpu_param param, int gpu) {
  if (!tensor) return ty_fail(TY_EVALUE, "expected Tensor");
  TY_TRY(ty_expect_device("a tensor", tensor, (ty_device){TY_CUDA, (int16_t)gpu}));
  if (param.dtype >= 0 && tensor->dtype != (ty_dtype)param.dtype)
    return ty_fail(TY_EVALUE, "the kernel takes %s here, got %s", ty_dtype_name(param.dtype),
                   ty_dtype_name(tensor->dtype));
  if (!tensor->contiguous) return ty_fail(TY_EVALUE, "expected a contiguous tensor: pass x:contiguous()");
  ty_array array;
  TY_TRY(param.is_const ? ty_read(&array, tensor) : ty_write(&array, tensor));
  out->integer = array.numel ? (int64_t)(uintptr_t)array.data : 0;
  return TY_OK;
}

static ty_status read_scalar(ty_element *out, lua_State *L, int index, ty_gpu_param param) {
  if (param.dtype < 0) return ty_fail(TY_EVALUE, "the kernel's type for it is no number");
  ty_value value = lua_isinteger(L, index)  ? ty_int(lua_tointeger(L, index))
                   : lua_isnumber(L, index) ? ty_float(lua_tonumber(L, index))
                                            : ty_bool(lua_toboolean(L, index));
  int bits = 8 * ty_dtype_size(param.dtype);
  if (!param.is_unsigned)
    TY_TRY(ty_check_fits(value, param.dtype));
  else if (value.integer < 0 || (bits < 64 && value.integer >> bits))
    return ty_fail(TY_EVALUE, "an unsigned integer of %d bits cannot hold %" PRId64, bits, value.integer);
  ty_element_store(out, param.dtype, value);
  return TY_OK;
}

static void read_sizes(int64_t out[3], lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  for (int i = 0; i < 3; i++) {
    out[i] = lua_rawgeti(L, index, i + 1) == LUA_TNIL ? 1 : lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
}

/* gpu_launch(kernel, word, grid, block, shared, ...) */
static int gpu_launch(lua_State *L) {
  enum { FIRST = 6 };
  ty_binding *b = ty_lua_enter(L);
  const script_kernel *self = luaL_checkudata(L, 1, KERNEL);
  const char *word = luaL_checkstring(L, 2);
  ty_gpu_launch how = {.shared = luaL_checkinteger(L, 5)};
  read_sizes(how.grid, L, 3);
  read_sizes(how.block, L, 4);
  luaL_checkstack(L, TY_MAX_GPU_PARAMS, NULL);
  ty_element arguments[TY_MAX_GPU_PARAMS];
  void *values[TY_MAX_GPU_PARAMS];
  for (int i = 0; i < self->kernel.count; i++) {
    ty_gpu_param param = self->kernel.params[i];
    ty_status status = param.is_pointer
                           ? read_pointer(&arguments[i], ty_lua_to_tensor(L, b, FIRST + i), param, self->gpu)
                           : read_scalar(&arguments[i], L, FIRST + i, param);
    if (status != TY_OK) ty_lua_fail(L, b, word, "argument %d: %s", i + 1, ty_last_error());
    values[i] = &arguments[i];
  }
  TY_LUA_TRY(L, b, word, b->engine.gpus->launch(&b->engine, self->gpu, &self->kernel, &how, values));
  return 0;
}

void ty_lua_open_gpus(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {
      {"gpu_count", gpu_count},     {"gpus_opened", gpus_opened},         {"gpu_facts", gpu_facts},
      {"gpu_usage", gpu_usage},     {"gpu_synchronize", gpu_synchronize}, {"gpu_empty_cache", gpu_empty_cache},
      {"gpu_compile", gpu_compile}, {"gpu_launch", gpu_launch},           {0}};
  ty_lua_add_functions(L, b, functions);
  luaL_newmetatable(L, KERNEL);
  lua_pop(L, 1);
}
