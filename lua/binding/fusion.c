/* What tycho.fuse needs of the engine besides its mode. */
#include "transforms/fusion.h"
#include "binding.h"

enum { SETTLED_AT_ONCE = 16 };

static void settle_some(lua_State *L, ty_binding *b, ty_tensors tensors) {
  if (ty_settle(tensors) == TY_OK) return;
  ty_lua_collect(L, b); /* memory may be held by tensors that are unreachable */
  TY_LUA_TRY(L, b, "fuse", ty_settle(tensors));
}

/* settle(...): evaluates the pending tensors among the values. The intermediates that were never written hold on to
   their operands until they are collected, so they hasten the collector as if they had been. */
static int settle(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *tensors[SETTLED_AT_ONCE];
  for (int index = 1, top = lua_gettop(L); index <= top;) {
    int count = 0;
    while (index <= top && count < SETTLED_AT_ONCE) tensors[count++] = ty_lua_to_tensor(L, b, index++);
    settle_some(L, b, (ty_tensors){count, tensors});
  }
  b->pacer.trigger -= TY_MIN(b->pacer.trigger, b->engine.fusion.spared);
  b->engine.fusion.spared = 0;
  return 0;
}

/* fusion_floor([elements]) -> the floor before */
static int fusion_floor(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_Integer before = b->engine.fusion.floor, floor = luaL_optinteger(L, 1, before);
  luaL_argcheck(L, floor >= 1 && floor <= INT32_MAX, 1, "out of range");
  b->engine.fusion.floor = floor;
  lua_pushinteger(L, before);
  return 1;
}

/* fuse_op(op) */
static int fuse_op(lua_State *L) {
  ty_lua_check_op(L, ty_lua_enter(L), 1)->fuses = true;
  return 0;
}

void ty_lua_open_fusion(lua_State *L, ty_binding *b) {
  lua_pushinteger(L, TY_MODE_FUSE);
  lua_setfield(L, -2, "FUSE");
  ty_lua_add_functions(
      L, b, (const luaL_Reg[]){{"settle", settle}, {"fusion_floor", fusion_floor}, {"fuse_op", fuse_op}, {0}});
}
