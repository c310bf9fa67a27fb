-- A binary heap of numbers in a plain sequence, whose first entry is the least.
local heap = {}

---@param self number[]
---@param value number
function heap.push(self, value)
  local at = #self + 1
  while at > 1 and self[at // 2] > value do self[at], at = self[at // 2], at // 2 end
  self[at] = value
end

---Removes the least entry, and returns it.
---@param self number[] not empty
---@return number
function heap.pop(self)
  local least, value, at = self[1], table.remove(self), 1
  local count = #self
  while 2 * at <= count do
    local child = 2 * at < count and self[2 * at + 1] < self[2 * at] and 2 * at + 1 or 2 * at
    if self[child] >= value then break end
    self[at], at = self[child], child
  end
  if count > 0 then self[at] = value end
  return least
end

return heap
