local tycho = require "tycho"
local refuses = require "spec.support.refuses"

local graph = tycho.plot.graph

-- The edges as "label > label", sorted.
local function edges(source)
  local labels, list = {}, {}
  for id, label in source:gmatch '\n  (%w+) %[label="(.-)"[],]' do labels[id] = label:gsub("\\n", " ") end
  for from, to in source:gmatch "(%w+) %-> (%w+)" do table.insert(list, labels[from] .. " > " .. labels[to]) end
  table.sort(list)
  return list
end

describe("plot.graph", function()
  it("has each node once, with its name and shape, before and after a backward pass", function()
    local w, b = tycho.ones(2, 3, { requires_grad = true }), tycho.ones(3, { requires_grad = true })
    local loss = (w * w * tycho.ones(3) + b):sum()
    local source = graph(loss, { weight = w }, {})
    assert.same({
      "AccumulateGrad {3} > AddBackward {2, 3}", "AddBackward {2, 3} > SumBackward scalar",
      "MulBackward {2, 3} > AddBackward {2, 3}", "MulBackward {2, 3} > MulBackward {2, 3}",
      "SumBackward scalar > float32 scalar", "weight {2, 3} > MulBackward {2, 3}", "weight {2, 3} > MulBackward {2, 3}",
    }, edges(source))
    loss:backward()
    assert.equal(source, graph(loss, { params = { weight = w } }))
  end)

  it("names a module's parameters, for several results", function()
    local model = tycho.nn.Sequential(tycho.nn.Linear(3, 2))
    local source = graph({ model(tycho.ones(3)), model[1].bias }, model)
    assert.matches('"0.weight\\n{2, 3}"', source, 1, true)
    assert.equal("0.bias {2} > float32 {2}", edges(source)[2])
  end)

  it("keeps names as text", function()
    local x = tycho.ones(1, { requires_grad = true })
    local source = graph(x, { ['"]\\N&lt;\n\255'] = x }, { title = "\\" })
    assert.matches('label="\\"]\\\\N&amp;lt; \u{FFFD}\\n{1}"', source, 1, true)
    assert.matches('label="\\\\";', source, 1, true)
  end)

  it("follows a deep graph", function()
    local x = tycho.ones(1, { requires_grad = true })
    for _ = 1, 10000 do x = x + 1 end
    assert.equal(10001, select(2, graph(x):gsub("%->", "")))
  end)

  it("names what it rejects", function()
    local x = tycho.ones(1, { requires_grad = true })
    refuses("it does not require grad", graph, x:detach())
    refuses("expected a sequence of Tensors, got number", graph, { x, 1 })
    refuses("expected a module or tensors by name", graph, x, { x })
    refuses("ends in .dot or .gv", graph, x, { path = "graph.png" })
  end)
end)
