-- Tycho's side of training.py, which writes the cases and their starting values into the folder that it names.
local tycho = require "tycho"

local folder = assert(arg[1], "usage: run training.py, which starts this script")
local plan = dofile(folder .. "/cases.lua")
tycho.set_default_dtype(tycho.float64)

---The floating-point tensors among a module's results, in order.
local function flatten(values, found)
  for _, value in ipairs(values) do
    if not tycho.is_tensor(value) then
      flatten(value, found)
    elseif value:is_floating_point() then
      table.insert(found, value)
    end
  end
  return found
end

local function loss_of(model, inputs, keywords)
  local args, total = { table.unpack(inputs) }, 0
  table.insert(args, next(keywords) and keywords or nil)
  for _, output in ipairs(flatten({ model(table.unpack(args)) }, {})) do
    total = total + (output:flatten() + tycho.arange(output:numel())):cos():mean()
  end
  return total
end

local function train(case, start)
  local model, state, inputs = case.model(), {}, {}
  for name, tensor in pairs(start) do
    local position = name:match "^input%.(%d+)$"
    if position then inputs[tonumber(position)] = tensor else state[name] = tensor end
  end
  model:train(case.training):load_state_dict(state)
  local params = model:parameters()
  table.insert(params, inputs[1]:is_floating_point() and inputs[1]:requires_grad_() or nil)
  local optimizer = case.optimizer(params)
  local scheduler, losses, rates = case.scheduler and case.scheduler(optimizer), {}, {}
  for step = 1, plan.steps do
    rates[step] = optimizer.param_groups[1].lr
    losses[step] = optimizer:step(function()
      optimizer:zero_grad()
      local loss = loss_of(model, inputs, case.keywords)
      loss:backward()
      return loss
    end):item()
    if scheduler then scheduler:step(scheduler:is_a(tycho.optim.lr_scheduler.ReduceLROnPlateau) and losses[step]) end
  end
  local results = model:state_dict()
  results.losses, results.rates = tycho.tensor(losses), tycho.tensor(rates, { dtype = tycho.float64 })
  results.input = inputs[1]:is_floating_point() and inputs[1] or nil
  results.evaluated = loss_of(model:eval(), inputs, case.keywords)
  return results
end

for number, case in ipairs(plan.cases) do
  local ok, results = pcall(train, case, tycho.load(("%s/start%d"):format(folder, number)))
  if ok then tycho.save(results, ("%s/end%d"):format(folder, number)) else print(results) end
end
