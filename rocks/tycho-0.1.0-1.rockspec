rockspec_format = "3.0"
package = "tycho"
version = "0.1.0-1"

-- `./dev dist` makes this archive, and a source rock that holds it.
source = { url = "tycho-0.1.0.tar.gz" }

description = {
  summary = "Tensors, automatic differentiation and neural networks",
  detailed = "A tensor engine for Lua 5.4, with a C core and PyTorch's semantics.",
  license = "MIT",
  labels = { "math", "machine-learning" },
}

dependencies = { "lua >= 5.4, < 5.5" }

-- OpenBLAS is opened at run time, and only the factorisations of tycho.linalg cannot do without it.
external_dependencies = {
  CUDA = {}, -- optional, so no file is asked for; this lets luarocks take CUDA_DIR
  EDIT = { header = "histedit.h", library = "edit" },
  JANSSON = { header = "jansson.h", library = "jansson" },
  STB = { header = "stb/stb_image.h" },
  ZLIB = { header = "zlib.h", library = "z" },
}

build = {
  type = "cmake",
  variables = {
    LUA = "$(LUA)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CUDA_DIR = "$(CUDA_DIR)",
    EDIT_INCDIR = "$(EDIT_INCDIR)",
    EDIT_LIBDIR = "$(EDIT_LIBDIR)",
    JANSSON_INCDIR = "$(JANSSON_INCDIR)",
    JANSSON_LIBDIR = "$(JANSSON_LIBDIR)",
    STB_INCDIR = "$(STB_INCDIR)",
    ZLIB_ROOT = "$(ZLIB_DIR)",
    LUADIR = "$(LUADIR)",
    LIBDIR = "$(LIBDIR)",
    BINDIR = "$(BINDIR)",
  },
  copy_directories = {},
}

test = { type = "command", command = "./dev", flags = { "test" } }
