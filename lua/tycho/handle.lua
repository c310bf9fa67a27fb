-- What registering a hook or a kernel returns.

---@class tycho.Handle
---@field remove fun(self: tycho.Handle) takes it away; so does closing the handle

local Handle = { __name = "tycho.Handle", __metatable = "tycho.Handle", __close = function(self) self:remove() end }

---@param remove function does nothing the second time
---@return tycho.Handle
return function(remove) return setmetatable({ remove = remove }, Handle) end
