local tycho = require "tycho"
local refuses = require "spec.support.refuses"
local data = tycho.utils.data

local function numbers(count) return data.TensorDataset(tycho.arange(1, count + 1), tycho.arange(1, count + 1) * 10) end

local function custom(count, get) return setmetatable({ get = get }, { __len = function() return count end }) end

local function seeded(seed) return tycho.Generator():manual_seed(seed) end

---The first result of each step, as Lua values.
local function pass(iterable)
  local list = {}
  for value in iterable:iter() do table.insert(list, tycho.is_tensor(value) and value:tolist() or value) end
  assert.equal(#iterable, #list)
  return list
end

local function sorted(list)
  table.sort(list)
  return list
end

describe("datasets", function()
  it("give a sample's fields", function()
    local x, y = numbers(3):get(-1)
    assert.same({ 3, 30 }, { x:item(), y:item() })
    assert.equal(2, data.Subset(numbers(3), tycho.tensor { 3, 2 }):get(2):item())
    local joined = data.ConcatDataset { numbers(2), numbers(0), numbers(3) }
    assert.same({ { 1, 2, 1, 2, 3 } }, pass(data.DataLoader(joined, 5)))
  end)

  it("refuse bad positions and sizes", function()
    local set = numbers(3)
    refuses("'index': expected a position from 1 to 3, got 0 (positions start at 1)", set.get, set, 0)
    refuses("Subset: argument 2 'indices': expected a position from 1 to 3, got 4", data.Subset, set, { 4 })
    refuses("expected 2 samples, as in the first tensor, got 3", data.TensorDataset, tycho.ones(2), tycho.ones(3))
    refuses("dataset:get(i)", function() return set[1] end)
    refuses("wrap it in TensorDataset", data.DataLoader, tycho.ones(2))
    refuses("give its metatable a __len", data.DataLoader, { get = print })
  end)

  it("are split at random, by counts or by fractions", function()
    local parts = data.random_split(numbers(7), { 0.5, 0.25, 0.25 }, seeded(1))
    assert.same({ 4, 2, 1 }, { #parts[1], #parts[2], #parts[3] })
    assert.same({ 1, 2, 3, 4, 5, 6, 7 }, sorted(pass(data.DataLoader(data.ConcatDataset(parts), 7))[1]))
    assert.same(parts[1].indices, data.random_split(numbers(7), { 4, 3 }, { generator = seeded(1) })[1].indices)
    refuses("counts that add up to 7", data.random_split, numbers(7), { 4, 4 })
    refuses("counts that add up to 7", data.random_split, numbers(7), { math.maxinteger, math.maxinteger, 9 })
  end)
end)

describe("default_collate", function()
  it("batches each field, through tables", function()
    local x, label, extra = data.default_collate {
      { tycho.ones(2), 1, { name = "a", pair = { 0.5, true } } },
      { tycho.zeros(2), 2, { name = "b", pair = { 1, false } } },
    }
    assert.same({ { 1, 1 }, { 0, 0 } }, x:tolist())
    assert.equal(tycho.int64, label.dtype)
    assert.same({ "a", "b" }, extra.name)
    assert.same({ { 0.5, 1 }, { true, false } }, { extra.pair[1]:tolist(), extra.pair[2]:tolist() })
    assert.same({ 1, 2 }, data.default_collate { { id = 1 }, { id = 2 } }.id:tolist())
  end)

  it("says where samples differ", function()
    refuses("sample 2, field 1: expected a tensor of the shape {2}, as in the first sample, got a tensor of the "
      .. "shape {3}", data.default_collate, { { tycho.ones(2) }, { tycho.ones(3) } })
    refuses("sample 2, field b: expected nil", data.default_collate, { { a = 1 }, { a = 1, b = 2 } })
  end)
end)

describe("samplers", function()
  it("draw permutations, or with replacement", function()
    assert.same({ 1, 1, 2, 2, 3, 3 }, sorted(pass(data.RandomSampler(numbers(3), { num_samples = 6 }))))
    local drawn = sorted(pass(data.RandomSampler(numbers(3), true, 100, seeded(1))))
    assert.same({ 1, 3 }, { drawn[1], drawn[100] })
  end)

  it("draw by weight", function()
    local counts = { 0, 0, 0 }
    for i in data.WeightedRandomSampler({ 1, 0, 3 }, 4000, true, seeded(1)):iter() do counts[i] = counts[i] + 1 end
    assert.equal(0, counts[2])
    assert.near(3000, counts[3], 100)
    assert.same({ 1, 3 }, sorted(pass(data.WeightedRandomSampler(tycho.tensor { 1, 0, 3 }, 2, false))))
  end)

  it("batch any other", function()
    assert.same({ { 5, 4 }, { 3 } }, pass(data.BatchSampler({ 5, 4, 3 }, 2, false)))
    assert.same({ { 5, 4 } }, pass(data.BatchSampler(tycho.tensor { 5, 4, 3 }, 2, true)))
  end)
end)

describe("DataLoader", function()
  it("walks in order, in batches or not", function()
    assert.same({ { 1 }, { 2 } }, pass(data.DataLoader(numbers(2))))
    assert.same({ { 1, 2 }, { 3 } }, pass(data.DataLoader(numbers(3), { batch_size = 2 })))
    assert.same({ { 1, 2 } }, pass(data.DataLoader(numbers(3), { batch_size = 2, drop_last = true })))
    assert.same({ 1, 2 }, pass(data.DataLoader(numbers(2), { batch_size = false })))
    assert.same({}, pass(data.DataLoader(numbers(0))))
  end)

  it("shuffles anew on each pass, repeatably, and keeps fields together", function()
    local function loader() return data.DataLoader(numbers(20), 20, true, { generator = seeded(1) }) end
    local first = loader()
    local order = pass(first)
    assert.are_not.same(order, pass(first))
    assert.same(order, pass(loader()))
    for x, y in first:iter() do assert.is_true(y:equal(x * 10)) end
  end)

  it("takes a sampler, a batch_sampler or a collate_fn", function()
    assert.same({ { 3, 1 } }, pass(data.DataLoader(numbers(3), { batch_size = 2, sampler = { 3, 1 } })))
    assert.same({ { 2 }, { 3, 1 } }, pass(data.DataLoader(numbers(3), { batch_sampler = { { 2 }, { 3, 1 } } })))
    local function last_label(samples) return samples[#samples][2] end
    assert.same({ 20, 30 }, pass(data.DataLoader(numbers(3), { batch_size = 2, collate_fn = last_label })))
    local letters = custom(2, function(_, i) return string.char(96 + i) end)
    assert.same({ "ab" }, pass(data.DataLoader(letters, { batch_size = 2, collate_fn = table.concat })))
  end)

  it("copies batches out of nested subsets of tensors without asking for samples", function()
    local set = numbers(5)
    local loader = data.DataLoader(data.Subset(data.Subset(set, { 5, 4, 2 }), { 3, 1 }), 2)
    local get, asked = data.TensorDataset.get, 0
    finally(function() data.TensorDataset.get = get end)
    function data.TensorDataset.get() asked = asked + 1 end
    assert.same({ { 2, 5 } }, pass(loader))
    assert.equal(0, asked)
    loader:iter()():zero_()
    assert.same({ 1, 2, 3, 4, 5 }, set.tensors[1]:tolist())
  end)

  it("asks a subclass's own get, which may yield", function()
    local Negated = data.TensorDataset:extend "Negated"
    function Negated:get(i)
      coroutine.yield(i)
      return -data.TensorDataset.get(self, i)
    end
    local run = coroutine.wrap(data.DataLoader(data.Subset(Negated(tycho.tensor { 5, 6 }), { 2, 1 }), 2):iter())
    assert.same({ 2, 1, { -6, -5 } }, { run(), run(), run():tolist() })
  end)

  it("points to :iter()", function()
    local loader = data.DataLoader(numbers(2))
    refuses(":iter()", pairs, loader)
    refuses(":iter()", ipairs(loader))
    refuses(":iter()", loader)
    refuses("a method is called with ':'", loader.iter)
  end)

  it("refuses settings that conflict, and a nil that would end the loop", function()
    local set = numbers(2)
    refuses("'batch_size': expected at least 1", data.DataLoader, set, 0)
    refuses("'shuffle' cannot be given too", data.DataLoader, set, { shuffle = true, sampler = { 1 } })
    refuses("'batch_sampler' cannot be given with", data.DataLoader, set, { batch_size = 2, batch_sampler = { { 1 } } })
    refuses("dataset:get(1) returned nil as field 1", data.DataLoader(custom(1, function() end)):iter())
    refuses("'collate_fn' returned nil", data.DataLoader(set, { collate_fn = function() end }):iter())
    refuses("positions start at 1", data.DataLoader(set, { sampler = { 0 } }):iter())
  end)
end)

it("DataLoader takes the settings of workers, and has none", function()
  local options = { num_workers = 2, persistent_workers = true, prefetch_factor = 4, worker_init_fn = error }
  assert.equal(7, #data.DataLoader(numbers(7), options))
end)
