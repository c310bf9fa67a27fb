-- Whole Jacobians: one product with a unit vector for each row or column, all under one vmap.
local core = require "tycho.core"
local errors = require "tycho.errors"
local grad = require "tycho.func.grad"
local jvp = require "tycho.func.jvp"
local ops = require("tycho.ops.builtin").ops
local shaped = require "tycho.func.shaped"
local signature = require "tycho.signature"
local tree = require "tycho.func.tree"
local vmap = require "tycho.func.vmap"

local jacobian = {}

---`f` as a function of the arguments that `argnums` names, and those arguments.
---@param name string
---@param f function
---@param argnums (integer|integer[])?
---@param args table with `n`
---@return function
---@return table
local function narrowed(name, f, argnums, args)
  local positions, chosen = grad.positions(name, argnums or 1, args.n), {}
  for i, position in ipairs(positions) do
    shaped.check(name, "argument " .. position, args[position])
    chosen[i] = args[position]
  end
  if not tree.flatten(chosen)[1] then errors.raise("%s: expected at least one tensor to differentiate by", name) end
  return function(...)
    local given = table.move(args, 1, args.n, 1, {})
    for i, position in ipairs(positions) do given[position] = select(i, ...) end
    return f(table.unpack(given, 1, args.n))
  end, chosen
end

---Maps `fn` over the unit vectors of the space that the tensors of `space` span together.
---@param space any
---@param fn fun(unit: any): ...
---@param options table for vmap
---@return fun(all: tycho.Tensor, position: integer): tycho.Tensor part takes a result's part for one of the tensors
---@return any ...
local function over_units(space, fn, options)
  local tensors, firsts, count = tree.flatten(space), {}, 0
  for i, x in ipairs(tensors) do firsts[i], count = count + 1, count + x:numel() end
  local function part(all, i) return all:narrow(1, firsts[i], tensors[i]:numel()) end
  return part, vmap(function(position)
    return fn(tree.map(space, function(x, i)
      local own = ops.arange(firsts[i], firsts[i] + x:numel(), { device = x.device }):view(x.shape)
      return own:eq(position:to(x.device)):to(x.dtype)
    end))
  end, options)(ops.arange(1, math.max(count, 1) + 1, { device = tensors[1].device }))
end

---The derivatives, nested as the output is and within that as the inputs are.
---@param output any
---@param inputs table
---@param argnums (integer|integer[])?
---@param block fun(i: integer, j: integer): tycho.Tensor the elements for one tensor of each
---@return any
local function arranged(output, inputs, argnums, block)
  return tree.map(output, function(y, i)
    return tree.map(type(argnums) == "table" and inputs or inputs[1], function(x, j)
      return block(i, j):reshape(table.move(x.shape, 1, x.ndim, y.ndim + 1, { table.unpack(y.shape) }))
    end)
  end)
end

---@class tycho.JacobianOptions
---@field argnums (integer|integer[])?
---@field has_aux boolean?
---@field chunk_size integer?
---@field randomness string?

---@param name string
---@param f function
---@param options tycho.JacobianOptions
---@return function
local function reverse(name, f, options)
  return function(...)
    local g, inputs = narrowed(name, f, options.argnums, table.pack(...))
    local output, pull, aux = grad.pull_back_of(name, g, table.pack(table.unpack(inputs)), options.has_aux)
    -- A step that draws, as under checkpoint, draws what it would for one row.
    local part, rows = over_units(output, function(unit) return tree.flatten { pull(unit) } end,
      { randomness = "same", chunk_size = options.chunk_size })
    local result = arranged(output, inputs, options.argnums, function(i, j) return part(rows[j], i) end)
    if options.has_aux then return result, aux end
    return result
  end
end

---@param name string
---@param f function
---@param options tycho.JacobianOptions
---@return function
local function forward(name, f, options)
  return function(...)
    local args = table.pack(...)
    local g, inputs = narrowed(name, f, options.argnums, args)
    local watched = options.chunk_size and args
    local writes, output, aux = tree.count_writes(watched), nil, nil
    local part, columns, aside = over_units(inputs, function(unit)
      if tree.count_writes(watched) ~= writes then
        errors.raise("%s: the function wrote to an argument, so the next chunk would be taken at another point: write "
          .. "to a clone, or leave out 'chunk_size'", name)
      end
      local level, mapped = core.batch_of(tree.flatten(unit)[1]), {}
      local pushed
      output, pushed, aux = jvp.push_forward(name, g, inputs, unit, options.has_aux)
      for i, x in ipairs(tree.flatten(aux)) do mapped[i] = core.batch_of(x) == level and x or nil end
      return tree.flatten(pushed), mapped
    end, { randomness = options.randomness, chunk_size = options.chunk_size })
    local result = arranged(output, inputs, options.argnums, function(i, j)
      return part(columns[i], j):movedim(1, -1)
    end)
    if options.has_aux then return result, tree.map(aux, function(x, i) return aside[i] and aside[i][1] or x end) end
    return result
  end
end

local read_jacrev = signature("jacrev",
  "func: function, argnums?: integer|table, *, has_aux?: boolean, chunk_size?: integer")

---`jacrev(f, { argnums, has_aux, chunk_size })` is the function that gives the Jacobian of `f` by reverse mode, with
---the dims of the output first.
---@param ... any
---@return function
function jacobian.jacrev(...)
  local f, argnums, has_aux, chunk_size = read_jacrev(...)
  return reverse("jacrev", f, { argnums = argnums, has_aux = has_aux, chunk_size = chunk_size })
end

local FORWARD = "func: function, argnums?: integer|table, has_aux?: boolean, *, randomness?: string, "
  .. "chunk_size?: integer"
local read_jacfwd, read_hessian = signature("jacfwd", FORWARD), signature("hessian", FORWARD)

---@param f function
---@param ... any the other values that the reader gives
---@return function
---@return tycho.JacobianOptions
local function with_options(f, ...)
  local argnums, has_aux, randomness, chunk_size = ...
  return f, { argnums = argnums, has_aux = has_aux, randomness = randomness, chunk_size = chunk_size }
end

---As `jacrev`, by forward mode, which costs less where `f` has more outputs than inputs. It also takes `randomness`.
---@param ... any
---@return function
function jacobian.jacfwd(...)
  local f, options = with_options(read_jacfwd(...))
  return forward("jacfwd", f, options)
end

---`jacfwd` of `jacrev`.
---@param ... any
---@return function
function jacobian.hessian(...)
  local f, options = with_options(read_hessian(...))
  return forward("hessian", reverse("hessian", f, { argnums = options.argnums, has_aux = options.has_aux }), options)
end

return jacobian
