local tycho = require "tycho"
local refuses = require "spec.support.refuses"
local nn = tycho.nn

local function parameter(...) return nn.Parameter(tycho.ones(...)) end

local function names(iterator)
  local list = {}
  for name in iterator do table.insert(list, name) end
  return table.concat(list, " ")
end

local function keys(by_name)
  local list = {}
  for name in pairs(by_name) do table.insert(list, name) end
  table.sort(list)
  return table.concat(list, " ")
end

local function warnings_of(fn)
  local messages = {}
  tycho.set_warning_handler(function(message) table.insert(messages, message) end)
  local ok, failure = pcall(fn)
  tycho.set_warning_handler(nil)
  assert(ok, failure)
  return messages
end

local Block = nn.Module:extend "Block"

function Block:init(width)
  self.fc = nn.Linear(width, width)
  self.gain = parameter(width)
  self:register_buffer("count", tycho.zeros({}, { dtype = tycho.int64 }))
  self:register_buffer("scratch", tycho.zeros(width), { persistent = false })
end

function Block:forward(x) return x + self.fc(x) * self.gain end

function Block:width() return #self.gain end

describe("a module's class", function()
  it("inherits, and knows its ancestors", function()
    local Wide = Block:extend "Wide"
    function Wide:init(width) Block.init(self, 2 * width) end
    local wide = Wide(2)
    assert.equal(4, wide:width())
    assert.same({ true, true, true, false },
      { wide:is_a(Wide), wide:is_a(Block), wide:is_a(nn.Module), wide:is_a(nn.ReLU) })
    assert.equal(Wide, getmetatable(wide))
    assert.is_nil(wide.unknown)
  end)

  it("says so when a method is called with '.'", function()
    local block, hint = Block(2), "a method is called with ':', not '.'"
    for _, method in ipairs { "parameters", "train", "state_dict", "width", "is_a", "extend", "double" } do
      refuses(hint, block[method])
    end
    refuses(hint, block.forward, tycho.ones(2))
    refuses(hint, block.fc.forward, tycho.ones(2))
    refuses(hint, nn.Sequential().append, block)
    refuses(hint, nn.Module.extend, "Name")
    refuses("Parent.init(self, ...)", Block.init, Block, 2)
  end)

  it("leaves factories and functions without a self alone", function()
    local Net = Block:extend "Net"
    function Net:small() return self(1) end
    function Net.twice(n) return 2 * n end
    assert.equal(1, Net:small():width())
    assert.equal(4, Net.twice(2))
  end)

  it("passes tables and several results through, and lets forward yield", function()
    local Relay = nn.Module:extend "Relay"
    function Relay:forward(options) return options, coroutine.yield "paused" end
    local relay, options = Relay(), { flag = true }
    relay:register_forward_hook(function() end)
    local run = coroutine.wrap(function() return nn.Sequential(relay)(options) end)
    assert.equal("paused", run())
    local first, second = run(7)
    assert.equal(options, first)
    assert.equal(7, second)
  end)

  it("names a missing forward", function() refuses("Empty has no forward", nn.Module:extend "Empty" ()) end)

  it("lets go of modules", function()
    local alive = setmetatable({ nn.Sequential(Block(2)) }, { __mode = "v" })
    collectgarbage()
    assert.is_nil(alive[1])
  end)
end)

describe("a module's members", function()
  it("come with its own parameters first, each in order of assignment", function()
    local module = nn.Module()
    module.z, module.flag = Block(2), true
    module.y = parameter(1)
    module.a = nn.Linear(1, 1, { bias = false })
    module.b = parameter(1)
    assert.equal("y b z.gain z.fc.weight z.fc.bias a.weight", names(module:named_parameters()))
    assert.equal("p.y p.b", names(module:named_parameters { prefix = "p", recurse = false }))
    assert.equal(" z z.fc a", names(module:named_modules()))
    assert.equal("z a", names(module:named_children()))
    assert.equal("z.count z.scratch", names(module:named_buffers()))
    assert.equal(module.z.fc.bias, module:parameters()[5])
    assert.equal(module.z.fc.bias, module:parameters_by_name()["z.fc.bias"])
    assert.equal(module.z.fc.bias, module:get_parameter "z.fc.bias")
    assert.equal(module.z.fc, module:get_submodule "z.fc")
    refuses("no module 'z.fd'; did you mean 'z.fc'?", module.get_submodule, module, "z.fd")
    assert.equal("a b flag training y z", keys(module))
  end)

  it("keep their place when reassigned, and lose it when removed", function()
    local module = nn.Module()
    for _, name in ipairs { "a", "b", "c" } do module[name] = parameter(1) end
    module.a = parameter(2)
    assert.equal("a b c", names(module:named_parameters()))
    module.a = nil
    module.b = false
    assert.equal("c", names(module:named_parameters()))
    module.a = parameter(1)
    module.b = parameter(1)
    assert.equal("b c a", names(module:named_parameters()))
  end)

  it("are found in plain tables, as those are when asked", function()
    local module = nn.Module()
    module.layers = { nn.Linear(1, 1, false), z = parameter(1), b = { parameter(1) }, size = 3 }
    module.own = parameter(1)
    table.insert(module.layers, nn.Linear(1, 1, false))
    module.layers.cycle, module.layers.parent = module.layers, module
    assert.equal("own layers.0.weight layers.1.weight layers.b.0 layers.z", names(module:named_parameters()))
    assert.equal("layers.0.weight layers.1.weight layers.b.0 layers.z own", keys(module:state_dict()))
    assert.is_false(module:eval().layers[2].training)
  end)

  it("are found beside a long linked list, whose paths would fill the memory", function()
    local module = nn.Module()
    module.history = { { weight = parameter(1) } }
    for _ = 1, 20000 do module.history.earlier = { earlier = module.history.earlier } end
    collectgarbage "stop"
    local before = collectgarbage "count"
    local found, spent = names(module:named_parameters()), collectgarbage "count" - before
    collectgarbage "restart"
    assert.equal("history.0.weight", found)
    assert.is_true(spent < 50000)
  end)

  it("are listed once when shared, but saved under each name", function()
    local layer = nn.Linear(2, 2)
    local model = nn.Sequential(layer, layer, nn.Linear(2, 2, false))
    model[3].weight = layer.weight
    assert.equal("0.weight 0.bias", names(model:named_parameters()))
    assert.equal("0.bias 0.weight 1.bias 1.weight 2.weight", keys(model:state_dict()))
    assert.equal(3, #model:modules())
  end)

  it("refuse what does not belong in their place", function()
    local block = Block(2)
    refuses("'gain' is a parameter", function() block.gain = block.gain * 2 end)
    refuses("'count' is a buffer", function() block.count = 1 end)
    refuses("positions start at 1", function() block[0] = nn.ReLU() end)
    refuses("already has a 'train'", block.register_buffer, block, "train", tycho.ones(1))
    refuses("has no '.'", block.add_module, block, "a.b", nn.ReLU())
    refuses("the class ReLU, not an instance", block.add_module, block, "act", nn.ReLU)
    refuses("expected nn.Parameter", block.register_parameter, block, "w", tycho.ones(1))
    block.count = tycho.ones {}
    assert.equal("count scratch", names(block:named_buffers()))
  end)

  it("warn once of what requires grad and will not be trained", function()
    local Loose = nn.Module:extend "Loose"
    function Loose:init() self.scaled = parameter(1) * 2 end
    local messages = warnings_of(function()
      local loose = Loose()
      loose.activation = parameter(1) * 2
      loose.list = { [0] = nn.ReLU() }
      for _ = 1, 2 do
        loose.plain = tycho.ones(1, { requires_grad = true })
        assert.same({}, loose:parameters())
      end
    end)
    assert.equal(3, #messages)
    assert.matches("module_spec.lua:%d+: 'Loose.scaled' will not be trained.*nn.Parameter", messages[1])
    assert.matches("'Loose.plain'", messages[2])
    assert.matches("'list.0'.*positions start at 1", messages[3])
  end)
end)

describe("a module's state", function()
  it("is detached, and leaves out buffers that do not persist", function()
    local block = Block(2)
    local state = block:state_dict()
    assert.equal("count fc.bias fc.weight gain", keys(state))
    assert.is_false(state.gain.requires_grad)
    state.gain:fill_(3)
    assert.same({ 3, 3 }, block.gain:tolist())
  end)

  it("is loaded by copying", function()
    local source, target = Block(2):double(), Block(2)
    local weight = target.fc.weight
    assert.same({ {}, {} }, { target:load_state_dict(source:state_dict()) })
    assert.equal(weight, target.fc.weight)
    assert.is_true(weight:equal(source.fc.weight:float()))
    assert.is_true(weight.is_leaf)
  end)

  it("lists every fault of a load, and changes nothing", function()
    local block = Block(2)
    local state = { gain = tycho.zeros(2), ["fc.weight"] = tycho.zeros(3, 2), count = 1, extra = tycho.zeros(1) }
    refuses("the state does not fit Block:\n  missing keys: fc.bias\n  unexpected keys: extra\n  mismatched keys: "
      .. "count: expected Tensor, got number; fc.weight: expected the shape {2, 2}, got {3, 2}",
      block.load_state_dict, block, state)
    refuses("mismatched keys", block.load_state_dict, block, state, { strict = false })
    assert.same({ 1, 1 }, block.gain:tolist())
    state["fc.weight"], state.count = nil, nil
    local missing, unexpected = block:load_state_dict(state, { strict = false })
    assert.same({ "count", "fc.weight", "fc.bias" }, missing)
    assert.same({ "extra" }, unexpected)
    assert.same({ 0, 0 }, block.gain:tolist())
  end)

  it("is converted in place, gradients too", function()
    local block = Block(2)
    local gain = block.gain
    block(tycho.ones(2)):sum():backward()
    assert.equal(block, block:double())
    assert.equal(gain, block.gain)
    for _, tensor in ipairs { gain, gain.grad, block.scratch } do assert.equal(tycho.float64, tensor.dtype) end
    assert.equal(tycho.int64, block.count.dtype)
    block(tycho.ones(2):double()):sum():backward()
    assert.equal(tycho.float16, block:to("cpu", tycho.float16).gain.dtype)
    assert.equal(tycho.float32, block:to(tycho.ones(1)):cpu().gain.grad.dtype)
    assert.equal(tycho.float64, block:to { dtype = tycho.float64 }.gain.dtype)
    refuses("expected a floating-point dtype, got", block.to, block, tycho.int64)
  end)

  it("is cloned with its ties, order and hooks", function()
    local model = nn.Sequential(Block(2), nn.Linear(2, 2)):eval()
    model[2].weight = model[1].fc.weight
    model[2].bias.requires_grad = false
    model:register_forward_hook(function(_, _, output) return output * 2 end)
    local copy, x = model:clone(), tycho.ones(2)
    assert.is_true(copy(x):equal(model(x)))
    assert.equal(names(model:named_parameters()), names(copy:named_parameters()))
    assert.equal(keys(model:state_dict()), keys(copy:state_dict()))
    assert.equal(copy[2].weight, copy[1].fc.weight)
    assert.same({ false, false }, { copy[1].training, copy[2].bias.requires_grad })
    nn.init.zeros_(copy[1].gain)
    assert.same({ 1, 1 }, model[1].gain:tolist())
  end)

  it("can be frozen, and its gradients cleared", function()
    local block = Block(2)
    block(tycho.ones(2)):sum():backward()
    block:zero_grad { set_to_none = false }
    assert.same({ 0, 0 }, block.gain.grad:tolist())
    block:zero_grad()
    assert.is_nil(block.gain.grad)
    assert.is_false(block:requires_grad_(false)(tycho.ones(2)).requires_grad)
    assert.equal(3, #block:parameters())
  end)
end)

describe("a module's tree", function()
  it("is switched through each child's own train", function()
    local Frozen = nn.Module:extend "Frozen"
    function Frozen:train() return nn.Module.train(self, false) end
    local model = nn.Sequential(Frozen(), nn.ReLU()):train()
    assert.same({ true, false, true }, { model.training, model[1].training, model[2].training })
  end)

  it("is visited by apply, children first", function()
    local model, seen = nn.Sequential(Block(1)), {}
    assert.equal(model, model:apply(function(module) table.insert(seen, tostring(module):match "%w+") end))
    assert.same({ "Linear", "Block", "Sequential" }, seen)
  end)

  it("prints", function()
    assert.equal("Sequential(\n  (0): Block(\n    (fc): Linear(in_features=2, out_features=2)\n  )\n"
      .. "  (1): Conv1d(in_channels=1, out_channels=2, kernel_size={3}, bias=false)\n)",
      tostring(nn.Sequential(Block(2), nn.Conv1d(1, 2, 3, { bias = false }))))
  end)
end)

describe("a module's hooks", function()
  it("replace arguments and results, in order, until removed", function()
    local module = nn.Identity()
    local before = module:register_forward_pre_hook(function(_, args) return args[1] + 1 end)
    module:register_forward_pre_hook(function(_, args) return { args[1] * 10 } end, { prepend = true })
    local after = module:register_forward_hook(function(_, args, output) return args[1] + output end)
    assert.equal(22, module(1))
    assert.equal(1, module:forward(1))
    before:remove()
    after:remove()
    after:remove()
    assert.equal(10, module(1))
  end)

  it("see several results as a sequence, and may remove themselves", function()
    local module, calls, handle = nn.Identity(), 0, nil
    handle = module:register_forward_hook(function(_, _, output)
      handle:remove()
      return { output[2], output[1] }
    end)
    module:register_forward_hook(function() calls = calls + 1 end)
    assert.same({ 2, 1 }, { module(1, 2) })
    assert.same({ 1, 2 }, { module(1, 2) })
    assert.equal(2, calls)
  end)
end)

describe("containers", function()
  it("count from 1 and name from 0", function()
    local a, b, c = nn.ReLU(), nn.Tanh(), nn.Linear(1, 1, false)
    local list = nn.ModuleList { a }:extend { b }:insert(1, c)
    assert.same({ 3, true, true, true }, { #list, list[1] == c, list[-1] == b, list[4] == nil })
    assert.equal("0.weight", keys(list:state_dict()))
    assert.equal(c, list:pop(1))
    table.insert(list, c)
    assert.equal("2.weight", keys(list:state_dict()))
    assert.equal(a, table.remove(list, 1))
    list[1] = a
    assert.equal("0 1", names(list:named_children()))
    assert.equal("1 2", names(coroutine.wrap(function() for i in pairs(list) do coroutine.yield(i) end end)))
    refuses("positions start at 1", function() return list[0] end)
    refuses("expected a position from 1 to 3, got 5", function() list[5] = a end)
  end)

  it("run a Sequential's children in order, named ones too", function()
    local model = nn.Sequential { { "z", nn.ReLU() }, { "a", nn.Flatten(1) } }
    model:add_module("last", nn.Softmax(1))
    assert.equal("z a last", names(model:named_children()))
    assert.equal(model.a, model[2])
    assert.same({ 0.5, 0.5 }, model(tycho.tensor { { -1.0, -2.0 } }):tolist())
    assert.equal(2, #nn.Sequential { nn.ReLU(), nn.ReLU() })
    assert.equal(3, nn.Sequential()(3))
  end)

  it("can be extended as classes", function()
    local Residual = nn.Sequential:extend "Residual"
    function Residual:forward(x) return x + nn.Sequential.forward(self, x) end
    local residual = Residual(nn.ReLU())
    assert.same({ -1, 4 }, residual(tycho.tensor { -1.0, 2.0 }):tolist())
    assert.equal(1, #residual)
  end)

  it("refuse what is no module", function()
    refuses("Sequential: item 2: expected a module, got nil", nn.Sequential, nn.ReLU(), nil, nn.ReLU())
    refuses("item 1: expected a module, got the class ReLU", nn.Sequential, nn.ReLU)
    local empty, weights = nn.ModuleList(), nn.ParameterList()
    refuses("append: argument 2 'module': expected a module, got number", empty.append, empty, 3)
    refuses("insert: argument 2 'index': expected a position from 1 to 1, got 2", empty.insert, empty, 2, nn.ReLU())
    refuses("insert: argument 3 'value': expected Tensor, got number", weights.insert, weights, 1, 3)
    refuses("pop: argument 2 'key': expected a position from 1 to 0, got 1", empty.pop, empty, 1)
    refuses("pop: argument 2 'key': ModuleDict has no item 'a'", nn.ModuleDict.pop, nn.ModuleDict(), "a")
    refuses("without holes or names, got the key 'a'", nn.ModuleList, { a = nn.ReLU() })
    refuses("ModuleDict already has a 'keys'", nn.ModuleDict, { keys = nn.ReLU() })
  end)

  it("keep a dict's order", function()
    local dict = nn.ModuleDict { b = nn.ReLU(), a = nn.Tanh() }
    dict:update { { "z", nn.ReLU() }, { "c", nn.ReLU() } }
    dict.d = dict:pop "a"
    assert.same({ "b", "z", "c", "d" }, dict:keys())
    assert.equal("b z c d", names(nn.ModuleDict(dict):items()))
    assert.equal(dict.d, dict:values()[#dict])
    dict:clear()
    assert.equal(0, #dict)
  end)

  it("make parameters of tensors", function()
    local module = nn.Module()
    module.list = nn.ParameterList { tycho.ones(1) }:append(parameter(2))
    module.dict = nn.ParameterDict { w = tycho.ones(1) }
    module.dict.v = tycho.ones(1)
    assert.equal("list.0 list.1 dict.w dict.v", names(module:named_parameters()))
    assert.is_true(module.list[1].requires_grad and module.dict.v.requires_grad)
    assert.matches("(1): Parameter(", tostring(module), 1, true)
  end)
end)
