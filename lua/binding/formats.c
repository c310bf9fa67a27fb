/* The binary file formats of core/io. */
#include "files.h"

#include "io/idx.h"
#include "io/image.h"
#include "io/safetensors.h"

/* write_safetensors_header(output, names, tensors [, tree]) -> true */
static int write_safetensors_header(lua_State *L) {
  enum { NAMES = 2, TENSORS, TREE };
  ty_binding *b = ty_lua_enter(L);
  ty_outfile *output = ty_lua_check_output(L);
  luaL_checktype(L, NAMES, LUA_TTABLE);
  luaL_checktype(L, TENSORS, LUA_TTABLE);
  const char *tree = luaL_optstring(L, TREE, NULL);
  size_t count = lua_rawlen(L, NAMES);
  ty_named_tensor *tensors = lua_newuserdatauv(L, count * sizeof *tensors, 0);
  ty_lua_focus(L, b);
  for (size_t i = 0; i < count; i++) { /* the two tables keep what is borrowed here */
    luaL_argcheck(L, lua_rawgeti(L, NAMES, (lua_Integer)i + 1) == LUA_TSTRING, NAMES, "expected strings");
    lua_rawgeti(L, TENSORS, (lua_Integer)i + 1);
    tensors[i] = (ty_named_tensor){lua_tostring(L, -2), ty_lua_to_tensor(L, b, -1)};
    if (!tensors[i].tensor) ty_lua_fail(L, b, "save", "expected Tensor, got %s", ty_lua_type_name(L, b, -1));
    lua_pop(L, 2);
  }
  return ty_lua_push_outcome(L, ty_safetensors_write_header(output, tensors, count, tree));
}

static int release_archive(lua_State *L) {
  ty_archive_clear(lua_touserdata(L, 1));
  return 0;
}

/* read_safetensors_header(input) -> { name, dtype, shape } for each tensor that follows, and the tree if there is one
 */
static int read_safetensors_header(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_infile *input = ty_lua_check_input(L);
  ty_archive *archive = ty_lua_push_guard(L, sizeof *archive, release_archive);
  ty_status status = ty_safetensors_read_header(archive, input);
  if (status != TY_OK) return ty_lua_push_outcome(L, status);
  lua_createtable(L, (int)archive->count, 0);
  for (size_t i = 0; i < archive->count; i++) {
    const ty_archive_entry *entry = &archive->entries[i];
    lua_createtable(L, 0, 3);
    lua_pushstring(L, entry->name);
    lua_setfield(L, -2, "name");
    ty_lua_push_value(L, b, &(ty_value){.tag = TY_V_DTYPE, .dtype = entry->stored.dtype});
    lua_setfield(L, -2, "dtype");
    ty_lua_push_shape(L, b, entry->stored.shape.ndim, entry->stored.shape.size);
    lua_setfield(L, -2, "shape");
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  if (!archive->tree) return 1;
  lua_pushlstring(L, archive->tree, archive->tree_length);
  return 2;
}

/* read_idx(input) -> a tensor */
static int read_idx(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_infile *input = ty_lua_check_input(L);
  ty_tensor *tensor;
  ty_status status;
  TY_LUA_RETRY(L, b, status, ty_idx_read(&tensor, &b->engine, input));
  return ty_lua_give_outcome(L, b, status, tensor);
}

/* read_image(input, channels, upright) -> a tensor */
static int read_image(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_infile *input = ty_lua_check_input(L);
  lua_Integer channels = luaL_checkinteger(L, 2);
  luaL_argcheck(L, channels >= 0 && channels <= 4, 2, "out of range");
  ty_tensor *tensor;
  ty_status status;
  TY_LUA_RETRY(L, b, status, ty_image_read(&tensor, &b->engine, input, (int)channels, lua_toboolean(L, 3)));
  return ty_lua_give_outcome(L, b, status, tensor);
}

/* write_png(output, pixels) -> true */
static int write_png(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  return ty_lua_push_outcome(L, ty_png_write(ty_lua_check_output(L), ty_lua_check_host_tensor(L, b, 2)));
}

void ty_lua_open_formats(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"write_safetensors_header", write_safetensors_header},
                                       {"read_safetensors_header", read_safetensors_header},
                                       {"read_idx", read_idx},
                                       {"read_image", read_image},
                                       {"write_png", write_png},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
  lua_pushinteger(L, TY_MAX_HEADER_BYTES);
  lua_setfield(L, -2, "max_header_bytes");
}
