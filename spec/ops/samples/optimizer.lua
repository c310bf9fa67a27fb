return function(t)
  local function plain() return t(3):detach() end
  return {
    ["_sgd_step"] = { { plain(), plain(), plain(), false, 0.1, 0.9, 0, 0.01, true, false } },
    ["_adam_step"] = { { plain(), plain(), plain(), plain(), plain(), 2, 0.1, 0.9, 0.99, 1e-8, 0.01, true, false } },
  }
end
