local tycho = require "tycho"
local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local nn = tycho.nn

local function close(expected, got) check.near(expected:tolist(), got, 1e-5) end

local function sigmoid(x) return 1 / (1 + math.exp(-x)) end
local function tanh(x) return 2 * sigmoid(2 * x) - 1 end

describe("a cell of one unit", function()
  local x, h, c = 0.5, -0.7, 0.3

  local function vector(number) return tycho.tensor { number } end

  ---What the input and the state add to a gate.
  local function shares(cell, gate)
    return cell.weight_ih[gate]:item() * x + cell.bias_ih[gate]:item(),
      cell.weight_hh[gate]:item() * h + cell.bias_hh[gate]:item()
  end

  local function total(cell, gate)
    local new, old = shares(cell, gate)
    return new + old
  end

  before_each(function() tycho.manual_seed(1) end)

  it("follows the equation of an RNN", function()
    for name, nonlinearity in pairs { tanh = tanh, relu = function(v) return math.max(v, 0) end } do
      local cell = nn.RNNCell(1, 1, { nonlinearity = name })
      check.near({ nonlinearity(total(cell, 1)) }, cell(vector(x), vector(h)), 1e-6)
    end
  end)

  it("follows those of an LSTM", function()
    local cell = nn.LSTMCell(1, 1)
    local kept = sigmoid(total(cell, 2)) * c + sigmoid(total(cell, 1)) * tanh(total(cell, 3))
    local state = tycho.cat { cell(vector(x), { vector(h), vector(c) }) }
    check.near({ sigmoid(total(cell, 4)) * tanh(kept), kept }, state, 1e-6)
  end)

  it("follows those of a GRU", function()
    local cell = nn.GRUCell(1, 1)
    local update, new, old = sigmoid(total(cell, 2)), shares(cell, 3)
    local candidate = tanh(new + sigmoid(total(cell, 1)) * old)
    check.near({ (1 - update) * candidate + update * h }, cell(vector(x), vector(h)), 1e-6)
  end)
end)

describe("recurrent layers", function()
  local x

  before_each(function()
    tycho.manual_seed(1)
    x = tycho.randn(4, 2, 3)
  end)

  it("have PyTorch's parameters, drawn from within 1 / sqrt(hidden_size)", function()
    local lstm, found = nn.LSTM(3, 25, 2, { bidirectional = true, proj_size = 2, bias = false }), {}
    for name, parameter in lstm:named_parameters() do
      found[#found + 1] = name .. tostring(parameter.shape)
      assert.near(0.19, parameter:abs():max():item(), 0.01)
    end
    assert.equal("weight_ih_l0{100, 3} weight_hh_l0{100, 2} weight_hr_l0{2, 25} weight_ih_l0_reverse{100, 3}",
      table.concat(found, " ", 1, 4))
    assert.same({ 12, "weight_ih_l1{100, 4}" }, { #found, found[7] })
    local output, state = lstm(x)
    assert.is_true(output.shape == { 4, 2, 4 } and state[1].shape == { 4, 2, 2 } and state[2].shape == { 4, 2, 25 })
  end)

  it("give an LSTM the results and the gradients of its cell, to the second order", function()
    local FLOAT64 = { dtype = tycho.float64 }
    for _, size in ipairs { { batch = 101, hidden = 19 }, { batch = 1, hidden = 130 } } do
      local lstm, cell = nn.LSTM(3, size.hidden, FLOAT64), nn.LSTMCell(3, size.hidden, FLOAT64)
      for name in cell:named_parameters() do cell[name] = lstm[name .. "_l0"] end
      local steps = tycho.randn({ 5, size.batch, 3 }, FLOAT64):requires_grad_()
      local first = tycho.randn({ 2, 1, size.batch, size.hidden }, FLOAT64):requires_grad_()
      local inputs = { steps, first, table.unpack(lstm:parameters()) }
      local function derivatives(output, h, c)
        local loss = output:sin():sum() + (h * c):sum()
        local slope = tycho.autograd.grad(loss, steps, { create_graph = true })[1]
        return {
          output, tycho.autograd.grad(loss, inputs, { retain_graph = true }),
          tycho.autograd.grad(slope:square():sum(), inputs),
        }
      end
      local outputs, h, c = {}, first[1][1], first[2][1]
      for step = 1, #steps do
        h, c = cell(steps[step], { h, c })
        outputs[step] = h
      end
      local output, last = lstm(steps, first:unbind())
      tycho.testing.assert_close(derivatives(output, last[1], last[2]), derivatives(tycho.stack(outputs), h, c))
    end
  end)

  it("give an LSTM's first steps the same results, whatever follows them", function()
    for dtype, tolerance in pairs { [tycho.float32] = 1e-6, [tycho.bfloat16] = 2e-2 } do
      local lstm = nn.LSTM(3, 5, { batch_first = true, bidirectional = true, dtype = dtype })
      local steps, within = tycho.randn(2, 6, 3):to(dtype), { rtol = 0, atol = tolerance }
      local output = lstm(steps):mul_(1)
      tycho.testing.assert_close(output[{ {}, { 1, 2 }, { 1, 5 } }], lstm(steps:narrow(2, 1, 2))[{ "...", { 1, 5 } }],
        within)
      tycho.testing.assert_close(output[{ {}, { 5, 6 }, { 6, 10 } }], lstm(steps:narrow(2, 5, 2))[{ "...", { 6, 10 } }],
        within)
      tycho.testing.assert_close(lstm(steps[2]), output[2], within)
      output:sum():backward()
    end
  end)

  it("run a cell along the steps in each direction, layer on layer", function()
    local gru, first = nn.GRU(3, 2, 2, { bidirectional = true }), tycho.randn(4, 2, 2)
    local input, lasts = x, {}
    local function run(steps, suffix)
      local cell, h, outputs = nn.GRUCell(steps:size(3), 2), first[#lasts + 1], {}
      for name in cell:named_parameters() do cell[name] = gru[name .. suffix] end
      for step = 1, #steps do
        h = cell(steps[step], h)
        outputs[step] = h
      end
      lasts[#lasts + 1] = h
      return tycho.stack(outputs)
    end
    for _, suffix in ipairs { "_l0", "_l1" } do
      input = tycho.cat({ run(input, suffix), run(input:flip(1), suffix .. "_reverse"):flip(1) }, 3)
    end
    local output, last = gru(x, first)
    close(input, output)
    close(tycho.stack(lasts), last)
  end)

  it("have nothing to flatten", function() assert.is_nil(tycho.nn.GRU(1, 1):flatten_parameters()) end)

  it("go on from the state that they return", function()
    for _, layer in ipairs { nn.RNN(3, 2, 2), nn.LSTM(3, 2, 2) } do
      local _, state = layer(x:narrow(1, 1, 3))
      close(layer(x)[4], layer(x:narrow(1, 4, 1), state)[1])
    end
  end)

  it("take the batch first, or no batch", function()
    local lstm = nn.LSTM(3, 2)
    local expected = lstm(x):transpose(1, 2)
    lstm.batch_first = true
    close(expected, (lstm(x:transpose(1, 2))))
    close(expected[2], (lstm(x:select(2, 2))))
  end)

  it("drop out between layers, in training only", function()
    local rnn = nn.RNN(3, 2, 2, { dropout = 1 })
    close(rnn(x * 0), (rnn(x)))
    assert.is_false(rnn:eval()(x):equal((rnn(x * 0))))
    assert.matches("with one layer it does nothing", check.warnings(function() nn.GRU(1, 1, { dropout = 0.5 }) end)[1])
  end)

  it("name what they refuse", function()
    local lstm, h = nn.LSTM(3, 2), tycho.zeros(1, 2, 2)
    refuses("LSTM: argument 8 'proj_size': expected 0 to 1", nn.LSTM, 3, 2, { proj_size = 2 })
    refuses([[RNN: argument 4 'nonlinearity': expected "tanh" or "relu"]], nn.RNN, 3, 2, 1, "gelu")
    refuses("the last of size 3, got shape {1, 2, 2}", lstm, h)
    refuses("as the weights have, got tycho.float64", lstm, x:double())
    refuses("at least 1 step", lstm, tycho.zeros(0, 2, 3))
    refuses("'hx': expected { h, c }", lstm, x, { h })
    refuses("'hx': expected c of shape {1, 2, 2}, got {2, 2}", lstm, x, { h, h[1] })
  end)
end)

describe("pad_sequence", function()
  local pad_sequence, short, long = nn.utils.rnn.pad_sequence, tycho.tensor { 1 }, tycho.tensor { 2, 3 }

  it("pads to the longest", function()
    assert.same({ { 1, 2 }, { 0, 3 } }, pad_sequence { short, long }:tolist())
    assert.same({ { -100, 1 }, { 2, 3 } }, pad_sequence({ short, long }, true, -100, "left"):tolist())
  end)

  it("passes gradients back", function()
    local x = check.leaf { { 1, 2 } }
    pad_sequence({ x, tycho.ones(3, 2) }):mul(2):sum():backward()
    assert.same({ { 2, 2 } }, x.grad:tolist())
  end)

  it("names the item that it refuses", function()
    refuses("item 2: expected the sizes {} after the first", pad_sequence, { short, tycho.ones(1, 2) })
    refuses("item 2: expected a tensor", pad_sequence, { short, { 1 } })
    refuses("at least one tensor", pad_sequence, {})
  end)
end)
