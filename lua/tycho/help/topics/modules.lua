return [==[
# Modules
> local model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
> local layer = nn.Linear(2, 3)
> local norm = nn.BatchNorm1d(3)
> local list = nn.ModuleList { nn.ReLU(), nn.Tanh() }
> local dict = nn.ModuleDict { first = nn.ReLU(), second = nn.Tanh() }
> local w = tycho.empty(3, 4)
## nn.Module
nn
  Modules, layers and losses. It is `nn` in the REPL and in these examples.
  > tycho.nn.Linear(2, 3)(tycho.ones(5, 2)):size() --> {5, 3}
@ nn.
Module ()
  The class that models extend. Parameters, modules and plain tables of them that are assigned to its fields become its
  members. Calling an instance runs its hooks and its `forward`.
  > local Block = nn.Module:extend("Block")
  > function Block:init(width) self.fc = nn.Linear(width, width) end
  > function Block:forward(x) return x + self.fc(x) end
  > Block(4)(tycho.ones(4)):size() --> {4}
Parameter -> Tensor
  A tensor with the elements of `data` that requires grad, and that a module counts among its parameters.
  > layer.gain = nn.Parameter(tycho.ones(3))
  > print(#layer:parameters()) --> 3
@ nn.Module.
extend (self, name?: string) -> any
  Makes a subclass, of any class. Its `init` gets the arguments of the call that makes an instance, and calls the
  parent's as `Parent.init(self, ...)`.
  > local Square = nn.Linear:extend("Square")
  > function Square:init(width) nn.Linear.init(self, width, width) end
  > Square(3).weight:size() --> {3, 3}
is_a (self, class: table) -> boolean
  Whether self is an instance of a class, or of one that extends it.
  > layer:is_a(nn.Module) --> true
forward (self, ...: any) -> Tensor, any
  What the module computes. Call the module itself, so that its hooks run too.
  > layer(tycho.ones(5, 2)):size() --> {5, 3}
training: boolean
  Whether the module is in training mode, as a new one is.
  > print(model.training) --> true
train -> nn.Module
  Puts the module and all below it into training mode, or with false out of it. Returns self.
  > print(model:train().training) --> true
eval -> nn.Module
  Leaves training mode: dropout stops, and batch norms use their running statistics. Autograd goes on recording.
  Returns self.
  > print(model:eval()[1].training) --> false
parameters -> Tensor[]
  A sequence of the module's own parameters, then its children's, each once.
  > print(#model:parameters()) --> 2
named_parameters -> function
  An iterator over the names and the parameters. The names of a list's items count from 0, as in PyTorch's files.
  > for name, parameter in model:named_parameters() do print(name, parameter.shape) end
parameters_by_name -> table
  A table of the parameters by name, as `func.functional_call` takes it.
  > model:parameters_by_name()["0.bias"]:size() --> {3}
buffers -> Tensor[]
  A sequence of the buffers of the module and of all below it.
  > print(#norm:buffers()) --> 3
named_buffers -> function
  An iterator over the names and the buffers.
  > for name, buffer in norm:named_buffers() do print(name, buffer.shape) end
children -> nn.Module[]
  A sequence of the modules directly below this one.
  > print(#model:children()) --> 2
named_children -> function
  An iterator over the names and the children.
  > for name, child in model:named_children() do print(name, child) end
modules -> nn.Module[]
  A sequence of self and of all modules below it.
  > print(#model:modules()) --> 3
named_modules -> function
  An iterator over the names and the modules, self first.
  > for name, module in model:named_modules() do print(name, module.training) end
get_parameter -> Tensor
  The parameter with a dotted name. Names in a list count from 0.
  > model:get_parameter("0.weight"):size() --> {3, 2}
get_buffer -> Tensor
  The buffer with a dotted name.
  > norm:get_buffer("running_var") --> {1, 1, 1}
get_submodule -> nn.Module
  The module with a dotted name. Names in a list count from 0.
  > print(model:get_submodule("0") == model[1]) --> true
register_parameter
  Sets a field to a parameter, or keeps its place with nil.
  > layer:register_parameter("gain", nn.Parameter(tycho.ones(3)))
register_buffer
  Sets a field to a tensor that is converted and, if `persistent`, saved with the module, but not trained.
  > layer:register_buffer("steps", tycho.tensor(0))
  > print(layer:state_dict().steps) --> 0
add_module
  Sets a field to a child.
  > model:add_module("last", nn.Tanh())
apply -> nn.Module
  Calls `fn(module)` for every module below self, children first, and then for self. Returns self.
  > model:apply(function(module)
  >   if module:is_a(nn.Linear) then nn.init.zeros_(module.bias) end
  > end)
state_dict -> table
  A table of the parameters and buffers by name, detached, in the module's own memory. The names are PyTorch's, so
  those in a list count from 0.
  > model:state_dict()["0.weight"]:size() --> {3, 2}
load_state_dict -> string[], string[]
  Copies tensors into the parameters and buffers, and returns the missing and the unexpected names, which are an error
  unless `strict` is false. After an error nothing has changed.
  > nn.Linear(2, 3):load_state_dict(layer:state_dict()) --> {}, {}
zero_grad (self, set_to_none?: boolean = true)
  Sets the `grad` of every parameter to nil, or with false to zeros.
  > model:zero_grad()
requires_grad_ -> nn.Module
  Sets `requires_grad` of every parameter; false freezes them. Returns self.
  > print(layer:requires_grad_(false).weight.requires_grad) --> false
to -> nn.Module
  Moves the parameters and buffers to a device, and converts the floating-point ones to a dtype, in place. Returns self.
  > print(layer:to(tycho.float64).weight.dtype) --> tycho.float64
float -> nn.Module
  Converts the floating-point parameters and buffers to float32, in place.
  > print(layer:float().weight.dtype) --> tycho.float32
double -> nn.Module
  Converts the floating-point parameters and buffers to float64, in place.
  > print(layer:double().weight.dtype) --> tycho.float64
half -> nn.Module
  Converts the floating-point parameters and buffers to float16, in place.
  > print(layer:half().weight.dtype) --> tycho.float16
bfloat16 -> nn.Module
  Converts the floating-point parameters and buffers to bfloat16, in place.
  > print(layer:bfloat16().weight.dtype) --> tycho.bfloat16
cpu -> nn.Module
  Moves the parameters and buffers to the CPU, in place.
  > print(layer:cpu().weight.device) --> cpu
cuda -> nn.Module
  Moves the parameters and buffers to a GPU, in place. GPUs are numbered from 0.
  > if tycho.cuda.is_available() then layer:cuda() end
clone -> nn.Module
  A deep copy, without gradients.
  > print(layer:clone().weight == layer.weight) --> false
register_forward_pre_hook -> Handle
  Calls `hook(module, args)` before each `forward`. What it returns takes the place of the arguments.
  > local relu = nn.ReLU()
  > relu:register_forward_pre_hook(function(_, args) return -args[1] end)
  > relu(tycho.tensor(-2.0)) --> 2
register_forward_hook -> Handle
  Calls `hook(module, args, output)` after each `forward`. What it returns takes the place of the output.
  > layer:register_forward_hook(function(_, _, output) return output:sum() end)
  > layer(tycho.ones(2)):dim() --> 0
extra_repr (self) -> string
  The settings that `tostring` shows. Your own module may define it.
  > layer:extra_repr() --> in_features=2, out_features=3
@ nn.
*.reset_parameters (self)
  Gives a layer's parameters new values, as when it was made.
  > layer:reset_parameters()
*.reset_running_stats (self)
  Sets a norm's running mean to 0, its running variance to 1 and its count of batches to 0.
  > norm:reset_running_stats()
*.flatten_parameters (self)
  Does nothing: a recurrent layer uses its weights where they lie.
  > nn.LSTM(2, 3):flatten_parameters()
Embedding.from_pretrained
  An embedding that shares the memory of a matrix. Its weight requires grad only if `freeze` is false.
  > print(nn.Embedding.from_pretrained(tycho.eye(2))(tycho.tensor(2))) --> {0, 1}
## Containers
Sequential (...: table)
  Calls its modules one after another. They come spread, in a sequence, or as `{ { name, module }, ... }`. It takes `#`
  and positions from 1, though its items' names count from 0.
  > local model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
  > print(#model, model[1].out_features) --> 2, 3
ModuleList (modules?: list)
  A list of modules, with `#`, `ipairs` and positions from 1. A plain table in a module's field does as well.
  > print(#nn.ModuleList { nn.ReLU(), nn.Tanh() }) --> 2
ParameterList (values?: list)
  A list of parameters, with `#`, `ipairs` and positions from 1. Tensors become parameters.
  > print(nn.ParameterList({ tycho.ones(2) })[1].requires_grad) --> true
*.append -> nn.Module
  Adds an item at the end of a list, and returns self.
  > print(#list:append(nn.GELU())) --> 3
ModuleList.extend ParameterList.extend Sequential.extend (self, items?: list|string) -> any
  Appends each item of a sequence, and returns self. As a keyword it is also `modules`, `values` or `sequential`, as in
  PyTorch. On the class itself, it makes a subclass.
  > print(#list:extend { nn.GELU(), nn.ELU() }) --> 4
*.insert -> nn.Module
  Puts an item at a position of a list, from 1, and returns self.
  > print(list:insert(1, nn.GELU())[1]) --> GELU()
ModuleList.pop ParameterList.pop Sequential.pop -> any
  Takes out the item at a position, from 1, or else the last, and returns it.
  > list:pop(1) --> ReLU()
ModuleDict (modules?: table)
  Modules by name, in the order in which they came: from a table by name, taken sorted, or `{ { name, module }, ... }`.
  > print(nn.ModuleDict({ act = nn.ReLU() }).act) --> ReLU()
ParameterDict (parameters?: table)
  Parameters by name, as `ModuleDict` holds modules. Tensors become parameters.
  > print(nn.ParameterDict({ gain = tycho.ones(2) }).gain.requires_grad) --> true
*.keys (self) -> string[]
  A sequence of a dict's names.
  > dict:keys() --> {first, second}
*.values (self) -> table
  A sequence of a dict's items.
  > dict:values() --> {ReLU(), Tanh()}
*.items (self) -> function
  An iterator over a dict's names and items.
  > for name, module in dict:items() do print(name, module) end
*.update (self, items: table)
  Adds items to a dict, in place of any of the same names.
  > dict:update { third = nn.GELU() }
  > print(#dict) --> 3
ModuleDict.pop ParameterDict.pop -> any
  Takes out the item of a name, and returns it.
  > dict:pop "first" --> ReLU()
*.clear (self)
  Takes every item out of a dict.
  > dict:clear()
  > print(#dict) --> 0
## Initialisation
init
  Functions that fill a tensor in place, unseen by autograd, and return it. A weight's fan-in is the product of its
  sizes without the first, and its fan-out that without the second.
  > nn.init.xavier_uniform_(layer.weight)
@ nn.init.
zeros_ -> Tensor
  Fills a tensor with 0.
  > nn.init.zeros_(layer.bias) --> {0, 0, 0}
ones_ -> Tensor
  Fills a tensor with 1.
  > nn.init.ones_(layer.bias) --> {1, 1, 1}
constant_ -> Tensor
  Fills a tensor with one value.
  > nn.init.constant_(layer.bias, 0.5) --> {0.5, 0.5, 0.5}
eye_ -> Tensor
  Fills a matrix with 1 on its diagonal and 0 elsewhere.
  > nn.init.eye_(layer.weight) --> {{1, 0}, {0, 1}, {0, 0}}
uniform_ -> Tensor
  Draws uniformly between `a` and `b`, by default 0 and 1.
  > nn.init.uniform_(w, -0.1, 0.1)
normal_ -> Tensor
  Draws from a normal distribution, by default the standard one.
  > nn.init.normal_(w, { std = 0.02 })
trunc_normal_ -> Tensor
  Draws from a normal distribution that is cut off at `a` and `b`, by default -2 and 2.
  > nn.init.trunc_normal_(w, { std = 0.02 })
xavier_uniform_ -> Tensor
  Draws uniformly, with the standard deviation `gain * sqrt(2 / (fan_in + fan_out))`.
  > nn.init.xavier_uniform_(w)
xavier_normal_ -> Tensor
  Draws normally, with the standard deviation `gain * sqrt(2 / (fan_in + fan_out))`.
  > nn.init.xavier_normal_(w)
kaiming_uniform_ -> Tensor
  Draws uniformly, with the standard deviation `gain / sqrt(fan)`. The mode is "fan_in", the default, or "fan_out"; the
  gain is that of `nonlinearity`, by default "leaky_relu" with the slope `a`.
  > nn.init.kaiming_uniform_(w, { nonlinearity = "relu" })
kaiming_normal_ -> Tensor
  As `kaiming_uniform_`, from a normal distribution.
  > nn.init.kaiming_normal_(w, { mode = "fan_out" })
orthogonal_ -> Tensor
  Draws a matrix whose rows or columns, whichever are fewer, are orthonormal, times `gain`.
  > nn.init.orthogonal_(w):norm(2, 2) --> {1, 1, 1}
calculate_gain -> number
  The factor for the weights before a nonlinearity such as "linear", "tanh", "relu" or "leaky_relu", whose slope is
  `param`.
  > nn.init.calculate_gain "relu" --> 1.414
## Utilities
@ nn.
utils
  Functions over the parameters of a model.
  > nn.utils.parameters_to_vector(layer:parameters()):size() --> {9}
utils.clip_grad_norm_ -> Tensor
  Scales the gradients in place so that their joint norm, by default the 2-norm, is at most `max_norm`. Returns the norm
  that they had.
  > layer(tycho.ones(2)):sum():backward()
  > nn.utils.clip_grad_norm_(layer:parameters(), 1.0) --> 3
utils.clip_grad_value_
  Clamps each element of the gradients between -`clip_value` and `clip_value`, in place.
  > layer(tycho.ones(2)):sum():backward()
  > nn.utils.clip_grad_value_(layer:parameters(), 0.5)
  > print(layer.bias.grad) --> {0.5, 0.5, 0.5}
utils.parameters_to_vector -> Tensor
  The elements of all the parameters in one vector.
  > nn.utils.parameters_to_vector(layer:parameters()):size() --> {9}
utils.vector_to_parameters
  Copies a vector of exactly that length back into the parameters.
  > nn.utils.vector_to_parameters(tycho.arange(9.0), layer:parameters())
  > print(layer.bias) --> {6, 7, 8}
utils.rnn
  Batches of sequences of different lengths. There are no packed sequences.
  > nn.utils.rnn.pad_sequence({ tycho.ones(3), tycho.ones(1) }):size() --> {3, 2}
utils.rnn.pad_sequence -> Tensor
  Stacks sequences, filled up to the longest with `padding_value` on the "right" or the "left". The default value, 0,
  is no position: for tokens, give one.
  > nn.utils.rnn.pad_sequence({ tycho.ones(3), tycho.ones(1) }, true) --> {{1, 1, 1}, {1, 0, 0}}
]==]
