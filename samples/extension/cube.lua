-- The Lua half of the extension: it loads the kernel, adds the derivative, and returns the op.
local tycho = require "tycho"
require "cube_kernels"

tycho.library.register_autograd("cube::cube", {
  x = function(grad, x) return 3 * x * x * grad end,
}, { jvp = "elementwise" })

return tycho.ops.cube.cube
