-- Finds a step along a direction that meets the strong Wolfe conditions: the loss falls enough, and its slope flattens
-- enough. It first widens an interval until that holds such a step, then narrows it.
local DECREASE, CURVATURE = 1e-4, 0.9
local NARROWEST = 1e-9 -- the least change of a parameter that is still worth a trial
local MARGIN = 0.1 -- of the interval: two trials running may not both be this near an end

---The function at one step along the direction.
---@class tycho.optim.Trial
---@field step number
---@field loss number
---@field slope number
---@field grad tycho.Tensor

---Where between `least` and `most` the cubic through two trials is lowest; the middle if it has no minimum.
---@param a tycho.optim.Trial
---@param b tycho.optim.Trial
---@param least number
---@param most number
---@return number
local function cubic_minimum(a, b, least, most)
  if a.step > b.step then a, b = b, a end
  local bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
  local root = math.sqrt(bend * bend - a.slope * b.slope)
  local step = b.step - (b.step - a.step) * ((b.slope + root - bend) / (b.slope - a.slope + 2 * root))
  if step ~= step then return (least + most) / 2 end
  return math.min(math.max(step, least), most)
end

---@param try fun(step: number): tycho.optim.Trial
---@param start tycho.optim.Trial at the step 0
---@param first_step number
---@param reach number the largest element of the direction, in size
---@param budget integer how many trials may follow the first
---@return tycho.optim.Trial
return function(try, start, first_step, reach, budget)
  -- A loss that is NaN counts as too high.
  local function falls(trial) return trial.loss <= start.loss + DECREASE * trial.step * start.slope end
  local function is_flat(trial) return math.abs(trial.slope) <= -CURVATURE * start.slope end
  local function by_loss(a, b)
    if b.loss < a.loss then return b, a end
    return a, b
  end

  local behind, ahead, used = start, try(first_step), 0
  while true do
    if used >= budget then return (by_loss(start, ahead)) end
    if not falls(ahead) or used > 1 and ahead.loss >= behind.loss then break end
    if is_flat(ahead) then return ahead end
    if ahead.slope >= 0 then break end
    local further = cubic_minimum(behind, ahead, ahead.step + 0.01 * (ahead.step - behind.step), 10 * ahead.step)
    behind, ahead, used = ahead, try(further), used + 1
  end

  local best, other = by_loss(behind, ahead)
  local crowded = false
  for _ = used + 1, budget do
    local left, right = math.min(best.step, other.step), math.max(best.step, other.step)
    if (right - left) * reach < NARROWEST then break end
    local step, margin = cubic_minimum(best, other, left, right), MARGIN * (right - left)
    local near_end = math.min(right - step, step - left) < margin
    local moves = near_end and (crowded or step <= left or step >= right)
    if moves then step = right - step < step - left and right - margin or left + margin end
    crowded = near_end and not moves
    local trial = try(step)
    if not falls(trial) or trial.loss >= best.loss then
      best, other = by_loss(best, trial)
    elseif is_flat(trial) then
      return trial
    else
      if trial.slope * (other.step - best.step) >= 0 then other = best end
      best = trial
    end
  end
  return best
end
