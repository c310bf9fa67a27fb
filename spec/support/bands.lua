local system = require "spec.support.system"

---Writes a set of IDX files in which each class is a bright band of its own.
local function write_set(prefix, count)
  local images, labels = {}, {}
  for i = 1, count do
    local class = i % 10
    images[i] = ("\0"):rep(56 * class) .. ("\255"):rep(56) .. ("\0"):rep(28 * 28 - 56 * (class + 1))
    labels[i] = string.char(class)
  end
  system.write(prefix .. "-images-idx3-ubyte", (">I4I4I4I4"):pack(0x803, count, 28, 28) .. table.concat(images))
  system.write(prefix .. "-labels-idx1-ubyte", (">I4I4"):pack(0x801, count) .. table.concat(labels))
end

---A new folder with a tiny stand-in for Fashion-MNIST. The caller passes it to `system.remove`.
return function()
  local folder = system.make_folder()
  write_set(folder .. "/train", 200)
  write_set(folder .. "/t10k", 20)
  return folder
end
