return [==[
# Defining ops
> local library = tycho.library
> local w = tycho.tensor({ 1.0, 2.0 }, { requires_grad = true })
> local twice = library.op "example::twice(Tensor x) -> Tensor" { forward = function(x) return x * 2 end }
## Declaring and checking
library
  Declares ops, as Tycho declares its own, and opens the dispatcher. Where a function takes an op, its name does too.
  > tycho.library.op "example::half(Tensor x) -> Tensor" { composite = function(x) return x / 2 end }
@ library.
op (schema: string, definition?: table) -> any
  Takes a schema, then a definition, and declares that op in place of any earlier one of its name. The definition has a
  kernel (`composite`, `forward`, `cpu`, `cuda`) and derivatives (`backward`, `setup_context`, `jvp`,
  `once_differentiable`). The names of a formula's parameters say what is saved for it.
  > local cube = library.op "example::cube(Tensor x) -> Tensor" {
  >   forward = function(x) return x * x * x end,
  >   backward = { x = function(grad, x) return 3 * x * x * grad end },
  > }
  > tycho.autograd.grad(cube(w):sum(), w) --> {{3, 12}}
custom_op (schema: string, definition: table) -> Op
  The same as `op`, in one call.
  > library.custom_op("example::half(Tensor x) -> Tensor", { composite = function(x) return x / 2 end })(w) --> {0.5, 1}
opcheck (op: any, args: list, kwargs?: table) -> table
  Runs an op on copies of the arguments, and raises unless it keeps to its schema, its derivatives agree with finite
  differences for any subset of the inputs, and it functionalizes. The error names each check that failed.
  > library.opcheck("tycho::sin", { w })
autograd_registration_check (op: any, args: list, kwargs?: table)
  Raises if a device kernel of the op records for autograd in the place of a backward. An argument must require grad.
  > library.autograd_registration_check("tycho::sin", { w })
register_autograd -> Handle
  Gives an op its derivatives, as `backward` and the other fields of a definition do.
  > library.register_autograd(twice, { x = function(grad) return grad * 2 end })
  > tycho.autograd.grad(twice(w):sum(), w) --> {{2, 2}}
register_autocast
  Under autocast for that type of device, the op gets its floating-point arguments in this dtype.
  > library.register_autocast(twice, "cpu", tycho.bfloat16)
  > print(tycho.autocast("cpu", twice, w).dtype) --> tycho.bfloat16
## The dispatcher
define (schema: string) -> Op
  Makes an op that has no kernels yet. A second definition of its name is an error.
  > local thrice = library.define "example::thrice(Tensor x) -> Tensor"
  > library.impl(thrice, function(x) return x * 3 end)
  > thrice(w) --> {3, 6}
impl (op: any, key: string|function, kernel?: function, *, with_keyset?: boolean) -> Handle
  Puts a kernel over those at a key, such as "CPU", "CUDA" or "Autograd". If the key is left out, it is a composite.
  `with_keyset` makes the call's KeySet its first argument.
  > local handle = library.impl(twice, "CPU", function(x) return x + x end)
  > handle:remove()
fallback -> Handle
  Gives every op that has no kernel at a key this one, which is called as `handler(op, ...)`.
  > local handle = library.fallback("CPU", function(op) error(op.name .. " has no kernel") end)
  > handle:remove()
intercept (handler: function, fn: function, ...: any) -> any
  Returns `fn(...)`. Each op that it calls goes, below autograd, to `handler(op, ...)`.
  > local names = {}
  > library.intercept(function(op, ...) table.insert(names, op.name); return op(...) end, tycho.sin, w)
  > print(names[1]) --> tycho::sin
below_autograd (fn?: function, ...: any) -> any
  Skips the autograd keys: in `fn(...)`, or until its guard closes. It leads from an "Autograd" kernel to the next.
  > print(library.below_autograd(tycho.sin, w).requires_grad) --> false
explain (op: any) -> string
  A text that says which kernel serves each key, why, and where it was written.
  > print(library.explain "tycho::mul")
has_kernel_for_dispatch_key (op: any, key: string) -> boolean
  Whether a kernel is registered at exactly that key or alias.
  > library.has_kernel_for_dispatch_key(twice, "CompositeExplicitAutograd") --> true
set_autograd_fallback_mode (mode: string)
  Sets what a derivative does at an op from `define` that has no autograd kernel: "error", the default, "warn" or
  "nothing". In the last two it flows only as far as the kernel's own ops recorded it.
  > library.set_autograd_fallback_mode "error"
get_autograd_fallback_mode -> string
  The mode that `set_autograd_fallback_mode` set.
  > library.get_autograd_fallback_mode() --> error
@
## Ops as values
ops
  Every op, as `tycho.ops.NAMESPACE.NAME`. The built-in ones are in the namespace `tycho`.
  > tycho.ops.tycho.add(w, 1) --> {2, 3}
ops.load_library (path: string)
  Loads a C extension from a file, as `require` loads one by name.
  > local path = package.searchpath("cube", package.cpath)
  > if path then tycho.ops.load_library(path) end
Op: type
  An op of the registry. Calling it tries its overloads in order, and each of them is a field of it.
  > tycho.ops.tycho.add.Scalar(w, 1) --> {2, 3}
Op.name: string
  Its name, with its namespace.
  > print(twice.name) --> example::twice
Op.schema: string
  Its schema.
  > print(twice.schema) --> example::twice(Tensor x) -> Tensor
Op.redispatch (self, keyset: KeySet, ...: any) -> any
  Calls the kernel at the first of these keys, with every parameter by position.
  > library.impl(twice, "Autograd", function(keyset, x)
  >   return twice:redispatch(keyset:after "Autograd", x:detach())
  > end, { with_keyset = true })
  > twice(w) --> {2, 4}
KeySet: type
  The dispatch keys that a call has still to pass.
  > library.impl(twice, "CPU", function(keyset, x) print(keyset); return x + x end, { with_keyset = true })
  > twice(w) --> {2, 4}
KeySet.after (self, key: string) -> KeySet
  The set without a key and without those that run before it.
  > library.impl(twice, "Autograd", function(keyset, x)
  >   return twice:redispatch(keyset:after "Autograd", x:detach())
  > end, { with_keyset = true })
  > twice(w) --> {2, 4}
KeySet.has (self, key: string) -> boolean
  Whether the set holds a key.
  > library.impl(twice, "CPU", function(keyset, x) assert(keyset:has "CPU"); return x + x end, { with_keyset = true })
  > twice(w) --> {2, 4}
]==]
