return function(t)
  local function given(...) return t(...):detach() end
  return {
    _lstm = { { { t(2, 2, 4), t(2, 1), t(2, 1), t(4, 1) } } },
    _lstm_backward = {
      { { given(2, 1, 8), given(2, 1, 2), given(1, 2), given(8, 2), given(2, 1, 2), given(2, 1, 2), given(2, 1, 8) } },
    },
  }
end
