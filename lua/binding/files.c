/* Open files, as values that a `<close>` variable closes. tycho/io/file.lua describes their methods. */
#include "files.h"

#include "transforms/batch.h"

#define INPUT "tycho.input"
#define OUTPUT "tycho.output"

/* Adds to the metatable on top of the stack. */
static void set_release(lua_State *L, lua_CFunction release) {
  lua_pushcfunction(L, release);
  lua_setfield(L, -2, "__close");
  lua_pushcfunction(L, release); /* a coroutine that dies of an error closes nothing */
  lua_setfield(L, -2, "__gc");
}

static void *push_zeroed(lua_State *L, size_t size) { return memset(lua_newuserdatauv(L, size, 0), 0, size); }

void *ty_lua_push_guard(lua_State *L, size_t size, lua_CFunction release) {
  void *memory = push_zeroed(L, size);
  lua_createtable(L, 0, 2);
  set_release(L, release);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return memory;
}

int ty_lua_push_outcome(lua_State *L, ty_status status) {
  if (status == TY_OK) {
    lua_pushboolean(L, true);
    return 1;
  }
  lua_pushnil(L);
  lua_pushstring(L, ty_last_error());
  return 2;
}

int ty_lua_give_outcome(lua_State *L, ty_binding *b, ty_status status, ty_tensor *tensor) {
  if (status != TY_OK) return ty_lua_push_outcome(L, status);
  ty_lua_give(L, b, &tensor->object);
  return 1;
}

ty_tensor *ty_lua_check_host_tensor(lua_State *L, ty_binding *b, int index) {
  ty_tensor *tensor = ty_lua_to_tensor(L, b, index);
  luaL_argcheck(L, tensor && tensor->device.kind == TY_CPU, index, "expected a CPU tensor");
  TY_LUA_TRY(L, b, NULL, ty_batch_check_current(tensor));
  return tensor;
}

/* Input. */

ty_infile *ty_lua_check_input(lua_State *L) {
  ty_infile *input = luaL_checkudata(L, 1, INPUT);
  luaL_argcheck(L, input->open, 1, "the file is closed");
  return input;
}

static int close_input(lua_State *L) {
  ty_infile_close(luaL_checkudata(L, 1, INPUT));
  return 0;
}

/* open_input(path) -> the input */
static int open_input(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  ty_infile *input = push_zeroed(L, sizeof *input);
  luaL_setmetatable(L, INPUT);
  ty_status status = ty_infile_open(input, path);
  if (status == TY_OK) return 1;
  ty_infile_close(input);
  return ty_lua_push_outcome(L, status);
}

static int input_size(lua_State *L) {
  lua_pushinteger(L, ty_lua_check_input(L)->size);
  return 1;
}

static int input_crc(lua_State *L) {
  lua_pushinteger(L, ty_lua_check_input(L)->crc);
  return 1;
}

static int input_seek(lua_State *L) {
  static const char *const codings[] = {"plain", "stored", "deflated", NULL};
  return ty_lua_push_outcome(L, ty_infile_seek(ty_lua_check_input(L), luaL_checkinteger(L, 2), luaL_checkinteger(L, 3),
                                               (ty_infile_coding)luaL_checkoption(L, 4, "plain", codings)));
}

static int input_read(lua_State *L) {
  size_t bytes = (size_t)luaL_checkinteger(L, 2), got;
  luaL_Buffer buffer;
  ty_infile *input = ty_lua_check_input(L);
  ty_status status = ty_infile_read_some(&got, input, luaL_buffinitsize(L, &buffer, bytes), bytes);
  if (status != TY_OK) return ty_lua_push_outcome(L, status);
  luaL_pushresultsize(&buffer, got);
  return 1;
}

static int input_tensor(lua_State *L) {
  enum { DTYPE = 2, SHAPE, SWAPPED, UNSIGNED_SIZE };
  ty_binding *b = ty_lua_enter(L);
  ty_infile *input = ty_lua_check_input(L);
  const ty_dtype *dtype = ty_lua_test(L, b, DTYPE, TY_LUA_DTYPE);
  luaL_argexpected(L, dtype, DTYPE, "dtype");
  luaL_argexpected(L, lua_istable(L, SHAPE) && lua_rawlen(L, SHAPE) <= TY_MAX_DIMS, SHAPE, "shape");
  lua_Integer unsigned_size = luaL_optinteger(L, UNSIGNED_SIZE, 0);
  luaL_argcheck(L, unsigned_size >= 0 && unsigned_size <= ty_dtype_size(*dtype), UNSIGNED_SIZE, "out of range");
  ty_stored_tensor stored = {
      *dtype, {.ndim = (int)lua_rawlen(L, SHAPE)}, lua_toboolean(L, SWAPPED), (int)unsigned_size};
  for (int i = 0; i < stored.shape.ndim; i++) {
    lua_rawgeti(L, SHAPE, i + 1);
    stored.shape.size[i] = lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  ty_tensor *tensor;
  ty_status status;
  TY_LUA_RETRY(L, b, status, ty_infile_tensor(&tensor, input, &b->engine, &stored));
  return ty_lua_give_outcome(L, b, status, tensor);
}

/* Output. */

ty_outfile *ty_lua_check_output(lua_State *L) {
  ty_outfile *output = luaL_checkudata(L, 1, OUTPUT);
  luaL_argcheck(L, output->stream, 1, "the file is closed");
  return output;
}

static int close_output(lua_State *L) {
  ty_outfile_close(luaL_checkudata(L, 1, OUTPUT));
  return 0;
}

/* open_output(path) -> the output */
static int open_output(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  ty_outfile *output = push_zeroed(L, sizeof *output);
  luaL_setmetatable(L, OUTPUT);
  ty_status status = ty_outfile_open(output, path);
  return status == TY_OK ? 1 : ty_lua_push_outcome(L, status);
}

static int output_size(lua_State *L) {
  lua_pushinteger(L, ty_lua_check_output(L)->size);
  return 1;
}

static int output_crc(lua_State *L) {
  lua_pushinteger(L, ty_lua_check_output(L)->crc);
  return 1;
}

static int output_write(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_outfile *output = ty_lua_check_output(L);
  if (lua_type(L, 2) == LUA_TSTRING)
    return ty_lua_push_outcome(L, ty_outfile_write(output, lua_tostring(L, 2), lua_rawlen(L, 2)));
  ty_tensor *tensor = ty_lua_check_host_tensor(L, b, 2);
  ty_status status;
  TY_LUA_RETRY(L, b, status, ty_outfile_tensor(output, tensor));
  int results = ty_lua_push_outcome(L, status);
  lua_pushboolean(L, status != TY_EIO);
  return results + 1;
}

static int output_patch(lua_State *L) {
  size_t bytes;
  const char *data = luaL_checklstring(L, 3, &bytes);
  return ty_lua_push_outcome(L, ty_outfile_patch(ty_lua_check_output(L), luaL_checkinteger(L, 2), data, bytes));
}

static int output_begin_member(lua_State *L) {
  return ty_lua_push_outcome(L, ty_outfile_begin_member(ty_lua_check_output(L), lua_toboolean(L, 2)));
}

static int output_end_member(lua_State *L) {
  return ty_lua_push_outcome(L, ty_outfile_end_member(ty_lua_check_output(L)));
}

static int output_commit(lua_State *L) { return ty_lua_push_outcome(L, ty_outfile_commit(ty_lua_check_output(L))); }

static void define_class(lua_State *L, ty_binding *b, const char *name, lua_CFunction release,
                         const luaL_Reg *methods) {
  luaL_newmetatable(L, name);
  set_release(L, release);
  lua_newtable(L);
  ty_lua_add_functions(L, b, methods);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}

void ty_lua_open_files(lua_State *L, ty_binding *b) {
  static const luaL_Reg input_methods[] = {{"size", input_size}, {"crc", input_crc},       {"seek", input_seek},
                                           {"read", input_read}, {"tensor", input_tensor}, {0}};
  static const luaL_Reg output_methods[] = {{"size", output_size},
                                            {"crc", output_crc},
                                            {"write", output_write},
                                            {"patch", output_patch},
                                            {"begin_member", output_begin_member},
                                            {"end_member", output_end_member},
                                            {"commit", output_commit},
                                            {0}};
  define_class(L, b, INPUT, close_input, input_methods);
  define_class(L, b, OUTPUT, close_output, output_methods);
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"open_input", open_input}, {"open_output", open_output}, {0}});
  ty_lua_open_formats(L, b);
  ty_lua_open_csv(L, b);
}
