-- Linear regression on a CSV file. The prices in houses.csv are made up: 40 + 2.5 area + 12 rooms - 0.8 age, and noise.
local folder = arg[0]:match "^.*/" or ""
package.path = folder .. "?.lua;" .. package.path

local command = require "lib.command"
local tycho = require "tycho"
local nn, F, kinds = tycho.nn, tycho.nn.functional, command.kinds

local function column_list(text)
  local columns = {}
  for word in text:gmatch "[^,]+" do table.insert(columns, math.tointeger(tonumber(word) or 0.5) or word) end
  return #columns > 1 and columns
end

command.run({
  name = "regression",
  usage = [[
usage: tycho regression.lua [options]

  --data FILE       a CSV file (houses.csv, beside this script)
  --columns A,B,Y   the names or positions of the inputs, then of what to predict (all, in the file's order)
  --steps N         of the optimiser (500)
  --device NAME     cpu (the default) or cuda
  --help            this text]],
  options = { data = kinds.path, columns = { "two or more columns", column_list }, steps = kinds.count,
    device = kinds.device },
  defaults = { data = folder .. "houses.csv", steps = 500, device = "cpu" },
}, { ... }, function(options)
  local all, names = tycho.io.read_csv(options.data, { columns = options.columns, dtype = tycho.float64 })
  local rows = all[all:isfinite():all(2)]:to(options.device)
  local inputs = rows:size(2) - 1
  if inputs < 1 or #rows <= inputs then
    command.raise("'%s': expected two or more columns, and as many complete rows, got %s", options.data, rows.shape)
  end
  print(("%d rows, and %d left out for an empty cell"):format(#rows, #all - #rows))

  -- On one scale, every column suits one learning rate.
  local mean, spread = rows:mean(1), rows:std(1)
  spread:masked_fill_(spread:eq(0), 1)
  local x, y = table.unpack(((rows - mean) / spread):split({ inputs, 1 }, 2))

  local model = nn.Linear(inputs, 1, { bias = false, dtype = tycho.float64, device = options.device })
  nn.init.zeros_(model.weight)
  local optimizer = tycho.optim.Adam(model:parameters(), { lr = 0.05 })
  for _ in tycho.progress(options.steps) do
    optimizer:zero_grad()
    F.mse_loss(model(x), y):backward()
    optimizer:step()
  end

  local slopes = model.weight:detach()[1] * spread[-1] / spread:narrow(1, 1, inputs)
  local intercept = mean[-1] - slopes:dot(mean:narrow(1, 1, inputs))
  print(("%s = %.4g"):format(names and names[inputs + 1] or "y", intercept:item()))
  for i, slope in ipairs(slopes:tolist()) do print(("  %+.4g * %s"):format(slope, names and names[i] or "x" .. i)) end
  print(("root mean square error %.4g"):format((F.mse_loss(model(x), y):sqrt() * spread[-1]):item()))
end)
