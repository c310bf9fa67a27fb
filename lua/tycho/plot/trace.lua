-- Turns a series of any length into paths that look the same and are short enough to draw.
local CHUNK = 1 << 16 -- points that are in Lua at one time
local MAX_POINTS = 40000
local FAR = 1e9 -- sizes of the plot; what lies further off is moved here, so that clipping stays accurate

---@alias tycho.plot.Path number[] x1, y1, x2, y2, ...

---Of each run of points in one column, keeps the first, the highest, the lowest and the last.
---@param xs tycho.Tensor
---@param ys tycho.Tensor NaN makes a gap, unless both of its sides are in one column
---@param columns number in one unit of x
---@return tycho.plot.Path[]
local function by_column(xs, ys, columns)
  local paths, path = {}, {}
  local column, broken = nil, true
  local low_x, low_y, high_x, high_y, last_x, last_y, rising
  local function add(x, y)
    local size = #path
    if path[size] ~= y or path[size - 1] ~= x then path[size + 1], path[size + 2] = x, y end
  end
  local function end_run()
    if not column then return end
    if rising then add(low_x, low_y) end
    add(high_x, high_y)
    if not rising then add(low_x, low_y) end
    add(last_x, last_y)
  end
  for first = 1, #xs, CHUNK do
    local size = math.min(CHUNK, #xs - first + 1)
    local across, down = xs:narrow(1, first, size):tolist(), ys:narrow(1, first, size):tolist()
    for i = 1, size do
      local x, y = across[i], down[i]
      if y ~= y then
        broken = true
      else
        if x * columns // 1 ~= column then
          end_run()
          if broken then
            path = {}
            table.insert(paths, path)
          end
          add(x, y)
          column, low_x, low_y, high_x, high_y = x * columns // 1, x, y, x, y
        elseif y < low_y then
          low_x, low_y, rising = x, y, false
        elseif y > high_y then
          high_x, high_y, rising = x, y, true
        end
        last_x, last_y, broken = x, y, false
      end
    end
  end
  end_run()
  return paths
end

---For a path that goes back and forth: of each block of points, keeps the last and the outermost four.
---@param path tycho.plot.Path
---@param block integer
---@return tycho.plot.Path
local function by_block(path, block)
  local kept = { path[1], path[2] }
  for first = 3, #path, 2 * block do
    local last = math.min(first + 2 * block - 2, #path - 1)
    local picks = { first, first, first, first, last }
    for i = first, last, 2 do
      local x, y = path[i], path[i + 1]
      if x < path[picks[1]] then picks[1] = i elseif x > path[picks[2]] then picks[2] = i end
      if y < path[picks[3] + 1] then picks[3] = i elseif y > path[picks[4] + 1] then picks[4] = i end
    end
    table.sort(picks)
    for rank, i in ipairs(picks) do
      if i ~= picks[rank - 1] then table.move(path, i, i + 1, #kept + 1, kept) end
    end
  end
  return kept
end

---Narrows the stretch of a segment, as shares of it, to where one of its coordinates is from 0 to 1.
---@param start number
---@param change number
---@param enters number
---@param leaves number
---@return number enters
---@return number leaves
local function inside(start, change, enters, leaves)
  if change == 0 then return enters, start >= 0 and start <= 1 and leaves or -1 end
  local a, b = -start / change, (1 - start) / change
  return math.max(enters, math.min(a, b)), math.min(leaves, math.max(a, b))
end

---Appends to `parts` what of a path lies in the unit square, placed in `area`.
---@param parts tycho.plot.Path[]
---@param path tycho.plot.Path
---@param area tycho.plot.Box
local function place(parts, path, area)
  local part = nil
  local function add(x, y)
    part[#part + 1] = area.left + x * (area.right - area.left)
    part[#part + 1] = area.bottom - y * (area.bottom - area.top)
  end
  for i = 1, math.max(#path - 3, 1), 2 do
    local x, y = path[i], path[i + 1]
    local dx, dy = (path[i + 2] or x) - x, (path[i + 3] or y) - y
    local enters, leaves = inside(y, dy, inside(x, dx, 0, 1))
    if enters <= leaves then
      if not part then
        part = {}
        table.insert(parts, part)
        add(x + enters * dx, y + enters * dy)
      end
      if #path > 2 then add(x + leaves * dx, y + leaves * dy) end
    end
    if enters > leaves or leaves < 1 then part = nil end
  end
end

---The paths of a series in `area`. A point without neighbours is a path of one point.
---@param xs tycho.Tensor shares of the area's width
---@param ys tycho.Tensor shares of its height, from the bottom; NaN where a point is missing
---@param area tycho.plot.Box
---@return tycho.plot.Path[]
return function(xs, ys, area)
  local paths = by_column(xs:clamp(-FAR, FAR), ys:clamp(-FAR, FAR), area.right - area.left)
  local points, parts = 0, {}
  for _, path in ipairs(paths) do points = points + #path // 2 end
  for _, path in ipairs(paths) do
    place(parts, points > MAX_POINTS and by_block(path, 5 * points // MAX_POINTS) or path, area)
  end
  return parts
end
