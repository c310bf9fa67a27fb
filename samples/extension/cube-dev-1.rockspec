-- In this folder: luarocks --lua-version 5.4 make TYCHO_INCDIR=DIR, with the folder that `tycho info` gives for tycho.h.
rockspec_format = "3.0"
package = "cube"
version = "dev-1"
source = { url = "git+file://." }
description = { summary = "A sample C extension for Tycho", license = "MIT" }

dependencies = { "lua >= 5.4, < 5.5", "tycho" }
external_dependencies = { TYCHO = { header = "tycho.h" } }

build = {
  type = "builtin",
  modules = {
    cube = "cube.lua",
    cube_kernels = { sources = { "cube.c" }, incdirs = { "$(TYCHO_INCDIR)" } },
  },
}
