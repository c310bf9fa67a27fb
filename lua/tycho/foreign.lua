-- What to write for the names of PyTorch, NumPy and Matplotlib that Tycho does not have.
local errors = require "tycho.errors"

local TYPED = "write tycho.tensor(data, { dtype = tycho.%s })"
local SEVERAL = "several results come one after the other, as in `local values, indices = x:max(1)`"

---@type table<string, table<string, string>>
local ADVICE = {
  tensor = {
    numpy = "x:tolist() gives its values as Lua tables, and tycho.io.write_npy writes them for NumPy",
    astype = "write x:to(tycho.float32)",
    type = "read x.dtype, or convert with x:to(tycho.float32)",
    copy = "write x:clone()",
    is_cuda = 'write x.device ~= "cpu"',
    values = SEVERAL,
    indices = SEVERAL,
  },
  tycho = {
    array = "write tycho.tensor { 1, 2, 3 }",
    from_numpy = "tycho.tensor takes Lua tables, and tycho.io.read_npy reads NumPy's files",
    device = 'a device is a string, as in x:to("cuda")',
    Tensor = "tycho.tensor makes one, and tycho.is_tensor(x) tests for one",
    FloatTensor = TYPED:format "float32",
    DoubleTensor = TYPED:format "float64",
    LongTensor = TYPED:format "int64",
    Size = "a shape is a sequence, as in x.shape == { 2, 3 }",
    compile = "tycho.fuse(f) fuses the elementwise ops of a function",
  },
  ["tycho.plot"] = {
    plot = "write tycho.plot.line",
    hist = "write tycho.plot.histogram",
    imshow = "write tycho.plot.image",
  },
}

---The end of a message that says that `owner` has no `name`: advice, else the nearest key of the tables.
---@param owner string "tensor", or a namespace
---@param name any
---@param ... table<any, any>
---@return string
return function(owner, name, ...)
  local advice = ADVICE[owner] and ADVICE[owner][name]
  return advice and ": " .. advice or errors.suggest(name, ...)
end
