-- The likeliest mistakes of someone who comes from PyTorch, and what the message for each says to write instead.
local system = require "spec.support.system"

local SETUP = [[
  local tycho = require "tycho"
  local nn, F, data = tycho.nn, tycho.nn.functional, tycho.utils.data
  local x, w = tycho.ones(3, 4), tycho.ones(3, { requires_grad = true })
  local model, loader = nn.Linear(4, 2), data.DataLoader(data.TensorDataset(x));
]]

local COLON, DOT, MASK = "with ':', not '.'", "with '.', not ':'", "for a mask write x:"

local FROM_THE_LIBRARY = {
  { "_ = x[0]", "the first is x[1]" },
  { "_ = x[{ { 0, 2 } }]", "0:n is { 1, n }" },
  { "_ = x.shape[0]", "the first is x.shape[1]" },
  { "x:size(0)", "add 1 to a dim" },
  { "x:sum { dim = 0 }", "add 1 to a dim" },
  { "x:permute(1, 0)", "add 1 to a dim" },
  { "F.cross_entropy(x, tycho.tensor { 0, 1, 2 })", "write labels + 1" },
  { "nn.Embedding(5, 2)(tycho.tensor { 0, 1 })", "add 1 to indices and token ids" },
  { "x.sum()", COLON },
  { "x.to 'cpu'", COLON },
  { "x.matmul(x.T)", COLON },
  { "model.parameters()", COLON },
  { "tycho.optim.SGD(model:parameters()).step()", COLON },
  { "nn:Linear(2, 3)", DOT },
  { "F:relu(x)", DOT },
  { "tycho:tensor { 1 }", DOT },
  { "_ = x > 0", MASK .. "lt(y)" },
  { "_ = x[x == 0]", MASK .. "eq(y)" },
  { "_ = x * (x ~= 0)", MASK .. "eq(y) or x:ne(y)" },
  { "F.cross_entropy(x, tycho.ones(3))", "write target:long()" },
  { "model(tycho.ones(3, 5))", "the layer for this input is nn.Linear(5, 2)" },
  { "model(tycho.ones(3, 1, 2, 2))", "x:flatten(2) or nn.Flatten()" },
  { "model(x:double())", "as with x:float()" },
  { "model { 1, 2, 3, 4 }", "tycho.tensor makes a tensor of a table" },
  { "nn.Conv2d(3, 1, 1)(tycho.ones(1, 8, 8, 3))", "x:movedim(-1, 2)" },
  { "x:matmul(x)", "y.mT" },
  { "_ = x + w", "x:unsqueeze(-1)" },
  { "local loss = (w * w):sum(); loss:backward(); loss:backward()", "{ retain_graph = true }" },
  { "(w * w):backward()", "as with x:sum()" },
  { "x:sum():backward()", "requires_grad = true" },
  { "w:sub_(0.1)", "under tycho.no_grad" },
  { "tycho.tensor({ 1 }, { requires_grad = true })", "write 1.0 for 1" },
  { "_ = x[{ ':', 1 }]", "x[{ {}, 1 }]" },
  { "_ = x['1:']", "x[{ { 1, 3 } }]" },
  { "_ = x[{ nil, 1 }]", "tycho.newaxis adds one" },
  { "for _ in ipairs(loader) do end", "x:iter()" },
  { "for _ in loader do end", "x:iter()" },
  { "for _ in ipairs(x) do end", "for i = 1, #x do" },
  { "x:numpy()", "x:tolist()" },
  { "_ = x:max(1).values", "local values, indices =" },
  { "tycho.device 'cuda'", 'x:to("cuda")' },
  { "tycho.LongTensor { 1 }", "{ dtype = tycho.int64 }" },
  { "x:sum { axis = 1 }", "did you mean 'dim'?" },
  { "x:sum(1, { keepdims = true })", "did you mean 'keepdim'?" },
  { "tycho.zeros(2, { dtype = 'float32' })", "such as tycho.float32" },
  { "tycho.cat(x, x)", "as in { x, y }" },
  { "tycho.optim.SGD(model)", "such as model:parameters()" },
  { "tycho.optim.SGD(model:parameters(), { learning_rate = 1 })", "did you mean 'lr'?" },
  { "_ = 'loss ' .. x:sum()", "x:item()" },
  { "x.T:view(-1)", "reshape" },
  { "tycho.plot.plot(w)", "write tycho.plot.line" },
  { "tycho.plot.hist(w)", "write tycho.plot.histogram" },
  { "tycho.plot.imshow(x)", "write tycho.plot.image" },
}

-- Lua itself refuses these, so it is the tycho command that adds the advice.
local FROM_THE_COMMAND = {
  { "import torch", 'local tycho = require "tycho"' },
  { "torch.zeros(2)", "the library is `tycho`" },
  { "with torch.no_grad():", "tycho.no_grad(function() ... end)" },
  { "def forward(self, x):", "function name(x) ... end" },
  { "class Net(nn.Module):", 'nn.Module:extend("Net")' },
  { "for i in range(3):", "for i = 1, n do" },
  { "for x, y in loader:", "loader:iter()" },
  { "if x.ndim == 2:", "then" },
  { "y = x @ x.T", "a:matmul(b)" },
  { "x += 1", "x = x + y" },
  { "y = x ** 2", "a ^ b" },
  { "y = x != 0", "a ~= b" },
  { "y = x[:, 1]", "x[{ {}, 1 }]" },
  { "y = x[1, 2]", "x[{ {}, 1 }]" },
  { "y = tycho.tensor([1, 2])", "{ 1, 2, 3 }" },
  { "y = tycho.zeros((2, 3))", "{ 2, 3 }" },
  { "y = x:sum(1, keepdim=true)", "f(x, { keepdim = ... })" },
  { "y = x:repeat(2, 1)", "x:tile(...)" },
  { "y = len(x)", "write #x" },
  { "help(F.relu)", "write ?name" },
  { "plt.plot(w)", "tycho.plot.line" },
  { "w.grad:zero_()", "nil until backward" },
  { "y = x:shape()", "write x.shape" },
  { "y = (x == x):sum()", MASK .. "eq(y)" },
  { "y = ('%f'):format(x:sum())", "x:item()" },
  { "for p in model:parameters() do end", "ipairs(list)" },
}

-- These are good Lua, and run.
local AT_THE_PROMPT = {
  { "x == 0", "x:eq(y)" },
  { "x:argmax(2) ~= w", "x:ne(y)" },
  { "y = x:sum(1, { keepdim = True })", "write true" },
}

describe("someone from PyTorch", function()
  for _, case in ipairs(FROM_THE_LIBRARY) do
    it("who writes " .. case[1] .. " is told what to write", function()
      local ok, message = pcall(assert(load(SETUP .. case[1], "=script")))
      assert.is_false(ok)
      assert.matches("^script:5: ", message)
      assert.matches(case[2], message, 1, true)
    end)
  end

  local typed = table.move(AT_THE_PROMPT, 1, #AT_THE_PROMPT, #FROM_THE_COMMAND + 1, { table.unpack(FROM_THE_COMMAND) })
  local answers = {}
  lazy_setup(function()
    local lines = { SETUP }
    for _, case in ipairs(typed) do table.insert(lines, case[1] .. "\nio.stderr:write '\\f';") end
    local complaints = system.run("tycho", table.concat(lines, "\n")).err
    for answer in complaints:gmatch "(.-)\f" do table.insert(answers, answer) end
  end)

  for position, case in ipairs(typed) do
    it("who types " .. case[1] .. " is told what to write", function()
      assert.matches(case[2], answers[position]:match "hint: .*" or answers[position], 1, true)
    end)
  end

  it("gets the same advice from a script", function()
    local path = system.write(os.tmpname(), "local total = 0\n\nfor i in range(3):\n  total += i\n")
    assert.matches("\nhint: write `for i = 1, n do", system.run("tycho " .. system.quote(path)).err, 1, true)
    os.remove(path)
    assert.matches("\nhint: write a:matmul(b)", system.run("tycho -e 'c = a @ b'").err, 1, true)
  end)

  it("is warned once when == meets two 0-dim tensors, and not for other tensors", function()
    local result = system.run("lua5.4 -", SETUP .. [[
      assert(x ~= w and x ~= x.dtype)
      for i = 1, 3 do assert(not (w[i] == w[i])) end]])
    assert.equal(0, result.status)
    assert.matches("^tycho: warning: stdin:6: == and ~= [^\n]*x:equal%(y%)[^\n]*\n$", result.err)
  end)

  it("hears nothing about a comparison that is meant", function()
    assert.equal("", system.run("tycho", SETUP .. "x == x, x ~= nil, #x == 3, x.ndim == 2, x.shape == { 3, 4 }").err)
  end)
end)
