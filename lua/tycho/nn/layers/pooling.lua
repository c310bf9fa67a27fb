-- Pooling layers.
local F = require "tycho.nn.functional"
local layer = require "tycho.nn.layer"

local WINDOW = "kernel_size: integer|list, stride?: integer|list, padding?: integer|list, "

local layers = {}

for dims = 1, 2 do
  local max_name, avg_name = ("MaxPool%dd"):format(dims), ("AvgPool%dd"):format(dims)
  local max_pool, avg_pool = F[("max_pool%dd"):format(dims)], F[("avg_pool%dd"):format(dims)]
  local adaptive_name, adaptive = ("AdaptiveAvgPool%dd"):format(dims), F[("adaptive_avg_pool%dd"):format(dims)]

  local function window_setup(name)
    return function(pool)
      pool.stride = pool.stride or pool.kernel_size
      for _, field in ipairs { "kernel_size", "stride", "padding", pool.dilation and "dilation" } do
        layer.per_dim(name, field, pool[field], dims, field == "padding" and 0 or 1)
      end
    end
  end

  layers[max_name] = layer.define(max_name, {
    arguments = WINDOW .. "dilation?: integer|list, return_indices?: boolean, ceil_mode?: boolean",
    defaults = { padding = 0, dilation = 1, return_indices = false, ceil_mode = false },
    setup = window_setup(max_name),
    forward = function(self, input)
      return max_pool(input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode,
        self.return_indices)
    end,
  })

  layers[avg_name] = layer.define(avg_name, {
    arguments = WINDOW .. "ceil_mode?: boolean, count_include_pad?: boolean"
      .. (dims == 2 and ", divisor_override?: integer" or ""),
    defaults = { padding = 0, ceil_mode = false, count_include_pad = true },
    setup = window_setup(avg_name),
    forward = function(self, input)
      return avg_pool(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad,
        table.unpack { self.divisor_override })
    end,
  })

  layers[adaptive_name] = layer.define(adaptive_name, {
    arguments = "output_size: integer|list",
    forward = function(self, input) return adaptive(input, self.output_size) end,
  })
end

return layers
