return [==[
# Autograd and transforms
> local w = tycho.tensor({ 1.0, 2.0 }, { requires_grad = true })
> local x = tycho.tensor { 1.0, 2.0 }
> local cubes = function(v) return v:pow(3):sum() end
> local forward_ad = tycho.autograd.forward_ad
> local graph = tycho.func.trace(function(v) return v:sin() * 2 end, tycho.ones(2))
## Modes
no_grad (fn?: function, ...: any) -> any
  Records nothing for autograd: in `fn(...)`, whose results it returns, or without `fn` until its guard closes.
  > print(tycho.no_grad(function() return w * 2 end).requires_grad) --> false
  > do
  >   local _ <close> = tycho.no_grad()
  >   w:sub_(0.1)
  > end
enable_grad (fn?: function, ...: any) -> any
  Records again inside `no_grad`: in `fn(...)`, or until its guard closes.
  > tycho.no_grad(tycho.enable_grad, tycho.is_grad_enabled) --> true
inference_mode (fn?: function|boolean, ...: any) -> any
  As `no_grad`, and the tensors made meanwhile can never take part in autograd. A first argument of false turns it off.
  > tycho.inference_mode(function() return w * 2 end):is_inference() --> true
set_grad_enabled
  Turns recording on or off until it is set again.
  > tycho.set_grad_enabled(false)
  > print((w * 2).requires_grad) --> false
  > tycho.set_grad_enabled(true)
is_grad_enabled -> boolean
  Whether autograd is recording.
  > tycho.no_grad(tycho.is_grad_enabled) --> false
Guard: type
  What a context manager returns without a function. Keep it in a `<close>` variable: the mode ends with that block.
  > do local _ <close> = tycho.no_grad() end
## tycho.autograd
autograd
  Backward passes, forward mode, functions with derivatives of their own, and checks of those.
  > tycho.autograd.grad(cubes(w), w) --> {{3, 12}}
@ autograd.
grad (outputs: Tensor|list, inputs: Tensor|list, grad_outputs?: Tensor|list, retain_graph?: boolean,
    create_graph?: boolean, *, allow_unused?: boolean, materialize_grads?: boolean) -> Tensor[]
  The gradients of outputs by inputs, always as one sequence; no `grad` changes. With `create_graph` they can be
  differentiated again. Under `allow_unused`, an unused input gets false.
  > local slope = tycho.autograd.grad(cubes(w), w, { create_graph = true })[1]
  > tycho.autograd.grad(slope:sum(), w) --> {{6, 12}}
backward
  As `Tensor:backward`, from a tensor or from a sequence of them.
  > tycho.autograd.backward { w:sum(), cubes(w) }
  > print(w.grad) --> {4, 13}
detect_anomaly (fn?: function, ...: any) -> any
  Makes the first gradient that holds a NaN an error, which names the op and the line that called it: in `fn(...)`, or
  until its guard closes.
  > local ok = pcall(tycho.autograd.detect_anomaly, function() w:neg():sqrt():sum():backward() end)
  > print(ok) --> false
gradcheck -> boolean
  Compares a function's derivatives with finite differences, and returns true or raises. Give it float64.
  > tycho.autograd.gradcheck(cubes, { x:double():requires_grad_() }, { check_forward_ad = true }) --> true
gradgradcheck -> boolean
  As `gradcheck`, for the second derivatives.
  > tycho.autograd.gradgradcheck(cubes, { x:double():requires_grad_() }) --> true
Function (definition: table) -> autograd.Function
  A function with a backward of its own, from `{ name, forward, backward }` and perhaps `jvp`, `setup_context` and
  `once_differentiable`. `backward(ctx, grad...)` returns one gradient for each argument of `forward(ctx, ...)`.
  > local Square = tycho.autograd.Function {
  >   name = "Square",
  >   forward = function(ctx, v) ctx:save_for_backward(v); return v * v end,
  >   backward = function(ctx, grad) return 2 * ctx.saved_tensors[1] * grad end,
  > }
  > tycho.autograd.grad(Square.apply(w):sum(), w) --> {{2, 4}}
Function.apply (...: any) -> Tensor, any
  Runs the function's `forward`, and records its `backward`. It is called with a dot.
  > local Twice = tycho.autograd.Function { forward = function(_, v) return v * 2 end }
  > Twice.apply(x) --> {2, 4}
@
Context: type
  The `ctx` of a Function, or of an op whose backward is a function. It is new for each call, and takes any field.
  > local Scale = tycho.autograd.Function {
  >   forward = function(ctx, v, k) ctx.k = k; return v * k end,
  >   backward = function(ctx, grad) return grad * ctx.k, nil end,
  > }
  > tycho.autograd.grad(Scale.apply(w, 3):sum(), w) --> {{3, 3}}
@ Context.
save_for_backward (self, ...: Tensor)
  Keeps tensors for `backward`. It is an error if one changes before it is read.
  > tycho.autograd.Function({ forward = function(ctx, v) ctx:save_for_backward(v); return v * v end }).apply(w)
save_for_forward (self, ...: Tensor)
  Keeps tensors for `jvp`.
  > tycho.autograd.Function({ forward = function(ctx, v) ctx:save_for_forward(v); return v * v end }).apply(w)
saved_tensors: Tensor[]
  The tensors that were kept, from 1.
  > local Exp = tycho.autograd.Function {
  >   forward = function(ctx, v) local y = v:exp(); ctx:save_for_backward(y); return y end,
  >   backward = function(ctx, grad) return grad * ctx.saved_tensors[1] end,
  > }
  > tycho.autograd.grad(Exp.apply(w):sum(), w) --> {{2.718, 7.389}}
needs_input_grad: any[]
  For each argument, from 1, whether its gradient is needed: a boolean, or a sequence of them for a sequence of tensors.
  > local Needs = tycho.autograd.Function { forward = function(ctx) return tycho.tensor(ctx.needs_input_grad) end }
  > Needs.apply(w, x) --> {true, false}
mark_dirty (self, ...: Tensor)
  Names the arguments that `forward` writes to. It must return them.
  > tycho.autograd.Function({ forward = function(ctx, v) ctx:mark_dirty(v); return v:mul_(2) end }).apply(x) --> {2, 4}
mark_non_differentiable (self, ...: Tensor)
  Names the results that have no derivative.
  > local Sign = tycho.autograd.Function {
  >   forward = function(ctx, v) local y = v:sign(); ctx:mark_non_differentiable(y); return y end,
  > }
  > print(Sign.apply(w).requires_grad) --> false
set_materialize_grads (self, value: boolean)
  With false, `backward` gets nil rather than zeros for a result that was not used.
  > tycho.autograd.Function({ forward = function(ctx, v) ctx:set_materialize_grads(false); return v * 2 end }).apply(w)
@
Node: type
  A step of the backward pass: a tensor's `grad_fn`.
  > print((w * w).grad_fn) --> MulBackward
Node.name (self) -> string
  The node's name.
  > w:mul(w).grad_fn:name() --> MulBackward
Handle: type
  What registering a hook or a kernel returns.
  > w:register_hook(print):remove()
Handle.remove (self)
  Takes the hook or the kernel away again. So does closing the handle, in a `<close>` variable.
  > w:register_hook(print):remove()
utils.checkpoint
  Trades time for memory in the backward pass.
  > tycho.utils.checkpoint.checkpoint(cubes, w) --> 9
utils.checkpoint.checkpoint (fn: function, ...: any) -> any
  Returns `fn(...)`, but keeps none of the tensors that its ops would save: the backward pass runs it again.
  > tycho.utils.checkpoint.checkpoint(cubes, w):backward()
  > print(w.grad) --> {3, 12}
## Forward mode
autograd.forward_ad
  Dual tensors, which carry a tangent beside each value. `func.jvp` is the short way to use them.
  > forward_ad.unpack_dual(x) --> {1, 2}, nil
@ autograd.forward_ad.
dual_level (fn?: function, ...: any) -> any
  Opens the level that tangents live in: for `fn(...)`, or until its guard closes.
  > local _ <close> = forward_ad.dual_level()
  > forward_ad.unpack_dual(forward_ad.make_dual(x, x)) --> {1, 2}, {1, 2}
make_dual -> Tensor
  A view of a tensor that carries a tangent.
  > local _ <close> = forward_ad.dual_level()
  > forward_ad.unpack_dual(cubes(forward_ad.make_dual(x, tycho.ones(2)))) --> 9, 15
unpack_dual -> Tensor, Tensor
  The tensor without its tangent, and that tangent or nil.
  > local _ <close> = forward_ad.dual_level()
  > forward_ad.unpack_dual(forward_ad.make_dual(x, tycho.ones(2)) * 3) --> {3, 6}, {3, 3}
## Transforms
@
func
  Transforms of functions, which nest in any order. Arguments and results may be nested plain tables of tensors.
  > tycho.func.vmap(tycho.func.grad(tycho.square))(x) --> {2, 4}
@ func.
grad -> function
  The function that gives the gradient of `func`, which returns a 0-dim tensor, by the arguments at `argnums`, from 1.
  With `has_aux`, `func` has a second result, which is passed on.
  > tycho.func.grad(cubes)(x) --> {3, 12}
grad_and_value -> function
  As `grad`, and the function also returns the value.
  > tycho.func.grad_and_value(cubes)(x) --> {3, 12}, 9
vjp (func: function, ...: any) -> any, function, any
  The result of `func(...)`, and a function from its cotangents to one gradient for each argument.
  > local y, pull_back = tycho.func.vjp(tycho.square, x)
  > print(y, pull_back(tycho.ones(2))) --> {1, 4}, {2, 4}
jvp -> any, any, any
  The result of `func` at a sequence of primals, and its derivative along a sequence of tangents, by forward mode.
  > tycho.func.jvp(cubes, { x }, { tycho.tensor { 1.0, 0.0 } }) --> 9, 3
vmap -> function
  The function that gives what `func` does for each slice of its arguments, stacked. `in_dims` and `out_dims` count from
  1, the default, and false leaves an argument whole. `randomness` is "error", the default, "same" or "different".
  > tycho.func.vmap(tycho.dot, { 1, false })(tycho.eye(2), x) --> {1, 2}
jacrev -> function
  The function that gives the Jacobian of `func` by the arguments at `argnums`, from 1, by reverse mode. The dims of the
  output come first.
  > tycho.func.jacrev(tycho.square)(x) --> {{2, 0}, {0, 4}}
jacfwd -> function
  As `jacrev`, by forward mode, which costs less where there are more outputs than inputs.
  > tycho.func.jacfwd(tycho.square)(x) --> {{2, 0}, {0, 4}}
hessian -> function
  The function that gives the second derivatives of `func`: `jacfwd` of `jacrev`.
  > tycho.func.hessian(cubes)(x) --> {{6, 0}, {0, 12}}
functional_call -> any
  Calls a module with the tensors of a table by name in place of its own. `args` is one argument or a sequence of them.
  > tycho.func.functional_call(nn.Linear(2, 1), { weight = tycho.ones(1, 2), bias = tycho.zeros(1) }, x) --> {3}
stack_module_state -> table, table
  The parameters and the buffers of models that are built alike, by name, each stacked along a new dim 1, for `vmap`
  over `functional_call`.
  > tycho.func.stack_module_state({ nn.Linear(2, 3), nn.Linear(2, 3) }).weight:size() --> {2, 3, 2}
functionalize -> function
  A function with the results, effects and gradients of `func`, in which no op writes in place. With
  `remove = "mutations_and_views"`, none returns a view either.
  > local pure = tycho.func.functionalize(function(v) return v:exp():mul_(v) end)
  > print(tycho.func.trace(pure, x).nodes[2].op) --> tycho::mul
trace (func: function, ...: any) -> Graph
  Runs `func(...)` once, and returns the graph of its ops.
  > print(#tycho.func.trace(cubes, x).nodes) --> 2
@
fuse (f: function) -> function
  A function with the results, effects and gradients of `f`, which runs each chain of elementwise ops, and a reduction
  that ends one, in a single pass over memory. `f` itself runs on every call, so no result is stale.
  > local energy = tycho.fuse(function(v) return (v * v + 1):sum() end)
  > energy(x) --> 7
Graph: type
  The ops that `func.trace` saw. Calling it runs them again, and `tostring` gives them as Lua source.
  > graph(tycho.zeros(2)) --> {0, 0}
Graph.nodes: table[]
  The calls in order. Each has `op`, its op's name.
  > print(graph.nodes[1].op) --> tycho::sin
]==]
