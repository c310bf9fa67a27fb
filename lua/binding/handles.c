/* The Lua values of the engine's objects. A handle is a userdata that names a slot, which owns the object. It has no
   finalizer, since those cost more than a small op and keep garbage for a further cycle: it sits in a weak table,
   which also gives an object the same handle every time, and a sweep releases the slots whose entries are gone. */
#include "binding.h"

#include <stdlib.h>

/* Under the address sanitizer, a handle that was wrongly thought unreachable raises an error when it is used. */
#ifdef __SANITIZE_ADDRESS__
#define RECYCLING false
#else
#define RECYCLING true
#endif

ty_tensor *ty_lua_check_tensor(lua_State *L, ty_binding *b, const char *word, int index, const char *name) {
  ty_tensor *tensor = ty_lua_to_tensor(L, b, index);
  if (!tensor) ty_lua_bad_argument(L, b, word, index, name, "Tensor");
  return tensor;
}

static bool grow_slots(ty_binding *b) {
  if (b->slot_capacity > INT32_MAX / 2) return false;
  uint32_t capacity = TY_MAX(2 * b->slot_capacity, 256U);
  ty_slot *slots = realloc(b->slots, capacity * sizeof *slots);
  if (slots) b->slots = slots;
  uint32_t *used = slots ? realloc(b->used, capacity * sizeof *used) : NULL;
  if (!used) return false;
  b->used = used;
  b->slot_capacity = capacity;
  return true;
}

/* Moves a reference into a free slot. False if memory is out. */
static bool take_slot(ty_binding *b, ty_object *object) {
  uint32_t index = b->free_slot;
  if (index) {
    b->free_slot = b->slots[index].next_free;
  } else {
    if (b->slot_count + 1 >= b->slot_capacity && !grow_slots(b)) return false;
    index = ++b->slot_count; /* slot 0 means none */
    b->slots[index] = (ty_slot){0};
  }
  b->slots[index].object = object;
  b->slots[index].stamp = ++b->stamp;
  b->used[b->used_count++] = object->slot = index;
  return true;
}

static void release_slot(ty_binding *b, uint32_t index, bool recyclable) {
  ty_slot *slot = &b->slots[index];
  ty_object *object = slot->object;
  slot->object = NULL;
  slot->generation++;
  slot->recyclable = recyclable && object->type == &ty_tensor_class;
  slot->next_free = b->free_slot;
  b->free_slot = index;
  object->slot = 0;
  ty_object_release(object);
}

static ty_lua_kept metatable_of(const ty_object *object) {
  return object->type == &ty_tensor_class        ? TY_LUA_TENSOR
         : object->type == &ty_node_object_class ? TY_LUA_NODE
                                                 : TY_LUA_GENERATOR;
}

/* Pushes the userdata that the weak table has for a slot, or returns NULL and pushes nothing. */
static ty_handle *push_existing(lua_State *L, const ty_binding *b, uint32_t index) {
  ty_lua_push_kept(L, b, TY_LUA_HANDLES);
  if (lua_rawgeti(L, -1, index) == LUA_TNIL) {
    lua_pop(L, 2);
    return NULL;
  }
  lua_replace(L, -2);
  return lua_touserdata(L, -1);
}

static void push_new(lua_State *L, ty_binding *b, ty_object *object) {
  uint32_t index = object->slot;
  b->slots[index].newborn = true; /* making the userdata may set off a sweep */
  ty_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  if (TY_UNLIKELY(b->mirrored)) ty_lua_unmirror(b);
  *handle = (ty_handle){index, ++b->slots[index].generation};
  b->slots[index].handle = handle;
  ty_lua_push_kept(L, b, metatable_of(object));
  lua_setmetatable(L, -2);
  ty_lua_push_kept(L, b, TY_LUA_HANDLES);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, index);
  lua_pop(L, 1);
  b->slots[index].newborn = false;
}

void ty_lua_give(lua_State *L, ty_binding *b, ty_object *object) {
  if (!object) {
    lua_pushnil(L);
    return;
  }
  if (object->slot) {
    object->refs--; /* the slot has its own */
    const ty_handle *handle = push_existing(L, b, object->slot);
    if (handle && handle->generation == b->slots[object->slot].generation) return;
    lua_pop(L, handle != NULL);
  } else if (!take_slot(b, object)) {
    ty_object_release(object);
    ty_lua_fail(L, b, NULL, "out of memory");
  } else if (b->slots[object->slot].recyclable && object->type == &ty_tensor_class) {
    ty_handle *handle = push_existing(L, b, object->slot);
    if (handle) handle->generation = b->slots[object->slot].generation;
    if (handle) return;
  }
  push_new(L, b, object);
}

ty_tensor *ty_lua_recall(ty_binding *b, uint32_t slot, uint64_t serial) {
  ty_object *object = slot ? b->slots[slot].object : NULL;
  if (!object || object->serial != serial || !push_existing(b->spare, b, slot)) return NULL;
  lua_pop(b->spare, 1);
  return (ty_tensor *)object;
}

void ty_lua_sweep(ty_binding *b) {
  lua_State *L = b->spare;
  enum { BATCH = LUA_MINSTACK / 2 }; /* entries between pops */
  uint32_t kept = 0;
  ty_lua_push_kept(L, b, TY_LUA_HANDLES);
  int table = lua_gettop(L);
  for (uint32_t i = 0; i < b->used_count; i++) {
    uint32_t index = b->used[i];
    bool alive = lua_rawgeti(L, table, index) != LUA_TNIL || b->slots[index].newborn;
    if (i % BATCH == BATCH - 1) lua_settop(L, table);
    b->slots[index].newborn = false;
    if (alive)
      b->used[kept++] = index;
    else
      release_slot(b, index, false);
  }
  lua_settop(L, table - 1);
  b->used_count = kept;
}

void ty_lua_release_since(ty_binding *b, uint64_t stamp) {
  while (b->used_count && b->slots[b->used[b->used_count - 1]].stamp > stamp)
    release_slot(b, b->used[--b->used_count], RECYCLING);
}
