-- Programs for spec.support.ranks that hold on the CPU and on GPUs. The argument is a device, with %d for the rank.
local jobs = {}

function jobs.collectives(tycho, rank, _, pattern)
  local assert, dist, device = require "luassert", tycho.distributed, pattern:format(rank)
  assert.equal(2, dist.get_world_size())
  for _, name in ipairs { "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64" } do
    local function own() return tycho.tensor({ { 1, 5 }, { 2 + 4 * rank, 3 - rank } }):to(device, tycho[name]):t() end
    for _, case in ipairs {
      { "sum", { { 2, 8 }, { 10, 5 } } }, { "product", { { 1, 12 }, { 25, 6 } } },
      { "min", { { 1, 2 }, { 5, 2 } } }, { "max", { { 1, 6 }, { 5, 3 } } },
    } do
      local x = own()
      dist.all_reduce(x, { op = case[1] })
      assert.same(case[2], x:tolist())
    end
    local x, all = own(), { own(), own() }
    dist.all_gather(all, x)
    dist.broadcast(x, 1)
    assert.same({ { { 1, 2 }, { 5, 3 } }, x:tolist(), { { 1, 6 }, { 5, 2 } } },
      { all[1]:tolist(), all[2]:tolist(), x:tolist() })
  end
  local truths, mean = tycho.tensor({ true, rank == 1, false }):to(device), tycho.tensor(rank + 0.0):to(device)
  dist.all_reduce(truths)
  dist.all_reduce(mean, "avg")
  dist.all_reduce(tycho.empty(0, 3):to(device))
  assert.same({ { true, true, false }, 0.5 }, { truths:tolist(), mean:item() })
end

---Each rank also trains a copy alone, on the whole batch. The buckets are tiny, so most travel in the background.
function jobs.training(tycho, rank, _, pattern)
  local nn, device, ranks = tycho.nn, pattern:format(rank), tycho.distributed.get_world_size()
  tycho.set_default_dtype(tycho.float64)
  local function network(seed)
    tycho.manual_seed(seed)
    return nn.Sequential(nn.Linear(5, 16), nn.LayerNorm(16), nn.Tanh(), nn.Linear(16, 3)):to(device)
  end
  local models = { nn.parallel.DistributedDataParallel(network(rank), { bucket_cap_mb = 1e-4 }), network(0) }
  local x, y = tycho.randn(50, 8, 5):to(device), tycho.randint(1, 4, { 50, 8 }):to(device)
  for i, model in ipairs(models) do
    local optimizer = tycho.optim.Adam(model:parameters(), { lr = 0.01 })
    local function share(batch) return i == 1 and batch:chunk(ranks)[rank + 1] or batch end
    for step = 1, 50 do
      optimizer:zero_grad()
      nn.functional.cross_entropy(model(share(x[step])), share(y[step])):backward()
      optimizer:step()
    end
  end
  tycho.testing.assert_close(models[1].module:state_dict(), models[2]:state_dict(), { rtol = 0, atol = 1e-10 })
  assert((models[2][1].weight - network(0)[1].weight):abs():max():item() > 0.05)
end

return jobs
