-- Tycho's side of files.py, which runs it with the folder of the files.
local tycho = require "tycho"
local nn = tycho.nn

local folder = assert(..., "run files.py instead") .. "/"

local function report(name, tensor)
  local values = tensor:to(tensor:is_floating_point() and tycho.float64 or tycho.int64):flatten():tolist()
  for i, value in ipairs(values) do values[i] = (math.type(value) == "float" and "%.17g" or "%d"):format(value) end
  print(name, table.concat(tensor.shape, " ") .. " | " .. table.concat(values, " "))
end

local tensors = tycho.load(folder .. "tensors.safetensors")
for name, tensor in pairs(tensors) do report(name, tensor) end
tycho.save(tensors, folder .. "tensors.back.safetensors")
tycho.io.write_npz(tensors, folder .. "tensors.back.npz")

for _, kind in ipairs { "stored", "compressed", "zip64" } do
  local arrays = tycho.io.read_npz(folder .. kind .. ".npz")
  tycho.io.write_npz(arrays, folder .. kind .. ".back.npz", { compressed = kind == "compressed" })
end

for name in pairs(tycho.io.read_npz(folder .. "stored.npz")) do
  local tensor = tycho.io.read_npy(folder .. name .. ".npy")
  report(name, tensor)
  tycho.io.write_npy(tensor, folder .. name .. ".back.npy")
end

local model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 5)):double()
local images = tycho.io.read_npy(folder .. "images.npy")
model:load_state_dict(tycho.load(folder .. "model.safetensors"))
tycho.io.write_npy(model:eval()(images), folder .. "before.npy")

model:train()(images):square():mean():backward()
tycho.optim.SGD(model:parameters(), { lr = 0.1 }):step()
tycho.io.write_npy(model:eval()(images), folder .. "after.npy")
tycho.save(model:state_dict(), folder .. "model.back.safetensors")
