local check = require "spec.support.check"
local models = require "spec.support.models"
local system = require "spec.support.system"
local tycho = require "tycho"
local resnet = require "lib.resnet"

local CONFIG = [[{"architecture": "resnet10", "num_classes": 1000, "pretrained_cfg": {"input_size": [3, 8, 8],
  "crop_pct": 0.8, "interpolation": "bicubic", "mean": [0, 0, 0], "std": [1, 1, 1]}}]]

---Writes a ResNet whose convolutions pass each colour on, so every block doubles it. Classes 1 to 3 are the colours.
local function write_resnet(folder)
  local state = { ["fc.weight"] = tycho.eye(1000, 3), ["fc.bias"] = tycho.zeros(1000) }
  local function add(conv, norm, size)
    state[conv .. ".weight"] = tycho.zeros(3, 3, size, size)
    state[conv .. ".weight"][{ {}, {}, size // 2 + 1, size // 2 + 1 }] = tycho.eye(3)
    for name, tensor in pairs(tycho.nn.BatchNorm2d(3):state_dict()) do state[norm .. "." .. name] = tensor end
  end
  add("conv1", "bn1", 7)
  for block, sizes in pairs {
    ["1.0"] = { 3, 3 }, ["1.1"] = { 3, 3 }, ["2.0"] = { 1, 3, 1 }, ["3.0"] = { 3, 3 }, ["4.0"] = { 3, 3 },
  } do
    local prefix = "layer" .. block
    for i, size in ipairs(sizes) do add(prefix .. ".conv" .. i, prefix .. ".bn" .. i, size) end
    if block >= "2" then add(prefix .. ".downsample.0", prefix .. ".downsample.1", 1) end
  end
  assert(os.execute("mkdir -p " .. system.quote(folder)))
  tycho.save(state, folder .. "/model.safetensors")
  system.write(folder .. "/config.json", CONFIG)
end

describe("samples/resnet.lua", function()
  local folder, run

  setup(function()
    folder = system.make_folder()
    run = models.runner(folder, "resnet.lua")
    write_resnet(folder .. "/hub/tiny/resnet")
    local green = tycho.tensor({ 0, 255, 0 }, { dtype = tycho.uint8 }):view(3, 1, 1):expand(3, 12, 20)
    tycho.io.write_png(green, folder .. "/green.png")
  end)

  teardown(function() system.remove(folder) end)

  it("builds its blocks from the weights", function()
    local model = resnet.load(folder .. "/hub/tiny/resnet", "cpu")
    local colour = tycho.tensor { 1.0, -1.0, 0.5 }
    check.near({ 32, 0, 16, 0 }, model(colour:view(1, 3, 1, 1):expand(1, 3, 40, 40))[{ 1, { 1, 4 } }], 1e-3)
  end)

  it("resizes the shorter side, cuts out the middle and normalises", function()
    local config = { pretrained_cfg = {
      input_size = { 3, 2, 2 }, crop_pct = 0.5, interpolation = "bilinear", mean = { 0, 1, 0 }, std = { 1, 1, 0.5 },
    } }
    local ramp = tycho.arange(0, 140, 10):to(tycho.uint8):expand(3, 8, 14) -- halved to 5, 25, ..., 125
    local left, right = 45 / 255, 65 / 255
    local expected = { { left, right }, { left - 1, right - 1 }, { 2 * left, 2 * right } }
    check.near(expected, resnet.preprocess(ramp, config)[{ 1, {}, 1 }], 1e-6)
    check.near(expected, resnet.preprocess(ramp.mT, config)[{ 1, {}, {}, 2 }], 1e-6)
  end)

  it("classifies with a model in a folder, and downloads nothing", function()
    assert.same({ out = "green.png\n 100.00%     2\n", err = "", status = 0 },
      run "--model hub/tiny/resnet --top 1 green.png")
    assert.equal("", system.read(folder .. "/hub/requests"))
  end)

  it("names the classes if it can get their names", function()
    local nameless = run "green.png --model tiny/resnet --top 1"
    assert.same({ 0, "green.png\n 100.00%     2\n" }, { nameless.status, nameless.out })
    assert.matches("going on without the names of the classes", nameless.err)
    assert(os.execute("mkdir -p " .. system.quote(folder .. "/hub/microsoft/resnet-50")))
    system.write(folder .. "/hub/microsoft/resnet-50/config.json", '{"id2label": {"0": "red", "1": "green"}}')
    assert.equal("green.png\n 100.00%     2  green\n", run "green.png --model tiny/resnet --top 1".out)
  end)

  it("says what is wrong with its input", function()
    assert.matches("resnet: expected an image file; see --help", run "".err, 1, true)
    assert.matches("^resnet: read_image: cannot read 'absent.png'", run "--model hub/tiny/resnet absent.png".err)
  end)
end)
