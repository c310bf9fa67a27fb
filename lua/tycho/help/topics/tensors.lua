return [==[
# Tensors
> local m = tycho.tensor { { 1.0, 2.0, 3.0 }, { 4.0, 5.0, 6.0 } }
> local w = tycho.tensor({ 1.0, 2.0 }, { requires_grad = true })
## Making tensors
tensor -> Tensor
  A new tensor from a number, a boolean, nested sequences of them, or a tensor. Lua's integers give int64, its floats
  the default dtype, and booleans bool.
  > tycho.tensor { { 1, 2 }, { 3, 4 }, dtype = tycho.float32 } --> {{1, 2}, {3, 4}}
as_tensor -> Tensor
  As `tycho.tensor`, but a tensor that has the dtype and the device already is returned itself.
  > print(rawequal(tycho.as_tensor(m), m)) --> true
frombuffer -> Tensor
  A vector with a copy of a string's bytes: `count` elements, after `offset` bytes.
  > tycho.frombuffer("AB", { dtype = tycho.uint8 }) --> {65, 66}
zeros
  A tensor of zeros. Like every factory, it takes its sizes spread or as a sequence, and `requires_grad` by name.
  > tycho.zeros(2, 3) --> {{0, 0, 0}, {0, 0, 0}}
ones
  A tensor of ones.
  > tycho.ones { 2, dtype = tycho.int64 } --> {1, 1}
full
  A tensor with one value everywhere. Without a dtype, the value decides it.
  > tycho.full({ 3 }, 7) --> {7, 7, 7}
empty
  A tensor whose elements are whatever its memory held.
  > tycho.empty(2, 3):size() --> {2, 3}
eye
  An n×m matrix with ones on its diagonal and zeros elsewhere. `m` is `n` by default.
  > tycho.eye(2) --> {{1, 0}, {0, 1}}
arange
  The numbers from `start`, or 0, up to but without `end`, which is also spelt `stop`. They are values, not positions:
  the positions of n elements are `arange(1, n + 1)`.
  > tycho.arange(3) --> {0, 1, 2}
  > tycho.arange(1, 2, 0.5) --> {1, 1.5}
linspace
  `steps` evenly spaced numbers, with both ends.
  > tycho.linspace(0, 1, 3) --> {0, 0.5, 1}
logspace
  `base` to the power of each number of `linspace`.
  > tycho.logspace(0, 2, 3) --> {1, 10, 100}
zeros_like
  Zeros with the shape, the dtype and the device of a tensor.
  > tycho.zeros_like(m[1]) --> {0, 0, 0}
ones_like
  Ones with the shape, the dtype and the device of a tensor.
  > tycho.ones_like(m[1]) --> {1, 1, 1}
full_like
  One value everywhere, with the shape, the dtype and the device of a tensor.
  > tycho.full_like(m[1], 7) --> {7, 7, 7}
empty_like
  As `empty`, with the shape, the dtype and the device of a tensor.
  > tycho.empty_like(m):size() --> {2, 3}
fill
  A new tensor like self, with `value` everywhere.
  > tycho.fill(m[1], 7) --> {7, 7, 7}
@ Tensor.
new_tensor -> Tensor
  As `tycho.tensor`, with the dtype and the device of self by default.
  > m:double():new_tensor({ 1, 2 }):element_size() --> 8
new_zeros
  Zeros of any size, with the dtype and the device of self.
  > m:new_zeros(2) --> {0, 0}
new_ones
  Ones of any size, with the dtype and the device of self.
  > m:new_ones(2) --> {1, 1}
new_full
  One value everywhere, in any size, with the dtype and the device of self.
  > m:new_full({ 2 }, 7) --> {7, 7}
new_empty
  As `empty`, with the dtype and the device of self.
  > m:new_empty(4, 5):size() --> {4, 5}
@
## Fields and values
Tensor: type
  A strided view on elements of one dtype on one device. Positions count from 1, and negative ones from the end. An
  index is an integer, a mask, a tensor of positions, or a table with an entry for each dim, in which `{ first, last }`
  is an inclusive range and `{}` is everything. Arithmetic operators work element by element; `==` is identity.
  > print(m[{ 2, { 1, 2 } }]) --> {4, 5}
  > print(m[m:gt(4)] * 2) --> {10, 12}
is_tensor (value: any) -> boolean
  Whether a value is a tensor.
  > tycho.is_tensor { 1, 2 } --> false
numel (self: Tensor) -> integer
  The number of elements.
  > m:numel() --> 6
is_floating_point (self: Tensor) -> boolean
  Whether the dtype is float16, bfloat16, float32 or float64.
  > m:is_floating_point() --> true
newaxis: table
  In an index, it adds a dim of size 1.
  > m[{ {}, tycho.newaxis }]:size() --> {2, 1, 3}
Shape: type
  A sequence of sizes that prints, takes negative positions and compares by value.
  > print(m.shape == { 2, 3 }, m.shape[-1]) --> true, 3
@ Tensor.
shape: Shape
  The size of each dim.
  > print(m.shape, m.shape[1]) --> {2, 3}, 2
ndim: integer
  The number of dims.
  > print(m.ndim) --> 2
dtype: dtype
  The type of the elements.
  > print(m.dtype) --> tycho.float32
device: string
  Where the elements are: "cpu" or "cuda:N". GPUs are numbered from 0.
  > print(m.device) --> cpu
T: Tensor
  A view with the dims in reverse order.
  > print(m.T) --> {{1, 4}, {2, 5}, {3, 6}}
mT: Tensor
  A view with the last two dims exchanged: the transpose of each matrix of a batch.
  > print(tycho.ones(5, 2, 3).mT.shape) --> {5, 3, 2}
_base: Tensor?
  The tensor that this one is a view of, or nil.
  > print(m[1]._base == m) --> true
_version: integer
  The count of writes to the tensor and its views.
  > print(m:add_(1)._version) --> 1
dim (self) -> integer
  The number of dims.
  > m:dim() --> 2
size (self, dim?: integer) -> any
  The size of a dim, counted from 1, or the whole shape.
  > print(m:size(1), m:size()) --> 2, {2, 3}
stride (self, dim?: integer) -> any
  How many elements lie between neighbours along a dim, or along each.
  > m:stride() --> {3, 1}
storage_offset (self) -> integer
  How many elements of the storage come before the first of this tensor.
  > m[2]:storage_offset() --> 3
element_size (self) -> integer
  The bytes of one element.
  > m:element_size() --> 4
is_contiguous (self) -> boolean
  Whether the elements lie side by side in row-major order.
  > m.T:is_contiguous() --> false
item (self) -> any
  The only element, as a Lua number or boolean.
  > m:sum():item() --> 21
tolist (self) -> any
  The elements as nested sequences; of a 0-dim tensor, its value.
  > m:tolist() --> {{1, 2, 3}, {4, 5, 6}}
tobytes (self) -> string
  The bytes of the elements in row-major order.
  > tycho.tensor({ 65, 66 }, { dtype = tycho.uint8 }):tobytes() --> AB
## Copies and conversions
to
  The tensor in another dtype, on another device, or like another tensor in both. If nothing changes it is self,
  unless `copy` is true.
  > print(m:to("cpu", tycho.int32).dtype) --> tycho.int32
type_as
  The tensor in the dtype of another.
  > print(m:type_as(tycho.arange(2)).dtype) --> tycho.int64
float
  The tensor as float32.
  > print(tycho.arange(2):float().dtype) --> tycho.float32
double
  The tensor as float64.
  > print(m:double().dtype) --> tycho.float64
half
  The tensor as float16.
  > print(m:half().dtype) --> tycho.float16
bfloat16
  The tensor as bfloat16.
  > print(m:bfloat16().dtype) --> tycho.bfloat16
long
  The tensor as int64. Fractions are cut off.
  > tycho.tensor({ 1.9, -1.9 }):long() --> {1, -1}
int
  The tensor as int32. Fractions are cut off.
  > print(m:int().dtype) --> tycho.int32
bool
  True where an element is not zero.
  > tycho.tensor({ 0, 2 }):bool() --> {false, true}
cpu
  The tensor on the CPU; self, if it is there.
  > print(m:cpu().device) --> cpu
cuda -> Tensor
  The tensor on a GPU; self, if it is there. GPUs are numbered from 0.
  > if tycho.cuda.is_available() then print(m:cuda().device) end
contiguous
  Self if its elements lie side by side in row-major order, or else a copy in which they do.
  > m.T:contiguous():stride() --> {2, 1}
copy_
  Writes the elements of `src`, broadcast and converted, into self.
  > m:copy_(tycho.tensor { 7, 8, 9 }) --> {{7, 8, 9}, {7, 8, 9}}
resize_
  Gives self a new shape, contiguous, and more memory if it needs it. New elements are not set.
  > m:resize_(2, 2) --> {{1, 2}, {3, 4}}
@
resize_as_
  `resize_` to the shape of another tensor.
  > m:resize_as_(tycho.ones(2)) --> {1, 2}
clone
  A copy with memory of its own. Gradients flow through it.
  > m:clone():zero_()
  > print(m[1]) --> {1, 2, 3}
fill_
  Sets every element to a number, or to the value of a 0-dim tensor.
  > m[1]:fill_(7) --> {7, 7, 7}
zero_
  Sets every element to zero.
  > m[1]:zero_() --> {0, 0, 0}
## Gradients
@ Tensor.
requires_grad: boolean
  Whether autograd records the ops on this tensor. It can be assigned on a leaf.
  > m.requires_grad = true
  > print((m * 2).requires_grad) --> true
requires_grad_ -> Tensor
  Sets `requires_grad`, by default to true, and returns self.
  > print(m:requires_grad_().requires_grad) --> true
grad: Tensor
  The sum of the gradients that backward passes have left here; nil before the first. It can be assigned.
  > w:square():sum():backward()
  > print(w.grad) --> {2, 4}
grad_fn: Node
  The node of the op that made this tensor; nil for a leaf.
  > print((w * w).grad_fn) --> MulBackward
is_leaf: boolean
  Whether the tensor has no recorded history. Only a leaf gets a `grad` without `retain_grad`.
  > print(w.is_leaf, (w * 2).is_leaf) --> true, false
data: Tensor
  The same elements without history. Autograd does not notice a write through it, so prefer `detach` or `no_grad`.
  Assigning to it replaces the elements.
  > print(w.data.requires_grad) --> false
backward
  Adds the gradient of self into the `grad` of each leaf that it depends on, or of `inputs` alone. Unless self has one
  element, `gradient` must give a weight for each. What the graph saved is freed, unless `retain_graph` is true.
  > w:pow(3):sum():backward()
  > print(w.grad) --> {3, 12}
retain_grad (self)
  Makes a tensor that is no leaf keep its gradient in `grad`.
  > local y = w * 2
  > y:retain_grad()
  > y:sum():backward()
  > print(y.grad) --> {1, 1}
register_hook (self, hook: function) -> Handle
  Calls `hook(grad)` with each gradient of self. A tensor that it returns takes the gradient's place.
  > w:register_hook(function(grad) return grad * 10 end)
  > w:sum():backward()
  > print(w.grad) --> {10, 10}
register_post_accumulate_grad_hook (self, hook: function) -> Handle
  Calls `hook(self)` each time that a gradient has been added to the `grad` of this leaf.
  > w:register_post_accumulate_grad_hook(function(leaf) leaf.grad:zero_() end)
  > w:sum():backward()
  > print(w.grad) --> {0, 0}
is_inference (self) -> boolean
  Whether the tensor was made in inference mode.
  > tycho.inference_mode(tycho.ones, 2):is_inference() --> true
@
detach
  A tensor with the same elements and no history, which is a constant for autograd. Writes to either show in both.
  > print(w:detach().requires_grad) --> false
detach_ (self: Tensor) -> Tensor
  Makes self a leaf that does not require grad. A view is refused.
  > print((w * 2):detach_().is_leaf) --> true
## Dtypes and constants
dtype: type
  The type of a tensor's elements. Dtypes compare with `==`.
  > print(tycho.ones(1).dtype == tycho.float32) --> true
dtype.itemsize: integer
  The bytes of one element.
  > print(tycho.int16.itemsize) --> 2
dtype.is_floating_point: boolean
  Whether the elements are floats.
  > print(tycho.half.is_floating_point) --> true
float32 float: dtype
  Floats of 32 bits: the default.
  > print(tycho.float == tycho.float32) --> true
float64 double: dtype
  Floats of 64 bits, like Lua's own.
  > tycho.ones(1, { dtype = tycho.float64 }):element_size() --> 8
float16 half: dtype
  Floats of 16 bits, with about 3 digits, up to 65504.
  > tycho.tensor(1e5):to(tycho.float16) --> inf
bfloat16: dtype
  Floats of 16 bits, with about 2 digits and the range of float32.
  > tycho.tensor(257.0):to(tycho.bfloat16) --> 256
int64 long: dtype
  Signed integers of 64 bits, like Lua's own. Ops give positions in this dtype.
  > print(tycho.tensor(1).dtype == tycho.int64) --> true
int32 int: dtype
  Signed integers of 32 bits.
  > print(tycho.int32.itemsize) --> 4
int16: dtype
  Signed integers of 16 bits.
  > print(tycho.iinfo(tycho.int16).max) --> 32767
int8: dtype
  Signed integers of 8 bits.
  > print(tycho.iinfo(tycho.int8).min) --> -128
uint8: dtype
  Integers from 0 to 255, as in images.
  > print(tycho.iinfo(tycho.uint8).max) --> 255
bool: dtype
  True or false, as in masks.
  > tycho.ones(2, { dtype = tycho.bool }) --> {true, true}
finfo -> table
  The limits of a floating-point dtype: `bits`, `eps`, `min`, `max`, `tiny`, `smallest_normal` and `resolution`.
  > print(tycho.finfo(tycho.float16).max) --> 65504
iinfo -> table
  The limits of an integer dtype: `bits`, `min` and `max`.
  > print(tycho.iinfo(tycho.int8).max) --> 127
promote_types -> dtype
  The smallest dtype that holds both.
  > tycho.promote_types(tycho.uint8, tycho.int8) --> tycho.int16
result_type -> dtype
  The dtype that arithmetic on two tensors or numbers gives.
  > tycho.result_type(tycho.arange(3), 0.5) --> tycho.float32
get_default_dtype -> dtype
  The dtype of a Lua float, and of factories that are given none.
  > tycho.get_default_dtype() --> tycho.float32
set_default_dtype
  Sets the default dtype of this Lua state to a floating-point one.
  > tycho.set_default_dtype(tycho.float64)
  > print(tycho.ones(1).dtype) --> tycho.float64
  > tycho.set_default_dtype(tycho.float32)
pi: number
  The number π.
  > print(tycho.pi) --> 3.142
inf: number
  Positive infinity.
  > tycho.full({ 2 }, -tycho.inf) --> {-inf, -inf}
nan: number
  The float that is not a number.
  > tycho.tensor(tycho.nan):isnan() --> true
]==]
