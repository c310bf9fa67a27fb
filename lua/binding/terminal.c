/* What progress bars and the REPL ask about a terminal. */
#include "binding.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* terminal_width(file): its columns, or nil if it is anything but an open terminal. */
static int terminal_width(lua_State *L) {
  enum { USUAL_WIDTH = 80 };
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  int descriptor = stream && stream->closef ? fileno(stream->f) : -1;
  struct winsize size;
  if (!isatty(descriptor))
    lua_pushnil(L);
  else
    lua_pushinteger(L, ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_WIDTH);
  return 1;
}

/* terminal_height(): the rows of standard output, or nil if it has none. */
static int terminal_height(lua_State *L) {
  struct winsize size;
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) return 0;
  lua_pushinteger(L, size.ws_row);
  return 1;
}

void ty_lua_open_terminal(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(
      L, b, (const luaL_Reg[]){{"terminal_width", terminal_width}, {"terminal_height", terminal_height}, {0}});
}
