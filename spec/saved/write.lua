-- usage, in the project's root: write.lua
-- Saves the files of this release in a folder of spec/saved. Those of earlier releases are never written again.
local lfs = require "lfs"
local runs = require "spec.saved.runs"
local tycho = require "tycho"
local values = require "spec.saved.values"

local STEPS = 3

local folder = "spec/saved/" .. tycho._VERSION:match "[%d.]+"
lfs.mkdir(folder)

local saved = {}
for name, run in pairs(runs) do
  local parts, step = run()
  for _ = 1, STEPS do step() end
  local states, later = {}, {}
  for key, part in pairs(parts) do states[key] = part:state_dict() end
  -- A module's state shares its memory, so it is taken through a file before the run goes on.
  tycho.save(states, folder .. "/runs.safetensors")
  for i = 1, STEPS do later[i] = step():clone() end
  saved[name] = { steps = STEPS, states = tycho.load(folder .. "/runs.safetensors"), later = tycho.stack(later) }
end
tycho.save(saved, folder .. "/runs.safetensors")

tycho.save(values, folder .. "/dtypes.safetensors")
tycho.io.write_npy(folder .. "/transposed.npy", values.float32:t())
values.bfloat16 = nil -- NumPy has none
tycho.io.write_npz(folder .. "/dtypes.npz", values)
