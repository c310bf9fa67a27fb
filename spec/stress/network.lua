-- A small network of many kinds of layer, with a hook, a script's op, a Function and a checkpoint.
local tycho = require "tycho"

local nn, F = tycho.nn, tycho.nn.functional

local scaled_product = tycho.library.op "stress::scaled_product(Tensor x, Tensor w, *, float k=1.0) -> Tensor" {
  forward = function(x, w, k) return x * w * k end,
  backward = {
    x = function(grad, w, k) return grad * w * k end,
    w = function(grad, x, k) return grad * x * k end,
  },
}

-- Its ctx holds its own result, which makes a cycle through the engine.
local Swish = tycho.autograd.Function {
  name = "Swish",
  forward = function(ctx, x)
    ctx:save_for_backward(x)
    ctx.result = x * x:sigmoid()
    return ctx.result
  end,
  backward = function(ctx, grad) return grad * (ctx.result + ctx.saved_tensors[1]:sigmoid() * (1 - ctx.result)) end,
}

local Network = nn.Module:extend "Network"

function Network:init(width, classes)
  self.conv, self.batch_norm = nn.Conv2d(1, width, 3, { bias = false }), nn.BatchNorm2d(width)
  self.layer_norm, self.mix = nn.LayerNorm(width), nn.Linear(width, 3 * width, { bias = false })
  self.gain, self.head = nn.Parameter(tycho.ones(width)), nn.Linear(width, classes)
end

function Network:attend(tokens)
  local parts = self.mix(self.layer_norm(tokens)):unsqueeze(2):chunk(3, -1)
  return F.dropout(F.scaled_dot_product_attention(parts[1], parts[2], parts[3], { is_causal = true }), 0.1):squeeze(2)
end

function Network:forward(images)
  local tokens = F.max_pool2d(self.batch_norm(self.conv(images)):relu(), 2):flatten(3).mT
  tokens:register_hook(function(grad) return grad / tokens:size(2) end) -- another cycle
  local mixed = tokens + tycho.utils.checkpoint.checkpoint(self.attend, self, tokens)
  return self.head(Swish.apply(scaled_product(mixed:mean(2), self.gain, { k = 0.5 })))
end

return Network
