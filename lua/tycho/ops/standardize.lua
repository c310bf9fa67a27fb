-- What the norms are made of. `layout` sees the input as outer x groups x channels x inner.
local builtin = require "tycho.ops.builtin"
local op = builtin.op

local function moments(input, layout, kind)
  local x = (input:element_size() == 2 and input:float() or input):reshape(layout)
  local dims = kind == "pooled" and { 1, 3, 4 } or { 3, 4 }
  local mean = x:mean(dims, true)
  local centred = kind == "rms" and x or x - mean
  return mean, (centred * centred):mean(dims, true), centred
end

op "_moments(Tensor input, int[] layout, str kind) -> (Tensor mean, Tensor var)" {
  forward = function(input, layout, kind)
    local mean, var = moments(input, layout, kind)
    return mean:flatten(2), var:flatten(2)
  end,
  backward = false,
}

op "_standardize(Tensor input, Tensor? weight, Tensor? bias, int[] layout, str kind, float eps) -> Tensor" {
  composite = function(input, weight, bias, layout, kind, eps)
    local _, var, centred = moments(input, layout, kind)
    local output = centred * (var + eps):rsqrt()
    if weight then output = output * weight:reshape { layout[2], layout[3], 1 } end
    if bias then output = output + bias:reshape { layout[2], layout[3], 1 } end
    return output:reshape(input.shape):to(input.dtype)
  end,
}

op "_rescale(Tensor self, Tensor mean, Tensor scale, Tensor shift) -> Tensor" {
  composite = function(self, mean, scale, shift) return shift:addcmul(self - mean, scale) end,
}
