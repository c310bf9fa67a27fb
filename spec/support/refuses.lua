---Raises unless `fn(...)` raises an error that holds `text`, taken literally.
---@param text string
---@param fn any
---@param ... any
return function(text, fn, ...)
  local ok, message = pcall(fn, ...)
  if ok then error(("expected an error with '%s', got none"):format(text), 2) end
  if not message:find(text, 1, true) then error(("expected an error with '%s', got: %s"):format(text, message), 2) end
end
