-- The transform that runs a function of one example on a whole batch.
local core = require "tycho.core"
local crossings = require "tycho.func.batching.crossings"
local errors = require "tycho.errors"
local levels = require "tycho.func.batching.levels"
local loops = require "tycho.func.batching.loops"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local replays = require "tycho.func.batching.replays"
local signature = require "tycho.signature"
local tree = require "tycho.func.tree"
require "tycho.func.batching"

-- Dims

---A copy of `value` with `fn(tensor, dim)` for each tensor. `dims` is an integer, false, or a table like `value`.
---@param value any
---@param dims any
---@param keyword string
---@param path string where `value` is, for messages
---@param fn fun(x: tycho.Tensor, dim: integer|false, path: string): any
---@return any
local function map_dims(value, dims, keyword, path, fn)
  if dims == 0 then errors.raise("vmap: '%s' holds 0 for %s, but positions start at 1", keyword, path) end
  if dims ~= false and not tree.is_branch(dims) and not (math.type(dims) and math.tointeger(dims)) then
    errors.raise("vmap: '%s': expected an integer, false or a table for %s, got %s", keyword, path, core.type(dims))
  end
  if dims == false then
    for _, x in ipairs(tree.flatten(value)) do fn(x, false, path) end
    return value
  end
  if not tree.is_branch(value) then
    if core.is_tensor(value) and math.type(dims) then return fn(value, math.floor(dims), path) end
    errors.raise("vmap: %s: expected %s, as '%s' says, got %s; false there leaves a value as it is", path,
      math.type(dims) and "a tensor" or "a table", keyword, core.type(value))
  end
  local copy = {}
  for key in next, math.type(dims) and {} or dims do
    if value[key] == nil then errors.raise("vmap: '%s' has the key %s, which %s has not", keyword, key, path) end
  end
  for _, key in ipairs(tree.keys(value)) do
    copy[key] = map_dims(value[key], math.type(dims) and dims or dims[key], keyword, ("%s[%s]"):format(path, key), fn)
  end
  return copy
end

---As `map_dims`, for the arguments or the results of a call.
---@param values table with `n`
---@param dims any
---@param keyword string
---@param noun string
---@param fn fun(x: tycho.Tensor, dim: integer|false, path: string): any
---@return table
local function map_values(values, dims, keyword, noun, fn)
  local mapped, each = { n = values.n }, tree.is_branch(dims)
  if each and #dims ~= values.n then
    errors.raise("vmap: '%s': expected an entry for each of %d %ss, got %d", keyword, values.n, noun, #dims)
  end
  tree.flatten(values) -- which refuses a cycle
  for i = 1, values.n do
    local own = dims
    if each then own = dims[i] end
    mapped[i] = map_dims(values[i], own, keyword, noun .. " " .. i, fn)
  end
  return mapped
end

---@param dim integer
---@param ndim integer
---@param keyword string
---@param path string
local function check_dim(dim, ndim, keyword, path)
  if dim > ndim or dim < -ndim then
    errors.raise("vmap: '%s' holds %d for %s, whose batch has %d dims", keyword, dim, path, ndim)
  end
end

---The count of examples.
---@param args table
---@param in_dims any
---@return integer
local function measure(args, in_dims)
  local size, first
  map_values(args, in_dims, "in_dims", "argument", function(x, dim, path)
    if not dim then return end
    check_dim(dim, x.ndim, "in_dims", path)
    size, first = size or x:size(dim), first or path
    if x:size(dim) ~= size then
      errors.raise("vmap: expected one count of examples, got %d in %s and %d in %s", size, first, x:size(dim), path)
    end
  end)
  return size or errors.raise("vmap: expected at least one tensor to map over") --[[@as integer]]
end

-- Arguments

---A mapped argument. The function writes to a copy of it, which is written back when the function returns.
---@class tycho.MappedArgument
---@field path string
---@field source tycho.Tensor as the caller gave it
---@field all tycho.Tensor that, with the examples first
---@field example tycho.Tensor what the function gets
---@field anchor tycho.Tensor the geometry and the storage that it had at first
---@field grad_fn tycho.Node?
---@field tracked boolean whether it had derivatives
---@field place string where `source` lay at first
---@field outdated boolean? whether `source` lacks a write

---@param x tycho.Tensor
---@return string
local function place_of(x) return ("%d %d"):format(core.identify(x)) end

---@param source tycho.Tensor
---@param all tycho.Tensor
---@param level tycho.BatchLevel
---@param path string
---@return tycho.MappedArgument
local function enter(source, all, level, path)
  local tracked = core.has_derivatives(all)
  local example = tracked and crossings.enter(all, level.id, level.size, true) or levels.wrap(all, level.id, true)
  local anchor = core.without_history(example)
  return { path = path, source = source, all = all, example = example, anchor = anchor, grad_fn = example.grad_fn,
    tracked = tracked, place = place_of(source) }
end

---@param argument tycho.MappedArgument
---@param sources tycho.Tensor[] every tensor among the arguments
---@param level tycho.BatchLevel
---@return function commit which writes
local function write_back(argument, sources, level)
  if place_of(argument.source) ~= argument.place then
    errors.raise("vmap: the function wrote to %s, and gave the caller's tensor another shape or other data",
      argument.path)
  end
  local example, anchor, meetings = argument.example, argument.anchor, 0
  for _, source in ipairs(sources) do meetings = meetings + (core.may_meet(source, argument.source) and 1 or 0) end
  if meetings > 1 then
    errors.raise("vmap: the function wrote to %s, which shares memory with another argument: clone one of them",
      argument.path)
  end
  if not core.shares_storage(example, anchor) then example = anchor end
  local recorded = example.grad_fn ~= nil and example.grad_fn ~= argument.grad_fn
  if example.shape ~= anchor.shape or example:stride() ~= anchor:stride() then
    example = example:as_strided(anchor.shape, anchor:stride(), 0)
  end
  local values = crossings.leave(example, level.id, level.size)
  return function()
    if recorded then argument.all:copy_(values) else modes.no_grad(ops.copy_, argument.all, values) end
  end
end

---@param arguments tycho.MappedArgument[]
---@param sources tycho.Tensor[]
---@param level tycho.BatchLevel
---@param later function[]? gets the writes, if they are to wait: a later chunk must find its upvalues as the first did
local function settle(arguments, sources, level, later)
  for _, argument in ipairs(arguments) do
    if not argument.tracked and core.has_derivatives(argument.source) then
      errors.raise("vmap: %s got a derivative while it was being mapped, by way of another tensor on its memory",
        argument.path)
    end
  end
  for _, argument in ipairs(arguments) do
    local commit = select(4, core.batch_of(argument.anchor)) and write_back(argument, sources, level)
    if commit and later then table.insert(later, commit) elseif commit then commit() end
  end
end

-- Results

---The examples of a result along a first dim, each with memory of its own.
---@param x tycho.Tensor
---@param level tycho.BatchLevel
---@param given table<integer, boolean> the storages that the caller has got already
---@return tycho.Tensor
local function leave(x, level, given)
  local id, _, borrowed = core.batch_of(x)
  local _, storage = core.identify(x)
  if core.has_derivatives(x) or id ~= level.id or borrowed or given[storage] then
    return crossings.leave(x, level.id, level.size)
  end
  given[storage] = true
  return core.unwrap_for_good(x)
end

-- The run

-- Each level takes a dim, and tries an op that fails twice: by its rule, and then by a loop.
local MAX_LEVELS = 15

---@class tycho.Mapping
---@field f function
---@field in_dims any
---@field out_dims any
---@field randomness string

---Makes these the open levels, until the result is closed.
---@param opened tycho.BatchLevel[]
---@return table
local function open(opened)
  local before, apply = levels.open, core.helpers.apply_mapped
  local scope = setmetatable({}, { __close = function() levels.open, core.helpers.apply_mapped = before, apply end })
  core.helpers.apply_mapped = loops.apply -- first, since it may need memory
  levels.open = opened
  return scope
end

---A function that calls `fn` under the runs of vmap that are open now, though they may have ended by then.
---@param fn function
---@return function
function core.helpers.keep_mapped(fn)
  local opened = levels.open
  local function call_within(depth, ...)
    local level = opened[depth]
    if not level then return fn(...) end
    if core.is_mapping(level.id) then return call_within(depth + 1, ...) end
    return core.in_batch(level.id, level.size, 0, call_within, depth + 1, ...)
  end
  return function(...)
    local _ <close> = open(opened)
    return call_within(1, ...)
  end
end

---@param mapping tycho.Mapping
---@param args table with `n`
---@param level tycho.BatchLevel
---@param chunk { first: integer, commits: function[] }? if the level has only some of the examples
---@return table results with `n`
---@return (integer|false)[] dims for each of their tensors
local function run(mapping, args, level, chunk)
  if #levels.open == MAX_LEVELS then errors.raise("vmap: it nests at most %d deep", MAX_LEVELS) end
  local _ <close> = open(table.move(levels.open, 1, #levels.open, 1, { [#levels.open + 1] = level }))
  local arguments, sources = {}, {}
  local given = map_values(args, mapping.in_dims, "in_dims", "argument", function(x, dim, path)
    sources[#sources + 1] = x
    if not dim then return x end
    local all = chunk and x:narrow(dim, chunk.first, level.size) or x
    arguments[#arguments + 1] = enter(x, dim == 1 and all or all:movedim(dim, 1), level, path)
    return arguments[#arguments].example
  end)
  level.arguments = arguments
  local results, out_dims = table.pack(mapping.f(table.unpack(given, 1, args.n))), mapping.out_dims
  level.arguments = nil
  if not chunk then core.outdate(level.id) end -- a chunk's results are copied before its writes are
  settle(arguments, sources, level, chunk and chunk.commits)
  if results.n == 1 and tree.is_branch(results[1]) then out_dims = { out_dims } end
  local dims, storages = {}, {}
  return map_values(results, out_dims, "out_dims", "result", function(x, dim, path)
    dims[#dims + 1] = dim
    if not dim and core.batch_of(x) == level.id then
      errors.raise("vmap: 'out_dims' holds false for %s, which differs among the examples", path)
    end
    if not dim then return x end
    check_dim(dim, x.ndim + 1, "out_dims", path)
    local all = leave(x, level, storages)
    return dim == 1 and all or all:movedim(1, dim)
  end), dims
end

---@param mapping tycho.Mapping
---@param args table
---@param size integer
---@param chunk table?
---@return table results
---@return (integer|false)[] dims
local function run_level(mapping, args, size, chunk)
  local level = levels.get(core.serial(), size, mapping.randomness)
  return core.in_batch(level.id, size, 0, run, mapping, args, level, chunk)
end

---@param mapping tycho.Mapping
---@param args table
---@param size integer
---@param chunk_size integer
---@return table results
local function run_in_chunks(mapping, args, size, chunk_size)
  local replay <close> = replays.start()
  local parts, results, dims, commits = {}, {}, {}, {}
  for first = 1, size, chunk_size do
    if mapping.randomness == "same" then replay:rewind() end
    local chunk = { first = first, commits = commits }
    results, dims = run_level(mapping, args, math.min(chunk_size, size - first + 1), chunk)
    if first > 1 and #dims ~= #parts then errors.raise("vmap: the function gave other results for another chunk") end
    for i, x in ipairs(tree.flatten(results)) do
      parts[i] = parts[i] or {}
      table.insert(parts[i], x)
    end
  end
  for _, commit in ipairs(commits) do commit() end
  return tree.map(results, function(x, i) return dims[i] and ops.cat(parts[i], dims[i]) or x end)
end

local RANDOMNESS = { error = true, same = true, different = true }

local read = signature("vmap",
  "func: function, in_dims?: any, out_dims?: any, randomness?: string, *, chunk_size?: integer")

---`vmap(f, { in_dims, out_dims, randomness, chunk_size })` is the function that gives what `f` does for each slice of
---its arguments, stacked. A dim is an integer, false for a value that is not mapped, or a table of such.
---@param ... any
---@return function
return function(...)
  local f, in_dims, out_dims, randomness, chunk_size = read(...)
  if randomness and not RANDOMNESS[randomness] then
    errors.raise([[vmap: argument 4 'randomness': expected "error", "same" or "different", got "%s"]], randomness)
  end
  if chunk_size and chunk_size < 1 then errors.raise("vmap: 'chunk_size': expected 1 or more, got %d", chunk_size) end
  local mapping = { f = f, in_dims = in_dims == nil and 1 or in_dims, out_dims = out_dims == nil and 1 or out_dims,
    randomness = randomness or "error" }
  return function(...)
    local args = table.pack(...)
    local size = measure(args, mapping.in_dims)
    local results = chunk_size and chunk_size < size
      and core.sealed(0, 0, run_in_chunks, mapping, args, size, chunk_size) or run_level(mapping, args, size)
    return table.unpack(results, 1, results.n)
  end
end
