std = "lua54"
max_line_length = 120
codes = true

-- A method need not use its self.
self = false

files["spec"] = { std = "+busted" }
