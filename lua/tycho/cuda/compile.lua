-- tycho.cuda.compile. A kernel becomes an op whose schema follows its parameters. So the engine knows what it writes,
-- transforms see it, and a derivative that reaches it is an error.
local core = require "tycho.core"
local declare = require "tycho.library.declare"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local SCHEMA_TYPES = { read = "Tensor", int = "int", float = "float", bool = "bool" }

---The ops so far, by name and source.
---@type table<string, tycho.Op>
local compiled = {}
---How many of them have each name.
---@type table<string, integer>
local namesakes = {}

---@param name string
---@param kinds string[]
---@return string parameters
---@return integer first_tensor its position
local function parameters_of(name, kinds)
  local parameters, written, first_tensor = {}, 0, nil
  for position, kind in ipairs(kinds) do
    if kind == "other" then
      errors.raise("compile: parameter %d of '%s' is neither a pointer nor a number", position, name)
    end
    if kind == "written" then written = written + 1 end
    if kind == "read" or kind == "written" then first_tensor = first_tensor or position end
    parameters[position] = ("%s arg%d"):format(SCHEMA_TYPES[kind] or ("Tensor(%c!)"):format(96 + written), position)
  end
  if not first_tensor then errors.raise("compile: '%s' has no pointer among its parameters", name) end
  return table.concat(parameters, ", "), first_tensor --[[@as integer]]
end

---@param source string
---@param name string
---@return tycho.Op
local function new_op(source, name)
  local opened, home = core.gpus_opened(), 0
  while opened ~= 0 and opened >> home & 1 == 0 do home = home + 1 end
  local kernel, kinds = core.gpu_compile(home, source, name)
  local kernels = { [home] = kernel }
  local parameters, first_tensor = parameters_of(name, kinds)
  namesakes[name] = (namesakes[name] or 0) + 1
  local word = "cuda_kernel::" .. name .. (namesakes[name] > 1 and ".v" .. namesakes[name] or "")

  local function launch(...)
    local grid, block, shared = select(#kinds + 1, ...)
    if #grid > 3 or #block > 3 then errors.raise("'grid' and 'block' have at most 3 sizes") end
    -- A tensor on the CPU is refused by the launch, which names both devices.
    local gpu = math.tointeger(select(first_tensor, ...).device:match "%d+") or home
    kernels[gpu] = kernels[gpu] or core.gpu_compile(gpu, source, name)
    core.gpu_launch(kernels[gpu], word, grid, block, shared, ...)
  end

  local schema = ("%s(%s, *, int[1] grid, int[1] block, int shared=0) -> ()"):format(word, parameters)
  return declare.op(schema, { forward = launch }, core.locate(), {})
end

local read = signature("compile", "source: string, name: string")

---Compiles CUDA C, and returns its `extern "C" __global__` function `name`, to be called as
---`kernel(arguments..., { grid = blocks, block = threads, shared = bytes })`.
---@param ... any source, name
---@return tycho.Op
return function(...)
  local source, name = read(...)
  if not name:find "^[%a_][%w_]*$" then
    errors.raise("compile: argument 2 'name': expected an identifier, got %q", name)
  end
  if source:find "\0" then errors.raise("compile: argument 1 'source': it holds a zero byte") end
  local key = name .. "\n" .. source
  compiled[key] = compiled[key] or new_op(source, name)
  return compiled[key]
end
