#include "binding.h"
void ty_lua_open_function(lua_State *L, ty_binding *b) { (void)L, (void)b; }
