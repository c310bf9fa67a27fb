---Tables that lie one in another, `depth` of them.
return function(depth)
  local value = {}
  for _ = 2, depth do value = { value } end
  return value
end
