-- An op whose CUDA kernel is written here: the snake activation, x + sin(a x)^2 / a.
local tycho = require "tycho"

if not tycho.cuda.is_available() then
  io.stderr:write "cuda_kernel: this needs a GPU; `tycho info` says what is missing\n"
  os.exit(1)
end

local SOURCE = [[
template <class T> void snake(T *out, const T *x, T a, long long count) {
  long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (i >= count) return;
  T wave = sin(a * x[i]);
  out[i] = x[i] + wave * wave / a;
}

extern "C" __global__ void snake_float(float *out, const float *x, float a, long long n) { snake(out, x, a, n); }
extern "C" __global__ void snake_double(double *out, const double *x, double a, long long n) { snake(out, x, a, n); }
]]

local snake = tycho.library.op "demo::snake(Tensor x, float a) -> Tensor" {
  cpu = function(x, a) return x + (a * x):sin() ^ 2 / a end,
  cuda = function(x, a)
    -- It is compiled once. A tensor of another dtype is refused at the launch.
    local kernel = tycho.cuda.compile(SOURCE, x.dtype == tycho.float64 and "snake_double" or "snake_float")
    local out = x:new_empty(x.shape)
    kernel(out, x:contiguous(), a, x:numel(), { grid = (x:numel() + 255) // 256, block = 256 })
    return out
  end,
  backward = { x = function(grad, x, a) return grad * (1 + (2 * a * x):sin()) end },
}

tycho.library.opcheck(snake, { tycho.randn(5, { dtype = tycho.float64, device = "cuda", requires_grad = true }), 1.5 })
print "opcheck passed"

local x = tycho.linspace(-3, 3, 1000)
print(("largest difference from the CPU: %.1e"):format((snake(x:cuda(), 1.5):cpu() - snake(x, 1.5)):abs():max():item()))
