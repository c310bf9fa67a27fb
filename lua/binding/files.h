/* What the bindings of core/io share. Each of their functions returns nil and the cause when a file is at fault, and
   leaves it to Tycho's Lua files to check the arguments and to word the error. */
#ifndef TY_BINDING_FILES_H
#define TY_BINDING_FILES_H

#include "binding.h"

#include "io/input.h"
#include "io/output.h"

/* The open file that is the first argument. */
ty_infile *ty_lua_check_input(lua_State *L);
ty_outfile *ty_lua_check_output(lua_State *L);
/* The CPU tensor at `index`. */
ty_tensor *ty_lua_check_host_tensor(lua_State *L, ty_binding *b, int index);

/* Returns, from a function of the binding, true or else nil and the cause. */
int ty_lua_push_outcome(lua_State *L, ty_status status);
/* The same with a tensor, whose reference it takes, for true. */
int ty_lua_give_outcome(lua_State *L, ty_binding *b, ty_status status, ty_tensor *tensor);

/* Sets `status` by a call that needs memory. If that is out, the call is made once more with the garbage gone. */
#define TY_LUA_RETRY(L, b, status, call)                                                                               \
  do {                                                                                                                 \
    ty_lua_focus(L, b);                                                                                                \
    (status) = (call);                                                                                                 \
    if ((status) != TY_ENOMEM) break;                                                                                  \
    ty_lua_collect(L, b);                                                                                              \
    (status) = (call);                                                                                                 \
  } while (0)

void ty_lua_open_formats(lua_State *L, ty_binding *b);
void ty_lua_open_csv(lua_State *L, ty_binding *b);

#endif
