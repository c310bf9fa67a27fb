std = "lua54"
max_line_length = 120
codes = true

-- A method need not use its self.
self = false

-- `not (x > 0)` is how a check refuses NaN.
ignore = { "581" }

files["spec"] = { std = "+busted" }
